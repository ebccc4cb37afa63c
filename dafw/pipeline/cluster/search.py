"""Searches that learn as they go: Optuna proposes the points, and ASHA stops the bad ones."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import mean
from typing import Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from dafw.config.comparison import Search
from dafw.config.search import rounded
from dafw.errors import UserError
from dafw.pipeline.cluster.connection import Resources, capacity
from dafw.pipeline.cluster.trials import DIED, fit, jobs_of, run_jobs
from dafw.pipeline.plan import Plan
from dafw.pipeline.trial import Trial
from dafw.reporting.best import objective_values, step_objective
from dafw.reporting.record import TrialRecord
from dafw.reporting.terminal import say

OBJECTIVE, TESTS = "objective", "tests"
#: After 1, 2, 4... tests, a trial stops if it is in the worse half of those that came as far.
REDUCTION = 2

#: Adds a variant's trials at a point, one for each seed, to the plan; and returns them.
Propose = Callable[[str, dict[str, Any]], list[Trial]]


def search_on_ray(
    plan: Plan, propose: Propose, out: Path, resources: Resources, scratch: Path
) -> dict[str, TrialRecord]:
    """Search each variant on its own. Returns the trials that failed or were stopped."""
    search = plan.experiment.comparison.search
    assert search is not None
    unfinished: dict[str, TrialRecord] = {}
    for family in dict.fromkeys([trial.family for trial in plan.trials]):
        points = _Points(search, [t for t in plan.trials if t.family == family], propose, out)
        say(f"{family}: {points.count} points, {capacity(resources)} at a time.")
        asha = ASHAScheduler(TESTS, OBJECTIVE, "max", max_t=2**20, reduction_factor=REDUCTION)
        fit(
            tune.with_parameters(_run_point, search=search, resources=resources, scratch=scratch),
            resources,
            scratch,
            search_alg=points,
            scheduler=asha if search.scheduler else None,
            num_samples=points.count,
            max_concurrent_trials=max(capacity(resources), 1),
        )
        unfinished |= points.unfinished
    return unfinished


def _run_point(
    config: dict[str, str], search: Search, resources: Resources, scratch: Path
) -> dict[str, Any]:
    """A point's seeds run one after another, and ASHA sees the tests of the first."""
    tests = 0

    def watch(values: Mapping[str, float]) -> None:
        nonlocal tests
        if (value := step_objective(values, search.objective)) is not None:
            tests += 1
            tune.report({TESTS: tests, OBJECTIVE: value})  # does not return if ASHA says stop

    errors = [
        run_jobs(jobs, resources, scratch, watch if search.scheduler and not seed else None)
        for seed, jobs in enumerate(json.loads(config["jobs"]))
    ]
    return {"errors": errors}


class _Points(Searcher):
    """One variant's points for Tune: those that were planned, and then Optuna's."""

    def __init__(self, search: Search, trials: list[Trial], propose: Propose, out: Path) -> None:
        super().__init__(OBJECTIVE, "max")
        self._search, self._propose, self._out, self._family = (
            search,
            propose,
            out,
            trials[0].family,
        )
        planned: dict[str, list[Trial]] = {}
        for trial in trials:
            planned.setdefault(trial.variant, []).append(trial)
        self._waiting = list(planned.values())
        self._running: dict[str, list[Trial]] = {}
        self._whole: set[str] = set()
        self.unfinished: dict[str, TrialRecord] = {}
        # A variant that has none of the searched keys has one point, under its own name.
        adaptive = search.algorithm == "optuna" and self._family not in planned
        self._optuna = _optuna(search, [t[0].point for t in self._waiting]) if adaptive else None
        self.count = search.samples if adaptive else len(planned)

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher, for a kind of resuming that dafw does not use

    def save(self, checkpoint_path: str) -> None:
        pass

    def suggest(self, trial_id: str) -> dict[str, str]:
        drawn = self._optuna.suggest(trial_id) if self._optuna else None
        if self._waiting:
            trials = self._waiting.pop(0)
        else:
            try:
                trials = self._propose(self._family, _point(self._search, drawn))
            except UserError as error:  # such as two choices that do not go together
                say(f"{self._family}: skipped a point: {error}")
                trials = []
        self._running[trial_id] = trials
        return {"jobs": json.dumps([jobs_of(trial, self._out) for trial in trials])}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        trials, result = self._running.pop(trial_id), result or {}
        value = None
        if error or "errors" in result:
            for trial, fault in zip(trials, [DIED] * len(trials) if error else result["errors"]):
                self._end(trial, error=fault)
            value = self._value([trial for trial in trials if trial.name in self._whole])
        else:
            value = result[OBJECTIVE]
            for trial in trials:
                self._end(trial, stopped=f"at test {result[TESTS]}, with AP50 {100 * value:.1f}")
        if self._optuna:
            told = None if value is None else {OBJECTIVE: value}
            self._optuna.on_trial_complete(trial_id, told, error=value is None)

    def _end(self, trial: Trial, error: str | None = None, stopped: str | None = None) -> None:
        say(f"{trial.name}: {f'stopped {stopped}' if stopped else 'failed' if error else 'done'}")
        if not (error or stopped):
            self._whole.add(trial.name)
            self.unfinished.pop(trial.name, None)
        elif trial.name not in self._whole:  # Optuna may come to a point twice
            self.unfinished[trial.name] = trial.record(error=error, stopped=stopped)

    def _value(self, trials: list[Trial]) -> float | None:
        if self._search.objective == "label_free":
            values = [score for trial in trials if (score := trial.label_free()) is not None]
        else:
            rows = [row for trial in trials for row in trial.rows()]
            values = objective_values(rows, self._search.objective)
        return mean(values) if values else None


def _optuna(search: Search, first: list[dict[str, Any]]) -> Any:
    """Keys and choices go by position: a key holds dots, and a choice may be any setting."""
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution
    from ray.tune.search.optuna import OptunaSearch

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space: dict[str, Any] = {}
    starts: list[dict[str, Any]] = [{} for _ in first]
    for position, (key, dimension) in enumerate(search.space.items()):
        choices, bounds = dimension.choice or [], sorted(dimension.log_uniform or ())
        space[str(position)] = (
            FloatDistribution(bounds[0], bounds[1], log=True)
            if bounds
            else CategoricalDistribution(range(len(choices)))
        )
        for start, point in zip(starts, first):
            start[str(position)] = (
                min(max(point[key], bounds[0]), bounds[1]) if bounds else choices.index(point[key])
            )
    sampler = optuna.samplers.TPESampler(n_startup_trials=len(first), seed=0)
    return OptunaSearch(space, OBJECTIVE, "max", points_to_evaluate=starts, sampler=sampler)


def _point(search: Search, drawn: Any) -> dict[str, Any]:
    values = (drawn[str(position)] for position in range(len(search.space)))
    return {
        key: dimension.choice[value] if dimension.choice else rounded(value)
        for (key, dimension), value in zip(search.space.items(), values)
    }
