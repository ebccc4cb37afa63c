"""The state of a training loop on disk, so that an interrupted run can go on."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors import safe_open
from torch import Tensor, nn
from torch.optim import Optimizer

from dafw.files import file_digest, replacing
from dafw.nn.weights import read_weights, serialise


class Checkpoint:
    """Files are named `.checkpoint-<step>-<digest>`, so a damaged one is recognised."""

    def __init__(self, folder: Path, module: nn.Module, optimizers: Sequence[Optimizer]) -> None:
        self._folder, self._module, self._optimizers = folder, module, optimizers

    def save(self, step: int, notes: Any) -> None:
        tensors = {f"module/{name}": t for name, t in self._module.state_dict().items()}
        for number, optimizer in enumerate(self._optimizers):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": t for name, t in state.items()}
        content = serialise(tensors, {"notes": json.dumps(notes)})
        path = self._folder / f".checkpoint-{step:09d}-{hashlib.sha256(content).hexdigest()[:24]}"
        with replacing(path) as temporary:
            temporary.write_bytes(content)
        for older in self._folder.glob(".checkpoint-*"):
            if older != path:
                older.unlink()

    def restore(self) -> tuple[int, Any]:
        """Load the latest intact checkpoint; returns its step and notes, or 0 and None."""
        for path in sorted(self._folder.glob(".checkpoint-*"), reverse=True):
            _, step, content = path.name.split("-")
            if file_digest(path) == content:
                self._load(read_weights(path))
                with safe_open(path, "pt") as file:
                    return int(step), json.loads(file.metadata()["notes"])
        return 0, None

    def _load(self, tensors: dict[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}

        self._module.load_state_dict(under("module/"))
        for number, optimizer in enumerate(self._optimizers):
            parameters = [p for group in optimizer.param_groups for p in group["params"]]
            state: dict[int, dict[str, Tensor]] = {}
            for key, tensor in under(f"{number}/").items():
                index, name = key.split("/")
                like = parameters[int(index)].detach()
                # A fused optimiser walks raw memory, so its state needs the parameter's strides.
                laid_out = like.clone().copy_(tensor) if tensor.shape == like.shape else tensor
                state.setdefault(int(index), {})[name] = laid_out
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
