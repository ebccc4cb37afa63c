"""What a model's detections in several views of the same images have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dafw.data.boxes import Boxes

SAME_OBJECT_IOU = 0.5


def merge_views(views: Sequence[Boxes], weights: Sequence[float] | None = None) -> Boxes:
    """One box for each object: the mean of the views' boxes, weighted by their scores.

    Its score is the mean over all views, by `weights`, so what only one finds counts for little.
    """
    if len(views) == 1:
        return views[0]
    merged, shares = [], np.ones(len(views)) if weights is None else np.array(weights)
    for found, members in _objects(views):
        scores = np.where(members >= 0, found.score[members], 0) * shares  # [objects, views]
        xyxy = (found.xyxy[members] * scores[..., None]).sum(1) / scores.sum(1, keepdims=True)
        merged.append(replace(found[members.max(1)], xyxy=xyxy, score=scores.sum(1) / shares.sum()))
    return Boxes.join(merged)


def calibrated(found: Boxes, plain: Boxes) -> Boxes:
    """`found` with each edge moved by its median offset to the `plain` view's box of its object."""
    pairs = list(_pairs(found, plain))
    ours, theirs = (Boxes.join([pair[side] for pair in pairs]) for side in (0, 1))
    if not len(ours):
        return found
    offsets = (theirs.xyxy - ours.xyxy) / np.tile(ours.sides, 2)
    weights = (ours.score * theirs.score) ** 2
    typical = np.quantile(offsets, 0.5, axis=0, weights=weights, method="inverted_cdf")
    return replace(found, xyxy=found.xyxy + typical * np.tile(found.sides, 2))


def consistency(first: Boxes, second: Boxes) -> float:
    """From 0 to 1: how surely and how exactly two views show the same objects."""
    shared = sum(a.overlaps(b).diagonal() @ (a.score * b.score) for a, b in _pairs(first, second))
    return float(2 * shared / max(first.score.sum() + second.score.sum(), 1e-9))


def _pairs(first: Boxes, second: Boxes) -> Iterator[tuple[Boxes, Boxes]]:
    """For each image, the two views' boxes of the objects that both show."""
    for found, members in _objects([first, second]):
        if len(rows := members[(members >= 0).all(1)]):
            yield found[rows[:, 0]], found[rows[:, 1]]


def _objects(views: Sequence[Boxes]) -> Iterator[tuple[Boxes, np.ndarray]]:
    """For each image, its boxes and [objects, views] the row of each view's box, or -1."""
    for image in np.unique(np.concatenate([view.image for view in views])):
        parts = [view.in_image(image) for view in views]
        parts = [part[part.score > 0] for part in parts]
        found, origin = Boxes.join(parts), np.repeat(range(len(parts)), list(map(len, parts)))
        if not len(found):
            continue
        fits = (found.overlaps(found) >= SAME_OBJECT_IOU) * found.score
        own = origin == np.arange(len(views))[:, None]
        free, objects = np.ones(len(found), bool), []
        for leader in np.argsort(-found.score, kind="stable"):
            if free[leader]:
                candidates = fits[leader] * free * own  # [views, N]
                rows = np.where(candidates.any(1), candidates.argmax(1), -1)
                rows[origin[leader]] = leader
                free[rows[rows >= 0]] = False
                objects.append(rows)
        yield found, np.array(objects)
