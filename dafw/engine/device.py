"""Choosing and tuning the device."""

import ctypes
import os
import platform
import re
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from dafw.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise UserError(f"'{name}' is not a device. Choose auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda":
        if (device.index or 0) >= torch.cuda.device_count():
            raise UserError(f"There is no device {name}. Choose cpu or auto.")
        torch.backends.cudnn.benchmark = True  # every batch has the same shape
    return device


def keep_freed_memory() -> None:
    """Stop glibc from returning activations to the system, to be faulted in again next step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def autocast(device: torch.device, wanted: bool = True) -> torch.autocast:
    able = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and able)


def load_ahead(
    dataset: Dataset[Any], indices: Sequence[int], device: torch.device, workers: int | None
) -> Iterable[Any]:
    """The items of `dataset`: on a GPU, made by other processes and in pinned memory."""
    on_gpu = device.type == "cuda"
    if workers is None:
        workers = min(8, (os.process_cpu_count() or 1) - 1) if on_gpu else 0
    return DataLoader(
        dataset,
        batch_size=None,
        sampler=indices,
        num_workers=workers,
        pin_memory=on_gpu,
        collate_fn=_unchanged,
        generator=torch.Generator(),  # or it would draw from the step's random numbers
    )


def _unchanged(item: Any) -> Any:
    return item
