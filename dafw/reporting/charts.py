"""Charts laid out for the page's SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dafw.journal import Curves
from dafw.metrics.thresholds import CURVE_RECALLS

WIDTH, HEIGHT = 300, 110
SCATTER_HEIGHT = 220
TESTS = "ap50"  # the family of the tests during training


@dataclass(frozen=True)
class Chart:
    title: str
    lines: dict[str, str]  # SVG points by name
    low: str
    high: str
    end: str  # of the horizontal axis
    dots: dict[str, tuple[int, int]] = field(default_factory=dict)


def charts(curves: Curves) -> list[Chart]:
    """A chart for each family of tags: `loss/sim/box` and `loss/sim/class` share `loss/sim`."""
    families: dict[str, dict[str, list[tuple[int, float]]]] = {}
    for tag, points in curves.items():
        family, _, name = tag.rpartition("/")
        if finite := [point for point in points if math.isfinite(point[1])]:
            families.setdefault(family if "/" in family or family == TESTS else tag, {})[name] = (
                finite
            )
    return [_chart(title, families[title]) for title in sorted(families, key=TESTS.__ne__)]


def precision_chart(
    curves: Mapping[str, Sequence[float]], rates: Mapping[str, Mapping[str, float]] | None = None
) -> Chart:
    """Precision over recall, with a dot where each of `rates` lies."""

    def place(recall: float, precision: float) -> tuple[int, int]:
        return round(WIDTH * recall), round(HEIGHT * (1 - precision))

    lines = {
        name: " ".join("{},{}".format(*place(*point)) for point in zip(CURVE_RECALLS, curve))
        for name, curve in curves.items()
    }
    dots = {n: place(r["recall"], r["precision"]) for n, r in (rates or {}).items() if r["recall"]}
    return Chart("Precision over recall", lines, "0", "1", "recall 1", dots)


def scatter(domains: Sequence[Sequence[tuple[float, float]]]) -> list[list[list[int]]]:
    """Each domain's points, stretched together to fill the plot."""
    union = np.concatenate(domains)
    scale = (WIDTH, SCATTER_HEIGHT) / np.ptp(union, axis=0).clip(min=1e-9)
    return [((points - union.min(0)) * scale).round().astype(int).tolist() for points in domains]


def _chart(title: str, lines: Mapping[str, Sequence[tuple[int, float]]]) -> Chart:
    steps, values = zip(*(point for points in lines.values() for point in points))
    low, high, last = min(0, *values), max(values), max(steps)
    span = high - low or 1

    def path(points: Sequence[tuple[int, float]]) -> str:
        kept = points[:: len(points) // 200 + 1]
        return " ".join(
            f"{WIDTH * x / max(last, 1):.0f},{HEIGHT * (high - y) / span:.1f}" for x, y in kept
        )

    return Chart(
        title, {n: path(p) for n, p in lines.items()}, f"{low:.3g}", f"{high:.3g}", f"step {last}"
    )
