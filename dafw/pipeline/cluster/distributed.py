"""One training stage across several processes: PyTorch DDP under Ray Train."""

import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch.distributed
from ray.train import FailureConfig, RunConfig, ScalingConfig, get_context
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer, get_device

from dafw.cache import Cache, holding
from dafw.errors import UserError
from dafw.files import read_json, write_json
from dafw.pipeline.cluster.connection import RETRIES, Resources, claim
from dafw.pipeline.job import Job, journal_of, made_with
from dafw.pipeline.memory import OUT_OF_MEMORY, is_out_of_memory
from dafw.pipeline.stage import Workshop


def train_together(job: Job, resources: Resources, scratch: Path, shop: Workshop) -> dict[str, Any]:
    for stale in shop.folder.glob(".rank-*"):
        stale.unlink()
    TorchTrainer(
        _train_rank,
        train_loop_config={"job": job.model_dump_json(), "resources": resources},
        torch_config=_Meeting(backend="nccl" if resources.gpus else "gloo", folder=scratch),
        scaling_config=ScalingConfig(
            num_workers=resources.workers,
            use_gpu=bool(resources.gpus),
            resources_per_worker={"CPU": resources.cpus, "GPU": resources.gpus},
        ),
        run_config=RunConfig(
            name=uuid.uuid4().hex,
            storage_path=str(scratch),
            failure_config=FailureConfig(max_failures=RETRIES),
        ),
    ).fit()
    ranks = [read_json(shop.folder / f".rank-{rank}") for rank in range(resources.workers)]
    for rank in ranks:
        if "error" in rank:
            raise UserError(rank["error"])
    digests = [rank["weights"] for rank in ranks]
    if len(set(digests)) > 1:
        raise RuntimeError("the processes ended with different weights")
    return ranks[0] | {"rank_weights": digests}


@dataclass
class _Meeting(TorchConfig):
    """The ranks meet in a file. torch's own meeting point would listen on every address."""

    folder: Path = Path()

    @property
    def backend_cls(self) -> type[Backend]:
        return _FileBackend


class _FileBackend(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        file = backend_config.folder / f"meeting-{uuid.uuid4().hex}"  # a new one for each attempt
        worker_group.execute(_join, backend_config.backend, str(file))


def _join(backend: str, file: str) -> None:
    rank, world_size = get_context().get_world_rank(), get_context().get_world_size()
    store = torch.distributed.FileStore(file, world_size)
    torch.distributed.init_process_group(backend, store=store, rank=rank, world_size=world_size)


def _train_rank(config: dict[str, Any]) -> None:
    job = claim(Job.from_json(config["job"]), config["resources"])
    rank, world_size = get_context().get_world_rank(), get_context().get_world_size()
    runtime = job.runtime.model_copy(update={"device": str(get_device())})
    folder = Cache().workspace(job.key)
    own = job if rank == 0 else job.model_copy(update={"tensorboard": None})
    with holding(), journal_of(own) as journal:
        try:
            summary = job.stage.run(Workshop(folder, Cache(), runtime, journal, rank, world_size))
        except Exception as error:
            if not (isinstance(error, UserError) or is_out_of_memory(error)):
                raise
            message = str(error) if isinstance(error, UserError) else OUT_OF_MEMORY
            write_json(folder / f".rank-{rank}", {"error": message})  # raised, it would be retried
            return
    write_json(
        folder / f".rank-{rank}",
        summary | {"curves": journal.curves, "made_with": made_with(runtime)},
    )
