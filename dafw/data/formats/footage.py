"""The images and videos at a path, which do not depend on which of them have labels."""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from dafw.data.formats import splitting
from dafw.data.formats.source import Source
from dafw.data.formats.splitting import Part, Purpose, by_split, choose, folder_role
from dafw.data.formats.unused import counted, real_paths
from dafw.data.listing import Listing, Reader
from dafw.errors import UserError


def in_folder(
    source: Source, readers: Mapping[str, Reader], companions: str, purpose: Purpose
) -> Listing:
    """Labels only tell which files are held out, and what the user calls them."""
    ref, listings = source.ref, {}
    for name, read in readers.items():
        with suppress(UserError):
            listings[name] = read(False)
    named = splitting.spelt(ref.split, listings) if ref.split else None
    wanted = [named] if named else [] if ref.split else splitting.fitting(listings, purpose)
    if absent := [listings[n] for n in wanted if listings[n].problems and not listings[n].paths]:
        return absent[0]

    holder = source.at(ref.images) if ref.images else source
    listed = {
        name: {path: row for row, path in enumerate(found.paths) if row not in found.frames}
        for name, found in listings.items()
    }
    known = {path for paths in listed.values() for path in paths}
    missing = {path for path in known if not os.path.lexists(path)}
    media, claimed = holder.media(companions), set(real_paths(known))
    strays = [file for file, real in zip(media, real_paths(media)) if real not in claimed]
    everything = sorted(known - missing) + strays
    held_out = splitting.held_out(listings)
    if named or (held_out and len(listings) > 1 and not ref.split):
        split = named or choose(ref, wanted[:1] or ["train"], purpose)
        files = {path for name in wanted for path in listed[name]}
        if purpose == "train" and not named:
            files |= known.difference(*(listed[name] for name in held_out))
        role = splitting.role(split) or (None if named else purpose)
        files |= {file for file in strays if (folder_role(file, holder.root) or "train") == role}
        part = Part(holder.root, sorted(files - missing))
        if not files:
            choose(ref, listings, purpose)  # says which splits there are
    else:
        parts = by_split(everything, holder.root)
        if ref.split == "all":
            parts = {"all": Part(holder.root, everything)}
        split = choose(ref, [*parts, *listings] if ref.split else parts, purpose)
        part = parts[split]

    listing = _named(part, [listings[name] for name in (*wanted, *listings)])
    others = sorted(set(everything) - set(part.files))
    for files_left, why in (
        (others, f"outside the split {split}"),
        (sorted(missing), "listed but missing"),
    ):
        if files_left:
            listing.complain(holder.root, counted(files_left, holder.root, why), fatal=False)
    listing.use(*media, *(file for found in listings.values() for file in found.used))
    return listing


def _named(part: Part, listings: list[Listing]) -> Listing:
    given = {
        path: (name, identity)
        for found in reversed(listings)
        for path, name, identity in zip(found.paths, found.names, found.ids)
    }
    taken = [given[file][1] for file in part.files if file in given]
    keep_ids = len(set(taken)) == len(taken)
    in_use = set(map(str, taken)) if keep_ids else set()
    fresh = (number for number in count(1) if str(number) not in in_use)
    listing = Listing(Path(part.folder), has_labels=False)
    for file in part.files:
        name, identity = given.get(file, (None, None))
        listing.add_image(file, name, identity=identity if name and keep_ids else next(fresh))
    return listing
