"""What a search may look at, and what it chooses. Those on Ray are in test_sweep.py."""

import pytest

import dafw
from dafw.journal import Journal
from dafw.reporting.best import choose_bests, step_objective
from dafw.reporting.record import TrialRecord

SEARCH = {"space": {"train.lr": {"log_uniform": [1e-4, 1e-2]}}, "samples": 30}


@pytest.mark.parametrize(
    ("objective", "expected"),
    [("source", ["b,1", "a,1"]), ("label_free", ["a,3", "b,1"]), ("oracle", ["a,2", "b,1"])],
)
def test_each_variant_has_its_best_and_only_oracle_sees_the_targets(objective, expected):
    scores = {  # on the source, on the target, and without labels
        "a,1": (0.5, 0.1, 0.1),
        "a,2": (0.1, 0.9, 0.2),
        "a,3": (0.2, 0.2, 0.7),
        "b,1": (0.6, 0.3, 0.3),
    }
    trials = [
        TrialRecord(variant=name, family=name[0], seed=0, label_free=own[2])
        for name, own in scores.items()
    ]
    rows = [
        {"variant": name, "seed": 0, "role": role, "ap50": ap50}
        for name, own in scores.items()
        for role, ap50 in zip(("source", "target"), own)
    ]
    assert [best.variant for best in choose_bests(rows, trials, objective)] == expected


@pytest.mark.parametrize(("objective", "expected"), [("source", 0.2), ("oracle", 0.75)])
def test_asha_sees_the_targets_tests_only_for_oracle(objective, expected):
    seen = []
    curves = {"ap50/@0": [(5, 0.2)], "ap50/@1": [(5, 0.5)], "ap50/@2": [(5, 1)], "loss": [(1, 9)]}
    Journal(watch=lambda values: seen.append(step_objective(values, objective))).restore(curves)
    assert seen == [None, expected]


def test_optuna_plans_its_first_points_and_needs_a_sweep(experiment):
    settings = {"search": SEARCH | {"algorithm": "optuna"}}
    assert len(dafw.sweep(experiment, only=["aligned"], set=settings, dry_run=True).variants) == 10
    with pytest.raises(dafw.UserError, match="Use dafw sweep"):
        dafw.run(experiment, set=settings)


def test_asha_needs_tests_during_training(experiment):
    with pytest.raises(dafw.UserError, match=r"Set train\.test_every"):
        dafw.sweep(experiment, set={"search": SEARCH | {"scheduler": "asha", "samples": 2}})
