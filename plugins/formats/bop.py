"""BOP, as its benchmark sets and BlenderProc write it."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, Literal

from dafw.formats import (
    IMAGE_SUFFIXES,
    Listing,
    Reader,
    Source,
    abridge,
    corners,
    find_files,
    identity,
    read_json,
)
from dafw.plugin import FormatSpec, UserError

MIN_VISIBLE = 0.1  # BOP's evaluation ignores objects of which less is seen
_SCENE = r"/scene_(?:gt(?!_info|_coco)|camera)(_\w+)?\.json$"  # the suffix names a sensor


class Bop(FormatSpec):
    """BOP scenes: the box around the visible part of each object, named by its number."""

    type: Literal["bop_reader"] = "bop_reader"
    title, order = "BOP", 20
    companions = (
        r"/(mask|depth|models|aolp|dolp)\w*/|/(scene|camera|test_targets)\w*\.json$|/dataset_info"
    )

    def splits(self, source: Source) -> dict[str, Reader]:
        scenes: dict[str, dict[tuple[Path, str], None]] = defaultdict(dict)
        if not source.matching(r"/scene_gt\w*\.json$|/rgb/\d{6}\.\w+$"):
            return {}
        for file in source.matching(_SCENE):
            scene, sensor = Path(file).parent, re.findall(_SCENE, file, re.IGNORECASE)[0]
            inside = source.root in scene.parent.parents
            split = str(scene.parent.relative_to(source.root)) if inside else "all"
            scenes[split][scene, sensor] = None
        return {name: partial(_read, source.root, list(found)) for name, found in scenes.items()}


def _read(root: Path, scenes: list[tuple[Path, str]], labels: bool) -> Listing:
    listing = Listing(root, crowds_are_single=True)
    for scene, sensor in scenes:
        poses, extents = (scene / f"scene_{kind}{sensor}.json" for kind in ("gt", "gt_info"))
        folder = next(filter(Path.is_dir, (scene / f"{k}{sensor}" for k in ("rgb", "gray"))), None)
        if folder is None:
            listing.complain(scene, f"has no folder rgb{sensor} or gray{sensor} of images.")
            continue
        listing.use(poses, extents)
        objects: dict[int, Any] = {}
        with listing.reading(poses, "an image"):
            objects = _objects(poses, extents) if labels and poses.exists() else {}
        for image in find_files(folder, IMAGE_SUFFIXES):
            listing.add_image(image, label_file=str(extents))
            stem = Path(image).stem
            if (found := objects.pop(int(stem) if stem.isdecimal() else -1, None)) is None:
                listing.mark_unlabelled()
            with listing.reading(extents, f"image {stem}"):
                for pose, extent in found or ():
                    x1, y1, x2, y2 = corners(extent["bbox_visib"])
                    if x2 > x1 and y2 > y1:  # a hidden object has -1 throughout
                        label = listing.label(identity(pose["obj_id"]), pose["obj_id"])
                        barely = extent.get("visib_fract", 1) < MIN_VISIBLE
                        listing.add_box((x1, y1, x2, y2), label, barely)
        if objects:
            listing.complain(poses, f"lists absent images: {abridge(objects)}.", fatal=False)
    return listing


def _objects(poses: Path, extents: Path) -> dict[int, list[tuple[Any, Any]]]:
    if not extents.exists():
        raise UserError(
            f"{extents}: is missing, and holds the 2D boxes. BOP's calc_gt_info.py writes it."
        )
    boxes = read_json(extents)
    return {
        int(n): list(zip(found, boxes[n], strict=True)) for n, found in read_json(poses).items()
    }
