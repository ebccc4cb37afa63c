"""`dafw sweep`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from dafw.cache import Cache
from dafw.config.experiment import Assignments, StrPath, load_experiment
from dafw.config.recipe import Recipe
from dafw.errors import UserError
from dafw.pipeline.cluster.connection import choose_resources, connected
from dafw.pipeline.plan import Plan
from dafw.tasks.planning import plan
from dafw.verbs.run import Outcome, conclude, outline, prepare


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
    before = outline(planned, folder)
    if dry_run:
        return before
    if all(stage["cached"] for stage in before.stages):
        return conclude(planned, folder, before, errors={})

    Cache().root.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(
            prefix="sweep-", dir=Cache().root, ignore_cleanup_errors=True
        ) as scratch,
        connected(None if address == "local" else address),
    ):
        from dafw.pipeline.cluster.trials import (
            run_on_ray,  # only now: `connected` sets Ray up for import
        )

        resources = choose_resources(cpus, gpus, workers, fixed=address in (None, "local"))
        errors = run_on_ray(planned, folder.root, resources, Path(scratch))
    return conclude(planned, folder, before, errors)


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
