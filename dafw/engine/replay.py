"""CUDA graphs: a step's thousands of kernels, recorded once and then launched as one."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only

#: cuDNN's trials, stored anchors and `torch.compile` must be done before a recording.
PLAIN_CALLS = 2


class Replay[T]:
    """`work`, with a graph for each shape of its inputs. A result is valid until the next call.

    Only its kernels are replayed, so it must do the same whatever the values of its tensors.
    """

    def __init__(self, work: Callable[..., T]) -> None:
        self._work = work
        self._stream, self._memory = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self._calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Any], T]] = {}

    def __call__(self, *inputs: Any) -> T:
        leaves, nesting = tree_flatten(inputs)
        key = (
            nesting.num_nodes,
            *((x.shape, x.dtype) if isinstance(x, Tensor) else repr(x) for x in leaves),
        )
        self._calls[key] += 1
        if self._calls[key] <= PLAIN_CALLS:
            return self._plainly(inputs)
        if key not in self._graphs:
            graph, own = torch.cuda.CUDAGraph(), tree_map_only(Tensor, Tensor.clone, inputs)
            # Loaders go on pinning memory in their threads.
            with torch.cuda.graph(graph, self._memory, self._stream, "thread_local"):
                result = self._work(*own)
            self._graphs[key] = graph, tree_flatten(own)[0], result
        graph, places, result = self._graphs[key]
        for place, leaf in zip(places, leaves):
            if isinstance(leaf, Tensor):
                place.copy_(leaf)
        graph.replay()
        return result

    def _plainly(self, inputs: tuple[Any, ...]) -> T:
        """On the stream of the recordings, for which libraries set up their workspaces."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = self._work(*inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
        return result
