"""The classification task, its methods, and the domain gap."""

import json
from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from samples import cli, write_image, write_text
from scipy.integrate import simpson
from scipy.io import savemat
from scipy.linalg import expm, logm
from sklearn.mixture import GaussianMixture
from torch.distributions import MultivariateNormal, kl_divergence

import dafw
from dafw.config.data import DataRef
from dafw.config.experiment import load_experiment
from dafw.data.examples import load_examples, of_classes
from dafw.data.loading import load_labelled
from dafw.metrics.divergence import symmetric_kl
from dafw.pipeline.inputs import Inputs
from dafw.tasks.classification.plan import ClassificationPlanner
from dafw_plugins.aligners.subspaces import Alignment, discriminant_basis, flow_root
from dafw_plugins.classifiers import svm
from dafw_plugins.classifiers.specs import SvmSpec
from dafw_plugins.encoders import descriptors
from dafw_plugins.encoders.specs import BagOfWordsSpec, FisherVectorSpec

EXPERIMENT = """\
task: classification
data:
  domains: [{name: ink, train: ink}, {name: chalk, train: chalk}]
  train_per_class: 3
encoder: {type: bag_of_words, words: 16, size: 64, cells: [4], samples: 2000}
classifier: {type: svm, kernel: chi2}
"""


def write_stripes(root, colours, count=6):
    """Classes that differ in the direction of their stripes."""
    rng = np.random.default_rng(len(colours[0]))
    for name, number in product(("upright", "level"), range(count)):
        image = Image.new("L", (64, 64), colours[0])
        for x in range(rng.integers(8), 64, rng.integers(9, 15)):
            ImageDraw.Draw(image).line((x, 0, x + rng.integers(-4, 4), 64), colours[1], 3)
        (root / name).mkdir(parents=True, exist_ok=True)
        image.rotate(90 * (name == "level")).save(root / name / f"{number}.png")


def write_photo_art(root, count):
    for number, name in (("002", "flag"), ("105", "horse")):
        files = [f"{number}{letter}_{n:04}.jpg" for letter in "ap" for n in range(count)]
        for n, file in enumerate(files):
            write_image(root / f"{number}.{name}" / file, (40 + n, 30), (n, int(number), 0))
        write_text(root / f"gt_bb/{number}.txt", "".join(f"{f} 1 2 20 10\r\n" for f in files))


@pytest.fixture
def stripes(tmp_path):
    write_stripes(tmp_path / "ink", ("white", "black"))
    write_stripes(tmp_path / "chalk", ("dimgrey", "white"))
    return write_text(tmp_path / "stripes.yaml", EXPERIMENT)


def clusters(seed, shift=0.0):
    labels = np.arange(90) % 3
    return np.random.default_rng(seed).normal(size=(90, 12)) + 5 * np.eye(12)[
        labels
    ] + shift, labels


@pytest.mark.parametrize("descriptor", descriptors.DESCRIPTORS)
def test_every_descriptor_tells_stripes_apart(stripes, descriptor):
    rows = dafw.run(stripes, set={"encoder.descriptor": descriptor}).rows
    accuracy = {row["domain"]: row["accuracy"] for row in rows}
    assert list(accuracy) == ["ink->ink", "ink->chalk", "chalk->ink", "chalk->chalk"]
    assert accuracy["ink->ink"] == accuracy["chalk->chalk"] == 1


def test_splits_share_one_encoding_and_the_report_shows_their_spread(stripes):
    outcome = dafw.run(
        stripes,
        set={"seeds": [0, 1], "subspace": {"type": "gfk_pca"}, "classifier.kernel": "linear"},
    )
    kinds = [stage["kind"] for stage in outcome.stages]
    assert (kinds.count("encode"), kinds.count("classify")) == (1, 8)
    page = (outcome.out / "report.html").read_text()
    assert "Accuracy in percent" in page and "ink-&gt;chalk" in page and "±" in page
    again = dafw.run(outcome.out / "default/seed1/config.yaml", dry_run=True)
    assert all(stage["cached"] for stage in again.stages)


