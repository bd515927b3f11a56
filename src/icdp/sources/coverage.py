"""Whether a log lies on its map. A wrong projection, version or city shows here first."""

import numpy as np

from icdp.scene.kernels import kernel
from icdp.scene.map import CONNECTOR, DRIVABLE, LANE, Map
from icdp.scene.map_index import inside_any


@kernel
def count_on_road(map: Map, states: np.ndarray) -> int:
    count = 0
    for row in range(len(states)):
        for kind in (DRIVABLE, LANE, CONNECTOR):
            if inside_any(map, kind, states[row, 0], states[row, 1]):
                count += 1
                break
    return count
