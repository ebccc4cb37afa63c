"""Test images that a model has met in training."""

import numpy as np

from dafw.data.overlap import shared_images
from dafw.data.sets import ImageSet
from dafw.errors import UserError, abridge
from dafw.pipeline.inputs import Inputs
from dafw.pipeline.stage import Labelled


def refuse_leak(test: Labelled, trained: Labelled, inputs: Inputs) -> None:
    images, data = inputs.labelled_set(test).images, inputs.labelled_set(trained)
    shared = _shared(images, data.images.take(~data.unlabelled), inputs)
    if len(shared):
        raise UserError(
            f"{test.ref.path}: {len(shared)} of its {len(images)} test images "
            f"({abridge(images.names[shared], 3)}) are also labelled training images in "
            f"{trained.ref.path}, so a score on them would flatter the model. Test on other images."
        )


def was_footage(test: ImageSet, footage: ImageSet, inputs: Inputs) -> bool:
    return bool(len(_shared(test, footage, inputs)))


def _shared(test: ImageSet, other: ImageSet, inputs: Inputs) -> np.ndarray:
    """Every variant and seed asks the same."""
    if (key := (test.digest, other.digest)) not in inputs.overlaps:
        inputs.overlaps[key] = shared_images(test, other)
    return inputs.overlaps[key]
