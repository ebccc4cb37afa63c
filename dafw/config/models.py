"""How settings name a trained model: by its file, or as `SCHEME:NAME`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from dafw.plugin import DetectorSpec
from dafw.plugin.registry import registry
from dafw.settings import resolve_path


def publisher(model: object) -> type[DetectorSpec] | None:
    """The kind of detector whose scheme `model` starts with."""
    for spec in registry().of_kind("detector").values():
        assert issubclass(spec, DetectorSpec)
        if spec.scheme and str(model).startswith(f"{spec.scheme}:"):
            return spec
    return None


def _file_or_published(value: Any) -> str | Path:
    return str(value) if publisher(value) else resolve_path(value)


ModelRef = Annotated[str | Path, BeforeValidator(_file_or_published)]
