"""`canvas.resize`, `canvas.stack` and `tiles.windows` for a size known only at run time."""

import onnx
import onnx.inliner
import onnx.parser

from dafw.engine.canvas import PADDING, canvas_size
from dafw.engine.tiles import longest_step

OPSET, IR_VERSION = 18, 8

# Not ONNX's Resize, on whose antialiasing runtimes disagree. torch resizes bytes one axis at a
# time and rounds after each, and so does this.
_FUNCTIONS = """
<domain: "dafw", opset_import: ["" : {opset}]>
ResizeRows (pixels, count) => (resized) {{
    zero = Constant<value_float = 0.0>()
    half = Constant<value_float = 0.5>()
    one = Constant<value_float = 1.0>()
    second = Constant<value_ints = [1]>()
    flat = Flatten(pixels)
    rows = Shape<end = 1>(pixels)
    before = Cast<to = 1>(rows)
    counted = Cast<to = 1>(count)
    after = Squeeze(counted)
    step = Div(before, counted)
    reach = Max(step, one)
    middles = Range(half, after, one)
    centres = Mul(middles, step)
    centre = Unsqueeze(centres, second)
    lowest = Sub(centre, reach)
    rounding = Add(lowest, half)
    first = Floor(rounding)
    spans = Add(reach, reach)
    span = Squeeze(spans)
    taps = Range(zero, span, one)
    wanted = Add(first, taps)
    last = Sub(before, one)
    capped = Min(wanted, last)
    read = Max(capped, zero)
    exists = Equal(wanted, read)
    places = Add(wanted, half)
    offsets = Sub(places, centre)
    distances = Abs(offsets)
    nearness = Sub(reach, distances)
    triangle = Relu(nearness)
    shares = Where(exists, triangle, zero)
    totals = ReduceSum(shares, second)
    normal = Div(shares, totals)
    weights = Unsqueeze(normal, second)
    indices = Cast<to = 7>(read)
    gathered = Gather(flat, indices)
    values = Cast<to = 1>(gathered)
    means = MatMul(weights, values)
    raised = Add(means, half)
    levels = Floor(raised)
    bytes = Cast<to = 2>(levels)
    rest = Shape<start = 1>(pixels)
    shape = Concat<axis = 0>(count, rest)
    resized = Reshape(bytes, shape)
}}
<domain: "dafw", opset_import: ["" : {opset}, "dafw" : 1]>
Rescale (images, size) => (planes) {{
    height, width = Split<num_outputs = 2>(size)
    by_column = Transpose<perm = [2, 0, 1, 3]>(images)
    narrowed = dafw.ResizeRows(by_column, width)
    by_row = Transpose<perm = [2, 1, 3, 0]>(narrowed)
    lowered = dafw.ResizeRows(by_row, height)
    planes = Transpose<perm = [1, 2, 0, 3]>(lowered)
}}
<domain: "dafw", opset_import: ["" : {opset}]>
Scaled (sides, scale) => (size) {{
    one = Constant<value = double {{1}}>()
    exact = Mul(sides, scale)
    rounded = Round(exact)
    positive = Max(rounded, one)
    size = Cast<to = 7>(positive)
}}
<domain: "dafw", opset_import: ["" : {opset}]>
Canvas (planes) => (canvas) {{
    whole = Constant<value_ints = [{batch}, 3, {canvas[0]}, {canvas[1]}]>()
    zeros = Constant<value_ints = [0, 0, 0, 0]>()
    grey = Constant<value_float = {padding}.0>()
    white = Constant<value_float = 255.0>()
    shape = Shape(planes)
    margins = Sub(whole, shape)
    pads = Concat<axis = 0>(zeros, margins)
    values = Cast<to = 1>(planes)
    padded = Pad(values, pads, grey)
    shaped = Reshape(padded, whole)
    canvas = Div(shaped, white)
}}
<domain: "dafw", opset_import: ["" : {opset}]>
Factors (sides, size) => (factors) {{
    xyxy = Constant<value_ints = [1, 0, 1, 0]>()
    divisors = Cast<to = 11>(size)
    ratios = Div(sides, divisors)
    single = Cast<to = 1>(ratios)
    factors = Gather(single, xyxy)
}}
"""

_AS_BATCH = "first = Constant<value_ints = [0]>() images = Unsqueeze(image, first)"
_FIT = """
    {batched}
    shape = Shape<start = 1, end = 3>(images)
    sides = Cast<to = 11>(shape)
    limits = Constant<value = double[2] {{{limits[0]}, {limits[1]}}}>()
    scales = Div(limits, sides)
    fit = ReduceMin(scales)
    fitted = dafw.Scaled(sides, fit)
    planes = dafw.Rescale(images, fitted)
    canvas = dafw.Canvas(planes)
"""