@pytest.mark.parametrize("drawn", [None, 5])
def test_a_targets_labels_do_not_reach_the_classifier(drawn, tmp_path):
    features, labels = clusters(0)
    np.savez("source.npz", features=features, labels=labels)
    savemat("test.mat", {"fts": clusters(2, 1)[0], "labels": labels[:, None].astype(float)})
    domains = [
        {"name": "s", "train": "source.npz"},
        {"name": "t", "train": "target.npz", "test": "test.mat"},
    ]
    document = {
        "task": "classification",
        "data": {"domains": domains, "pairs": ["s->t"], "train_per_class": drawn},
        "standardize": True,
    }
    file = write_text(
        tmp_path / "e.yaml",
        json.dumps(document | {"classifier": {"type": "svm", "self_training_rounds": 2}}),
    )
    results = []
    for given in ({"labels": labels}, {"labels": labels[::-1]}, {}):
        np.savez("target.npz", features=clusters(1, 1)[0], **given)
        results.append(dafw.run(file).rows)
    assert results[0] == results[1] == results[2] and results[0][0]["accuracy"] > 0.9


def test_a_targets_class_folders_choose_none_of_its_examples(stripes):
    settings = {"data.pairs": ["ink->chalk"], "subspace": {"type": "sa"}}
    (recipe,) = load_experiment(stripes, assignments=settings).variants.values()
    trial = ClassificationPlanner("default", 0, recipe, Inputs()).plan()
    stages = {step.stage.kind: step.stage for step in trial.steps}
    fitted, adapted = stages["fit_encoder"], stages["classify"]
    assert len(fitted.rows) == 6 + 12
    assert (len(adapted.source.rows), len(adapted.target.rows)) == (6, 12)


def test_a_class_may_be_named_like_a_split(tmp_path):
    for name in ("valid", "invalid", "train"):
        write_image(tmp_path / "set" / name / "a.png")
    found = load_examples(of_classes(DataRef(path=tmp_path / "set")), "train")
    assert found.labels == ["invalid", "train", "valid"]


def test_bad_feature_files_are_refused():
    np.savez("good.npz", features=clusters(0)[0])
    for arrays, message in (
        ({"features": np.array([{}])}, "cannot be read"),
        ({"features": np.full((3, 2), np.nan)}, "finite"),
        ({"features": np.ones((3, 2)), "labels": [1, 2]}, "3 rows of features but 2 labels"),
        ({"features": np.ones((30, 2))}, "differ in length"),
    ):
        np.savez("bad.npz", **arrays)
        with pytest.raises(dafw.UserError, match=message):
            dafw.gap("good.npz", "bad.npz")


def test_photo_art_is_tested_on_no_copy_of_a_training_image(tmp_path):
    write_photo_art(tmp_path, 31)
    for file in tmp_path.glob("002.flag/*"):
        write_image(file)
    test = load_labelled(DataRef(path=tmp_path, split="art_test"), "test", {})
    assert test.counts() == {"flag": 0, "horse": 1}


def test_photo_art_splits_are_seeded_and_disjoint(tmp_path, monkeypatch):
    write_photo_art(tmp_path / "set", 33)

    def read(split, seed):
        return load_labelled(DataRef(path=tmp_path / "set", split=split, seed=seed), "train", {})

    train, test, mixed, other = (
        set(read(*part).images.names.tolist())
        for part in (("art_train", 1), ("art_test", 1), ("mixed_train", 1), ("art_train", 2))
    )
    assert (len(train), len(test), len(mixed & train)) == (60, 6, 30)
    assert not (train | mixed) & test and other != train
    assert read("photo_test", 0).boxes.xyxy[0].tolist() == [0, 1, 20, 11]
    monkeypatch.setenv("DATA", str(tmp_path / "set"))
    for name in ("encoders", "subspaces", "dpm"):
        assert dafw.run(f"cross_depiction_{name}", set={"seeds": [0]}, dry_run=True).stages
    assert "alexnet" in load_experiment("cross_depiction_encoders", ["models/alexnet"]).variants


@pytest.mark.parametrize("seed", range(3))
def test_the_geodesic_flow_kernel_equals_its_integral(seed):
    rng = np.random.default_rng(seed)
    start, end = (np.linalg.qr(rng.normal(size=(11, 3))).Q for _ in range(2))
    # The geodesic as a rotation: half of that which takes one reflection to the other.
    before, after = (np.eye(11) - 2 * basis @ basis.T for basis in (start, end))
    turn, times = logm(after @ before).real / 2, np.linspace(0, 1, 101)
    flow = [expm(t * turn) @ start for t in times]
    root = flow_root(start, end)
    np.testing.assert_allclose(
        root @ root.T, simpson([p @ p.T for p in flow], x=times, axis=0), atol=1e-6
    )
    same = flow_root(start, start)
    np.testing.assert_allclose(same @ same.T, start @ start.T, atol=1e-6)


def test_alignment_of_a_domain_with_itself_is_pca_and_lda_is_orthonormal():
    features, labels = clusters(0)
    from_source, from_target = Alignment(4).fit(features, labels, features)
    np.testing.assert_allclose(from_source(features), from_target(features), atol=1e-9)
    basis = discriminant_basis(features, labels)
    np.testing.assert_allclose(basis.T @ basis, np.eye(2), atol=1e-6)


