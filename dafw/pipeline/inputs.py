"""Reads and checks each data set of an experiment once, before any stage runs."""

import logging
from functools import cache, partial

import numpy as np

from dafw.cache import Cache
from dafw.code import module_digest
from dafw.config.data import ClassMap, Data, DataRef, Domain
from dafw.data.examples import load_examples
from dafw.data.formats import Purpose, seeded
from dafw.data.gallery.cameras import CAMERAS
from dafw.data.gallery.render import render_gallery
from dafw.data.loading import load_images, load_labelled
from dafw.data.sets import ImageSet, LabelledSet
from dafw.files import digest
from dafw.pipeline.stage import Images, Labelled


class Inputs:
    def __init__(self) -> None:
        self._images: dict[tuple[DataRef, Purpose, bool], ImageSet] = {}
        self._labelled: dict[tuple[DataRef, Purpose, str], LabelledSet] = {}
        self.examples = cache(load_examples)
        self.warn_once = cache(logging.getLogger("dafw").warning)
        self.overlaps: dict[tuple[str, str], np.ndarray] = {}  # by the digests of two sets
        self._gallery = cache(gallery_domains)

    def domains(self, data: Data, seed: int = 0) -> tuple[list[Domain], list[Domain]]:
        """The sources, and the targets."""
        if data.source or data.targets:
            return [_seeded(d, seed) for d in data.sources], [
                _seeded(d, seed) for d in data.targets
            ]
        source, *targets = self._gallery(data.image_size if data.gallery == "close_ups" else None)
        return [source], targets

    def images(self, ref: DataRef, purpose: Purpose, limit: int | None = None) -> Images:
        key = ref, purpose, False
        if key not in self._images:
            self._images[key] = load_images(ref, purpose, warn=True)
        found = self._images[key]
        limit = limit if limit and limit < len(found) else None  # equal sets get equal keys
        return Images(ref=ref, purpose=purpose, digest=found.digest, limit=limit)

    def labelled(self, ref: DataRef, purpose: Purpose, classes: ClassMap) -> Labelled:
        key = ref, purpose, repr(classes)
        if key not in self._labelled:
            self._labelled[key] = load_labelled(ref, purpose, classes, warn=True)
        digest = self._labelled[key].digest
        return Labelled(ref=ref, purpose=purpose, digest=digest, classes=classes)

    def without_labels(self, labelled: Labelled) -> Images:
        found = self.labelled_set(labelled).images
        self._images[labelled.ref, labelled.purpose, True] = found
        return Images(
            ref=labelled.ref, purpose=labelled.purpose, digest=found.digest, of_labelled=True
        )

    def image_set(self, images: Images) -> ImageSet:
        return self._images[images.ref, images.purpose, images.of_labelled].sample(images.limit)

    def labelled_set(self, labelled: Labelled) -> LabelledSet:
        return self._labelled[labelled.ref, labelled.purpose, repr(labelled.classes)]


def _seeded(domain: Domain, seed: int) -> Domain:
    refs = {name: seeded(ref, seed) for name, ref in domain if isinstance(ref, DataRef)}
    return domain.model_copy(update=refs)


def gallery_domains(close_up_size: tuple[int, int] | None) -> list[Domain]:
    key = f"gallery-{digest(module_digest(render_gallery.__module__), close_up_size)}"
    root = Cache().produce(key, partial(render_gallery, close_up_size=close_up_size))
    return [
        Domain(
            name=name,
            train=DataRef(path=root / name / "train.json"),
            test=DataRef(path=root / name / "test.json"),
        )
        for name in CAMERAS
    ]
