"""Photo-Art-50: `105.horse/105a_0001.jpg` (a for art, p for photo), and boxes in `gt_bb/105.txt`.

It has no published split, so each seed draws its own.
"""

import filecmp
import hashlib
import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Literal

from dafw.formats import IMAGE_SUFFIXES, Listing, Reader, Source, find_files, read_text
from dafw.plugin import FormatSpec

DEPICTIONS = {"photo": "p", "art": "a"}
TRAINING_IMAGES = 30  # of each class and depiction


class PhotoArt(FormatSpec):
    """Photo-Art-50, whose splits are drawn with the seed."""

    type: Literal["photo_art_reader"] = "photo_art_reader"
    title, order = "Photo-Art-50", 20
    draws_splits = True

    def splits(self, source: Source) -> dict[str, Reader]:
        if not (source.path / "gt_bb").is_dir():
            return {}
        ref = source.ref
        parts = {"train": slice(TRAINING_IMAGES), "test": slice(TRAINING_IMAGES, None)}
        found: dict[str, Reader] = {
            f"{depiction}_{name}": partial(_read, source, letter, part)
            for depiction, letter in DEPICTIONS.items()
            for name, part in parts.items()
        }
        # These overlap the others, so they are there only on request.
        if ref.split == "mixed_train":
            found[ref.split] = partial(_read, source, "pa", slice(TRAINING_IMAGES // 2))
        elif ref.split in DEPICTIONS:
            found[ref.split] = partial(_read, source, DEPICTIONS[ref.split], slice(None))
        return found


def _read(source: Source, letters: str, part: slice, labels: bool) -> Listing:
    listing = Listing(source.path)
    for folder in sorted(source.path.glob("[0-9]*.*/")):
        number, _, name = folder.name.partition(".")
        file = source.path / "gt_bb" / f"{number}.txt"
        label, boxes = listing.label(name, int(number)), _boxes(file, listing) if labels else {}
        images = sorted(
            map(Path, find_files(folder, IMAGE_SUFFIXES)),
            key=lambda path: _lot(source.ref.seed, path.name),
        )
        drawn = {
            letter: [path for path in images if re.match(rf"\d+\.?{letter}_", path.name)]
            for letter in DEPICTIONS.values()
        }
        # The set holds some pictures twice, and a test split must not repeat a training image.
        trained = [p for own in drawn.values() for p in own[:TRAINING_IMAGES]] if part.start else []
        by_size: dict[int, list[Path]] = defaultdict(list)
        for path in trained:
            by_size[path.stat().st_size].append(path)
        for image in (image for letter in letters for image in drawn[letter][part]):
            if any(filecmp.cmp(image, other, False) for other in by_size[image.stat().st_size]):
                listing.complain(image, "left out, as a copy of a training image.", fatal=False)
                continue
            listing.add_image(str(image), label_file=str(file))
            for box in boxes.get(image.name, ()):
                listing.add_box(box, label)
            if labels and image.name not in boxes:
                listing.mark_unlabelled()
    return listing


def _lot(seed: int | None, name: str) -> bytes:
    """An order that depends on no library's random numbers."""
    return hashlib.sha256(f"{seed or 0} {name}".encode()).digest()


def _boxes(file: Path, listing: Listing) -> dict[str, list[tuple[float, ...]]]:
    boxes: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    for number, line in enumerate(read_text(file).splitlines(), start=1):
        if not line.strip():
            continue
        try:
            name, *values = line.split()
            x, y, width, height = map(float, values)
        except ValueError:
            listing.complain(f"{file}, line {number}", "expected: image x y width height.")
            continue
        boxes[name].append((x - 1, y - 1, x - 1 + width, y - 1 + height))  # they count from 1
    return boxes
