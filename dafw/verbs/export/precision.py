"""A traced detector in 16 or 8 bits. Its boxes' arithmetic and its suppression stay in 32."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

_LAYERS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
#: Between layers, these work in whichever precision their inputs have.
_PASSING = {
    "Add", "Concat", "Div", "Erf", "Gather", "MatMul", "MaxPool", "Mul", "Relu", "Reshape",
    "Sigmoid", "Slice", "Softmax", "Split", "Squeeze", "Transpose", "Unsqueeze",
}  # fmt: skip
_BETWEEN_CONVOLUTIONS = {"Add", "MaxPool", "Relu"}


def to_fp16(model: ModelProto) -> ModelProto:
    graph = model.graph
    weights = {t.name: t for t in graph.initializer}
    floats = {name for name, t in weights.items() if t.data_type == TensorProto.FLOAT}
    layers, inner = _layers(model)
    halves: dict[str, str] = {}  # the name of each value's 16-bit form
    lacking: set[str] = set()  # values that have no other form yet
    nodes: list[NodeProto] = []

    def as_half(name: str) -> str:
        if name not in halves:
            halves[name] = f"{name}/fp16"
            if name in floats:
                values = numpy_helper.to_array(weights[name]).clip(-65504, 65504)
                graph.initializer.append(numpy_helper.from_array(values.astype("f2"), halves[name]))
            else:
                nodes.append(
                    helper.make_node("Cast", [name], [halves[name]], to=TensorProto.FLOAT16)
                )
        return halves[name]

    for node in graph.node:
        varying = [name for name in node.input if name and name not in weights]
        passes = node.op_type in _PASSING and node.name in inner and {*varying} <= halves.keys()
        if node.name in layers or (passes and varying):
            node.input[:] = [as_half(n) if n in floats or n in varying else n for n in node.input]
            halves |= {name: f"{name}/fp16" for name in node.output}
            lacking.update(node.output)
            node.output[:] = [halves[name] for name in node.output]
        else:
            for name in sorted(lacking.intersection(varying)):
                nodes.append(helper.make_node("Cast", [halves[name]], [name], to=TensorProto.FLOAT))
                lacking.remove(name)
        nodes.append(node)
    nodes += [
        helper.make_node("Cast", [halves[output.name]], [output.name], to=TensorProto.FLOAT)
        for output in graph.output
        if output.name in lacking
    ]
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    halved = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    return helper.make_model(halved, ir_version=model.ir_version, opset_imports=model.opset_import)


def to_int8(model: ModelProto, samples: Iterable[dict[str, np.ndarray]]) -> ModelProto:
    """With QuantizeLinear and DequantizeLinear nodes, whose ranges are those met on `samples`."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        def __init__(self) -> None:
            self._samples = iter(samples)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self._samples, None)

    with tempfile.TemporaryDirectory() as folder:
        traced, source, result = (Path(folder, f"{step}.onnx") for step in range(3))
        onnx.save(model, traced)
        # This joins each product with its bias, without which onnxruntime computes it in floats.
        quantization.quant_pre_process(traced, source, skip_symbolic_shape=True)
        quantization.quantize_static(
            source,
            result,
            Reader(),
            nodes_to_quantize=list(_quantised(onnx.load(source))),
            op_types_to_quantize=[*_LAYERS, *_BETWEEN_CONVOLUTIONS],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # or sums overflow on x86 without VNNI
            extra_options={
                "CalibMovingAverage": True,
                "OpTypesToExcludeOutputQuantization": ["MatMul", "Gemm"],
            },
        )
        return onnx.load(result)


def _quantised(model: ModelProto) -> Iterator[str]:
    """All layers but the last ones, whose outputs need their resolution, and what joins them."""
    layers, inner = _layers(model)
    quantised: set[str] = set()
    for node in model.graph.node:
        joins = node.op_type in _BETWEEN_CONVOLUTIONS and {*node.input} <= quantised
        if node.name in inner and (node.name in layers or joins) and not _cuts_patches(node):
            quantised.update(node.output if joins or node.op_type == "Conv" else ())
            yield node.name


def _cuts_patches(node: NodeProto) -> bool:
    """A transformer's first layer costs little, and rounding its output doubles the final error."""
    return any(a.name == "strides" and min(a.ints) > 2 for a in node.attribute)


def _layers(model: ModelProto) -> tuple[set[str], set[str]]:
    """The names of the nodes with weights, and of all that lead to one before boxes are chosen."""
    weights = {tensor.name for tensor in model.graph.initializer}
    layers: set[str] = set()
    chosen: set[str] = set()
    for node in model.graph.node:
        if node.op_type in ("TopK", "NonZero", "NonMaxSuppression") or chosen & {*node.input}:
            chosen.update(node.output)
        elif node.op_type in _LAYERS and node.input[1] in weights:
            layers.add(node.name)
    inner: set[str] = set()
    needed: set[str] = set()
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            inner.add(node.name)
        if node.name in inner or node.name in layers:
            needed.update(node.input)
    return layers, inner
