"""The output of a frozen encoder, computed once for each image and kept on disk."""

import hashlib
import logging
import shutil
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch
from torch import Tensor, nn

from dafw.cache import Cache
from dafw.code import module_digest
from dafw.engine.device import autocast
from dafw.engine.model import Model
from dafw.files import digest, replacing
from dafw.nn import Batch, Encoded

# Stored features only save time, so they leave this much of the disk for results.
RESERVED_BYTES = 5 * 10**9
FULL = (
    "There is no room to store the backbone's features, so they are computed again each time, "
    "which is slower. Keep 5 GB of the disk free, and see runtime.feature_cache_gb and "
    "`dafw cache prune`."
)

log = logging.getLogger("dafw")


class FeatureStore:
    """Files are named by the pixels that they were made from, so none can be stale."""

    def __init__(
        self, encoder: nn.Module, cache: Cache, limit_bytes: float, mixed_precision: bool = True
    ) -> None:
        self._encoder = encoder
        self._device = next(encoder.parameters()).device
        self._mixed_precision = mixed_precision and self._device.type != "cpu"
        fingerprint = _fingerprint(encoder, self._device.type, self._mixed_precision)
        self._folder = cache.hold("features", fingerprint)
        used = sum(file.stat().st_size for file in self._folder.glob("[!.]*"))
        free = shutil.disk_usage(self._folder).free - RESERVED_BYTES
        #: Bytes that it may still write.
        self.room = min(limit_bytes - used, free)
        self._silent = not limit_bytes

    @classmethod
    def of(cls, model: Model, cache: Cache, limit_gb: float) -> FeatureStore | None:
        if encoder := model.detector.frozen_encoder():
            return cls(encoder, cache, limit_gb * 1e9, model.blueprint.mixed_precision)
        return None

    def supply(self, batch: Batch) -> Batch:
        """A loader's `batch` with its features. An augmented image takes its original's, moved."""
        if batch.origin is None:
            return batch._replace(encoded=self.encode(batch.images))
        grid, summary = self.encode(batch.origin.images)
        stride = batch.images.shape[2] // grid.shape[2]
        moves = batch.origin.moves.to(self._device) / grid.new_tensor([1, stride])
        return batch._replace(encoded=Encoded(move_grid(grid, moves), summary))

    @torch.no_grad()
    def encode(self, images: Tensor) -> Encoded:
        """`images` are a loader's bytes [B, 3, H, W], on the host."""
        paths = [self._path(image) for image in images]
        rows = {row: found for row, path in enumerate(paths) if (found := _read(path))}
        missing = [row for row in range(len(paths)) if row not in rows]
        # On a CPU, one at a time: the last bits depend on the batch, and so would the weights.
        for group in [[row] for row in missing] if self._device.type == "cpu" else [missing]:
            if group:
                grids, summaries = self.compute(images[group].to(self._device) / 255)
                for row, grid, summary in zip(group, grids.permute(0, 2, 3, 1), summaries):
                    rows[row] = grid, summary
                    self._write(paths[row], grid, summary)
        grid, summary = (
            torch.stack([rows[row][part].to(self._device) for row in range(len(paths))])
            for part in (0, 1)
        )
        return Encoded(grid.permute(0, 3, 1, 2), summary)

    @torch.no_grad()
    def compute(self, images: Tensor) -> Encoded:
        """Of images from 0 to 1 on the device, past the store."""
        with autocast(self._device, self._mixed_precision):
            return self._encoder(images)

    def _path(self, image: Tensor) -> Path:
        content = hashlib.sha256(image.permute(1, 2, 0).contiguous().numpy().data).hexdigest()[:24]
        return self._folder / f"{image.shape[1]}-{content}.npz"

    def _write(self, path: Path, grid: Tensor, summary: Tensor) -> None:
        self.room -= grid.nbytes + summary.nbytes
        if self.room >= 0:
            with suppress(OSError), replacing(path) as temporary:
                np.savez(temporary, grid=grid.cpu().numpy(), summary=summary.cpu().numpy())
        elif not self._silent:
            self._silent = True
            log.warning(FULL)


def move_grid(grid: Tensor, moves: Tensor) -> Tensor:
    """`grid` [B, C, H, W] scaled and shifted by `moves`, in cells. Uncovered cells are zero."""
    weights = []
    for count, (factor, shift) in zip(grid.shape[2:], moves.permute(1, 2, 0)[..., None, None]):
        cells = torch.arange(count, device=grid.device)
        read = (cells[:, None] + 0.5 - shift) / factor - 0.5  # [B, count, 1]
        linear = (1 - (read.clamp(0, count - 1) - cells).abs()).clamp(min=0)
        weights.append(linear * ((read > -1) & (read < count)))
    cube = grid.permute(0, 2, 3, 1).float()
    cube = (weights[0] @ cube.flatten(2)).view_as(cube)
    return (weights[1][:, None] @ cube).permute(0, 3, 1, 2)


def _read(path: Path) -> tuple[Tensor, Tensor] | None:
    """None if the file is absent or, by its checksum, damaged."""
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(path) as stored:
        return torch.from_numpy(stored["grid"]), torch.from_numpy(stored["summary"])
    return None


def _fingerprint(encoder: nn.Module, device: str, mixed_precision: bool) -> str:
    weights = hashlib.sha256()
    for tensor in encoder.state_dict().values():
        weights.update(tensor.cpu().contiguous().numpy())
    code = module_digest(type(encoder).__module__)
    return digest(weights.hexdigest(), repr(encoder), code, device, mixed_precision)
