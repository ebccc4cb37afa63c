"""Settings of a Hugging Face detector. `hf:NAME` fills them in."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal

from dafw.plugin import Published, UserError

from ..specs import DetectionsSpec, Fraction

if TYPE_CHECKING:
    from dafw.nn import Detector


class HuggingFaceSpec(DetectionsSpec):
    """A detector of the transformers library, as `--model hf:NAME` or `--teacher hf:NAME` gives."""

    scheme = "hf"
    reads_notes = ()

    type: Literal["huggingface"] = "huggingface"
    revision: str = ""
    """The commit of the weights, or the digest of a folder's."""
    network: str = "{}"
    """Its config.json."""
    processor: str = "{}"
    """Its preprocessor_config.json."""
    outputs: tuple[tuple[int, ...], ...] = ()
    """For each class, the network's outputs that score it. By default one each, in order."""
    prompts: tuple[tuple[int, ...], ...] = ()
    """The tokens of the class names, for an open-vocabulary network."""
    nms_iou: Fraction = 0.7

    @classmethod
    def published(cls, name: str, classes: Sequence[str] | None) -> Published:
        _require_transformers()
        from .hub import describe

        settings, found, image_size = describe(name, classes)
        return Published(cls(**settings), found, image_size)

    def to_tune(self) -> dict[str, Any]:
        return {"lr": 1e-4, "backbone_lr_factor": 0.2, "weight_decay": 1e-4, "clip_norm": 0.1}

    def build(self, num_classes: int, context_size: int) -> Detector:
        _require_transformers()
        from .detector import HuggingFace

        return HuggingFace(self, num_classes)


def _require_transformers() -> None:
    if not find_spec("transformers"):
        raise UserError("Hugging Face detectors need an extra: pip install 'dafw[huggingface]'.")
