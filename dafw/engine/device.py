"""Choosing and tuning the device."""

import ctypes
import platform
import re

import torch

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
