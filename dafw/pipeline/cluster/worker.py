"""What runs on the cluster. Jobs arrive as JSON, and results stay in the shared cache."""

from functools import partial
from pathlib import Path

import ray

from dafw.errors import UserError
from dafw.pipeline.cluster.connection import RETRIES, Resources, claim
from dafw.pipeline.job import Job, Watch, execute


def attempt(
    job_json: str,
    resources: Resources,
    scratch: Path,
    *before: str | None,
    watch: Watch | None = None,
) -> str | None:
    """Run a job, unless an error in `before` stops it. Returns what went wrong, if anything.

    An exception would come again on every retry, so it is returned and not raised.
    """
    if error := next(filter(None, before), None):
        return error
    try:
        if not scratch.is_dir():
            raise UserError(
                f"A node cannot see {scratch.parent}. Put DAFW_CACHE on shared storage."
            )
        job = Job.from_json(job_json)
        if is_distributed(job, resources):
            from dafw.pipeline.cluster.distributed import train_together

            execute(job, work=partial(train_together, job, resources, scratch))
        else:
            execute(claim(job, resources), watch=watch)
    except Exception as error:
        return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return None


def submit(job: Job, resources: Resources, scratch: Path, *before: ray.ObjectRef) -> ray.ObjectRef:
    """Run a job as a task, which takes no resources until `before` have finished."""
    coordinates = is_distributed(job, resources)
    # A process keeps its CUDA memory for as long as it lives, so one with a GPU serves one task.
    task = ray.remote(max_calls=1 if resources.gpus else 0)(attempt).options(
        name=job.key,
        num_cpus=0 if coordinates else resources.cpus,
        num_gpus=0 if coordinates else resources.gpus,
        max_retries=RETRIES,
        scheduling_strategy="DEFAULT",  # not inside the calling trial's own resources
    )
    return task.remote(job.model_dump_json(), resources, scratch, *before)


def is_distributed(job: Job, resources: Resources) -> bool:
    return resources.workers > 1 and job.stage.distributes
