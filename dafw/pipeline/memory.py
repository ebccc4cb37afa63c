"""Telling a lack of memory from a fault in the code."""

import errno
import re

OUT_OF_MEMORY = (
    "Out of memory. Finished work is kept. Lower data.image_size, train.source_batch or "
    "runtime.workers, or close other programs, and run again."
)
# torch raises these as plain RuntimeErrors: from a GPU, from the CPU's allocator and from a loader.
_SIGNS = re.compile(
    r"out of (shared )?memory|can(no|')t allocate memory|not enough memory|_ALLOC_FAILED|bad_alloc"
    r"|killed by signal: Killed",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and bool(_SIGNS.search(str(error)))
    )
