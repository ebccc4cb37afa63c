"""`dafw export`."""

import io
import json
import warnings
from pathlib import Path

import onnx
import onnx.compose
import onnx.parser
import torch
from torch import Tensor, nn

from dafw.engine.canvas import PADDING, canvas_size
from dafw.engine.model import Model
from dafw.errors import UserError
from dafw.files import replacing
from dafw.nn import Batch
from dafw.reporting.output import check_replaceable
from dafw.verbs.load import Threshold, resolve_threshold

OPSET, IR_VERSION = 18, 8
PRODUCER = "dafw"
_LINKS = ["canvas", "sizes", "factors"]
_OUTPUTS = ["boxes", "scores", "labels"]

# `canvas.fit` and `canvas.stack` for an image whose size is known only at run time. torch
# resizes bytes one axis at a time and rounds after each, and so does this.
_PREPROCESSING = """
<ir_version: {ir_version}, opset_import: ["" : {opset}]>
preprocessing (uint8[height, width, 3] image)
    => (float[1, 3, {canvas[0]}, {canvas[1]}] canvas, int64[1, 2] sizes, float[2] factors)
<double[2] limits = {{{limits[0]}, {limits[1]}}}, int64[2] whole = {{{canvas[0]}, {canvas[1]}}},
 int64[2] zeros = {{0, 0}}, int64[1] first = {{0}}, int64[2] plane = {{2, 3}},
 float half = {{0.5}}, double one = {{1}}, float grey = {{{padding}}}, float white = {{255}}>
{{
    shape = Shape<end = 2>(image)
    sides = Cast<to = 11>(shape)
    scales = Div(limits, sides)
    scale = ReduceMin(scales)
    scaled = Mul(sides, scale)
    rounded = Round(scaled)
    fitted = Max(rounded, one)
    size = Cast<to = 7>(fitted)
    sizes = Unsqueeze(size, first)
    ratios = Div(sides, fitted)
    factors = Cast<to = 1>(ratios)

    values = Cast<to = 1>(image)
    planes = Transpose<perm = [2, 0, 1]>(values)
    batch = Unsqueeze(planes, first)
    rows, columns = Split<num_outputs = 2>(size)
    wide = Resize<{bilinear}, axes = [3]>(batch, , , columns)
    wide_up = Add(wide, half)
    wide_levels = Floor(wide_up)
    tall = Resize<{bilinear}, axes = [2]>(wide_levels, , , rows)
    tall_up = Add(tall, half)
    levels = Floor(tall_up)
    margin = Sub(whole, size)
    pads = Concat<axis = 0>(zeros, margin)
    padded = Pad(levels, pads, grey, plane)
    canvas = Div(padded, white)
}}
"""


class _OneImage(nn.Module):
    def __init__(self, model: Model, threshold: float) -> None:
        super().__init__()
        self.model, self.threshold = model, threshold

    def forward(self, canvas: Tensor, sizes: Tensor, factors: Tensor) -> tuple[Tensor, ...]:
        boxes, scores, labels = self.model.open(Batch(canvas, sizes)).detections()[0]
        keep = (scores >= self.threshold) & (boxes[:, 2:] > boxes[:, :2]).all(1)
        return boxes[keep] * factors.flip(0).repeat(2), scores[keep], labels[keep]


def export(model: str | Path, *, out: str | Path, threshold: Threshold | None = None) -> Path:
    """Write ONNX that maps one RGB `image` [H, W, 3] of bytes to `boxes`, `scores` and `labels`.

    The class names are a JSON list under the metadata key `classes`.
    """
    out = Path(out)
    check_replaceable(out, onnx.ModelProto(producer_name=PRODUCER).SerializeToString())
    loaded = Model.load(Path(model))
    if not loaded.blueprint.detector.exports:
        raise UserError(f"{model}: a {loaded.blueprint.detector.type} model has no ONNX form.")
    limits = loaded.blueprint.image_size
    preprocessing = _PREPROCESSING.format(
        ir_version=IR_VERSION,
        opset=OPSET,
        limits=limits,
        canvas=canvas_size(limits),
        padding=PADDING,
        bilinear='mode = "linear", antialias = 1, exclude_outside = 1',
    )
    network = _trace(
        _OneImage(loaded, resolve_threshold(threshold, loaded.blueprint)).eval(), limits
    )
    merged = onnx.compose.merge_models(
        onnx.compose.add_prefix(
            onnx.parser.parse_model(preprocessing), "fit/", rename_inputs=False
        ),
        network,
        io_map=[(f"fit/{name}", name) for name in _LINKS],
        producer_name=PRODUCER,
    )
    names = [category.name for category in loaded.blueprint.classes]
    onnx.helper.set_model_props(merged, {"classes": json.dumps(names)})
    with replacing(out) as temporary:
        temporary.write_bytes(merged.SerializeToString())
    return out


@torch.no_grad()
def _trace(network: _OneImage, limits: tuple[int, int]) -> onnx.ModelProto:
    example = torch.rand(1, 3, *canvas_size(limits)), torch.tensor([limits]), torch.ones(2)
    network(*example)  # so that what a detector caches, such as anchors, is traced as constant
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter, because NMS makes sizes depend on the data.
        torch.onnx.export(
            network,
            example,
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=_LINKS,
            output_names=_OUTPUTS,
            dynamic_axes={name: {0: "detections"} for name in _OUTPUTS},
        )
    traced = onnx.load_from_string(buffer.getvalue())
    traced.ir_version = IR_VERSION
    return traced
