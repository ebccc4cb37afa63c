"""`dafw review`."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from dafw.cache import holding
from dafw.config.data import Data, Domain
from dafw.config.experiment import load_experiment
from dafw.config.recipe import Recipe
from dafw.data.boxes import Boxes
from dafw.data.images import open_image, orientation, read_image
from dafw.data.loading import load_images
from dafw.data.overlap import shared_images
from dafw.data.predictions import as_coco
from dafw.data.sets import Category, ImageSet, text_array
from dafw.data.spacing import evenly_spaced, time_order
from dafw.engine.predictor import Predictor
from dafw.errors import UserError
from dafw.files import read_json, write_json
from dafw.pipeline.artifacts import MODEL
from dafw.reporting.drawing import SHOWN_SCORE
from dafw.reporting.output import OutputFolder

log = logging.getLogger("dafw")
LABELS = "labels.json"
#: In a model's folder: where its reviews went.
REVIEWS = ".dafw-reviews"
# What Label Studio puts before an upload's name, and Roboflow after it.
_UPLOAD_MARKS = re.compile(r"^[0-9a-f]{8}(-|__)|_(jpe?g|png)\.rf\.[0-9a-f]+$")


@holding()
def review(
    folder: str | Path, *, frames: int = 20, out: str | Path, device: str = "auto"
) -> dict[str, list[Path]]:
    """Write `frames` of each camera to `out/NAME`, with the model's boxes in `labels.json`.

    `folder` is the output of `adapt`. The frames are evenly spaced in time, among those that are
    in no test set and have not been reviewed. Returns their files, by camera.
    """
    folder, output = Path(folder), OutputFolder(out)
    if frames < 1:
        raise UserError(f"--frames {frames}: give 1 or more.")
    data = _data_of(folder)
    for camera in data.targets:
        if (place := output.root / camera.name).is_file() or any(place.glob("[!.]*")):
            raise UserError(
                f"{place}: is not empty, and corrections are never overwritten. "
                "Give each review a folder of its own."
            )
    earlier = read_json(folder / REVIEWS) if (folder / REVIEWS).exists() else []
    tests = [load_images(d.test, "test") for d in (*data.sources, *data.targets) if d.test]
    chosen = {c.name: _choose(c, frames, tests, list(map(Path, earlier))) for c in data.targets}
    if not any(chosen.values()):
        raise UserError("No frame is left to review: each is reviewed, or in a test set.")

    predictor, written = Predictor.open(folder / MODEL, device), {}
    threshold = predictor.model.blueprint.threshold
    for name, images in chosen.items():
        if len(images) < frames:
            log.warning(f"{name}: has only {len(images)} frames left to review.")
        if len(images):
            found = predictor(images)
            found = found[found.score >= (SHOWN_SCORE if threshold is None else threshold)]
            written[name] = _write(output, name, images, predictor.classes, found)
    with suppress(OSError):  # a folder that is read-only can still be reviewed
        write_json(folder / REVIEWS, sorted({*earlier, str(output.root.resolve())}))
    return written


def _data_of(folder: Path) -> Data:
    files = [f for name in ("experiment.yaml", "config.yaml") if (f := folder / name).is_file()]
    if not (files and (folder / MODEL).is_file()):
        raise UserError(
            f"{folder}: holds no {MODEL} with its experiment.yaml. Give the --out folder of "
            "dafw adapt, or a run's <variant>/seed<n>."
        )
    variants = load_experiment(files[0]).variants
    recipe = variants.get("adapted") or next(iter(variants.values()))
    if not (isinstance(recipe, Recipe) and recipe.data.targets):
        raise UserError(f"{files[0]}: names no camera to review.")
    return recipe.data


def _choose(
    camera: Domain, count: int, tests: Sequence[ImageSet], reviews: Sequence[Path]
) -> ImageSet:
    """The frames to review, each named by the stem that its file will have."""
    footage = load_images(camera.train, "train")
    footage = replace(footage, names=text_array(_stems(footage))).take(time_order(footage))
    testing = [row for test in tests for row in shared_images(footage, test).tolist()]
    footage = footage.take(~np.isin(np.arange(len(footage)), testing))

    # By name as well: an annotation tool may have compressed its export again.
    labelled = [load_images(ref, "train", of_labelled=True) for ref in camera.labels]
    names = [name for images in labelled for name in images.names.tolist()]
    names += [file.name for folder in reviews for file in (folder / camera.name).glob("*")]
    stems = {PurePosixPath(name.replace("\\", "/")).stem for name in names}
    stems |= {_UPLOAD_MARKS.sub("", stem) for stem in stems}
    done = np.array([stem in stems for stem in footage.names.tolist()], bool)
    for images in labelled:
        done[shared_images(footage, images)] = True
    return footage.take(evenly_spaced(done, count))


def _stems(images: ImageSet) -> list[str]:
    """Distinct, and without folders: annotation tools keep a task's images side by side."""
    paths = [PurePosixPath(name.replace("\\", "/")) for name in images.names.tolist()]
    flat = [re.sub(r"[^\w-]+", "_", str(path.with_suffix(""))).strip("_")[-150:] for path in paths]
    counts = Counter(path.stem.casefold() for path in paths)
    stems, taken = [], Counter[str]()
    for path, long in zip(paths, flat):
        # A video's frames have only a number, so they take its name too.
        short = counts[path.stem.casefold()] == 1 and not path.parent.suffix
        stem = path.stem if short and path.stem.isprintable() else long
        taken[stem.casefold()] += 1
        stems.append(stem if taken[stem.casefold()] == 1 else f"{stem}~{taken[stem.casefold()]}")
    return stems


def _write(
    output: OutputFolder, camera: str, images: ImageSet, classes: Sequence[Category], boxes: Boxes
) -> list[Path]:
    names = []
    for path, stem in zip(map(Path, images.paths.tolist()), images.names.tolist()):
        if _shows_everywhere(path):
            names.append(stem + path.suffix)
            output.copy(f"{camera}/{names[-1]}", path)
        else:
            names.append(f"{stem}.png")
            with output.writing(f"{camera}/{names[-1]}") as temporary:
                read_image(path).save(temporary)
    # Ids from 1: CVAT takes the category 0 for no label.
    images = replace(images, names=text_array(names), ids=range(1, len(names) + 1))
    coco = as_coco(images, [Category(n, c.name) for n, c in enumerate(classes, start=1)], boxes)
    coco["info"] = {"description": "A model's boxes, to be corrected"}
    for annotation in coco["annotations"]:
        del annotation["score"]
        annotation["segmentation"] = []
    output.write_json(f"{camera}/{LABELS}", coco, indent=1)
    return [output.root / camera / name for name in names]


def _shows_everywhere(path: Path) -> bool:
    """Whether any annotation tool shows the file as dafw reads it."""
    if path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        return False
    with open_image(path) as image:
        if image.mode not in ("RGB", "L") or orientation(image) != 1:
            return False
        return image.convert("RGB").tobytes() == read_image(path).tobytes()
