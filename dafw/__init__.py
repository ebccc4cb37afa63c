"""Unsupervised domain adaptation of object detectors. Each command is a function here."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from dafw.errors import UserError

if TYPE_CHECKING:
    from dafw.verbs.adapt import adapt
    from dafw.verbs.check import check
    from dafw.verbs.eval import eval
    from dafw.verbs.export import export
    from dafw.verbs.gap import gap
    from dafw.verbs.load import load
    from dafw.verbs.plugins import plugins
    from dafw.verbs.predict import predict
    from dafw.verbs.report import report
    from dafw.verbs.review import review
    from dafw.verbs.run import run
    from dafw.verbs.schema import schema
    from dafw.verbs.sweep import sweep

__all__ = [
    "UserError",
    "adapt",
    "check",
    "eval",
    "export",
    "gap",
    "load",
    "plugins",
    "predict",
    "report",
    "review",
    "run",
    "schema",
    "sweep",
]

# These libraries send telemetry unless they find this when they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
if os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1") == "1" and (
    _hub := sys.modules.get("huggingface_hub.constants")
):
    vars(_hub)["HF_HUB_DISABLE_TELEMETRY"] = True
# Told to wait for over 24 days, the hub's client overflows and downloads nothing.
if len(os.environ.get("HF_HUB_ETAG_TIMEOUT", "")) > 6:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "999999"


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("dafw")
    # On demand: torch and Ray take seconds to import.
    if name not in __all__:
        raise AttributeError(f"module 'dafw' has no attribute '{name}'")
    return getattr(import_module(f"dafw.verbs.{name}"), name)


def __dir__() -> list[str]:
    return __all__
