"""The latent SVM: relabel the positives, mine hard negatives, solve, and again."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

import torch
from torch import Tensor
from torchvision.ops import box_iou

from dafw.nn import Example, Loop

from .filters import Filters, Placement
from .pyramid import Level, hog_pyramid
from .search import best_fit, search, shortlist
from .specs import DpmSpec
from .start import start_parts, start_roots
from .svm import solve

MINED = 350  # new negatives for a component in a round
MINED_PER_IMAGE = 2
MARGIN_SCORE = -1.02
# Negatives that are kept even outside the margin. Forgotten, they come back in the next round.
CACHED = 500
INSIDE_MARGIN_SHARE = 0.2
UNUSED_BIAS = -100
BACKGROUND_IOU = 0.3
FIRST_NEGATIVES = 300
FIRST_POSITIVES = 200  # of a class
# Early rounds mine in this many images; the last mines in all.
MINING_IMAGES = 400

Found = tuple["Scene", Placement]


@dataclass
class Scene:
    pyramid: list[Level]
    size: Tensor  # [2] height and width
    example: Example  # without its image
    shortlist: Tensor | None = None


def train(
    roots: Filters, model: Filters, examples: Sequence[Example], spec: DpmSpec, loop: Loop
) -> None:
    """Fit `roots` alone, and then `model` with its parts. All classes share each image."""
    torch.manual_seed(loop.seed)
    classes = len(roots.biases) // spec.components
    crops: list[list[Tensor]] = [[] for _ in range(classes)]
    scenes: list[Scene] = []
    others: list[Tensor] = []
    rounds = spec.root_rounds + spec.part_rounds
    for index in torch.randperm(len(examples)).tolist():
        loop.journal.progress(len(scenes), len(examples) * (1 + rounds))
        image, boxes, labels, crowd = example = examples[index]
        for (x1, y1, x2, y2), label in zip(boxes[~crowd].long().tolist(), labels[~crowd].tolist()):
            if len(crops[label]) < FIRST_POSITIVES:
                crops[label].append(image[:, y1 : y2 + 1, x1 : x2 + 1].clone())
        if len(others) < FIRST_NEGATIVES:
            others.append(_random_window(image))
        pyramid, size = (
            hog_pyramid(image, spec.levels_per_octave),
            image.new_tensor(image.shape[1:]),
        )
        scenes.append(Scene(pyramid, size, example._replace(image=image.new_zeros(0))))
    start_roots(roots, crops, others, spec)

    def some_scenes() -> list[Scene]:
        return [scenes[i] for i in torch.randperm(len(scenes))[:MINING_IMAGES]]

    def everywhere(scene: Scene) -> Tensor:
        return scene.size.new_ones(2 * len(roots.biases), len(scene.pyramid), dtype=torch.bool)

    def shortlisted(scene: Scene) -> Tensor:
        if scene.shortlist is None:
            scene.shortlist = shortlist(scouts, scene.pyramid, classes, spec.shortlist)
        return scene.shortlist

    def alternate(
        filters: Filters, wanted: Callable[[Scene], Tensor], first: int, count: int
    ) -> None:
        negatives: dict[int, list[Found]] = defaultdict(list)
        for number in range(first, first + count):
            loop.journal.progress(len(scenes) * (1 + number), len(scenes) * (1 + rounds))
            searched = scenes if number == rounds - 1 else some_scenes()
            counts = _round(filters, scenes, searched, wanted, negatives, spec)
            loop.journal.record(number + 1, counts)
        _mine_and_level(filters, some_scenes(), wanted, spec)

    alternate(roots, everywhere, 0, spec.root_rounds)
    scouts = roots.with_twins()
    start_parts(model, roots)
    alternate(model, shortlisted, spec.root_rounds, spec.part_rounds)


def _round(
    filters: Filters,
    scenes: Sequence[Scene],
    searched: Sequence[Scene],
    wanted: Callable[[Scene], Tensor],
    negatives: dict[int, list[Found]],
    spec: DpmSpec,
) -> dict[str, float]:
    """Updates `filters`, and leaves in `negatives` the hardest of each component."""
    mined = _mine_and_level(filters, searched, wanted, spec)
    twins = filters.with_twins()
    positives = _by_component(_relabel(twins, scenes, 2 * spec.components))
    # A component that explains no object best has nothing to learn from, and is switched off.
    filters.biases[[c for c in range(len(filters.biases)) if c not in positives]] = UNUSED_BIAS
    for component, own in positives.items():
        candidates = negatives[component] + mined[component][:MINED]
        distinct = {(id(s), *p[:4], *p.shifts.flatten().tolist()): (s, p) for s, p in candidates}
        others = list(distinct.values())
        if not others:
            continue
        features = [twins.features(scene.pyramid, placed) for scene, placed in own + others]
        cells, deformations = map(torch.stack, zip(*features))
        signs = deformations.new_tensor([1] * len(own) + [-1] * len(others))
        solution = solve(cells / 255, deformations, signs, spec.c)
        filters.assign(component, solution.cells, solution.deformations, solution.bias)
        scores = solution.scores[len(own) :].tolist()
        supports = sum(score > MARGIN_SCORE for score in scores)
        hardest_first = sorted(range(len(others)), key=scores.__getitem__, reverse=True)
        negatives[component] = [others[row] for row in hardest_first[: max(supports, CACHED)]]
    return {
        "dpm/examples/positives": sum(map(len, positives.values())),
        "dpm/examples/cached_negatives": sum(map(len, negatives.values())),
    }


def _mine_and_level(
    filters: Filters, scenes: Sequence[Scene], wanted: Callable[[Scene], Tensor], spec: DpmSpec
) -> dict[int, list[Found]]:
    """Each component's negatives, hardest first. Lowers the bias of one that has too many.

    A few rounds leave some components scoring high everywhere. They would take all of their
    class's positives from the others, and every image from the other classes.
    """
    twins, per_class = filters.with_twins(), 2 * spec.components
    mined = _by_component(
        found for scene in scenes for found in _mine(twins, scene, wanted(scene), per_class)
    )
    allowed = int(INSIDE_MARGIN_SHARE * MINED_PER_IMAGE * len(scenes))
    for component, found in mined.items():
        found.sort(key=lambda negative: -negative[1].score)
        if len(found) > allowed:
            filters.biases[component] -= max(found[allowed][1].score - MARGIN_SCORE, 0)
    return mined


def _relabel(twins: Filters, scenes: Sequence[Scene], per_class: int) -> Iterator[Found]:
    for scene in scenes:
        _, boxes, labels, crowd = scene.example
        for box, label in zip(boxes[~crowd], labels[~crowd]):
            own = label * per_class + torch.arange(per_class, device=box.device)
            if placed := best_fit(twins, scene.pyramid, own, box, scene.size):
                yield scene, placed


def _mine(twins: Filters, scene: Scene, wanted: Tensor, per_class: int) -> Iterator[Found]:
    """Each component's best windows: those that are clear of its class's objects."""
    _, boxes, labels, _ = scene.example
    by_component = defaultdict(list)
    for placed in search(twins, scene.pyramid, wanted, -torch.inf, peaks=1):
        by_component[placed.filter // 2].append(placed)
    present = set(labels.tolist())
    for component, found in by_component.items():
        if (label := 2 * component // per_class) in present:
            found = [p for p in found if _clear_of(twins, scene, p, boxes[labels == label])]
        for placed in heapq.nlargest(MINED_PER_IMAGE, found, key=attrgetter("score")):
            yield scene, placed


def _clear_of(twins: Filters, scene: Scene, placed: Placement, objects: Tensor) -> bool:
    return bool(box_iou(twins.box(scene.pyramid, placed)[None], objects).max() < BACKGROUND_IOU)


def _by_component(found: Iterator[Found]) -> dict[int, list[Found]]:
    grouped = defaultdict(list)
    for scene, placed in found:
        grouped[placed.filter // 2].append((scene, placed))
    return grouped


def _random_window(image: Tensor) -> Tensor:
    height, width = (
        max(int(side * torch.empty(1).uniform_(0.4, 0.9)), 1) for side in image.shape[1:]
    )
    top, left = (
        int(torch.randint(side - kept + 1, ()))
        for side, kept in zip(image.shape[1:], (height, width))
    )
    return image[:, top : top + height, left : left + width]
