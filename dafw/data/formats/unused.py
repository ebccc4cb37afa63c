"""Accounts for the files that no reader took: each is counted in a line that says why not."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from dafw.data.formats.source import MEDIA, Source, head, some
from dafw.data.listing import Listing, Problem, Severity
from dafw.errors import UserError, abridge

_DOCUMENTS = (
    r"/(readme|licen[cs]e|copying|notice|credits|changelog|citation)[^/]*$"
    r"|\.(md|rst|pdf|docx?|html?|bib|py|ipynb|sh|m|log|cache)$"
)
_TEXTS = (".json", ".jsonl", ".ndjson", ".xml", ".txt", ".csv", ".tsv", ".odgt", ".manifest")
_TABLES = {".tfrecord": "TFRecord", ".record": "TFRecord", ".parquet": "Parquet"}
# What the start of a file of labels looks like, the least particular last.
_SIGNS = {
    "Open Images CSV": rb"\AImageID,.*XMin",
    "VGG Image Annotator": rb"shape_attributes|_via_",
    "TensorFlow CSV": rb"\A[^\n]*xmin.{0,3}[,;\t][^\n]*ymax",
    "CreateML JSON": rb'"coordinates"\s*:\s*\{\s*"(x|y|width|height)"',
    "Supervisely JSON": rb'"classTitle"',
    "VoTT JSON": rb'"boundingBox"',
    "BDD100K JSON": rb'"box2d"',
    "Datumaro JSON": rb'"dm_format_version"|"label_id"[^}]*"bbox"',
    "CrowdHuman ODGT": rb'"gtboxes"',
    "COCO results": rb'\A\s*\[\s*\{[^}]*"image_id"',
    "DOTA": rb"(?m)^([\d.-]+[ ,]+){8}[A-Za-z]",
    "KITTI tracking": rb"\A\d+ -?\d+ [A-Za-z_]+( [\d.-]+){14}",
    "YOLO": rb"\A\s*\d+([ \t]+[01]?[.,]\d+){4}",
    "an unknown format": (
        rb"(?i)b(ounding|nd)?_?box|\b(x_?min|xtl|polygon|boxes)\b|\bx1\b.*\by2\b"
        rb"|\.(jpe?g|png)\W+(\w+\W+)?(\d+(\.\d+)?[ ,;\t]+){3}\d"
        rb"|\A\s*(\w+[ ,])?(\d+[ ,]){3}\d+([ ,]\w+)?\s*(\n|\Z)"
    ),
}


def unused(
    source: Source, companions: str, listings: Sequence[Listing], labels: bool = True
) -> list[Problem]:
    """`listings` are those of all splits. Labels are an error where none at all were read."""
    used = set(real_paths(f for found in listings for f in (*found.paths, *found.used)))
    left = [file for file, real in zip(source.files, real_paths(source.files)) if real not in used]
    aids = set(source.matching(companions) if companions else ())
    documents = set(source.matching(_DOCUMENTS))
    groups: dict[tuple[str, Severity], list[str]] = defaultdict(list)
    by_suffix: dict[str, list[str]] = defaultdict(list)
    for file in left:
        if file in aids:
            groups["part of the format, but neither frames nor boxes", "note"].append(file)
        elif file.lower().endswith(MEDIA):
            groups["images or videos that the labels do not list", "warning"].append(file)
        elif file in documents:
            groups["documents", "note"].append(file)
        else:
            by_suffix[Path(file).suffix.lower()].append(file)
    has_labels = any(listing.has_labels for listing in listings)
    for suffix, files in by_suffix.items():
        kind = next(filter(None, map(label_format, some(files))), None)
        if suffix == ".zip":
            groups["archives, read only when given as the path", "warning"] += files
        elif not labels and (kind or suffix in _TEXTS):
            groups["no images", "note"] += files
        elif kind and has_labels:
            groups["labels, but not of the kind that was read", "warning"] += files
        elif kind:
            groups[f"labels in {kind}, which dafw does not read here", "error"] += files
        else:
            groups["no images, videos or labels that dafw knows", "warning"] += files
    if outputs := [
        f for f, real in zip(source.outputs, real_paths(source.outputs)) if real not in used
    ]:
        groups["written by dafw, so read only when given as the path", "note"] = outputs
    if beside := _beside(source, listings, used):
        groups["beside its images, but not listed in it", "note" if labels else "warning"] = beside
    return [
        Problem(str(source.path), counted(files, source.root, why), severity)
        for (why, severity), files in groups.items()
    ]


def label_format(file: str) -> str | None:
    """The name of the format that the file seems to hold labels in."""
    suffix = Path(file).suffix.lower()
    start = head(file) if suffix in _TEXTS else b""
    signs = (name for name, sign in _SIGNS.items() if re.search(sign, start))
    return next(signs, _TABLES.get(suffix))


def counted(files: Collection[str], root: Path, why: str) -> str:
    names = abridge((file.removeprefix(f"{root}/") for file in files), 3)
    return (
        f"{len(files)} {'file is' if len(files) == 1 else 'files are'} not used ({why}): {names}."
    )


def real_paths(files: Iterable[str]) -> list[str]:
    """With the links in their folders followed, so that each file has one path."""
    real = cache(lambda folder: os.path.realpath(folder.replace("\0", "")))
    return [f"{real(folder)}/{name}" for folder, _, name in (f.rpartition("/") for f in files)]


def _beside(source: Source, listings: Sequence[Listing], used: set[str]) -> list[str]:
    """Where only labels were given: the other images in the folders of those that they list."""
    if source.media():
        return []
    files: list[str] = []
    for folder in sorted({p.rpartition("/")[0] for found in listings for p in found.paths}):
        with suppress(OSError, ValueError, UserError):
            files += sorted(e.path for e in os.scandir(folder) if not e.name.startswith("."))
    pairs = zip(files, real_paths(files))
    return [file for file, real in pairs if real not in used and file.lower().endswith(MEDIA)]
