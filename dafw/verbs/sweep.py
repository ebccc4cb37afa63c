"""`dafw sweep`."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from dafw.cache import Cache, holding
from dafw.config.experiment import Assignments, StrPath, load_experiment
from dafw.config.recipe import Recipe
from dafw.errors import UserError
from dafw.pipeline.cluster.connection import choose_resources, connected
from dafw.pipeline.plan import Plan
from dafw.pipeline.trial import Trial
from dafw.tasks.planning import plan
from dafw.verbs.run import Outcome, conclude, outline, prepare


@holding()
def sweep(
    file: StrPath,
    *,
    overlays: Sequence[StrPath] = (),
    set: Assignments = (),
    only: Sequence[str] = (),
    out: StrPath | None = None,
    dry_run: bool = False,
    address: str | None = None,
    cpus: int | None = None,
    gpus: float | None = None,
    workers: int = 1,
) -> Outcome:
    """`run`, on Ray Tune. A failed trial does not stop the others; see `record.trials`.

    `workers` processes train each model together, and each of them holds `cpus` and `gpus`.
    """
    planned, folder = prepare(plan(load_experiment(file, overlays, set, only)), out)
    _check_batches(planned, workers)
    search = planned.experiment.comparison.search
    if search and search.scheduler:
        _check_tests(planned, workers)
    if dry_run:
        return outline(planned, folder)
    Cache().keep(planned.users())
    before, adaptive = outline(planned, folder), search and search.adaptive
    if not adaptive and all(stage["cached"] for stage in before.stages):
        return conclude(planned, folder, before, {})

    Cache().root.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(
            prefix="sweep-", dir=Cache().root, ignore_cleanup_errors=True
        ) as scratch,
        connected(None if address == "local" else address),
    ):
        # Only now: `connected` sets Ray up for import.
        from dafw.pipeline.cluster.search import search_on_ray
        from dafw.pipeline.cluster.trials import run_on_ray

        resources = choose_resources(cpus, gpus, workers, fixed=address in (None, "local"))
        where = folder.root, resources, Path(scratch)
        if adaptive:
            unfinished = search_on_ray(planned, partial(_add_point, planned, workers), *where)
        else:
            unfinished = run_on_ray(planned, *where)
    return conclude(planned, folder, before, unfinished)


def _add_point(planned: Plan, workers: int, variant: str, point: dict[str, Any]) -> list[Trial]:
    known = planned.experiment
    grown = replace(known, variants={**known.variants}, origins={**known.origins})
    title = grown.add(variant, point)
    if title not in known.variants:
        new = plan(replace(grown, variants={title: grown.variants[title]}), planned.inputs)
        _check_batches(new, workers)
        Cache().keep(new.users())
        known.add(variant, point)
        planned.trials.extend(new.trials)
    return [trial for trial in planned.trials if trial.variant == title]


def _check_tests(planned: Plan, workers: int) -> None:
    if workers > 1:
        raise UserError("search.scheduler stops trials of one process only. Leave out --workers.")
    for variant, recipe in planned.experiment.variants.items():
        if not (isinstance(recipe, Recipe) and recipe.train.test_every):
            raise UserError(
                f"{variant}: search.scheduler reads tests during training. Set train.test_every."
            )


def _check_batches(planned: Plan, workers: int) -> None:
    for variant, recipe in planned.experiment.variants.items():
        if not isinstance(recipe, Recipe):
            continue
        uses_targets = recipe.aligners or recipe.pseudo_labeler
        for key in ("source_batch", "target_batch") if uses_targets else ("source_batch",):
            if (size := getattr(recipe.train, key)) % workers:
                raise UserError(
                    f"{variant}: train.{key} is {size}, which {workers} workers cannot share "
                    f"equally. Make it a multiple of {workers}."
                )
