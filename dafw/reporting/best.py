"""Choosing among the points of a search."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import mean

from dafw.reporting.record import Best, Row, TrialRecord
from dafw.reporting.table import main_metric


def objective_values(rows: Sequence[Row], objective: str) -> list[float]:
    """The scores that `objective` may see: a target's only if it is `oracle`."""
    role = {"oracle": "target", "source": "source"}.get(objective)
    return [row[main_metric(rows)] for row in rows if row["role"] == role]


def step_objective(values: Mapping[str, float], objective: str) -> float | None:
    """The objective in one step's curves, where `@0` is the source."""
    scores = [
        value
        for tag, value in values.items()
        if tag.startswith("ap50/@") and (tag != "ap50/@0") == (objective == "oracle")
    ]
    return mean(scores) if scores else None


def choose_bests(rows: Sequence[Row], trials: Sequence[TrialRecord], objective: str) -> list[Best]:
    """The best point of each variant, by the mean over seeds; the highest first."""
    own_rows = defaultdict(list)
    values: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        own_rows[row["variant"], row["seed"]].append(row)
    for trial in trials:
        values[trial.variant] += objective_values(own_rows[trial.variant, trial.seed], objective)
        if objective == "label_free" and trial.label_free is not None:
            values[trial.variant].append(trial.label_free)
    families = {trial.variant: trial.family or trial.variant for trial in trials}
    bests: dict[str, Best] = {}
    for variant in sorted(filter(values.get, families), key=lambda name: -mean(values[name])):
        family, value = families[variant], mean(values[variant])
        bests.setdefault(
            family, Best(variant=variant, family=family, objective=objective, value=value)
        )
    return list(bests.values())
