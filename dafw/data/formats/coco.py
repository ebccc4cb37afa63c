"""Ids and boxes as COCO writes them, in data sets and in predictions."""

from typing import Any

from dafw.data.listing import describe_fault

__all__ = ["DESCRIPTION", "corners", "describe_fault", "identity"]

#: Opens the COCO files that dafw writes.
DESCRIPTION = "Model-labelled by dafw"


def identity(value: Any) -> str:
    """An id as text, so that 7, 7.0 and "7" are the same."""
    if not isinstance(value, str | int | float):
        raise TypeError(f"{value!r:.60} is not an id")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def corners(bbox: Any) -> tuple[float, float, float, float]:
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise ValueError(f"'bbox' is {bbox!r:.60}, not [x, y, width, height]")
    x, y, width, height = map(float, bbox)
    return x, y, x + width, y + height
