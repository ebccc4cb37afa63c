"""Pascal VOC: one XML file for each image."""

import os
from collections import defaultdict
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Literal
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from dafw.formats import (
    MEGABYTE,
    DataRef,
    Listing,
    Reader,
    abridge,
    find_files,
    read_bytes,
    read_text,
    split_folders,
)
from dafw.plugin import FormatSpec, UserError

MAX_XML_BYTES = 16 * MEGABYTE
_SET_NAMES = ("train", "val", "trainval", "test", "default")


class Voc(FormatSpec):
    """Pascal VOC: one XML file for each image."""

    type: Literal["voc_reader"] = "voc_reader"
    order = 90

    def splits(self, ref: DataRef) -> dict[str, Reader]:
        root = ref.path
        if root.is_file():
            if root.suffix.lower() != ".xml":
                return {}
            return {
                "all": partial(
                    _read, root.parent, [str(root)], _image_folder(ref, root.parent), False
                )
            }
        files = find_files(root, (".xml",))
        if not any(_looks_like_voc(file) for file in files[:20]):
            return {}
        lists = {
            name: sorted(root.glob(f"ImageSets/Main/{name}.txt"))
            or sorted(root.glob(f"*/ImageSets/Main/{name}.txt"))
            for name in _SET_NAMES
        }
        if any(lists.values()):
            return {
                name: partial(_read_listed, root, files, found)
                for name, found in lists.items()
                if found
            }
        return {
            name: partial(
                _read,
                part,
                [f for f in files if f.startswith(f"{part}/")],
                _image_folder(ref, part),
                True,
            )
            for name, part in (split_folders(root) or {"all": root}).items()
        }


class _Images:
    """Finds the image of an XML file by its stem, since `filename` is so often out of date."""

    def __init__(self, folder: Path) -> None:
        self.all = find_files(folder)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for path in self.all:
            if "/Segmentation" not in path.removeprefix(str(folder)):  # VOC's masks
                stem, parent = Path(path).stem.casefold(), Path(path).parent.name
                self._by_stem[stem].append(path)
                self._by_stem[f"{parent}/{stem}"].append(path)  # quick where stems repeat

    def of(self, xml: str, filename: str = "") -> list[str]:
        """The best candidates: one, unless the match is ambiguous or there is none."""
        stated = PureWindowsPath(filename)
        stem = Path(xml).stem.casefold()
        stems = f"{Path(xml).parent.name}/{stem}", stem, stated.stem.casefold()
        candidates = next((self._by_stem[stem] for stem in stems if stem in self._by_stem), [])
        folders = set(Path(xml).parent.parts)

        def closeness(path: str) -> tuple[int, bool]:
            return -len(folders ^ set(Path(path).parent.parts)), Path(path).name == stated.name

        best = max(map(closeness, candidates), default=None)
        return [path for path in candidates if closeness(path) == best]


def _read(root: Path, files: list[str], image_folder: Path, whole: bool, labels: bool) -> Listing:
    listing, images = Listing(root, crowds_are_single=True), _Images(image_folder)
    for file in files:
        _add(listing, file, images, labels)
    if whole:
        _add_unlabelled(listing, sorted(set(images.all) - set(listing.paths)))
    return listing


def _read_listed(root: Path, files: list[str], lists: list[Path], labels: bool) -> Listing:
    listing, images = Listing(root, crowds_are_single=True), _Images(root)
    bare: list[str] = []
    for file in lists:
        base = str(file.parents[2] / "Annotations")
        inside = [xml for xml in files if xml.startswith(f"{file.parents[2]}/")]
        known = {Path(xml).stem: xml for xml in inside}
        known |= {os.path.relpath(xml, base)[:-4]: xml for xml in inside}
        for name in filter(None, map(str.strip, read_text(file).splitlines())):
            if name in known:
                _add(listing, known[name], images, labels)
            else:
                bare += images.of(f"{base}/{name}.xml")[:1] or [
                    f"{file.parents[2]}/JPEGImages/{name}"
                ]
    _add_unlabelled(listing, bare)
    return listing


def _add_unlabelled(listing: Listing, paths: list[str]) -> None:
    for path in paths:
        listing.unlabelled.append(len(listing.paths))
        listing.add_image(path)
    if paths:
        names = abridge(Path(path).name for path in paths)
        message = (
            f"{len(paths)} images have no XML file, so count as unlabelled, not empty: {names}."
        )
        listing.complain(listing.origin, message, fatal=False)


def _add(listing: Listing, file: str, images: _Images, labels: bool) -> None:
    try:
        root = _parse(file) if labels or len(images.of(file)) != 1 else Element("annotation")
        if root.tag != "annotation":
            return
        matches = images.of(
            file, (root.findtext("filename") or root.findtext("path") or "").strip()
        )
        if len(matches) != 1:
            found = f"any of {abridge(matches)}" if matches else "no image of that name is there"
            raise ValueError(f"cannot tell which image it describes: {found}")
        height, width = (int(_number(root, f"size/{side}", "0")) for side in ("height", "width"))
        listing.add_image(matches[0], size=(height, width), label_file=file)
        for item in root.iterfind("object") if labels else ():
            name = (item.findtext("name") or "").strip()
            if not name:
                raise ValueError("an <object> has no <name>")
            box = tuple(_number(item, f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax"))
            difficult = (item.findtext("difficult") or "").strip().lower() in ("1", "1.0", "true")
            listing.add_box(box, listing.label(name), difficult)
    except (ValueError, OverflowError) as error:
        listing.complain(file, f"{error}.")


def _parse(file: str) -> Element:
    try:
        root = fromstring(read_bytes(Path(file), MAX_XML_BYTES).lstrip())
    except DefusedXmlException:
        raise ValueError("defines XML entities, which are refused; remove its DOCTYPE") from None
    except (ParseError, LookupError) as error:
        raise ValueError(f"is not valid XML: {error}") from None
    except UserError as error:
        raise ValueError(str(error).removeprefix(f"{file}: ").rstrip(".")) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def _number(parent: Element, path: str, default: str = "") -> float:
    text = (parent.findtext(path) or "").strip() or default
    try:
        return float(text)
    except ValueError:
        raise ValueError(
            f"<{path}> is {text or 'missing'!r}; expected a number like 12.5"
        ) from None


def _image_folder(ref: DataRef, folder: Path) -> Path:
    """Given only the folder of XML files, the images are in one beside it."""
    if ref.images or find_files(folder):
        return ref.images or folder
    beside = (folder.parent / name for name in ("JPEGImages", "images"))
    return next(filter(Path.is_dir, beside), folder)


def _looks_like_voc(file: str) -> bool:
    with Path(file).open("rb") as stream:
        return b"<annotation" in stream.read(MEGABYTE).replace(b"\0", b"").lower()
