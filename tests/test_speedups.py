"""Fast paths give what plain ones do, and the GPU's path holds what a CPU can check."""

from contextlib import nullcontext

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import TINY_VIT
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from dafw.config.recipe import Augment, Train
from dafw.data.sets import Category
from dafw.engine.batches import Batches, Stream
from dafw.engine.feed import Feed
from dafw.engine.model import Blueprint, Model
from dafw.engine.objective import Objective
from dafw.engine.step import Step, can_replay, with_room_for_boxes
from dafw.nn import Targets
from dafw.testing import example_batch
from dafw_plugins.detectors.specs import FasterRcnnSpec, RetinaNetSpec
from dafw_plugins.ops import pooling, winograd
from dafw_plugins.translators.specs import CycleGanSpec

LEARNING_VIT = {"type": "vit", "name": TINY_VIT, "learning_blocks": 1}
DETECTORS = {
    "retinanet": {"width": 8},
    "faster_rcnn": {"width": 8},
    "box_probe": {"width": 8, "backbone": LEARNING_VIT, "refine": True},
}


def objective(kind, aligner=None):
    blueprint = Blueprint(
        detector={"type": kind, "weights": None, **DETECTORS[kind]},
        aligners=[aligner or {"type": "grl", "levels": ["p3"], "discriminator": "paper"}],
        num_targets=1,
        classes=[Category(n, str(n)) for n in range(3)],
        image_size=(64, 96),
    )
    streams = [Stream(None, 2), Stream(None, 2, "target")]
    feed = Feed(Batches(streams, (64, 96), Augment(), 0), Train(), torch.device("cpu"))
    return Objective(Model(blueprint), feed), [
        example_batch(),
        example_batch(1)._replace(targets=None),
    ]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(3, 13), st.sampled_from([3, 6, 8, 330]), st.integers(0, 1))
def test_winograd_equals_convolution_forward_and_back(height, width, padding):
    torch.manual_seed(height)
    shapes = (5, 4, 3, 3), (5,), (2, 4, height, width), (2, 4, 3, 4)
    weight, bias, *maps = inputs = [torch.randn(s).double().requires_grad_() for s in shapes]
    results = []
    for outputs in (
        [F.conv2d(x, weight, bias, padding=padding) for x in maps],
        list(winograd.Winograd.apply(weight, bias, padding, *maps)),
    ):
        loss = sum(y.relu_().square().sum() for y in outputs)
        results.append((outputs, torch.autograd.grad(loss, inputs)))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("kind", [RetinaNetSpec, FasterRcnnSpec, CycleGanSpec])
def test_whole_networks_are_the_same_with_winograd(kind, monkeypatch):
    torch.manual_seed(0)
    network = (
        kind(skip=False).build()
        if kind is CycleGanSpec
        else kind(weights=None, width=8).build(3, 0)
    )
    results = []
    for least in (10**9, 1):
        monkeypatch.setattr(winograd, "MIN_CHANNELS", least)
        monkeypatch.setattr(winograd, "MIN_TILES", least)
        torch.manual_seed(0)
        network.zero_grad()
        if kind is CycleGanSpec:
            loss = network.translate(example_batch().images).square().mean()
        else:
            loss = sum(network.open(example_batch()).losses().values())
        loss.backward()
        results.append(
            (
                loss,
                torch.cat([p.grad.flatten() for p in network.parameters() if p.grad is not None]),
            )
        )
    (plain, plain_gradient), (fast, fast_gradient) = results
    torch.testing.assert_close(fast, plain, rtol=1e-4, atol=0)
    assert 0 < (fast_gradient - plain_gradient).norm() < 0.01 * plain_gradient.norm()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 4), st.integers(1, 5))
def test_pooling_by_weighted_sums_equals_roi_align_forward_and_back(rows, columns):
    torch.manual_seed(rows + 10 * columns)
    pyramid = [torch.randn(2, 3, rows * n, columns * n).requires_grad_() for n in (8, 4, 2, 1)]
    corners = torch.rand(2, 30, 2, 2) * torch.tensor([32 * columns, 32 * rows])
    boxes, levels = corners.sort(2).values.flatten(2), torch.randint(2, 6, (2, 30)).float()
    boxes[:, 0] = 0  # padding
    results = []
    for pool in (pooling.level_by_level, pooling.as_weighted_sums):
        pooled = pool(pyramid, boxes, levels)
        results.append((pooled, torch.autograd.grad(pooled.square().mean(), pyramid)))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


