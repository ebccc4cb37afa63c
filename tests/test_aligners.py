"""Each aligner's loss against its formula, and the sign of its gradient."""

import math

import pytest
import torch
from torch.nn import functional as F
from torchvision.ops import sigmoid_focal_loss

from dafw.nn import Encoded, Pass, reverse_gradient
from dafw.plugin import Tap
from dafw.testing import example_batch
from dafw_plugins.aligners.classifiers import ramp
from dafw_plugins.aligners.specs import (
    DaFasterSpec,
    DaRetinaNetSpec,
    GrlSpec,
    MeanShiftSpec,
    StrongWeakSpec,
)

TAPS = {name: Tap(16, 8) for name in ("c2", "c3", "c4", "c5", "roi")}


class FixedPass(Pass):
    """The same unpadded features at every tap."""

    def __init__(self, features):
        super().__init__(example_batch()._replace(sizes=torch.tensor([[64, 96]] * 2)))
        self.x = features.requires_grad_()

    def compute(self, tap):
        return {tap: self.x}

    losses = detections = None


def setup(spec, targets=2):
    """An aligner with weights far from zero and dropout off, and a pass for each domain."""
    torch.manual_seed(0)
    aligner = spec.build(TAPS, spec.domain_classes(targets)).eval()
    for parameter in aligner.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    return aligner, [FixedPass(torch.randn(2, 16, 4, 6) + domain) for domain in range(targets + 1)]


def entropy(logits, truth):
    return F.cross_entropy(logits, torch.full_like(logits[:, 0], truth, dtype=torch.long))


def binary_entropy(logits, truth):
    return F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, truth))


def test_reversal_is_the_identity_forward_and_minus_lambda_backward():
    x = torch.tensor([1.0, -2.0], requires_grad=True)
    y = reverse_gradient(x, 0.5)
    (3 * y + x).sum().backward()
    assert torch.equal(y, x)
    assert x.grad.tolist() == [-0.5, -0.5]


def test_lambda_follows_ganin_up_to_its_cap():
    assert ramp(0, 0.5) == 0
    assert ramp(0.05, 0.5) == pytest.approx(math.tanh(0.25))
    assert ramp(0.109, 0.5) < 0.5 == ramp(0.11, 0.5)


@pytest.mark.parametrize("domains", ["binary", "multiclass"])
@pytest.mark.parametrize(
    ("spec", "options"),
    [
        (GrlSpec, {"discriminator": "paper"}),
        (DaRetinaNetSpec, {}),
        (DaFasterSpec, {"consistency_weight": 0}),
        (StrongWeakSpec, {}),
    ],
)
def test_descent_helps_the_discriminator_and_makes_the_features_hinder_it(spec, options, domains):
    aligner, passes = setup(spec(domains=domains, **options))

    def loss():
        return sum(aligner.losses(passes, 0.5).values())

    before = loss()
    before.backward()
    for tensors, sign in ((list(aligner.parameters()), -1), ([p.x for p in passes], 1)):
        norm = torch.nn.utils.get_total_norm([t.grad for t in tensors])
        for tensor in tensors:
            tensor.data -= 0.01 * tensor.grad / norm
        assert sign * (loss() - before) > 0
        before = loss()


@pytest.mark.parametrize("domains", ["binary", "multiclass"])
def test_the_papers_loss(domains):
    aligner, passes = setup(GrlSpec(discriminator="paper", weight=0.2, domains=domains))
    first, second, last = aligner.parameters()
    expected = 0
    for domain, pass_ in enumerate(passes):
        hidden = F.conv2d(F.conv2d(pass_.x, first).relu(), second).relu()
        logits = F.conv2d(hidden.mean((2, 3), keepdim=True), last).flatten(1)
        expected += (
            binary_entropy(logits, min(domain, 1))
            if domains == "binary"
            else entropy(logits, domain)
        )
    loss = aligner.losses(passes, 1)["c3"]
    torch.testing.assert_close(loss, 0.2 * expected)
    plain, reversed_ = (
        torch.autograd.grad(value, passes[1].x)[0] for value in (0.2 * expected, loss)
    )
    torch.testing.assert_close(reversed_, -0.5 * plain)


