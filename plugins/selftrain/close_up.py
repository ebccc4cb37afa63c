"""Labels from a second look: the places with small objects are searched again, magnified.

There a detector finds more of them and draws them more exactly, so it can teach itself. Only those
places are searched, at a fraction of the cost of a magnified frame.

threshold(class) = sure_share · the class's best scores on this camera
"""

from dataclasses import dataclass, replace

import numpy as np

from dafw.nn import Boxes, Detect, ImageSet, PseudoLabeler, calibrated, merge_views, read_pixels
from dafw.plugin import SMALL_SIDE, View

from .auto_threshold import single_objects
from .specs import CloseUpSpec

#: A close-up has this share of the teacher's image size, and so a third of its pixels.
CANVAS = View(zoom=0.58)
#: Up to this side, in the teacher's pixels, an object is seen better in a close-up.
LARGEST = 80
#: A place is worth a close-up if its small boxes' squared scores add up to this.
WORTH, FAINT = 0.03, 0.1
FIRST_LOOK_WEIGHT = 0.3
#: A camera has objects if its best scores reach the first, and no label scores under the second.
CONVINCING, LEAST = 0.5, 0.33
#: A box is plainly an object from this share of the best scores.
PLAIN_SHARE = 0.8
#: Boxes with this IoU are in one place. A class moves if at most this share of its plain ones stay.
SAME_PLACE, MOVING_CLASS = 0.7, 0.2
#: Places are compared with those in at most so many frames, and count from so many matches.
COMPARED_FRAMES, FEWEST_REPEATS = 100, 4


@dataclass(frozen=True)
class CloseUp(PseudoLabeler):
    spec: CloseUpSpec

    def label(self, images: ImageSet, detect: Detect) -> Boxes:
        found = detect(images)
        if not self.spec.close_ups or detect.image_size is None:
            return self.select(found, len(images))
        looks = [self._look(images, i, found.in_image(i), detect) for i in range(len(images))]
        rest, first, second = (Boxes.join(part) for part in zip(*looks))
        # A magnified box is tighter, though the labels should keep to the source's convention.
        second = calibrated(second, first).clipped(images.sizes)
        both = merge_views([first, second], [FIRST_LOOK_WEIGHT, 1 - FIRST_LOOK_WEIGHT])
        found = Boxes.join([rest, both])
        return self.select(found[(found.sides > 0).all(axis=1)], len(images))

    def select(self, detections: Boxes, frames: int = 1) -> Boxes:
        ranked = detections.ranked()
        best = np.zeros(len(ranked))
        for label in np.unique(ranked.label):
            own = ranked.label == label
            best[own] = _mean_of_best(ranked.score[own], max(frames // 10, 1))
        kept = ranked.score >= self.spec.doubtful_share * best
        ranked, best = ranked[kept], best[kept]
        sure = ranked.score >= np.maximum(self.spec.sure_share * best, LEAST)
        sure &= _mean_of_best(ranked.score, 3) >= CONVINCING
        if self.spec.still_share:
            plain = ranked.score >= PLAIN_SHARE * best
            sure &= ~_fixtures(ranked, plain, _still(ranked, frames, self.spec.still_share))
        return replace(ranked, crowd=~(sure & single_objects(ranked)))

    def _look(
        self, images: ImageSet, index: int, found: Boxes, detect: Detect
    ) -> tuple[Boxes, Boxes, Boxes]:
        """Of one image: the boxes that no close-up covers, those that one does, and its own."""
        assert detect.image_size is not None
        frame, scale = images.sizes[index, ::-1], detect.scale(images.sizes[index])
        size = np.array(detect.image_size[::-1]) * CANVAS.zoom / (self.spec.magnification * scale)
        size = np.minimum(size.round().astype(int), frame)
        corners = _places(
            found[_sides(found) * scale < SMALL_SIDE], size, frame, self.spec.close_ups
        )
        pixels = read_pixels(images.paths[index]) if corners else None
        covered, seen = np.zeros(len(found), bool), []
        for number, (x, y) in enumerate(corners):
            assert pixels is not None
            close = detect.in_pixels([pixels[:, y : y + size[1], x : x + size[0]]], CANVAS)
            close = replace(close, image=close.image + index, xyxy=close.xyxy + np.tile((x, y), 2))
            inside = _inside(close, np.array(corners[: number + 1]), size, frame)
            new = inside[-1] & ~inside[:-1].any(0)
            seen.append(close[new & (_sides(close) * scale < 1.15 * LARGEST)])
            covered |= _inside(found, np.array([(x, y)]), size, frame)[0]
        covered &= _sides(found) * scale < LARGEST
        return found[~covered], found[covered], Boxes.join(seen)


def _fixtures(ranked: Boxes, plain: np.ndarray, still: np.ndarray) -> np.ndarray:
    """[N] true for what may be a post that passes for a person, to be taught in every frame.

    Where a class plainly stands still, as parked cars do, standing still is no sign.
    """
    moving = [
        label
        for label in np.unique(ranked.label[plain])
        if still[plain & (ranked.label == label)].mean() <= MOVING_CLASS
    ]
    return still & ~plain & np.isin(ranked.label, moving)


def _still(ranked: Boxes, frames: int, share: float) -> np.ndarray:
    """[N] true where `share` of the frames have a box of that class in the same place."""
    compared = np.unique(np.linspace(0, frames - 1, COMPARED_FRAMES).round().astype(int))
    repeats = np.zeros(len(ranked), int)
    for image in compared.tolist():
        repeats += (ranked.overlaps(ranked.in_image(image)) > SAME_PLACE).any(1)
    return repeats >= max(share * len(compared), FEWEST_REPEATS)


def _places(small: Boxes, size: np.ndarray, frame: np.ndarray, count: int) -> list[tuple[int, int]]:
    """The top left corners of the windows of `size` that hold most of the `small` boxes."""
    small = small[small.score > FAINT]
    steps = [
        np.arange(0, room + step, step).clip(max=room)
        for room, step in zip(frame - size, size // 12 + 1)
    ]
    corners = np.stack(np.meshgrid(*steps), axis=2).reshape(-1, 2)  # [P, 2]
    centres = (small.xyxy[:, :2] + small.xyxy[:, 2:]) / 2
    off_centre = np.abs((centres - corners[:, None]) / size - 0.5).max(2)  # [P, N]
    worth = _inside(small, corners, size, frame, 8) * small.score**2 * (1 - 0.2 * off_centre)
    places: list[tuple[int, int]] = []
    while len(places) < count and worth.sum(1).max() >= WORTH:
        best = worth.sum(1).argmax()
        places.append(tuple(corners[best].tolist()))
        worth = worth * (worth[best] == 0)
    return places


def _inside(
    boxes: Boxes, corners: np.ndarray, size: np.ndarray, frame: np.ndarray, margin: int = 2
) -> np.ndarray:
    """[windows, N] true where a box keeps clear of a window's edges, but for the frame's own."""
    low = corners[:, None] + margin * (corners[:, None] > 0)
    high = corners[:, None] + size - margin * (corners[:, None] + size < frame)
    return ((boxes.xyxy[:, :2] >= low) & (boxes.xyxy[:, 2:] <= high)).all(2)


def _sides(boxes: Boxes) -> np.ndarray:
    return np.sqrt(boxes.sides.prod(axis=1))


def _mean_of_best(scores: np.ndarray, count: int) -> float:
    best = np.sort(scores)[-count:]
    return float(best.sum() / max(len(best), 1))