class Calls(TorchFunctionMode):
    """Each call into torch, with its shapes and constants: all that a CUDA graph would keep."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        leaves = tree_leaves((args, kwargs))
        assert name not in ("tensor", "new_tensor"), "a copy from the host"
        numbers = [x for x in leaves if isinstance(x, int | float)]
        self.seen.append((name, numbers, [x.shape for x in leaves if isinstance(x, torch.Tensor)]))
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("kind", "aligner"),
    [
        ("retinanet", None),
        ("retinanet", {"type": "grl"}),
        ("retinanet", {"type": "da_retinanet"}),
        ("box_probe", None),
    ],
)
def test_a_step_that_is_replayed_makes_the_same_calls_whatever_its_values(
    kind, aligner, monkeypatch
):
    """A meta tensor has no values, so `.item()`, `if` or a mask as an index would raise."""
    network, batches = objective(kind, aligner)
    assert can_replay(network)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # meta has none
    network.to("meta")
    batches, calls = [batch.to(torch.device("meta")) for batch in batches], [Calls(), Calls()]
    network(batches, 0)  # fills the stores of anchors and positions
    for watching in calls:
        with watching:
            losses = network(batches, torch.empty((), dtype=torch.float64, device="meta"))
    sum(losses.values()).backward()
    assert calls[0].seen == calls[1].seen
    assert all(p.grad.is_meta for p in network.model.detector.parameters() if p.requires_grad)


def test_a_method_is_replayed_only_if_it_says_that_it_can_be():
    assert not can_replay(objective("faster_rcnn")[0])
    assert not can_replay(objective("retinanet", {"type": "mean_shift"})[0])


@pytest.mark.parametrize("kind", ["retinanet", "box_probe"])
def test_room_for_more_boxes_changes_no_loss(kind):
    network, batches = objective(kind)
    results = []
    for room in (batches[0].targets.labels.shape[1], 64):
        torch.manual_seed(0)
        results.append(network([with_room_for_boxes(b, room) for b in batches], 0.5))
    torch.testing.assert_close(*results)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("kind", ["retinanet", "box_probe"])
def test_a_replayed_step_gives_the_losses_and_gradients_of_a_plain_one(kind):
    gpu, results = torch.device("cuda"), []
    for cuda_graphs in (False, True):
        torch.manual_seed(0)
        network, (source, target) = objective(kind)
        network.feed.device, network.feed.settings = gpu, Train(mixed_precision=False)
        step = Step(network.to(gpu), cuda_graphs)
        assert step.replays == cuda_graphs
        results.append([])
        for number in range(8):
            torch.manual_seed(number)
            images, targets = torch.rand_like(source.images), source.targets
            moved = source._replace(
                images=images, targets=targets._replace(boxes=targets.boxes + number)
            )
            batches = [with_room_for_boxes(moved, 10 + 10 * (number > 3)).to(gpu), target.to(gpu)]
            readout = step(batches, number / 80)
            gradients = [p.grad.flatten() for p in network.parameters() if p.grad is not None]
            results[-1].append((readout.losses, torch.cat(gradients)))
    torch.testing.assert_close(*results, rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("kind", ["retinanet", "box_probe"])
def test_a_step_compiles_to_one_graph_and_only_once(kind):
    """Meta tensors take the GPU's path."""
    network, batches = objective(kind)
    network.to("meta")
    batches, graphs = [batch.to(torch.device("meta")) for batch in batches], []
    network(batches, 0)  # fills the stores of anchors and positions
    torch.compiler.reset()
    network.compile_detection(fullgraph=True, backend=lambda g, _: graphs.append(g) or g.forward)
    for step in range(0, 50, 7):
        boxes = torch.zeros(step % 30, 4, device="meta")
        image = boxes, boxes[:, 0].long(), boxes[:, 0].bool()
        varied = with_room_for_boxes(batches[0]._replace(targets=Targets.of([image] * 2)), 32)
        losses = network([varied, batches[1]], step / 50)
    sum(losses.values()).backward()
    assert len(graphs) == 1


@pytest.mark.parametrize("kind", DETECTORS)
def test_losses_in_bfloat16_are_close_to_those_in_float32(kind):
    torch.manual_seed(0)
    totals = []
    for enabled in (False, True):
        torch.manual_seed(0)
        network, batches = objective(kind)
        with torch.autocast("cpu", torch.bfloat16, enabled):
            totals.append(sum(network(batches, 0.5).values()))
            assert len(network.model.open(batches[1]).detections()) == 2
    torch.testing.assert_close(*totals, rtol=0.05, atol=0)