def test_the_moment_discriminator_finds_the_penalised_optimum_and_its_gradient_is_reversed():
    aligner, passes = setup(GrlSpec(weight=0.4, penalty=10))
    for _ in range(150):
        aligner.train().losses(passes, 1)
    loss = aligner.eval().losses(passes, 1)["c3"]

    features = torch.cat([p.x for p in passes])
    variance, mean = torch.var_mean(features, (0, 2, 3), correction=0, keepdim=True)
    standard = (features - mean) / (variance + 1e-3).sqrt()
    variance, mean = torch.var_mean(standard, (2, 3), correction=0)
    moments = torch.cat([mean, (variance + 1e-3).sqrt()], 1)
    weight = aligner.discriminators["c3"].weight.clone().requires_grad_()
    expected = sum(map(entropy, ((moments - moments.mean(0)) @ weight).chunk(3), range(3)))
    torch.testing.assert_close(loss, 0.4 * expected)
    assert expected < 3 * math.log(3)

    slope, plain = torch.autograd.grad(expected + 5 * weight.square().sum(), [weight, passes[1].x])
    assert slope.abs().max() < 1e-4
    torch.testing.assert_close(torch.autograd.grad(loss, passes[1].x)[0], -0.5 * 0.4 * plain)


def test_inflating_the_features_raises_the_papers_loss_but_not_the_default():
    def growth(spec):
        aligner, passes = setup(spec)
        aligner.train().losses(passes, 1)
        aligner.eval()
        inflated = [FixedPass(100 * p.x.detach()) for p in passes]
        return (aligner.losses(inflated, 1)["c3"] / aligner.losses(passes, 1)["c3"]).item()

    assert growth(GrlSpec(discriminator="paper")) > 10
    assert growth(GrlSpec()) == pytest.approx(1, abs=0.01)


def test_da_retinanet_loss():
    aligner, passes = setup(DaRetinaNetSpec(standardize=False), targets=1)
    for level, loss in aligner.losses(passes, 1).items():
        logits = [aligner.discriminators[level](p.x, p.mask(level)) for p in passes]
        source, target = (
            sigmoid_focal_loss(values, torch.full_like(values, truth), 0.25, 2, "mean")
            for truth, values in enumerate(logits)
        )
        torch.testing.assert_close(loss, (source + target) / 2)


def test_da_faster_losses_and_its_unreversed_consistency():
    aligner, passes = setup(DaFasterSpec(standardize=False, strength=0.1), targets=1)
    images, regions = (
        [head(p.x) for p in passes] for head in (aligner.image_head, aligner.instance_head)
    )
    distances = [
        (i.sigmoid().mean((2, 3), keepdim=True) - r.sigmoid()).abs().mean()
        for i, r in zip(images, regions)
    ]
    expected = {
        "image": sum(map(binary_entropy, images, (0, 1))) / 2,
        "instance": sum(map(binary_entropy, regions, (0, 1))) / 2,
        "consistency": 0.1 * sum(distances) / 2,
    }
    losses = aligner.losses(passes, 0)
    torch.testing.assert_close(losses, expected)
    for name, scale in (("image", -0.1), ("instance", -0.1), ("consistency", 0.1)):
        found, plain = (
            torch.autograd.grad(terms[name], passes[1].x, retain_graph=True)[0]
            for terms in (losses, expected)
        )
        torch.testing.assert_close(found, scale * plain, atol=1e-8, rtol=1e-3)


def test_strong_weak_losses():
    aligner, passes = setup(StrongWeakSpec(weight=1, width=8), targets=1)
    source, target = (
        aligner.local_classifier(aligner.local_encoder(p.x)).sigmoid() for p in passes
    )
    right = [
        aligner.global_classifier(aligner.global_encoder(p.x, p.mask("c4"))).softmax(1)[:, truth]
        for truth, p in enumerate(passes)
    ]
    expected = {
        "local": source.square().mean() / 2 + (1 - target).square().mean() / 2,
        "global": sum((-((1 - p) ** 5) * p.log()).mean() for p in right) / 2,
    }
    torch.testing.assert_close(aligner.losses(passes, 0), expected)


def test_the_context_trains_the_heads_and_not_the_backbone():
    aligner, passes = setup(StrongWeakSpec(width=8))
    aligner.context(passes[0]).sum().backward()
    assert passes[0].x.grad is None
    assert aligner.local_encoder[0].weight.grad.any()


def test_mean_shift_gives_the_source_a_targets_means_and_leaves_the_padding():
    def batch(level):
        encoded = Encoded(torch.full((2, 5, 4, 6), 10 * level), torch.full((2, 7), -level))
        return example_batch()._replace(images=torch.full((2, 3, 64, 96), level), encoded=encoded)

    aligner = MeanShiftSpec(share=1).build({}, [0, 1])
    aligner.prepare([batch(0.2), batch(0.4)])
    source, target = aligner.prepare([batch(0.2), batch(0.8)])
    moved = source.images[0], source.encoded.grid[0] / 10, -source.encoded.summary
    assert all(torch.allclose(part, torch.tensor(0.6)) for part in moved)
    assert (source.images[1, :, 32:] == 0.2).all() and (target.images == 0.8).all()
