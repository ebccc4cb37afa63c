"""How each side of a comparison reports its time to `compare.py`."""

import json
import resource
import sys
import time
from itertools import pairwise
from statistics import mean, median

import torch
import torchvision  # noqa: F401

#: What `compare.py` asks for.
job = json.loads(sys.argv[1])
on_gpu = torch.cuda.is_available()
device = torch.device("cuda" if on_gpu else "cpu")
torch.backends.cudnn.benchmark = True
_ticks: list[float] = []
_readings: dict[str, float] = {}
# Left out, since a CUDA build of torch takes 0.4 GB more than a CPU build before any work.
_imported_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def tick(*_: object) -> None:
    """Call it before each repetition, and after the last."""
    # In between, the host may run ahead of a GPU, as it does in training.
    if on_gpu and len(_ticks) in (job["warm_up"], len(repetitions())):
        torch.cuda.synchronize()
    _ticks.append(time.perf_counter())
    if on_gpu and len(_ticks) > len(repetitions()):
        _readings["busy"] = torch.cuda.utilization() / 100


def repetitions() -> range:
    return range(job["warm_up"] + job["repeats"])


def report(**more: object) -> None:
    spans = [later - earlier for earlier, later in pairwise(_ticks[job["warm_up"] :])]
    host = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - _imported_kb) * 1024
    peak = torch.cuda.max_memory_reserved() if on_gpu else host
    seconds = mean(spans) if on_gpu else median(spans)
    print(json.dumps({"seconds": seconds, "gb": peak / 1e9} | _readings | more))
