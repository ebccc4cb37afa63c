"""Times the paper's training step in dafw and in Detectron2, one after the other."""

import argparse
import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from statistics import median

WARM_UP_STEPS = 2


def measure(python: str, script: str, *arguments: object) -> dict:
    command = [python, str(Path(__file__).with_name(script)), *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    result = json.loads(output.splitlines()[-1])
    steps = [later - earlier for earlier, later in pairwise(result["ticks"][WARM_UP_STEPS:])]
    return result | {"seconds": median(steps)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detectron2_python", help="the Python of an environment with Detectron2")
    parser.add_argument("--sizes", nargs="+", default=["256x448"], metavar="HxW")
    parser.add_argument("--steps", type=int, default=6, help="timed steps, after two to warm up")
    options = parser.parse_args()
    steps = options.steps + WARM_UP_STEPS
    print("| Size | Detectron2, s | dafw, s | Speed-up | Detectron2, GB | dafw, GB |")
    print("|---|---|---|---|---|---|")
    for size in options.sizes:
        ours = measure(sys.executable, "step_dafw.py", *size.split("x"), steps)
        peer = measure(options.detectron2_python, "step_detectron2.py", steps, *ours["files"])
        times = f"{peer['seconds']:.2f} | {ours['seconds']:.2f}"
        memory = f"{peer['peak_kb'] / 1e6:.1f} | {ours['peak_kb'] / 1e6:.1f}"
        print(f"| {size} | {times} | {peer['seconds'] / ours['seconds']:.2f}× | {memory} |")


if __name__ == "__main__":
    main()