_WHOLE = """
whole ({image}) => ({canvas_type} canvas, int64[{batch}, 2] sizes, float[4] factors)
<int64[2] rows = {{{batch}, 2}}>
{{
    {fit}
    sizes = Expand(fitted, rows)
    factors = dafw.Factors(sides, fitted)
}}
"""

# A frame that needs no tiles has itself as its only window, and one pixel of it is `scaled`.
_TILES = """
tiles ({image}) => ({canvas_type} canvas, uint8[{batch}, 3, ?, ?] scaled, int64[2] tile,
    int64[T, 2] corners, int64[T, 2] sizes, int64 count, float[T, 4] windows, float[T, 2] shown,
    float[4] factors)
<int64[1] second = {{1}}, int64[2] plane = {{1, 2}}, int64 zero = {{0}},
 int64 one = {{1}}, int64[2] origin = {{0, 0}}, int64[1, 2] corner = {{0, 0}},
 int64[4] xyxy = {{1, 0, 3, 2}}, int64[2] full = {{{limits[0]}, {limits[1]}}},
 int64[2] step = {{{steps[0]}, {steps[1]}}}, double least = {{{tile_scale!r}}}>
{{
    {fit}
    scale = Max(fit, least)
    size = dafw.Scaled(sides, scale)
    factors = dafw.Factors(sides, size)
    tile = Min(size, full)
    spare = Sub(size, tile)
    beyond = Add(spare, step)
    almost = Sub(beyond, one)
    steps = Div(almost, step)
    counts = Add(steps, one)
    product = ReduceProd<keepdims = 0>(counts)
    tiled = Greater(product, one)
    tile_count = Where(tiled, product, zero)
    count = Add(tile_count, one)

    numbers = Range(zero, count, one)
    number = Unsqueeze(numbers, second)
    columns = Gather(counts, one)
    row = Div(number, columns)
    column = Mod(number, columns)
    cells = Concat<axis = 1>(row, column)
    shifts = Mul(cells, spare)
    divisors = Max(steps, one)
    starts = Div(shifts, divisors)
    is_tile = Less(number, tile_count)
    corners = Where(is_tile, starts, corner)
    sizes = Where(is_tile, tile, fitted)
    shown = Cast<to = 1>(sizes)
    extents = Where(is_tile, tile, size)
    ends = Add(corners, extents)
    yxyx = Concat<axis = 1>(corners, ends)
    ordered = Gather<axis = 1>(yxyx, xyxy)
    windows = Cast<to = 1>(ordered)

    read = Where(tiled, shape, one)
    written = Where(tiled, size, one)
    needed = Slice(images, origin, read, plane)
    scaled = dafw.Rescale(needed, written)
}}
"""

_PICK = """
pick (int64 turn, int64 count, {canvas_type} whole, uint8[{batch}, 3, ?, ?] scaled, int64[2] tile,
    int64[T, 2] corners, int64[T, 2] all_sizes) => ({canvas_type} canvas, int64[{batch}, 2] sizes)
<int64 one = {{1}}, int64[2] plane = {{2, 3}}, int64[2] rows = {{{batch}, 2}}>
{{
    start = Gather(corners, turn)
    end = Add(start, tile)
    piece = Slice(scaled, start, end, plane)
    of_tile = dafw.Canvas(piece)
    last = Sub(count, one)
    is_last = Equal(turn, last)
    canvas = Where(is_last, whole, of_tile)
    size = Gather(all_sizes, turn)
    sizes = Expand(size, rows)
}}
"""


class Resizing:
    def __init__(self, image_size: tuple[int, int], batch: int | None) -> None:
        canvas = canvas_size(image_size)
        self._fields = {
            "opset": OPSET,
            "padding": PADDING,
            "limits": image_size,
            "steps": [longest_step(limit) for limit in image_size],
            "canvas": canvas,
            "batch": batch or 1,
            "canvas_type": f"float[{batch or 1}, 3, {canvas[0]}, {canvas[1]}]",
            "image": f"uint8[{f'{batch}, ' if batch else ''}height, width, 3] image",
            "batched": "images = Identity(image)" if batch else _AS_BATCH,
        }

    def whole(self) -> onnx.GraphProto:
        """From the `image` to a detector's `canvas` and `sizes`, and the `factors` back."""
        return self._graph(_WHOLE)

    def tiles(self, scale: float) -> onnx.GraphProto:
        """From the `image` to its windows, and to all that `pick` needs."""
        return self._graph(_TILES, tile_scale=scale)

    def pick(self) -> onnx.GraphProto:
        """The `canvas` and `sizes` of one window."""
        return self._graph(_PICK)

    def _graph(self, text: str, **more: object) -> onnx.GraphProto:
        header = f'<ir_version: {IR_VERSION}, opset_import: ["" : {OPSET}, "dafw" : 1]>'
        source = (text + _FUNCTIONS).format(**self._fields, **more, fit=_FIT.format(**self._fields))
        return onnx.inliner.inline_local_functions(onnx.parser.parse_model(header + source)).graph
