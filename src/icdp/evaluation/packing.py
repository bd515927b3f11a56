"""Small blobs of integer arrays that change slowly along their first axis, such as positions in centimetres."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import safetensors.numpy

CENTIMETRE = 0.01


def quantised(values: np.ndarray, resolution: float | np.ndarray = CENTIMETRE) -> np.ndarray:
    """int64 multiples of the resolution. What a broken planner leaves, such as NaN, is held within range."""
    return np.rint(np.fmax(np.fmin(values / resolution, 2.0**53), -(2.0**53))).astype(np.int64)


def pack(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Each array becomes its differences, laid out byte by byte, which leaves long runs for Zstandard."""
    planes = {}
    for name, array in arrays.items():
        steps = np.array(array, order="C")
        steps[1:] -= array[:-1]
        planes[name] = np.ascontiguousarray(steps.view(np.uint8).reshape(*steps.shape, steps.itemsize).T)
    return pa.compress(safetensors.numpy.save(planes), "zstd", asbytes=True)


def unpack(blob: bytes) -> dict[str, np.ndarray]:
    content = pa.CompressedInputStream(pa.BufferReader(blob), "zstd").read()
    arrays = {}
    for name, planes in safetensors.numpy.load(content).items():
        steps = planes.T.flatten().view(f"<i{len(planes)}").reshape(planes.T.shape[:-1])
        arrays[name] = np.cumsum(steps, axis=0, dtype=steps.dtype)
    return arrays
