"""The points of a search space. They are seeded, so an interrupted search meets them again."""

import math
import random
import re
from itertools import product
from typing import Any

from dafw.config.comparison import Dimension, Search
from dafw.errors import UserError

MAX_POINTS = 10_000
#: Optuna starts from random points: a third of the samples, within these bounds.
STARTS = 2, 10


def points(search: Search | None) -> list[dict[str, Any]]:
    """Those that are known before any has run."""
    if search is None:
        return [{}]
    grids = {key: dimension.grid for key, dimension in search.space.items() if dimension.grid}
    if math.prod(map(len, grids.values())) * search.samples > MAX_POINTS:
        raise UserError(f"search: has over {MAX_POINTS:,} points, which is the limit.")
    samples = search.samples
    if search.algorithm == "optuna":
        samples = min(samples, max(samples // 3, STARTS[0]), STARTS[1])
    return [
        {
            key: _draw(dimension, random.Random(f"{key} {corner} {sample}"))
            for key, dimension in search.space.items()
            if key not in grids
        }
        | dict(zip(grids, corner))
        for sample in range(samples)
        for corner in product(*grids.values())
    ]


def point_name(variant: str, point: dict[str, Any]) -> str:
    """Such as `mda_c3,lr=0.001`: readable, and usable as a folder's name."""
    parts = [
        f"{key.rpartition('.')[2]}={'+'.join(re.findall(r'[A-Za-z0-9_.-]+', str(value)))[-40:]}"
        for key, value in point.items()
    ]
    return ",".join([variant, *parts])[:200]


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _draw(dimension: Dimension, rng: random.Random) -> Any:
    if dimension.log_uniform is None:
        return rng.choice(dimension.choice or [])
    return rounded(math.exp(rng.uniform(*map(math.log, dimension.log_uniform))))
