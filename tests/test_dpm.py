"""The deformable part model, against brute force and its own definition."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import write_experiment
from sklearn.svm import SVC

import dafw
from dafw.nn import Example
from dafw_plugins.detectors.dpm.filters import distance_transform
from dafw_plugins.detectors.dpm.pyramid import MAX_SHIFT, cells_of, hog_pyramid, mirror
from dafw_plugins.detectors.dpm.search import search, shortlist
from dafw_plugins.detectors.dpm.specs import DpmSpec
from dafw_plugins.detectors.dpm.svm import MIN_QUADRATIC_COST, solve
from dafw_plugins.detectors.dpm.training import MARGIN_SCORE, Scene, _mine_and_level
from dafw_plugins.ops.hog import hog


def random_model():
    torch.manual_seed(0)
    detector = DpmSpec(components=1, parts=3).build(2, 0)
    _, filters = detector.filters()
    filters.extents.copy_(torch.tensor([[2, 3, 9, 9], [4, 0, 8, 12]]))
    filters.anchors.random_(0, 19)
    weights = []
    for component, (x1, y1, x2, y2) in enumerate(filters.extents.tolist()):
        cells = 0.02 * torch.randn(((x2 - x1) * (y2 - y1) + 3 * 36) * 32)
        weights.append((cells, 0.02 * torch.rand(12), 0.3 - component))
        filters.assign(component, *weights[-1])
    return filters.with_twins(), weights


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(9, 14), st.integers(9, 14), st.sampled_from([1, 2]))
def test_the_distance_transform_equals_brute_force(seed, height, width, step):
    torch.manual_seed(seed)
    responses, costs = (
        torch.randn(1, height, width),
        torch.rand(1, 4) - torch.tensor([0, 0.5, 0, 0.5]),
    )
    best, shifts = distance_transform(responses, costs, step)
    a, b, c, d = costs[0].tolist()
    for row, column in np.ndindex(best.shape[1:]):
        y, x = MAX_SHIFT + step * row, MAX_SHIFT + step * column
        value, *shift = max(
            (float(responses[0, y + dy, x + dx]) - a * dx**2 - b * dx - c * dy**2 - d * dy, dy, dx)
            for dy, dx in product(range(-MAX_SHIFT, MAX_SHIFT + 1), repeat=2)
        )
        assert float(best[0, row, column]) == pytest.approx(value, abs=1e-5)
        assert shifts[0, row, column].tolist() == shift


def test_a_score_is_the_weights_times_the_extracted_features():
    twins, weights = random_model()
    pyramid = hog_pyramid(torch.rand(3, 70, 100), 3)
    found = list(search(twins, pyramid, torch.ones(4, len(pyramid), dtype=torch.bool), -99))
    assert {placed.filter for placed in found} == {0, 1, 2, 3}
    assert any(placed.shifts.any() for placed in found)
    for placed in found:
        on_cells, on_deformations, bias = weights[placed.filter // 2]
        cells, deformations = twins.features(pyramid, placed)
        score = on_cells @ (cells / 255) + on_deformations @ deformations + bias
        assert float(score) == pytest.approx(placed.score, abs=1e-4)


def test_a_twin_scores_the_mirror_image_as_its_component_scores_the_image():
    twins, _ = random_model()
    image = torch.rand(3, 64, 96)
    assert (cells_of(image.flip(2), 8, 12).int() - mirror(cells_of(image, 8, 12))).abs().max() <= 1
    plain, mirrored = (
        twins.scores(hog_pyramid(i, 1)[0], slice(None))[0] for i in (image, image.flip(2))
    )
    torch.testing.assert_close(mirrored[1::2].flip(2), plain[::2], atol=0.01, rtol=0)


def test_hog_of_a_ramp_has_its_closed_form():
    cell = hog(torch.arange(64.0).expand(1, 64, 64), 8)[4, 4]
    # One direction holds all, so each of the four normalised values is clipped to 0.2.
    expected = torch.zeros(31)
    expected[[0, 18]], expected[27:] = 0.4, 0.2 * 0.2357
    torch.testing.assert_close(cell, expected, atol=1e-4, rtol=0)


def test_the_shortlist_holds_the_best_pairs_and_every_class():
    twins, _ = random_model()
    pyramid = hog_pyramid(torch.rand(3, 96, 96), 5)
    wanted = shortlist(twins, pyramid, classes=2, length=12)
    assert wanted.view(2, -1).sum(1).tolist() == [6, 6]
    best = torch.stack([twins.scores(level, slice(2))[0].amax((1, 2)) for level in pyramid], 1)
    assert best[wanted[:2]].min() >= best[~wanted[:2]].max()


def test_the_svm_agrees_with_scikit_learn_and_keeps_deformations_costly():
    torch.manual_seed(0)
    signs = torch.tensor([1.0] * 10 + [-1.0] * 50)
    cells = torch.randn(60, 200) + 0.2 * signs[:, None]
    theirs = SVC(C=0.01, kernel="linear").fit(cells, signs).decision_function(cells)
    ours = solve(cells, cells[:, :0], signs, c=0.01)
    np.testing.assert_allclose(cells @ ours.cells + ours.bias, theirs, atol=0.05)
    rewarding = -signs[:, None].expand(-1, 4).clone()
    quadratic = solve(cells, rewarding, signs, c=0.01).deformations[::2]
    torch.testing.assert_close(quadratic, torch.full((2,), MIN_QUADRATIC_COST))


def test_dpm_learns_expands_and_draws_its_filters(tmp_path):
    settings = {
        "detector": {"type": "dpm", "components": 1, "parts": 2, "root_cells": 25, "c": 0.05},
        "detector.root_rounds": 1,
        "detector.part_rounds": 1,
        "detector.levels_per_octave": 3,
        "data.image_size": [128, 192],
        "adapt_to": ["fog"],
        "pseudo_labeler": {"type": "expansion", "margin": 0},
    }
    outcome = dafw.run(write_experiment(tmp_path, images=6), only=["source_only"], set=settings)
    assert min(row["ap50"] for row in outcome.rows) > 0.8
    (label,) = [stage for stage in outcome.record.trials[0].stages if stage.kind == "label"]
    assert label.images_with_boxes == 6
    assert "What it has learnt" in (outcome.out / "report.html").read_text()
    with pytest.raises(dafw.UserError, match="no ONNX form"):
        dafw.export(outcome.out / "source_only/seed0/model.safetensors", out="model.onnx")


def detector_with_random_roots(**changes):
    torch.manual_seed(0)
    detector = DpmSpec(components=1, parts=1, min_score=-9, **changes).build(2, 0)
    for filters in detector.filters():
        filters.extents[:] = torch.tensor([3, 3, 9, 9])
        filters.roots[:, 3:9, 3:9].normal_(std=0.05)
    return detector


def test_rivalry_lowers_other_classes_by_their_lag_behind_the_best():
    image = torch.rand(3, 64, 96)
    plain, rivalled = (detector_with_random_roots(rivalry=r).detect(image) for r in (0, 1))
    best, winner = plain.scores[0].logit(), plain.labels[0]
    for label in (0, 1):
        before, after = (d.scores[d.labels == label].logit() for d in (plain, rivalled))
        assert len(before)
        torch.testing.assert_close(after, before if label == winner else 2 * before - best)


def test_a_component_that_fires_everywhere_is_levelled_and_a_quiet_one_is_not():
    detector = detector_with_random_roots()
    roots, _ = detector.filters()
    roots.biases.copy_(torch.tensor([5.0, -5.0]))
    nothing = Example(torch.zeros(0), torch.zeros(0, 4), torch.zeros(0).long(), torch.zeros(0))
    scenes = [Scene(hog_pyramid(torch.rand(3, 64, 64), 1), None, nothing) for _ in range(10)]

    def mine():
        return _mine_and_level(roots, scenes, lambda _: torch.ones(4, 9).bool(), detector.spec)

    mine()
    assert sum(placed.score > MARGIN_SCORE + 1e-4 for _, placed in mine()[0]) == 4
    assert roots.biases[1] == -5
