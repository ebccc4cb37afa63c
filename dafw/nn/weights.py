"""Reading weights from safetensors files, strictly. A pickle is never opened."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from dafw.errors import UserError, abridge
from dafw.files import replacing


def read_weights(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise UserError(f"{path}: there is no such file.")
    try:
        return load_file(path)
    except (SafetensorError, OSError) as error:
        raise UserError(
            f"{path}: is not a whole safetensors file ({error}). dafw opens no pickles (.pt, .pth);"
            " convert one that you trust with safetensors.torch.save_file."
        ) from None


def download_weights(repository: str) -> Path:
    """A model's file from huggingface.co, which is not contacted if it has been fetched before."""
    cached = try_to_load_from_cache(repository, "model.safetensors")
    try:
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(repository, "model.safetensors")
        )
    except Exception as error:
        raise UserError(
            f"Cannot download {repository} from huggingface.co ({type(error).__name__}). "
            "Fetch its model.safetensors by other means and set `weights` to that file."
        ) from error


def write_weights(
    path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(serialise(tensors, metadata))


def serialise(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None) -> bytes:
    # Copied, since safetensors refuses tied weights.
    layout = torch.contiguous_format
    copies = {name: t.detach().cpu().clone(memory_format=layout) for name, t in tensors.items()}
    return save(copies, metadata)


def load_weights(
    module: nn.Module, weights: Mapping[str, Tensor], origin: object, skip: tuple[str, ...] = ()
) -> None:
    """Fill `module`, except for the keys that start with `skip`. Any mismatch is an error."""
    wanted = {name: t for name, t in module.state_dict().items() if not name.startswith(skip)}
    given = {name: t for name, t in weights.items() if not name.startswith(skip)}
    faults = {
        "missing": [name for name in wanted if name not in given],
        "unexpected": [name for name in given if name not in wanted],
        "of another shape": [n for n in wanted if n in given and given[n].shape != wanted[n].shape],
    }
    if any(faults.values()):
        found = "; ".join(f"{kind}: {abridge(keys, 3)}" for kind, keys in faults.items() if keys)
        raise UserError(
            f"{origin}: these weights do not fit the network (keys {found}). "
            "Use the detector settings that they were made with."
        )
    module.load_state_dict(given, strict=False)


def weights_digest(tensors: Mapping[str, Tensor]) -> str:
    return hashlib.sha256(serialise(tensors, None)).hexdigest()[:24]
