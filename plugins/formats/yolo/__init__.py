"""YOLO: a text file of relative boxes for each image."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Literal

from dafw.formats import Listing, Pairs, Reader, Source, per_image, some
from dafw.plugin import FormatSpec

from . import layout
from .layout import Layout
from .rows import CLASS_FILES, Rows, has_rows, is_label, label_files


class Yolo(FormatSpec):
    """YOLO with its class names, as Ultralytics, Darknet, LabelImg or Label Studio lays it out."""

    type: Literal["yolo_reader"] = "yolo_reader"
    title, order = "YOLO", 40
    companions = rf"{CLASS_FILES}|\.(ya?ml|data|cfg)$|/notes\.json$"

    def splits(self, source: Source) -> dict[str, Reader]:
        files = layout.descriptions(source)
        if len(files) > 1:
            return {
                f"{file.parent.relative_to(source.root)}/{name}": read
                for file in files
                for name, read in _described(source.at(file.parent), layout.read(file)).items()
            }
        if files:
            return _described(source, layout.read(files[0]))
        if source.path.is_file():
            return {}
        if found := layout.around(source.root):
            return _readers(found)
        return _undescribed(source, Rows.near(source.matching(CLASS_FILES)), named=True)


class NamelessYolo(FormatSpec):
    """YOLO whose class names lie above the folder or nowhere; classes then go by their numbers."""

    type: Literal["nameless_yolo_reader"] = "nameless_yolo_reader"
    title, order = "YOLO", 90

    def splits(self, source: Source) -> dict[str, Reader]:
        if source.path.is_file():
            return {}
        mirrors = layout.label_folders(source.root)
        folders = [*mirrors, *source.root.parents[:2]]
        rows = Rows.near([str(file) for folder in folders for file in Rows.named_in(folder)])
        if found := _undescribed(source, rows, named=False):
            return found
        beside = Layout(source.root, rows, {source.root.name: [source.root]})
        labelled = mirrors and source.media() and any(map(has_rows, beside.pairs.files))
        return _readers(beside) if labelled and beside.pairs.label_of else {}


def _described(source: Source, found: Layout) -> dict[str, Reader]:
    if not any(map(Path.exists, map(Path, some(found.pairs.pictures.paths)))):
        # The file names no splits, or the export came without its images.
        whole = source.at(found.root)
        loose = not found.parts or source.ref.images or whole.is_output or not whole.media()
        if loose and (readers := _undescribed(whole, found.rows, True, found.files)):
            return readers
    return _readers(found)


def _readers(found: Layout) -> dict[str, Reader]:
    def read(split: str, labels: bool) -> Listing:
        listing = found.rows.start(found.root, found.files)
        found.report_absent(listing, split)
        parse = found.rows.parse if labels else None
        return found.pairs.read(listing, split, found.images[split], parse, lambda image: True)

    return {split: partial(read, split) for split in found.parts or found.refuse()}


def _undescribed(
    source: Source, rows: Rows, named: bool, used: Sequence[Path] = ()
) -> dict[str, Reader]:
    files = label_files(source.files)
    if (named and not (rows.classes or used)) or not any(map(has_rows, files)):
        return {}
    pairs = Pairs(files, source.pictures(), is_label=is_label)
    if not (named or pairs.label_of or len(pairs.orphans) > 2):
        return {}  # a stray table of numbers
    labelled = cache(lambda: {image.rpartition("/")[0] for image in pairs.label_of})
    # Nothing says that a folder without any label file belongs to the set.
    return per_image(
        source,
        pairs,
        rows.parse,
        partial(rows.start, used=used),
        lambda image: image.rpartition("/")[0] in labelled(),
    )
