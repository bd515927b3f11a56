"""From a lane's name, as its source gives it, to its segments in a map."""

import hashlib
import re

import numpy as np

from icdp.scene.map import Map


def lane_id(name: str) -> int:
    """A lane's name as a number: itself if it is one, else a hash."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name):
        return int(name)
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "big", signed=True)


def entry_rows(map: Map) -> dict[int, int]:
    """The first segment of each lane, by the lane's id."""
    ids, rows = np.unique(map.segments["id"], return_index=True)
    return dict(zip(ids.tolist(), rows.tolist(), strict=True))