def test_the_chi2_map_approximates_its_kernel():
    x, y = np.random.default_rng(0).dirichlet(np.full(50, 3), 2)
    mapped = svm.chi2_map(np.stack([x, y]))
    assert mapped[0] @ mapped[1] == pytest.approx(
        (2 * x * y / (x + y) / (x * y) ** 0.25).sum(), rel=0.03
    )


def test_both_svm_solvers_agree(monkeypatch):
    (source, labels), (test, _) = clusters(0), clusters(1)
    by_gram = SvmSpec().build().classify(source, labels, source[:0], test)
    monkeypatch.setattr(svm, "MAX_GRAM_SIDE", 0)
    assert (SvmSpec().build().classify(source, labels, source[:0], test) == by_gram).mean() > 0.97


def test_fisher_vectors_follow_their_formula():
    x = np.random.default_rng(0).normal(size=(200, 3))
    mixture = GaussianMixture(4, covariance_type="diag", random_state=0).fit(x[:100])
    encoder = FisherVectorSpec(dimensions=3, gaussians=4).build()
    fitted = mixture.weights_, mixture.means_, mixture.covariances_
    encoder.priors, encoder.means, encoder.variances = map(torch.tensor, fitted)
    q = mixture.predict_proba(x)[..., None] / mixture.weights_[:, None] ** 0.5
    z = (x[:, None] - mixture.means_) / mixture.covariances_**0.5
    expected = np.stack([(q * z).sum(0), (q * (z**2 - 1)).sum(0) / 2**0.5])
    np.testing.assert_allclose(encoder.gradients(torch.tensor(x)), expected.ravel(), atol=0.01)


def test_sift_sees_one_orientation_in_a_ramp_and_nothing_on_blank_paper():
    spec = BagOfWordsSpec(cells=[4])
    (ramp,) = descriptors.dense_sift(torch.linspace(0, 1, 64)[:, None].expand(3, 64, 64), spec)
    assert ramp[8, 8].view(16, 8).sum(0).gt(0.01).nonzero().tolist() == [[2]]
    assert float(ramp[8, 8].norm()) == pytest.approx(1)
    assert not descriptors.dense_sift(0.9 + torch.rand(3, 64, 64) / 255, spec)[0].any()


def test_the_divergence_equals_torchs():
    first, second = clusters(0)[0], 2 * clusters(1, 0.5)[0]
    a, b = (
        MultivariateNormal(torch.tensor(x.mean(0)), torch.tensor(np.cov(x.T)))
        for x in (first, second)
    )
    assert symmetric_kl(first, second) == pytest.approx(
        float(kl_divergence(a, b) + kl_divergence(b, a)), rel=1e-4
    )


def test_gap_ranks_domains_against_a_baseline(tmp_path):
    for name, seed, shift in (("here", 0, 0), ("near", 1, 0), ("<far>", 2, 3)):
        np.savez(f"{name}.npz", features=clusters(seed, shift)[0])
    result = cli("gap", "here.npz", "near.npz", "<far>.npz", "--json")
    found = json.loads(result.stdout)
    baseline, near, far = found["divergence"][0]
    assert found["domains"] == ["here.npz", "near.npz", "<far>.npz"] and near < baseline < far / 5
    page = (tmp_path / "gap.html").read_text()
    assert page.count("<circle") == 270 and "<far>" not in page
    dafw.gap("here.npz", "near.npz", out="gap.html")
    with pytest.raises(dafw.UserError, match="will not replace"):
        dafw.gap("here.npz", "near.npz", out="here.npz")


def test_gap_encodes_images(stripes):
    found = dafw.gap("ink", "chalk", set=["encoder.words=16", "encoder.size=64"])
    assert found.counts == [12, 12] and found.divergence[0][1] == found.divergence[1][0] > 0


def test_self_training_with_the_same_proportions_rescues_a_class_that_the_target_weakens():
    rng, labels = np.random.default_rng(0), np.arange(300) % 3
    source, target = np.eye(3)[labels] + rng.normal(0, 0.08, (2, 300, 3))
    target[:, 0] += 1.4  # all now looks most like class 0
    accuracies = [
        (spec.build().classify(source, labels, target, target) == labels).mean()
        for spec in (SvmSpec(self_training_rounds=3, same_proportions=on) for on in (False, True))
    ]
    assert accuracies[0] < 0.7 and accuracies[1] > 0.95
