"""Choosing where the networks run, and moving arrays there."""

import ctypes
import os
import platform
from typing import Any

import numpy as np
import torch

from icdp.errors import IcdpError
from icdp.features.arrays import map_arrays


def choose_device(name: str | None) -> torch.device:
    """The named device, tried out at once. By default, this worker's GPU if there is one."""
    name = (name or ("cuda" if torch.cuda.is_available() else "cpu")).lower()
    if name in ("cuda", "gpu"):
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    try:
        device = torch.device(name)
        (torch.ones(2, 2, device=device) @ torch.ones(2, 2, device=device)).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise IcdpError(
            f"cannot use the device {name!r}: {str(error).splitlines()[0]}. "
            "Check the driver and that PyTorch was built for it, or pass --device cpu"
        ) from error
    return device


def keep_freed_memory() -> None:
    """Have glibc reuse freed arrays, rather than return them to the system and fault them in again at each update."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt  # as in malloc.h
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 32 << 20)  # the most that it accepts


def to_device(arrays: Any, device: torch.device) -> Any:
    """NumPy arrays, alone or in nested named tuples, as tensors. The host does not wait for a GPU to receive them."""

    def move(array: np.ndarray) -> torch.Tensor:
        tensor = torch.from_numpy(array)
        return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)

    return map_arrays(move, arrays)
