"""Tracing a model, and joining it with its resizing into one graph."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import onnx
import onnx.compose
import onnxscript.optimizer
import torch
import torchvision  # noqa: F401 (defines the operator below)
from onnx import GraphProto, ModelProto, TensorProto, helper
from onnxscript import ir

from dafw.engine.canvas import canvas_size
from dafw.engine.model import Model
from dafw.verbs.export.networks import Form, Merge, Part, Static, Whole, Window
from dafw.verbs.export.resizing import IR_VERSION, OPSET, Resizing

#: Operators whose outputs' shapes depend on values, or that branch.
DYNAMIC_OPERATORS = {"If", "Loop", "NonZero", "NonMaxSuppression", "Compress", "Unique"}
_FOLDED_ELEMENTS = 2**28  # so that BatchNorm is folded into weights of any size

#: Gets the graph that holds the detector's weights, and gives it in another precision.
type Converter = Callable[[ModelProto], ModelProto]


@torch.library.register_fake("torchvision::nms", allow_override=True)
def _nms_shape(boxes: torch.Tensor, scores: torch.Tensor, iou: float) -> torch.Tensor:
    """torchvision's own rule for this shape calls a deprecated function."""
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.long)


@torch.no_grad()
def build(model: Model, form: Form, convert: Converter) -> ModelProto:
    size, scale, batch = model.blueprint.image_size, model.blueprint.tile_scale, form.batch or 1
    if form.static:
        image = torch.zeros(batch, *size, 3, dtype=torch.uint8)
        return _as_model(convert(_trace(Static(model, form), {"image": image})).graph)
    resizing = Resizing(size, form.batch)
    shown = {
        "canvas": torch.rand(batch, 3, *canvas_size(size)),
        "sizes": torch.tensor([size] * batch),
    }
    if scale is None:
        network = convert(_trace(Whole(model, form), shown | {"factors": torch.ones(4)})).graph
        return _as_model(_chain(_linked(resizing.whole(), "fit/"), _linked(network, "net/")))

    window = convert(_trace(Window(model, form), shown)).graph
    gathered = [f"all_{name}" for name in form.outputs]
    sample = [
        torch.zeros(3, *(dim.dim_value for dim in output.type.tensor_type.shape.dim), dtype=dtype)
        for output, dtype in zip(window.output, (torch.float32, torch.float32, torch.int64))
    ]
    merge = _trace(
        Merge(model, form),
        {"windows": torch.ones(3, 4), "shown": torch.ones(3, 2), "factors": torch.ones(4)},
        dict(zip(gathered, sample)),
    )
    tiles = _linked(resizing.tiles(scale), "fit/", {"canvas": "whole", "sizes": "all_sizes"})
    tiles.node.append(_loop(resizing.pick(), window, gathered))
    return _as_model(_chain(tiles, _linked(merge.graph, "merge/")))


def dynamic_parts(model: ModelProto) -> set[str]:
    return {node.op_type for node in model.graph.node} & DYNAMIC_OPERATORS


def _trace(
    part: Part, inputs: dict[str, torch.Tensor], gathered: dict[str, torch.Tensor] | None = None
) -> ModelProto:
    example: tuple[Any, ...] = tuple(inputs.values())
    shapes: Any = None
    if gathered:
        each = {0: torch.export.Dim.DYNAMIC}
        example, shapes = (*example, [*gathered.values()]), (each, each, {}, [each] * len(gathered))
    else:
        part.eval()(*example)  # so that what a detector caches, such as anchors, is a constant
    program = torch.onnx.export(
        part.eval(),
        example,
        input_names=[*inputs, *(gathered or ())],
        output_names=part.form.outputs,
        dynamic_shapes=shapes,
        opset_version=OPSET,
        optimize=False,
        verbose=False,
    )
    assert program is not None
    limits = {"input_size_limit": _FOLDED_ELEMENTS, "output_size_limit": _FOLDED_ELEMENTS}
    traced = onnxscript.optimizer.optimize(program.model, **limits)
    proto = ir.to_proto(traced)
    # The exporter notes the source file and line of every node.
    for annotated in (proto, *_annotated(proto.graph)):
        annotated.ClearField("metadata_props")
        annotated.ClearField("doc_string")
    proto.ir_version = IR_VERSION
    return proto


def _annotated(graph: GraphProto) -> Iterator[Any]:
    yield from (graph, *graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _annotated(attribute.g)


def _linked(graph: GraphProto, prefix: str, renamed: Mapping[str, str] = {}) -> GraphProto:
    """With `prefix` on all names but those of its inputs and outputs, by which graphs join."""
    names = {prefix + v.name: renamed.get(v.name, v.name) for v in (*graph.input, *graph.output)}
    graph = onnx.compose.add_prefix_graph(graph, prefix)
    for item in _annotated(graph):
        if isinstance(item, onnx.NodeProto):
            item.input[:] = [names.get(name, name) for name in item.input]
            item.output[:] = [names.get(name, name) for name in item.output]
        else:
            item.name = names.get(item.name, item.name)
    return graph


def _chain(first: GraphProto, second: GraphProto) -> GraphProto:
    return helper.make_graph(
        [*first.node, *second.node],
        "detector",
        first.input,
        second.output,
        [*first.initializer, *second.initializer],
        value_info=second.value_info,
    )


def _loop(pick: GraphProto, window: GraphProto, gathered: Sequence[str]) -> onnx.NodeProto:
    own = {output.name: f"window_{output.name}" for output in window.output}
    body = _chain(_linked(pick, "pick/"), _linked(window, "net/", own))
    flags = [helper.make_tensor_value_info(name, TensorProto.BOOL, []) for name in ("on", "go_on")]
    del body.input[1:]  # all but the turn come from outside the loop
    body.input.append(flags[0])
    body.output.insert(0, flags[1])
    body.node.append(helper.make_node("Identity", ["on"], ["go_on"]))
    return helper.make_node("Loop", ["count", ""], gathered, body=body)


def _as_model(graph: GraphProto) -> ModelProto:
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(
        graph, ir_version=IR_VERSION, opset_imports=opsets, producer_name="dafw"
    )
