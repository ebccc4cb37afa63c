"""`dafw check`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dafw.config.data import DataRef
from dafw.data import formats
from dafw.data.classes import unmatched_rules
from dafw.data.images import read_image
from dafw.data.listing import Problem
from dafw.data.sets import LabelledSet
from dafw.data.verify import verify
from dafw.errors import UserError
from dafw.files import readable
from dafw.reporting import drawing
from dafw.reporting.output import OutputFolder

DRAWN_SAMPLES = 8


def check(
    data: str | Path,
    *,
    draw: str | Path | None = None,
    images: str | Path | None = None,
    classes: Mapping[str, str | None] | None = None,
) -> dict[str, Any]:
    """Counts and problems of all splits: `{"images", "boxes", "classes", "splits", "problems"}`.

    `"unused"` counts the files that are rightly not read, such as masks.
    These are the checks that run before training. `draw` names a folder for sample pictures.
    """
    ref = DataRef(path=Path(data), images=Path(images) if images else None)
    sets: dict[str, LabelledSet] = {}
    problems: list[Problem] = []
    found, listings = formats.recognise(ref), []
    for name, read in found.splits.items():
        try:
            listings.append(listing := read(True))
        except UserError as error:
            if len(found.splits) == 1:
                raise
            file, _, message = str(error).partition(": ")
            problems.append(Problem(file, message))
            continue
        part, faults = verify(listing, classes or {}, regions=False)
        problems += faults
        if len(part.images):
            sets[name] = part
    if len(listings) == len(found.splits):  # or it is unknown which files the faulty one uses
        problems += found.unused(*listings)
    if not any(problem.fatal for problem in problems):
        if not sets:
            problems.append(Problem(str(data), "holds no images or videos."))
        elif found.spec and not any(listing.rows for listing in listings):
            problems.append(
                Problem(str(data), f"has no boxes, read as {found.spec.title}.", "warning")
            )
    names = [name for part in sets.values() for name in part.given_names]
    problems += [Problem(str(data), m, "warning") for m in unmatched_rules(classes or {}, names)]
    if draw:
        _draw_samples(sets, {problem.file for problem in problems}, OutputFolder(draw))
    # One spelling of each class for all splits.
    spelling = {c.key: c.name for part in reversed(sets.values()) for c in part.classes}
    lines = [
        {key: readable(found.shown(text)) for key, text in vars(problem).items()}
        for problem in dict.fromkeys(problems)
    ]
    return {
        **_count(list(sets.values()), spelling),
        "splits": {name: _count([part], spelling) for name, part in sets.items()},
        "problems": [line for line in lines if line["severity"] != "note"],
        "unused": [line for line in lines if line["severity"] == "note"],
    }


def _count(sets: Sequence[LabelledSet], spelling: Mapping[str, str]) -> dict[str, Any]:
    """An image in several splits, as in VOC's train and trainval, counts once."""
    seen: set[str] = set()
    counts: Counter[str] = Counter()
    for part in sets:
        paths = part.images.paths.tolist()
        new = np.array([path not in seen for path in paths], bool)
        seen.update(paths)
        for label, count in Counter(part.boxes.label[new[part.boxes.image]].tolist()).items():
            counts[spelling[part.classes[label].key]] += count
    return {"images": len(seen), "boxes": counts.total(), "classes": dict(sorted(counts.items()))}


def _draw_samples(sets: Mapping[str, LabelledSet], faulty: set[str], out: OutputFolder) -> None:
    for split, part in sets.items():
        candidates = np.unique(part.boxes.image) if len(part.boxes) else np.arange(len(part.images))
        for index in candidates[drawing.sample_indices(len(candidates), DRAWN_SAMPLES)]:
            path = Path(part.images.paths[index])
            if str(path) not in faulty and path.is_file():
                drawn = drawing.draw_truth(
                    read_image(path), part.boxes.in_image(index), part.classes
                )
                with out.writing(
                    re.sub(r"[^\w.-]", "_", f"{split}_{index}_{path.stem}.jpg")
                ) as file:
                    drawn.save(file, quality=90)
