"""Chains of segments, and places along their centre lines."""

from collections.abc import Callable, Sequence

import numpy as np

from icdp.scene.geometry import measured_line, wrap_all
from icdp.scene.map import Map

SHORTEST_EDGE_M = 1e-3


def linked_to(map: Map, segment: int, links: str = "successors") -> list[int]:
    return map.links[slice(*map.segments[links][segment])].tolist()


def lanes_of(map: Map, block: int) -> list[int]:
    return map.links[slice(*map.blocks["segments"][block])].tolist()


def block_of(map: Map, segment: int) -> int:
    return int(map.segments["block"][segment])


def turn_between(map: Map, segment: int, other: int) -> float:
    """From the heading at the end of one segment to that at the end of another."""
    first, second = map.lines[map.segments["line"][[segment, other], 1] - 1, 3]
    return float(wrap_all(second - first))


def straightest(map: Map, segment: int, links: str = "successors") -> int | None:
    return min(linked_to(map, segment, links), key=lambda other: abs(turn_between(map, segment, other)), default=None)


def chain_from(map: Map, segment: int, metres: float, following: Callable[[int], int | None]) -> list[int]:
    """The segment and those that follow it, until they add `metres`, end, or come round to a block again."""
    chain, blocks = [segment], {block_of(map, segment)}
    while metres > 0 and (after := following(chain[-1])) is not None and block_of(map, after) not in blocks:
        chain.append(after)
        blocks.add(block_of(map, after))
        metres -= map.segments["length"][after]
    return chain


def line_of(map: Map, chain: Sequence[int]) -> np.ndarray:
    points = np.concatenate([map.lines[slice(*map.segments["line"][segment]), :2] for segment in chain])
    apart = np.hypot(*np.diff(points, axis=0).T) > SHORTEST_EDGE_M
    return measured_line(points[np.append(apart, True)] if apart.any() else points)


def poses_on(line: np.ndarray, arcs: np.ndarray | float, left: np.ndarray | float = 0.0) -> np.ndarray:
    """[..., 3] at arc lengths and so far to the left. Beyond its ends the line runs straight on."""
    heading = np.interp(arcs, (line[:-1, 2] + line[1:, 2]) / 2, np.unwrap(line[:-1, 3]))
    x, y = (np.interp(arcs, line[:, 2], line[:, axis]) for axis in (0, 1))
    return moved(np.stack([x, y, wrap_all(heading)], axis=-1), arcs - np.clip(arcs, 0, line[-1, 2]), left)


def moved(poses: np.ndarray, ahead: np.ndarray | float, left: np.ndarray | float = 0.0) -> np.ndarray:
    """Poses [..., 3], each moved along its own axes."""
    x, y, heading = poses[..., 0], poses[..., 1], poses[..., 2]
    cos, sin = np.cos(heading), np.sin(heading)
    return np.stack(np.broadcast_arrays(x + ahead * cos - left * sin, y + ahead * sin + left * cos, heading), axis=-1)
