"""A convolution with its bias, shortcut and ReLU as one call of cuDNN.

Apart, each of the three reads and writes the whole map again. torch has this call, but not its
gradient.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

PRECISIONS = (torch.bfloat16,)
UNDILATED = 1, 1


def can_fuse(x: Tensor) -> bool:
    """A compiler fuses them itself."""
    return (
        x.is_cuda
        and torch.version.cuda is not None
        and torch.is_autocast_enabled("cuda")
        and torch.get_autocast_dtype("cuda") in PRECISIONS
        and not torch.compiler.is_compiling()
    )


def conv_relu(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    stride: Sequence[int],
    shortcut: Tensor | None = None,
) -> Tensor:
    """ReLU(conv2d(x) + shortcut), padded by half the filter."""
    kind = torch.get_autocast_dtype("cuda")
    geometry = stride, [side // 2 for side in weight.shape[2:]], UNDILATED
    return _ConvRelu.apply(x.to(kind), weight.to(kind), bias.to(kind), shortcut, geometry)


class _ConvRelu(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, shortcut: Tensor | None, geometry: Any
    ) -> Tensor:
        if shortcut is None:
            y = torch.cudnn_convolution_relu(x, weight, bias, *geometry, 1)  # type: ignore[call-arg]
        else:
            y = torch.cudnn_convolution_add_relu(x, weight, shortcut, 1, bias, *geometry, 1)  # type: ignore[call-arg]
        ctx.geometry = geometry
        ctx.save_for_backward(x, weight, y)
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        x, weight, y = ctx.saved_tensors
        gradient, wanted = torch.ops.aten.threshold_backward(gradient, y, 0), ctx.needs_input_grad
        own = torch.ops.aten.convolution_backward(
            gradient, x, weight, [len(weight)], *ctx.geometry, False, (0, 0), 1, wanted[:3]
        )
        return *own, gradient if wanted[3] else None, None
