"""How each side of a comparison reports its time to `compare.py`."""

import json
import resource
import sys
import time
from itertools import pairwise
from statistics import median

import torch
import torchvision  # noqa: F401

#: What `compare.py` asks for.
job = json.loads(sys.argv[1])
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_ticks: list[float] = []
# Left out, since a CUDA build of torch takes 0.4 GB more than a CPU build before any work.
_imported_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def tick(*_: object) -> None:
    """Call it before each repetition, and after the last."""
    if device.type == "cuda":
        torch.cuda.synchronize()
    _ticks.append(time.perf_counter())


def repetitions() -> range:
    return range(job["warm_up"] + job["repeats"])


def report(**more: object) -> None:
    seconds = median(later - earlier for earlier, later in pairwise(_ticks[job["warm_up"] :]))
    host = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - _imported_kb) * 1024
    peak = torch.cuda.max_memory_allocated() if device.type == "cuda" else host
    print(json.dumps({"seconds": seconds, "gb": peak / 1e9} | more))
