"""Putting frames in the order of time, and choosing some that lie evenly in it."""

import heapq
import re
from itertools import groupby
from typing import NamedTuple

import numpy as np

from dafw.data.sets import ImageSet


def time_order(images: ImageSet) -> np.ndarray:
    """The rows of the lone pictures, by the numbers in their names; then each clip's, by time."""
    names = [re.sub("[0-9]+", lambda n: n[0].zfill(20), name) for name in images.names.tolist()]
    by_name = np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
    return by_name[np.lexsort((images.times[by_name], images.clips[by_name]))]


class _Gap(NamedTuple):
    """A run of frames that are not done."""

    first: int
    length: int
    after_done: bool
    before_done: bool

    def step(self, count: int) -> float:
        """The distance between `count` frames in it. The footage's ends need only half of it."""
        margins = (self.after_done + self.before_done) / 2
        return (self.length + margins) / (count + margins)

    def frames(self, count: int) -> list[int]:
        margin = self.after_done / 2
        return [
            self.first + int(self.step(count) * (number + 0.5 + margin) - margin)
            for number in range(count)
        ]


def evenly_spaced(done: np.ndarray, count: int) -> list[int]:
    """Up to `count` positions that are not `done`, far from those and from one another."""
    gaps, first = [], 0
    for is_done, run in groupby(done.tolist()):
        length = len(list(run))
        if not is_done:
            gaps.append(_Gap(first, length, first > 0, first + length < len(done)))
        first += length
    shares = [0] * len(gaps)
    # Each frame goes to the gap in which it leaves the widest step.
    widest = sorted((-gap.step(1), number) for number, gap in enumerate(gaps))
    for _ in range(min(count, int((~done).sum()))):
        _, number = heapq.heappop(widest)
        shares[number] += 1
        if shares[number] < gaps[number].length:
            heapq.heappush(widest, (-gaps[number].step(shares[number] + 1), number))
    return [frame for gap, share in zip(gaps, shares) for frame in gap.frames(share)]
