"""The upright boxes around other shapes."""

import math
from collections.abc import Iterable, Sequence

type Box = tuple[float, float, float, float]


def around(points: Iterable[Sequence[float | str]]) -> Box:
    pairs = [(float(x), float(y)) for x, y in points]
    if not pairs:
        raise ValueError("a shape has no points")
    xs, ys = zip(*pairs)
    return min(xs), min(ys), max(xs), max(ys)


def turned(box: Box, degrees: float, oval: bool = False) -> Box:
    """Around `box`, or the ellipse inside it, once that is turned about its centre."""
    if not degrees:
        return box
    x1, y1, x2, y2 = box
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    x, y, across, down = (x1 + x2) / 2, (y1 + y2) / 2, abs(x2 - x1) / 2, abs(y2 - y1) / 2
    reaches = (across * cos, down * sin), (across * sin, down * cos)
    across, down = (math.hypot(a, b) if oval else a + b for a, b in reaches)
    return x - across, y - down, x + across, y + down
