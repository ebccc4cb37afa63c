"""Fast paths give what plain ones do, and the GPU's path holds what a CPU can check."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import TINY_VIT
from torch.nn import functional as F

from dafw.config.recipe import Augment, Train
from dafw.data.sets import Category
from dafw.engine.batches import Batches, Stream
from dafw.engine.feed import Feed
from dafw.engine.model import Blueprint, Model
from dafw.engine.training import Objective, with_room_for_boxes
from dafw.nn import Targets
from dafw.testing import example_batch
from dafw_plugins.detectors.specs import FasterRcnnSpec, RetinaNetSpec
from dafw_plugins.ops import pooling, winograd
from dafw_plugins.translators.specs import CycleGanSpec

DETECTORS = {
    "retinanet": {"width": 8},
    "faster_rcnn": {"width": 8},
    "box_probe": {"width": 8, "backbone": TINY_VIT},
}


def objective(kind):
    blueprint = Blueprint(
        detector={"type": kind, "weights": None, **DETECTORS[kind]},
        aligners=[{"type": "grl", "levels": ["p3"], "discriminator": "paper"}],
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


@pytest.mark.parametrize("kind", ["retinanet", "box_probe"])
def test_a_step_reads_no_value_on_the_host(kind):
    """A meta tensor has no values, so `.item()`, `if` or a mask as an index would raise."""
    network, batches = objective(kind)
    losses = network.to("meta")([batch.to(torch.device("meta")) for batch in batches], 0.5)
    sum(losses.values()).backward()
    assert all(p.grad.is_meta for p in network.model.detector.parameters() if p.requires_grad)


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
        varied = with_room_for_boxes(batches[0]._replace(targets=Targets.of([image] * 2)))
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
