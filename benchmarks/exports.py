"""What exporting and tiling cost in AP50, and what each graph takes for a frame.

    python benchmarks/exports.py MODEL TEST.json --calibrate FOOTAGE --frames 30

OpenVINO is measured too if it is installed. The mosaics are 4K frames made of the test frames.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import dafw
from dafw.config.data import DataRef
from dafw.data.boxes import Boxes
from dafw.data.classes import with_classes
from dafw.data.images import read_image
from dafw.data.loading import load_labelled
from dafw.data.sets import LabelledSet
from dafw.engine.canvas import PADDING, as_tensor
from dafw.engine.model import Model
from dafw.engine.predictor import Predictor, show
from dafw.metrics.scoring import score
from dafw.verbs.export.checking import Runtime, detect
from dafw.verbs.export.networks import Form

FORMS = {"dynamic": {}, "static": {"static": True}, "raw": {"static": True, "nms": False}}
MOSAIC = (2160, 3840)


def runtimes(file: Path) -> Iterator[tuple[str, Runtime]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(file, options)
    yield "onnxruntime", lambda image: session.run(None, {"image": image})
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    with suppress(ImportError):
        import openvino

        settings = {"INFERENCE_NUM_THREADS": torch.get_num_threads(), "ENABLE_CPU_PINNING": False}
        compiled = openvino.Core().compile_model(file, "CPU", settings)
        yield "OpenVINO", lambda image: compiled(image).to_tuple()


def in_graph(run: Runtime, model: Model, form: Form) -> Callable[[torch.Tensor], Boxes]:
    """For a static graph, the frame is fitted and padded first, as its user would."""

    def find(frame: torch.Tensor) -> Boxes:
        factors, (height, width) = np.ones(2), model.blueprint.image_size
        if form.static:
            shown = show([frame], (height, width))
            factors = (shown.sizes / shown.batch.sizes.numpy())[0, ::-1]
            frame = shown.batch.images[0, :, :height, :width]
        found = detect(run, frame.permute(1, 2, 0).contiguous().numpy(), model, form)
        return replace(found, xyxy=found.xyxy * np.tile(factors, 2))

    return find


def report(name: str, find: Callable[[torch.Tensor], Boxes], truth: LabelledSet) -> None:
    parts, seconds = [], []
    for row, path in enumerate(truth.images.paths):
        frame, started = as_tensor(read_image(path)), time.process_time()
        found = find(frame)
        seconds.append(time.process_time() - started)
        parts.append(replace(found, image=found.image + row))
    ap50 = score(truth, Boxes.join(parts).clipped(truth.images.sizes))["ap50"]
    print(
        f"{name:32} AP50 {100 * ap50:5.2f}  {1000 * np.median(seconds):5.0f} ms of CPU", flush=True
    )


def report_mosaics(model: Model, truth: LabelledSet) -> None:
    """Each detection is scored in the frame on which its centre lies, or else in the nearest."""
    size, rng = truth.images.sizes.max(axis=0), np.random.default_rng(0)
    scale = model.blueprint.tile_scale or min(np.divide(model.blueprint.image_size, size))
    model.blueprint = model.blueprint.model_copy(update={"tile_scale": float(scale)})
    grid = np.array(MOSAIC) // size
    cell = np.array(MOSAIC) // grid
    places, parts = np.array(list(np.ndindex(*grid))), []
    for first in range(0, len(truth.images), len(places)):
        paths = truth.images.paths[first : first + len(places)]
        corners = places[: len(paths)] * cell + rng.integers(0, cell - size + 1, (len(paths), 2))
        mosaic = torch.full((3, *MOSAIC), PADDING, dtype=torch.uint8)
        for (y, x), frame in zip(corners, (as_tensor(read_image(path)) for path in paths)):
            mosaic[:, y : y + frame.shape[1], x : x + frame.shape[2]] = frame
        found = Predictor(model).in_pixels([mosaic])
        centres = (found.xyxy[:, :2] + found.sides / 2)[:, ::-1]
        own = (np.abs(centres[:, None] - corners - size / 2) / size).max(axis=2).argmin(axis=1)
        moved = found.xyxy - np.tile(corners[own, ::-1], 2)
        parts.append(replace(found, image=own + first, xyxy=moved))
    ap50 = score(truth, Boxes.join(parts).sorted())["ap50"]
    print(f"{f'4K mosaics, tile_scale {scale:.2f}':32} AP50 {100 * ap50:5.2f}")


def some_frames(data: LabelledSet, count: int) -> LabelledSet:
    """`count` frames from all over the set."""
    rows = np.unique(np.linspace(0, len(data.images) - 1, count).round().astype(int))
    boxes = data.boxes[np.isin(data.boxes.image, rows)]
    boxes = replace(boxes, image=rows.searchsorted(boxes.image))
    return LabelledSet(data.images.take(rows), data.classes, boxes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("test", type=Path)
    parser.add_argument("--calibrate", nargs="*", default=())
    parser.add_argument("--frames", type=int, default=25)
    parser.add_argument("--forms", nargs="*", choices=FORMS, default=list(FORMS))
    parser.add_argument("--precisions", nargs="*", default=["fp32", "fp16", "int8"])
    parser.add_argument("--mosaics", action=argparse.BooleanOptionalAction, default=True)
    given = parser.parse_args()

    model = dafw.load(given.model, device="cpu").model
    labelled = load_labelled(DataRef(path=given.test), "test", {})
    truth = some_frames(with_classes(labelled, model.blueprint.classes, given.test), given.frames)
    report("torch", lambda frame: Predictor(model).in_pixels([frame]), truth)
    for name in given.forms:
        static = name != "dynamic"
        form = Form(static, 1 if static else None, name != "raw", 0)
        for precision in given.precisions:
            with tempfile.TemporaryDirectory() as folder:
                options = {"precision": precision, "calibrate": given.calibrate, **FORMS[name]}
                file = dafw.export(given.model, out=Path(folder, "model.onnx"), **options)
                for runtime, run in runtimes(file):
                    report(f"{name} {precision} {runtime}", in_graph(run, model, form), truth)
    if given.mosaics:
        report_mosaics(model, truth)


if __name__ == "__main__":
    main()
