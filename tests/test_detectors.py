"""The detectors against torchvision's, on the same weights."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file
from torch import nn
from torchvision.models import resnet18
from torchvision.models.detection import FasterRCNN, RetinaNet
from torchvision.models.detection.backbone_utils import _resnet_fpn_extractor
from torchvision.ops import FrozenBatchNorm2d
from torchvision.ops.feature_pyramid_network import LastLevelP6P7

from dafw import UserError
from dafw.nn import Batch, Targets
from dafw.testing import example_batch
from dafw_plugins.detectors.boxes import decode, encode, match
from dafw_plugins.detectors.regions import sample
from dafw_plugins.detectors.specs import FasterRcnnSpec, RetinaNetSpec
from dafw_plugins.ops.sparse import sparse_tower

UNRESIZED = {"min_size": 64, "max_size": 96}


def stock_backbone(**options):
    torch.manual_seed(0)
    body = resnet18(norm_layer=FrozenBatchNorm2d)
    for module in body.modules():
        if isinstance(module, FrozenBatchNorm2d):  # so that folding them is put to the test
            for buffer in module.buffers():
                buffer += torch.empty_like(buffer).uniform_(-0.3, 0.1)
    return _resnet_fpn_extractor(body, trainable_layers=5, **options)


@pytest.fixture(scope="module", params=["retinanet", "faster_rcnn"])
def twins(request):
    if request.param == "retinanet":
        backbone = stock_backbone(returned_layers=[2, 3, 4], extra_blocks=LastLevelP6P7(256, 256))
        stock = RetinaNet(backbone, 3, **UNRESIZED, topk_candidates=50, detections_per_img=40)
        for parameter in stock.head.parameters():
            if parameter.ndim > 1:
                nn.init.normal_(parameter, std=0.03)
        shape = {"tower_depth": 4, "normalize": "image", "candidates": 50}
        ours = RetinaNetSpec(weights=None, width=256, max_detections=40, **shape).build(3, 0)
    else:
        # Samples large enough to hold every candidate leave nothing to chance.
        counts = {
            f"rpn_{when}_nms_top_n_{mode}": 20
            for when in ("pre", "post")
            for mode in ("train", "test")
        }
        stock = FasterRCNN(
            stock_backbone(),
            4,
            **UNRESIZED,
            **counts,
            rpn_batch_size_per_image=5000,
            box_detections_per_img=40,
        )
        shape = {"candidates": 20, "proposals": 20, "sampled_anchors": 5000, "sampled_regions": 512}
        ours = FasterRcnnSpec(
            weights=None, width=256, head_width=1024, max_detections=40, **shape
        ).build(3, 0)
    ours.load_stock(stock.state_dict())
    return ours.to(memory_format=torch.channels_last), stock


def full_batch():
    return example_batch()._replace(sizes=torch.tensor([[64, 96]] * 2))


def test_losses_and_gradients_agree_with_torchvision(twins):
    ours, stock = twins
    batch, offset = full_batch(), int(isinstance(stock, FasterRCNN))
    targets = [
        {"boxes": boxes[labels >= 0], "labels": labels[labels >= 0] + offset}
        for boxes, labels in zip(batch.targets.boxes, batch.targets.labels)
    ]
    names = {"classification": "class", "bbox_regression": "box", "loss_classifier": "class"}
    names |= {
        "loss_box_reg": "box",
        "loss_objectness": "objectness",
        "loss_rpn_box_reg": "proposal_box",
    }
    expected = {names[k]: v for k, v in stock.train()(list(batch.images), targets).items()}
    losses = ours.train().open(batch).losses()
    torch.testing.assert_close(losses, expected, rtol=1e-4, atol=1e-5)

    (gradient,) = torch.autograd.grad(sum(losses.values()), ours.backbone.layer2[0].conv1.weight)
    (wanted,) = torch.autograd.grad(
        sum(expected.values()), stock.backbone.body.layer2[0].conv1.weight
    )
    assert (gradient - wanted).norm() < 5e-3 * wanted.norm()


@torch.no_grad()
def test_detections_agree_with_torchvision(twins):
    ours, stock = twins
    batch, offset = full_batch()._replace(targets=None), int(isinstance(stock, FasterRCNN))
    for found, expected in zip(
        ours.eval().open(batch).detections(), stock.eval()(list(batch.images))
    ):
        assert len(found.scores) > 10
        torch.testing.assert_close(found.scores, expected["scores"], atol=1e-4, rtol=0)
        torch.testing.assert_close(found.boxes, expected["boxes"], atol=1e-2, rtol=0)
        assert torch.equal(found.labels + offset, expected["labels"])


def test_a_lazy_pass_stops_at_c3_and_gives_the_gradients_of_a_full_one():
    detector = RetinaNetSpec(weights=None).build(3, 0)
    batch, parameters = example_batch(), list(detector.backbone.layer2.parameters())
    lazy, full = detector.open(batch), detector.open(batch)
    full.losses()
    detector.backbone.layer3 = None  # the lazy pass must not need it
    gradients = [
        torch.autograd.grad(p.features("c3").square().mean(), parameters) for p in (lazy, full)
    ]
    torch.testing.assert_close(*gradients, rtol=0, atol=0)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.integers(0, 999), st.integers(1, 9), st.integers(1, 9), st.sampled_from([0, 0.05, 0.5, 1])
)
def test_the_sparse_tower_equals_the_plain_one(seed, height, width, density):
    torch.manual_seed(seed)
    convs = [nn.Conv2d(4, 4, 3, padding=1).double() for _ in range(3)]
    dense = nn.Sequential(convs[0], nn.ReLU(), convs[1], nn.ReLU(), convs[2])
    pyramid = [
        torch.randn(2, 4, *size).double().requires_grad_() for size in ((height, width), (2, 1))
    ]
    wanted = torch.rand(2, height * width + 2) < density
    expected = torch.cat([dense(level).flatten(2) for level in pyramid], 2).transpose(1, 2)[wanted]
    inputs = [*pyramid, *dense.parameters()]
    gradients = torch.autograd.grad(expected.square().sum(), inputs)
    found = sparse_tower(convs, pyramid, wanted)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.autograd.grad(found.square().sum(), inputs), gradients)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999))
def test_decoding_inverts_encoding(seed):
    torch.manual_seed(seed)
    boxes, anchors = (torch.rand(2, 9, 2, 2) * 40 + 2).cumsum(2).flatten(2)
    torch.testing.assert_close(
        decode(encode(boxes, anchors), anchors, torch.tensor([99, 99])), boxes, atol=1e-3, rtol=0
    )


def test_a_crowd_region_is_neither_object_nor_background():
    anchors = torch.tensor([[[0.0, 0, 40, 40], [10, 10, 20, 20], [60, 60, 90, 90]]])
    crowd = Targets(
        anchors[:, :1], torch.tensor([[0]]), torch.tensor([[True]]), torch.tensor([True])
    )
    matched = match(anchors, crowd, 0.4, 0.5, claim_best=True)
    assert not matched.positive.any()
    assert matched.negative.tolist() == [[False, False, True]]


def test_sampling_caps_the_positives_and_fills_up_with_negatives():
    positive = torch.arange(100) < torch.tensor([[50], [2], [1]])
    negative = ~positive & (torch.arange(100) < torch.tensor([[100], [100], [4]]))
    chosen, valid = sample(positive, negative, 16, 0.25)
    assert (positive.gather(1, chosen) & valid).sum(1).tolist() == [4, 2, 1]
    assert (negative.gather(1, chosen) & valid).sum(1).tolist() == [12, 14, 3]


@torch.no_grad()
def test_the_defaults_allow_300_detections_in_an_image():
    detector = RetinaNetSpec(weights=None, width=8).build(1, 0).eval()
    detector.class_tower.output.bias.zero_()
    (found,) = detector.open(
        Batch(torch.rand(1, 3, 256, 256), torch.tensor([[256, 256]]))
    ).detections()
    assert len(found.scores) > 300


def test_a_local_backbone_file_loads_and_a_mismatched_one_is_refused(tmp_path):
    state = resnet18().state_dict()
    save_file(state, tmp_path / "resnet.safetensors")
    detector = RetinaNetSpec(weights=None).build(1, 0)
    detector.load_pretrained(tmp_path / "resnet.safetensors")
    assert torch.equal(detector.backbone.layer4[1].conv2.weight, state["layer4.1.conv2.weight"])

    save_file({f"module.{name}": t for name, t in state.items()}, tmp_path / "other.safetensors")
    with pytest.raises(UserError, match=r"missing: conv1\.weight.*unexpected: module\."):
        detector.load_pretrained(tmp_path / "other.safetensors")
    torch.save(state, tmp_path / "pickled.pth")
    with pytest.raises(UserError, match="opens no pickles"):
        detector.load_pretrained(tmp_path / "pickled.pth")


@pytest.mark.parametrize(
    ("spec", "shape"), [(RetinaNetSpec, {"tower_depth": 4}), (FasterRcnnSpec, {"head_width": 1024})]
)
def test_coco_weights_fill_all_but_the_class_layers(spec, shape, monkeypatch):
    from torchvision.models import get_model

    detector = spec(weights="coco", backbone="resnet50", width=256, **shape).build(2, 0)
    stock = get_model(detector.stock_model, weights=None, weights_backbone=None)

    def download(url, weights_only, **options):
        assert weights_only
        return stock.state_dict()

    monkeypatch.setattr("torchvision.models._api.load_state_dict_from_url", download)
    detector.load_pretrained("coco")
    assert torch.equal(
        detector.fpn.layer_blocks[0][0].weight, stock.backbone.fpn.layer_blocks[0][0].weight
    )
