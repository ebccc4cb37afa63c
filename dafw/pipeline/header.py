"""What a model file says of itself, read without torch."""

import json
from pathlib import Path

from safetensors import safe_open


def working_threshold(model: Path) -> float | None:
    with safe_open(model, "numpy") as file:
        return json.loads(file.metadata()["dafw"]).get("threshold")
