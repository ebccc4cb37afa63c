"""The stages that fit an encoder and turn images into features with it."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from dafw.engine.canvas import Pictures
from dafw.engine.device import choose_device, keep_freed_memory
from dafw.nn import load_weights, read_weights
from dafw.nn.weights import write_weights
from dafw.pipeline.artifacts import FEATURES, MODEL
from dafw.pipeline.stage import Workshop

if TYPE_CHECKING:
    from dafw.tasks.classification.kinds import Encode, FitEncoder

CHUNK = 8


@torch.no_grad()
def fit_encoder(stage: FitEncoder, shop: Workshop) -> dict[str, Any]:
    keep_freed_memory()
    device, paths = choose_device(shop.runtime.device), stage.images.load()
    torch.manual_seed(stage.seed)
    encoder = stage.encoder.build().to(device).eval()
    encoder.fit(Pictures([paths[row] for row in stage.rows], device))
    write_weights(shop.folder / MODEL, encoder.state_dict())
    return {}


@torch.no_grad()
def encode(stage: Encode, shop: Workshop) -> dict[str, Any]:
    keep_freed_memory()
    device, paths = choose_device(shop.runtime.device), stage.images.load()
    encoder = stage.encoder.build().to(device).eval()
    load_weights(encoder, read_weights(shop.cache.folder(stage.fitted) / MODEL), stage.fitted)
    chunks = []
    for first in range(0, len(paths), CHUNK):
        shop.journal.progress(first, len(paths))
        chunks.append(encoder.encode(Pictures(paths[first : first + CHUNK], device)).cpu().numpy())
    np.save(shop.folder / FEATURES, np.concatenate(chunks))
    return {}
