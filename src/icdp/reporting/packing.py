"""JSON with arrays in it, as a short piece of text for the page. page/unpack.js reads it back."""

import base64
import json
import zlib
from typing import Any

import numpy as np

GREATEST = 1e7  # whatever a broken planner leaves is held within this


def pack(content: Any) -> str:
    """Arrays keep two decimals. They become differences, with bytes of one rank together, which deflate well."""
    columns = [np.empty(0, np.int32)]

    def set_aside(array: np.ndarray) -> dict[str, Any]:
        steps = np.rint(100 * np.clip(array, -GREATEST, GREATEST)).astype(np.int32)
        steps[1:] -= steps[:-1].copy()
        columns.append(np.moveaxis(steps, 0, -1).ravel())
        return {"packed": array.shape}

    header = json.dumps(content, default=set_aside, allow_nan=False, separators=(",", ":"))
    steps = np.concatenate(columns)
    folded = ((steps << 1) ^ (steps >> 31)).astype("<i4")  # so that small negative steps are small numbers too
    planes = folded.view(np.uint8).reshape(-1, 4).T.tobytes()
    return base64.b64encode(zlib.compress(header.encode() + b"\0" + planes, 4)).decode()
