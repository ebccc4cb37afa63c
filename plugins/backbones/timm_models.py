"""Building timm's models, and fetching their weights."""

from pathlib import Path
from typing import Any

import timm

from dafw.nn import download_weights, load_weights, read_weights
from dafw.plugin import UserError


def create(name: str, **options: Any) -> Any:
    if not timm.is_model(name):  # which also keeps out names that would fetch a configuration
        raise UserError(f"detector.backbone: timm has no model {name}.")
    try:
        return timm.create_model(name, num_classes=0, **options)
    except (RuntimeError, TypeError) as error:
        raise UserError(f"detector.backbone: timm cannot build {name}: {error}") from None


def load(network: Any, weights: str | Path) -> None:
    settings = network.pretrained_cfg
    if not isinstance(weights, Path) and not settings.get("hf_hub_id"):
        raise UserError("detector.weights: timm publishes none for this backbone. Give a file.")
    path = weights if isinstance(weights, Path) else download_weights(settings["hf_hub_id"])
    heads = settings.get("classifier") or ()
    skip = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))
    load_weights(network, read_weights(path), weights, skip)
