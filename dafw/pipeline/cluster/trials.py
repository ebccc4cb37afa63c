"""A plan on Ray: the stages that trials share as tasks, and the trials themselves on Tune."""

import io
import uuid
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from statistics import mean
from typing import Any

import ray
from ray import tune
from ray.exceptions import RayError

from dafw.cache import Cache
from dafw.pipeline.cluster.connection import RETRIES, Resources, capacity
from dafw.pipeline.cluster.worker import attempt, submit
from dafw.pipeline.job import Job, Watch
from dafw.pipeline.local import make_job
from dafw.pipeline.plan import Plan
from dafw.pipeline.stage import Key
from dafw.pipeline.trial import Trial
from dafw.reporting.marks import marked
from dafw.reporting.record import TrialRecord
from dafw.reporting.table import main_metric
from dafw.reporting.terminal import say

DIED = f"its process died {RETRIES + 1} times; is it out of memory?"


def run_on_ray(
    plan: Plan, out: Path, resources: Resources, scratch: Path
) -> dict[str, TrialRecord]:
    """Fill the cache with the plan's stages. Returns the trials that failed."""
    cache = Cache()
    missing = {key: users for key, users in plan.users().items() if not cache.has(key)}
    shared: dict[Key, ray.ObjectRef] = {}
    for key, users in missing.items():
        if len({trial.name for trial, _ in users}) > 1:
            trial, step = users[0]
            before = [shared[parent] for parent in step.stage.parents() if parent in shared]
            shared[key] = submit(make_job(trial, step, out), resources, scratch, *before)

    def keys(trial: Trial) -> set[Key]:
        return {step.stage.key for step in trial.steps}

    pending = [trial for trial in plan.trials if keys(trial) & missing.keys()]
    say(f"{len(pending)} trials, {capacity(resources)} at a time; {len(shared)} shared stages.")
    # Trials that wait for nothing fill the cluster while the shared stages run.
    errors = _tune([t for t in pending if not keys(t) & shared.keys()], out, resources, scratch)
    failures = {key: error for key, task in shared.items() if (error := _outcome(task))}
    for trial in pending:
        for key in keys(trial) & failures.keys():
            errors[trial.name] = failures[key]
    dependants = [t for t in pending if keys(t) & shared.keys() and t.name not in errors]
    errors |= _tune(dependants, out, resources, scratch)
    return {t.name: t.record(error=errors[t.name]) for t in pending if t.name in errors}


def fit(
    trainable: Callable[..., Any],
    resources: Resources,
    scratch: Path,
    space: dict[str, Any] | None = None,
    callbacks: Sequence[tune.Callback] = (),
    **settings: Any,
) -> tune.ResultGrid:
    # A trial of several workers only coordinates them; Tune insists that it hold something.
    alone = resources.workers == 1
    needs = {"CPU": resources.cpus, "GPU": resources.gpus} if alone else {"memory": 1e6}
    tuner = tune.Tuner(
        tune.with_resources(trainable, tune.PlacementGroupFactory([needs])),
        param_space=space,
        tune_config=tune.TuneConfig(
            reuse_actors=True,  # saves importing torch for each trial
            trial_dirname_creator=lambda trial: trial.trial_id,
            **settings,
        ),
        run_config=tune.RunConfig(
            name=uuid.uuid4().hex,
            storage_path=str(scratch),
            failure_config=tune.FailureConfig(max_failures=RETRIES),
            callbacks=list(callbacks),
            verbose=0,
        ),
    )
    with redirect_stdout(io.StringIO()):  # Tune prints a banner, however quiet it is told to be
        return tuner.fit()


def jobs_of(trial: Trial, out: Path) -> list[str]:
    return [make_job(trial, step, out).model_dump_json() for step in trial.steps]


def run_jobs(
    jobs: Sequence[str], resources: Resources, scratch: Path, watch: Watch | None = None
) -> str | None:
    """Returns what went wrong, if anything."""
    for job in jobs:
        if resources.workers == 1:
            error = attempt(job, resources, scratch, watch=watch)
        else:
            error = _outcome(submit(Job.from_json(job), resources, scratch))
        if error:
            return error
    return None


def _tune(
    trials: Sequence[Trial], out: Path, resources: Resources, scratch: Path
) -> dict[str, str]:
    if not trials:
        return {}
    jobs = {trial.name: jobs_of(trial, out) for trial in trials}
    results = fit(
        tune.with_parameters(_run_trial, jobs=jobs, resources=resources, scratch=scratch),
        resources,
        scratch,
        {"trial": tune.grid_search(list(jobs))},
        [_Announce(trials)],
        max_concurrent_trials=None if resources.workers == 1 else max(capacity(resources), 1),
    )
    errors = dict.fromkeys(jobs, DIED)
    for result in (results[index] for index in range(len(results))):
        if result.config and result.metrics and not result.error and "error" in result.metrics:
            errors[result.config["trial"]] = result.metrics["error"]
    return {name: error for name, error in errors.items() if error}


def _run_trial(
    config: dict[str, str], jobs: dict[str, list[str]], resources: Resources, scratch: Path
) -> dict[str, str]:
    return {"error": run_jobs(jobs[config["trial"]], resources, scratch) or ""}


def _outcome(task: ray.ObjectRef) -> str | None:
    try:
        return ray.get(task)
    except RayError as error:
        return str(error)


class _Announce(tune.Callback):
    def __init__(self, trials: Sequence[Trial]) -> None:
        self._trials = {trial.name: trial for trial in trials}

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its callbacks, for a kind of resuming that dafw does not use

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **_: Any) -> None:
        name = trial.config["trial"]
        if trial.last_result.get("error"):
            say(f"{name}: failed")
            return
        own = self._trials[name]
        rows = [row for row in own.rows() if row["role"] == "target"]
        scores = [100 * row[main_metric(rows)] for row in rows]
        seen = ", whose test images it saw without labels" if own.seen_tests else ""
        result = f", {mean(scores):.1f}% on the targets{seen}" if scores else ""
        say(f"{marked(name, own.oracle, own.labelled_cameras)}: done{result}")
