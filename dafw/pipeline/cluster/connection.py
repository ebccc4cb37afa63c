"""Joining a Ray cluster, or starting a private one that stays on this machine."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from dafw.cache import Cache
from dafw.errors import UserError
from dafw.pipeline.job import Job

#: How often work is tried again after its process or node died.
RETRIES = 3

# More threads than this do little for one small model, so larger machines run trials abreast.
MAX_DEFAULT_CPUS = 4

# One for the process: Ray keeps the first that it reads, and would show it to later clusters.
_TOKEN = secrets.token_hex(32)


@dataclass(frozen=True)
class Resources:
    """What each worker of a trial holds."""

    cpus: int
    gpus: float
    workers: int


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    # These reach the workers. The cache's path is resolved here, so that all nodes agree on it.
    shared = {"DAFW_CACHE": str(Cache().root), "RAY_USAGE_STATS_ENABLED": "0"}
    own = {"TUNE_DISABLE_SIGINT_HANDLER": "1", "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1"}
    own["TUNE_DISABLE_STRICT_METRIC_CHECKING"] = "1"  # a trial's last report holds no score
    if address is None:  # keeps the machine's other users out
        own |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": _TOKEN}
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, shared | own))
        with patch.dict(os.environ, _private_environment(stack, shared) if address is None else {}):
            import ray

            if address is None:
                _require_loopback()
            try:
                ray.init(
                    address=address or "local",
                    include_dashboard=False if address is None else None,
                    runtime_env={"env_vars": shared},
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                )
            except ConnectionError as error:
                raise UserError(f"Cannot join a Ray cluster at {address}: {error}") from None
        stack.callback(ray.shutdown)
        yield


def choose_resources(cpus: int | None, gpus: float | None, workers: int, fixed: bool) -> Resources:
    """Fill in the defaults. A `fixed` cluster cannot grow, so what it lacks would never come."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if gpus is None:
        gpus = 1 if any(node.get("GPU") for node in nodes) else 0
    if gpus > 1 or (workers > 1 and 0 < gpus < 1):
        raise UserError("A process uses one GPU. For several in one trial: --workers N --gpus 1.")
    if cpus is None:
        shares = [n.get("CPU", 0) * gpus / n["GPU"] for n in nodes if gpus and n.get("GPU")]
        most = min(max(node.get("CPU", 0) for node in nodes) / workers, MAX_DEFAULT_CPUS)
        cpus = max(int(min(shares, default=most)), 1)
    resources = Resources(cpus, gpus, workers)
    if fixed and not capacity(resources):
        have = ray.cluster_resources()
        raise UserError(
            f"A trial needs {workers} × ({cpus} CPUs, {gpus:g} GPUs), but this machine has "
            f"{have.get('CPU', 0):g} CPUs and {have.get('GPU', 0):g} GPUs. Ask for less."
        )
    return resources


def capacity(resources: Resources) -> int:
    """How many trials fit on the nodes that are up."""
    import ray

    needs = {"CPU": resources.cpus, "GPU": resources.gpus}
    slots = sum(
        min(int(node["Resources"].get(kind, 0) / need) for kind, need in needs.items() if need)
        for node in ray.nodes()
        if node["Alive"]
    )
    return slots // resources.workers


def _private_environment(stack: ExitStack, for_workers: dict[str, str]) -> dict[str, str]:
    """Left alone, Ray listens on a routable address and asks cloud metadata servers where it is.

    It skips the questions if its home folder holds a cluster config, so it gets a scratch home.
    """
    home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dafw-ray-")))
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    for_workers |= {"HOME": str(Path.home()), "GLOO_SOCKET_IFNAME": _loopback_interface()}
    for_workers["NCCL_SOCKET_IFNAME"] = for_workers["GLOO_SOCKET_IFNAME"]
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


def _loopback_interface() -> str:
    return "lo0" if sys.platform == "darwin" else "lo"


def _require_loopback() -> None:
    from ray._private.ray_constants import ENABLE_RAY_CLUSTER

    if ENABLE_RAY_CLUSTER:
        raise UserError(
            "Ray was imported before dafw.sweep, and would now listen on the network. Set "
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it, or pass an address."
        )


def claim(job: Job, resources: Resources) -> Job:
    """Keep this process, and the job's image loaders, within their share of the node."""
    import torch

    torch.set_num_threads(resources.cpus)
    if job.runtime.workers is not None or not resources.gpus:
        return job
    runtime = job.runtime.model_copy(update={"workers": min(resources.cpus - 1, 8)})
    return job.model_copy(update={"runtime": runtime})
