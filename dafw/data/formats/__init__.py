"""Recognising a data set from its path, with the installed formats."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from dafw.config.data import DataRef
from dafw.data.formats import folder, footage
from dafw.data.formats.source import Source
from dafw.data.formats.splitting import Purpose, choose, held_out
from dafw.data.formats.unused import counted, label_format, unused
from dafw.data.listing import Listing, Problem, Reader
from dafw.errors import UserError
from dafw.files import file_stamp, read_json
from dafw.plugin.formats import FormatSpec
from dafw.plugin.registry import registry

__all__ = ["DataSet", "Purpose", "reader", "recognise", "seeded"]


@dataclass(frozen=True)
class DataSet:
    source: Source
    spec: FormatSpec | None  # None for images and videos without labels
    splits: dict[str, Reader]

    def reader(self, purpose: Purpose) -> Reader:
        return self.splits[choose(self.source.ref, self.splits, purpose)]

    def footage(self, purpose: Purpose) -> Listing:
        """The images and whole videos for `purpose`, whether they have labels or not."""
        if self.spec and (self.source.path.is_file() or self.spec.draws_splits):
            return self.reader(purpose)(False)
        readers = self.splits if self.spec else {}
        return footage.in_folder(self.source, readers, self._companions, purpose)

    def unused(self, *listings: Listing) -> list[Problem]:
        """A line for each kind of file that is in none of the `listings`."""
        return unused(self.source, self._companions, listings)

    def unused_footage(self, listing: Listing) -> list[Problem]:
        """The warnings among those lines, where labels play no part."""
        if self.spec and self.spec.draws_splits:
            return []
        lines = unused(self.source, self._companions, [listing], labels=False)
        return [line for line in lines if line.severity == "warning"]

    def unused_besides(self, listing: Listing, purpose: Purpose) -> list[Problem]:
        """The same for one split that was read. Splits kept for testing need no word."""
        chosen, listings, lines = choose(self.source.ref, self.splits, purpose), [listing], []
        for name in sorted(self.splits.keys() - {chosen}) if self.spec else ():
            with suppress(UserError):
                listings.append(other := self.splits[name](False))
                paths = sorted(set(other.paths) - set(listing.paths))
                asked = self.source.ref.split or purpose == "test"
                if paths and not (asked or name in held_out(self.splits) or name == "trainval"):
                    message = counted(paths, self.source.root, f"in the split {name}")
                    lines.append(Problem(str(self.source.path), message, "warning"))
        return lines + self.unused(*listings)

    def shown(self, text: str) -> str:
        """`text` with the user's .zip in place of the folder that it is unpacked in."""
        given, path = self.source.ref.path, self.source.path
        return text if path == given else text.replace(str(path), str(given))

    @property
    def _companions(self) -> str:
        return self.spec.companions if self.spec else ""


def recognise(ref: DataRef, labels: bool = True) -> DataSet:
    """Without `labels`, a folder whose labels are faulty still gives its images."""
    source = Source.of(ref)
    attempts = [source]
    if source.is_output and source.outputs:  # dafw's labels yield to any of the user's
        attempts.append(replace(source, files=sorted(source.files + source.outputs), outputs=[]))
    for attempt in attempts:
        for spec in _formats():
            try:
                if found := spec.splits(attempt):
                    return DataSet(attempt, spec, found)
            except UserError:
                if labels or source.path.is_file():
                    raise
    if source.path.is_file() and not source.media():
        if source.matching(r"\.json$"):
            read_json(source.path)  # a fault of syntax is the better message
        kind = label_format(str(source.path))
        looks = f"looks like labels in {kind}, and " if kind else ""
        message = (
            f"{ref.path}: {looks}is not a COCO data set, or another kind of data that dafw reads. "
            f"Give an image, a video, a folder of them, or labels in one of: {format_names()}."
        )
        raise UserError(" ".join([message, *registry().problems]))
    return DataSet(source, None, folder.splits(source))


def reader(ref: DataRef, purpose: Purpose, labels: bool) -> Reader:
    """The split that `ref` names, or else the one meant for `purpose`."""
    return recognise(ref, labels).reader(purpose)


def seeded(ref: DataRef, seed: int) -> DataRef:
    """`ref` with `seed`, if its splits are drawn at random and it names no seed of its own."""
    if ref.seed is not None or not ref.path.exists():
        return ref
    drawn = _draws_splits(ref, file_stamp(ref.path.stat()))
    return ref.model_copy(update={"seed": seed}) if drawn else ref


@lru_cache(256)  # every trial of an experiment asks, and a large folder is slow to list
def _draws_splits(ref: DataRef, stamp: tuple[int, ...]) -> bool:
    source = Source.of(ref)
    return any(spec.draws_splits and spec.splits(source) for spec in _formats())


def format_names() -> str:
    return ", ".join(sorted({spec.title or spec.type for spec in _formats()}))


def _formats() -> list[FormatSpec]:
    specs = (registry().parse("format", {"type": name}) for name in registry().of_kind("format"))
    return sorted((s for s in specs if isinstance(s, FormatSpec)), key=lambda spec: spec.order)
