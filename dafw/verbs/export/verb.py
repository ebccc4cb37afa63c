"""Which form a model is written in, and what is said of it."""

import json
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import onnx
import torch

from dafw.data.images import read_image
from dafw.engine.canvas import PADDING
from dafw.engine.model import Model
from dafw.errors import UserError, abridge, suggest
from dafw.reporting.output import OutputFolder, check_file, writing_file
from dafw.reporting.terminal import say
from dafw.verbs.export import frames, graph
from dafw.verbs.export.checking import difference
from dafw.verbs.export.networks import Form
from dafw.verbs.export.precision import to_fp16, to_int8
from dafw.verbs.load import Threshold, resolve_threshold

FORMATS, PRECISIONS = ("onnx", "hf"), ("fp32", "fp16", "int8")
MAX_BATCH = 64
CHECKED_FRAMES = 2


def export(
    model: str | Path,
    *,
    out: str | Path,
    format: Literal["onnx", "hf"] = "onnx",
    threshold: Threshold | None = None,
    static: bool = False,
    batch: int | None = None,
    precision: Literal["fp32", "fp16", "int8"] = "fp32",
    nms: bool = True,
    calibrate: str | Path | Sequence[str | Path] = (),
) -> Path:
    """Write ONNX that maps one RGB `image` [H, W, 3] of bytes to `boxes`, `scores` and `labels`.

    With `batch` or `static`, all of these get a first axis, and detections are padded. The class
    names are a JSON list under the metadata key `classes`.
    """
    out, data = Path(out), [calibrate] if isinstance(calibrate, str | Path) else calibrate
    for value, choices in ((format, FORMATS), (precision, PRECISIONS)):
        if value not in choices:
            raise UserError(f"Cannot export as '{value}'. {suggest(value, choices)}")
    if format == "hf":
        if static or batch or data or not nms or precision != "fp32" or threshold is not None:
            raise UserError("--format hf writes the model as it is: the other options are ONNX's.")
        return _write_native(Model.load(model), out)
    if batch is not None and not 1 <= batch <= MAX_BATCH:
        raise UserError(f"A batch holds 1 to {MAX_BATCH} images, and not {batch}.")
    check_file(out)
    loaded = Model.load(model)
    blueprint = loaded.blueprint
    if not blueprint.detector.exports:
        raise UserError(f"{model}: a {blueprint.detector.type} model has no ONNX form.")
    lowest = resolve_threshold(threshold, blueprint)
    form = Form(static, batch or (1 if static else None), nms, lowest)
    paths: list[str] = []
    with suppress(*() if data or precision == "int8" else (UserError,)):
        paths = frames.camera_frames(model, data)

    written = _build(loaded, form, precision, paths)
    described = {
        "classes": [category.name for category in blueprint.classes],
        "image_size": blueprint.image_size,
        "padding": PADDING,
        "tile_scale": blueprint.tile_scale,
        "threshold": blueprint.threshold,
        "suppression": loaded.detector.suppression._asdict(),
    }
    onnx.helper.set_model_props(written, {key: json.dumps(v) for key, v in described.items()})
    with writing_file(out) as temporary:
        temporary.write_bytes(written.SerializeToString())
        say(_check(temporary, loaded, form, paths[:CHECKED_FRAMES]))
    return out


def _build(model: Model, form: Form, precision: str, paths: Sequence[str]) -> onnx.ModelProto:
    kind = model.blueprint.detector.type

    def convert(traced: onnx.ModelProto) -> onnx.ModelProto:
        if form.static and (parts := graph.dynamic_parts(traced)):
            raise UserError(
                f"A {kind} model needs {abridge(sorted(parts))}, so it cannot be static."
            )
        if precision != "int8":
            return to_fp16(traced) if precision == "fp16" else traced
        names = [value.name for value in traced.graph.input]
        return to_int8(
            traced, frames.calibration_inputs(paths, model.blueprint, form.batch or 1, names)
        )

    try:
        return graph.build(model, form, convert)
    except NotImplementedError:
        raise UserError(
            f"A {kind} model gives no candidates of a fixed shape, so it exports without --static "
            "and --no-nms only."
        ) from None
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(f"torch cannot export a {kind} model: {cause}") from error


def _check(file: Path, model: Model, form: Form, paths: Sequence[str]) -> str:
    import onnxruntime

    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    pictures = [*map(read_image, paths)] or [frames.test_card(model.blueprint.image_size)]
    verdict = difference(lambda image: session.run(None, {"image": image}), pictures, model, form)
    where = "the cameras' frames" if paths else "a test card (--calibrate DATA gives real frames)"
    return f"Checked in onnxruntime on {where}: {verdict}"


def _write_native(model: Model, out: Path) -> Path:
    folder = OutputFolder(out)
    with tempfile.TemporaryDirectory() as draft:
        model.detector.save_native(Path(draft))
        files = {f.relative_to(draft).as_posix(): f for f in Path(draft).rglob("*") if f.is_file()}
        folder.check(files)
        for name, file in files.items():
            folder.copy(name, file)
    return out
