"""Making the next batches while the device works on this one."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only


def load_ahead[T](
    load: Callable[[int], T], indices: Iterable[int], device: torch.device, workers: int | None
) -> Iterator[T]:
    """For a GPU, in threads and into pinned memory. Decoding and resizing release the GIL."""
    on_gpu = device.type == "cuda"
    if workers is None:
        workers = min(8, (os.process_cpu_count() or 1) - 1) if on_gpu else 0
    if not workers:
        yield from map(load, indices)
        return

    def pinned(index: int) -> T:
        return tree_map_only(Tensor, Tensor.pin_memory, load(index))

    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield from pool.map(pinned if on_gpu else load, indices, buffersize=workers + 1)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def on_own_stream[T](items: Iterator[T]) -> Iterator[T]:
    """Whatever waits for the GPU while it makes an item does not wait for the step under way."""
    main, own = torch.cuda.current_stream(), torch.cuda.Stream(priority=-1)
    own.wait_stream(main)
    last_step = main.record_event()
    while True:
        with torch.cuda.stream(own):
            item = next(items, None)
        if item is None:
            return
        main.wait_stream(own)
        yield item
        # The item before this one is now free, and its memory may be taken for the next.
        last_step.synchronize()
        last_step = main.record_event()
