"""Times each thing that users call beside its peer, one process after the other.

With no Detectron2, as on a GPU machine without a network, stock torchvision is the step's peer.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from samples import write_crowds, write_video

SIZES = {"small": (256, 448), "medium": (416, 736), "large": (720, 1280)}
CROPS = {"small": (128, 128), "medium": (192, 192), "large": (256, 256)}
# Just under an untrained detector's scores, so that both sides have boxes to decode and suppress.
THRESHOLD = 0.009
PEERS = {"cyclegan_step": "plain_cyclegan", "translate": "plain_cyclegan", "video": "transformers"}
VIDEO_FRAMES = 4
EAGER = {"runtime.cuda_graphs": False, "train.compile": None}
WORKS = (
    "step", "crowded_step", "adapt_step", "da_faster_step", "predict", "video", "cyclegan_step",
    "translate", "start",
)  # fmt: skip


def measure(python: str, side: str, job: dict) -> dict:
    command = [python, str(Path(__file__).with_name(f"with_{side}.py")), json.dumps(job)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def compare(work: str, scale: str, options: argparse.Namespace, scratch: Path) -> list[str]:
    size = (CROPS if work == "cyclegan_step" else SIZES)[scale]
    job = {"work": work, "size": size, "warm_up": options.warm_up, "repeats": options.repeats}
    job["set"] = {"train.compile": options.compile}
    if work in ("crowded_step", "adapt_step"):
        source, *targets = (
            {"name": name, "train": write_crowds(scratch / name, size, 8)} for name in "abc"
        )
        job["work"] = work.removeprefix("crowded_")
        job["set"] |= {"data.source": source, "data.targets": targets}
    elif work == "predict":
        images = Path(write_crowds(scratch, size, 16 if scale == "small" else 4)).with_suffix("")
        job |= {"images": str(images), "threshold": THRESHOLD}
    elif work == "video":
        job |= {"video": write_video(scratch / "clip.mp4", size, VIDEO_FRAMES)}
    peer = PEERS.get(work, "torchvision")
    if options.detectron2 and job["work"] in ("step", "predict"):
        peer = "detectron2"
    elif work == "predict":
        return []
    ours = measure(sys.executable, "dafw", job)
    if work == "adapt_step":
        if "busy" not in ours:
            return []
        peer, job["set"] = "an eager loop", job["set"] | EAGER
        theirs = measure(sys.executable, "dafw", job)
    else:
        python = options.detectron2 if peer == "detectron2" else sys.executable
        theirs = measure(python, peer, job | ours)
    loading = f"{ours['loading'] / ours['seconds']:.1%} loading" if "loading" in ours else ""
    return [
        f"{work}, {size[0]}×{size[1]}",
        peer,
        *timings(theirs["seconds"], ours["seconds"]),
        f"{theirs['gb']:.1f}, {ours['gb']:.1f}",
        f"GPU {ours['busy']:.0%} busy" if "busy" in ours else loading,
    ]


def compare_starts(scratch: Path) -> Iterator[list[str]]:
    def seconds(*arguments: str) -> float:
        times = []
        for _ in range(3):
            started = time.perf_counter()
            subprocess.run([sys.executable, *arguments], capture_output=True, cwd=scratch)
            times.append(time.perf_counter() - started)
        return median(times)

    peer = seconds("-c", "import torchvision")
    for command in ("--help", "plugins", "run ablation_c3 --set train.stepz=1"):
        ours = seconds("-m", "dafw", *command.split())
        yield [f"dafw {command}", "import torchvision", *timings(peer, ours), "", ""]


def timings(theirs: float, ours: float) -> list[str]:
    return [f"{theirs:.3g}", f"{ours:.3g}", f"{theirs / ours:.2f}×"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--detectron2", metavar="PYTHON", help="of an environment that has it")
    parser.add_argument("--work", nargs="+", choices=WORKS, default=WORKS)
    parser.add_argument("--scale", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--compile", metavar="MODE", help="train.compile; raise --warm-up too")
    parser.add_argument("--warm-up", type=int, default=1)
    parser.add_argument(
        "--repeats", type=int, default=3, help="the median is shown; on a GPU, the mean"
    )
    options = parser.parse_args()
    print("| Work | Peer | Peer, s | dafw, s | Speed-up | GB: peer, dafw | Waiting |")
    print("|---" * 7 + "|")
    for work in options.work:
        for scale in ["small"] if work == "start" else options.scale:
            with tempfile.TemporaryDirectory() as folder:
                rows = (
                    compare_starts(Path(folder))
                    if work == "start"
                    else [compare(work, scale, options, Path(folder))]
                )
                for row in filter(None, rows):
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
