"""Finding and reading a Hugging Face detector. No code from the hub runs, and no pickle opens."""

import hashlib
import json
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from transformers import AutoConfig, AutoTokenizer
from transformers.models.auto import modeling_auto as auto

from dafw.nn import class_key
from dafw.plugin import UserError

FILES = ["*.json", "*.txt", "model*.safetensors"]
#: Settings that can name code to fetch, or the user's folders.
UNSAFE = ("auto_map", "attn_implementation", "experts_implementation", "quantization_config")
CLOSED = auto.MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES
#: Open-vocabulary networks that take a prompt for each class, and that take one sentence for all.
PROMPT_EACH, PROMPT_ALL = ("owlv2", "owlvit"), ("grounding-dino", "mm-grounding-dino")


def folder_of(name: str) -> Path:
    """The hub is not contacted if the model has been fetched before."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    for offline in (True, False):
        try:
            folder = Path(snapshot_download(name, allow_patterns=FILES, local_files_only=offline))
        except Exception as error:
            cause = type(error).__name__
        else:
            if not offline or any(folder.glob("model*.safetensors")):
                return folder
    raise UserError(f"hf:{name}: is neither a folder nor a model that can be fetched ({cause}).")


def configuration(settings: dict[str, Any], origin: str) -> Any:
    kind = settings.get("model_type")
    if kind not in (*CLOSED, *PROMPT_EACH, *PROMPT_ALL):
        needs_code = (
            "needs code from the hub, which dafw never runs" if "auto_map" in settings else None
        )
        raise UserError(f"{origin}: {needs_code or f'a {kind} is no detector that dafw knows'}.")
    return AutoConfig.for_model(**_safe(settings))


def describe(
    name: str, wanted: Sequence[str] | None
) -> tuple[dict[str, Any], list[str], tuple[int, int]]:
    """The spec's settings, the names of its classes, and its image size."""
    folder, origin = folder_of(name), f"hf:{name}"
    config = configuration(_read(folder / "config.json", origin), origin)
    if not (weights := sorted(folder.glob("model*.safetensors"))):
        raise UserError(f"{origin}: has no model.safetensors, and dafw opens no pickles (.bin).")
    if (folder / "preprocessor_config.json").is_file():
        processor = _read(folder / "preprocessor_config.json", origin)
    elif (folder / "processor_config.json").is_file():
        processor = _read(folder / "processor_config.json", origin).get("image_processor", {})
    else:
        processor = {}
    local = Path(name).expanduser().is_dir()
    settings: dict[str, Any] = {
        "weights": f"hf:{folder.absolute()}" if local else origin,
        "revision": _digest(weights) if local else folder.name,
        "network": json.dumps(_safe(config.to_dict()), sort_keys=True, default=str),
        "processor": json.dumps(_safe(processor), sort_keys=True),
    }
    if config.model_type in CLOSED:
        own = {class_key(label): (i, label) for i, label in sorted(config.id2label.items())[::-1]}
        own.pop("n/a", None)
        keys = dict.fromkeys(map(class_key, wanted)) if wanted else sorted(own, key=own.__getitem__)
        found = [own[key] for key in keys if key in own]
        settings["outputs"], classes = [(i,) for i, _ in found], [label for _, label in found]
    elif wanted:
        settings, classes = settings | _prompts(folder, config.model_type, wanted), list(wanted)
    else:
        raise UserError(
            f"{origin}: finds what it is asked to. Use it as a --teacher with --classes."
        )
    longest = (processor.get("size") or {}) if isinstance(processor.get("size"), dict) else {}
    sides = longest.get("shortest_edge") or 800, longest.get("longest_edge") or 1333
    return settings, classes, fixed_size(processor) or sides


def fixed_size(processor: dict[str, Any]) -> tuple[int, int] | None:
    size = processor.get("size")
    return (
        (size["height"], size["width"]) if isinstance(size, dict) and size.get("height") else None
    )


def _prompts(folder: Path, kind: str, classes: Sequence[str]) -> dict[str, Any]:
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if kind in PROMPT_EACH:
        texts = [f"a photo of a {name}" for name in classes]
        return {
            "prompts": tokenizer(
                texts, padding="max_length", max_length=16, truncation=True
            ).input_ids
        }
    words = tokenizer([f"{name.lower()}." for name in classes], add_special_tokens=False).input_ids
    starts = accumulate(map(len, words), initial=1)
    sentence = [
        tokenizer.cls_token_id,
        *(t for word in words for t in word),
        tokenizer.sep_token_id,
    ]
    spans = [tuple(range(start, start + len(word) - 1)) for start, word in zip(starts, words)]
    return {"prompts": [sentence], "outputs": spans}


def _safe(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {k: _safe(v) for k, v in value.items() if k not in UNSAFE and not str(k).startswith("_")}


def _read(file: Path, origin: str) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except OSError, ValueError, TypeError:
        raise UserError(f"{origin}: has no readable {file.name}.") from None


def _digest(files: Sequence[Path]) -> str:
    parts = []
    for path in files:
        with path.open("rb") as file:
            parts.append(hashlib.file_digest(file, "sha256").hexdigest()[:24])
    return ",".join(parts)
