"""Formats with a label file for each image."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PureWindowsPath

from dafw.data.formats.pictures import Pictures, Place, closeness, folded, place
from dafw.data.formats.source import Source
from dafw.data.formats.splitting import Part, by_split, folder_role, role
from dafw.data.listing import FAULTS, Listing, Reader
from dafw.errors import abridge

#: Adds the boxes of a label file to the image that the listing got last.
type Parser = Callable[[Listing, str], None]


class Pairs:
    """Which label file is each image's.

    `stated` gives the image name that a file holds. `is_label` is asked of those without an image.
    """

    def __init__(
        self,
        files: Sequence[str],
        pictures: Pictures,
        stated: Callable[[str], str] | None = None,
        is_label: Callable[[str], bool] = lambda file: True,
    ) -> None:
        self.pictures = pictures
        self.label_of: dict[str, str] = {}
        self.clashes: dict[str, tuple[str, str]] = {}  # by image: the file, and what is wrong
        self._stated = stated
        self._mirrored = {place(file.rpartition("/")[0]) for file in files} & pictures.places
        matches = {file: self._match(file) for file in files}
        taken = {found[0] for _, found in matches.values() if len(found) == 1}
        claims: dict[str, list[tuple[tuple[int, ...], str]]] = defaultdict(list)
        doubtful = set()
        for file, (distance, found) in matches.items():
            if len(found) > 1:
                found = [image for image in found if image not in taken]
            if len(found) == 1:
                apart = file.rpartition("/")[0] != found[0].rpartition("/")[0]
                claims[found[0]].append(((*distance, apart), file))
            elif found:
                message = f"cannot tell which image it describes: {abridge(found)}. Rename one."
                self.clashes |= dict.fromkeys(found, (file, message))
                doubtful.add(file)
        for image, rivals in claims.items():
            (best, file), *others = sorted(rivals)
            self.label_of[image] = file
            if tied := [other for distance, other in others if distance == best]:
                self.clashes[image] = file, f"describes {image}, as does {tied[0]}. Keep one."
                doubtful.update(tied)
        paired = {*self.label_of.values(), *doubtful}
        self.orphans = [file for file in files if file not in paired and is_label(file)]
        self.files = sorted([*paired, *self.orphans])

    def read(
        self,
        listing: Listing,
        split: str,
        images: Sequence[str],
        parse: Parser | None,
        is_background: Callable[[str], bool] = lambda image: False,
    ) -> Listing:
        """Add the images, and their boxes if `parse` is given."""
        listing.use(*self.files)
        roles = {file: folder_role(file, listing.origin) for file in self.orphans}
        orphans = [
            f for f in self.orphans if not (role(split) and roles[f]) or roles[f] == role(split)
        ]
        unknown = []
        for image in images:
            listing.add_image(image, label_file=self.label_of.get(image, ""))
            if not parse:
                continue
            if image in self.clashes:
                listing.complain(*self.clashes[image])
            elif file := self.label_of.get(image):
                with listing.reading(file):
                    parse(listing, file)
            elif orphans or not is_background(image):  # an orphan may be meant for it
                listing.mark_unlabelled()
                unknown.append(listing.names[-1])
        if parse and orphans:
            self._report(listing, orphans, unknown)
        return listing

    def _report(self, listing: Listing, orphans: list[str], unknown: list[str]) -> None:
        names = abridge(file.removeprefix(f"{listing.origin}/") for file in orphans)
        message = f"no image was found for {len(orphans)} of the label files: {names}."
        if unknown:
            message += f" Are they meant for {abridge(unknown)}?"
        if not self.label_of:
            message += (
                " If the images are elsewhere, name their folder: {path: ..., images: FOLDER}."
            )
        listing.complain(listing.origin, message, fatal=not self.label_of)

    def _match(self, file: str) -> tuple[tuple[int, ...], list[str]]:
        """By the file's own stem first, since the name inside is so often out of date."""
        folder, _, name = file.rpartition("/")
        distance, found = self._near(name.rpartition(".")[0], place(folder))
        if len(found) == 1 or not self._stated:
            return (0, *distance), found
        with suppress(*FAULTS):
            name = PureWindowsPath(self._stated(file).strip()).name
            if not found:
                distance, found = self._near(name, place(folder))
                return (1, *distance), found
            found = [path for path in found if folded(Path(path).name) == folded(name)] or found
        return (0, *distance), found

    def _near(self, name: str, where: Place) -> tuple[tuple[int, int], list[str]]:
        def rank(other: Place) -> int | None:
            """A folder with labels of its own takes none from elsewhere, and the reverse."""
            inside = other[: len(where)] == where
            if other in self._mirrored or (where in self._mirrored and not inside):
                return None
            return closeness(where, other)

        freedom, found = self.pictures.best(name, [where], lambda _: 0)
        if found:
            return (0, freedom), found
        places = self.pictures.places if where in self._mirrored else self.pictures.like(where)
        freedom, found = self.pictures.best(name, places, rank)
        return (1, freedom), found


def per_image(
    source: Source,
    pairs: Pairs,
    parse: Parser,
    start: Callable[[Path], Listing] = Listing,
    is_background: Callable[[str], bool] = lambda image: False,
) -> dict[str, Reader]:
    """A reader for each folder such as `train`. Images outside the path count only with labels."""

    def read(split: str, part: Part, labels: bool) -> Listing:
        listing, images = start(part.folder), [placed[file] for file in part.files]
        if not all(image.startswith(f"{part.folder}/") for image in images):
            listing.origin = source.root
        return pairs.read(listing, split, images, parse if labels else None, is_background)

    inside, placed = set(source.files), {}  # the image, by the file whose folder tells its split
    for image in pairs.pictures.paths:
        label = pairs.label_of.get(image)
        if label and folder_role(label, source.root) and not folder_role(image, source.root):
            placed[label] = image
        elif label or image in inside or image in pairs.clashes:
            placed[image] = image
    parts = by_split(placed, source.root)
    return {split: partial(read, split, part) for split, part in parts.items()}
