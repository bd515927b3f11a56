"""Packing a source's segments, blocks and polygons into a `Map`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from icdp.scene.geometry import measured_line, resample
from icdp.scene.map import BLOCK, BLOCK_ROW, CENTRE, CONNECTOR, LANE, OUTLINE_POINTS, POLYGON, SEGMENT, STOP_LINE, Map
from icdp.scene.map_index import index_polygons, index_segments

Rings = Sequence[np.ndarray]
"""A polygon, as its shells and holes, each [V, 2], closed or not."""


@dataclass(kw_only=True)
class Segment:
    id: int
    centre: np.ndarray  # [V, 2] in driving order, of positive length
    left_border: np.ndarray  # [V, 2] in either order
    right_border: np.ndarray
    area: Rings
    block: int  # a position in the list of blocks
    successors: Sequence[int] = ()  # positions in the list of segments
    left: int = -1
    right: int = -1
    connector: bool = False
    speed_limit: float = float("nan")
    signalled: bool = False
    stop_lines: Sequence[int] = ()  # positions among the STOP_LINE polygons
    area_order: int = 0  # sorts areas that contain the same point, where the source does not go by the segments


@dataclass(kw_only=True)
class Block:
    id: int
    area: Rings
    successors: Sequence[int] = ()  # positions in the list of blocks
    connector: bool = False


def build_map(segments: Sequence[Segment], blocks: Sequence[Block], areas: Mapping[int, Sequence[Rings]]) -> Map:
    """`areas` holds the DRIVABLE, INTERSECTION, STOP_LINE, CROSSWALK and CARPARK polygons."""
    shapes = [(CONNECTOR if s.connector else LANE, s.area_order, i, s.area) for i, s in enumerate(segments)]
    shapes += [(BLOCK, 0, i, block.area) for i, block in enumerate(blocks)]
    shapes += [(kind, 0, i, rings) for kind, layer in areas.items() for i, rings in enumerate(layer)]
    shapes.sort(key=lambda shape: shape[:3])
    polygon_of = {(kind, owner): row for row, (kind, _, owner, _) in enumerate(shapes)}
    polygons, edges = _pack_polygons(shapes)

    links: list[int] = []
    lines = [measured_line(np.asarray(segment.centre, np.float64)) for segment in segments]
    segment_rows = _pack_graph(SEGMENT, segments, links)
    for name in ("block", "left", "right", "speed_limit", "signalled"):
        segment_rows[name] = [getattr(segment, name) for segment in segments]
    segment_rows["length"] = [line[-1, 2] for line in lines]
    segment_rows["line"] = _spans(lines)
    segment_rows["polygon"] = [polygon_of[CONNECTOR if s.connector else LANE, i] for i, s in enumerate(segments)]
    segment_rows["stop_lines"] = _link([[polygon_of[STOP_LINE, i] for i in s.stop_lines] for s in segments], links)
    block_rows = _pack_graph(BLOCK_ROW, blocks, links)
    block_rows["segments"] = _link(_inverted([[segment.block] for segment in segments], len(blocks)), links)
    block_rows["polygon"] = [polygon_of[BLOCK, i] for i in range(len(blocks))]

    outlines = np.array([_outline(segment) for segment in segments]).reshape(-1, 3, OUTLINE_POINTS, 2)
    return Map(
        segment_rows,
        block_rows,
        np.array(links, np.int32),
        np.concatenate([np.empty((0, 4)), *lines]),
        outlines,
        polygons,
        edges,
        *index_polygons(polygons, edges),
        index_segments(outlines[:, CENTRE]),
    )


def _spans(parts: Sequence[Any]) -> np.ndarray:
    bounds = np.cumsum([0, *(len(part) for part in parts)])
    return np.column_stack([bounds[:-1], bounds[1:]])


def _link(lists: Sequence[Sequence[int]], links: list[int]) -> np.ndarray:
    """Append the lists to `links`, and give the range of each."""
    spans = _spans(lists) + len(links)
    links.extend(item for items in lists for item in items)
    return spans


def _inverted(lists: Sequence[Sequence[int]], count: int) -> list[list[int]]:
    sources: list[list[int]] = [[] for _ in range(count)]
    for source, targets in enumerate(lists):
        for target in targets:
            sources[target].append(source)
    return sources


def _pack_graph(dtype: np.dtype, nodes: Sequence[Segment] | Sequence[Block], links: list[int]) -> np.ndarray:
    rows = np.zeros(len(nodes), dtype)
    rows["id"] = [node.id for node in nodes]
    rows["connector"] = [node.connector for node in nodes]
    rows["successors"] = _link([node.successors for node in nodes], links)
    rows["predecessors"] = _link(_inverted([node.successors for node in nodes], len(nodes)), links)
    return rows


def _pack_polygons(shapes: Sequence[tuple[int, int, int, Rings]]) -> tuple[np.ndarray, np.ndarray]:
    polygons, edges = np.zeros(len(shapes), POLYGON), []
    for row, (kind, _, owner, rings) in zip(polygons, shapes, strict=True):
        own = np.concatenate([np.empty((0, 4)), *(np.hstack([ring, np.roll(ring, -1, axis=0)]) for ring in rings)])
        edges.append(own[(own[:, :2] != own[:, 2:]).any(axis=1)])
        row["kind"], row["owner"] = kind, owner
        row["bounds"] = [*own[:, :2].min(axis=0, initial=np.inf), *own[:, :2].max(axis=0, initial=-np.inf)]
    polygons["edges"] = _spans(edges)
    return polygons, np.concatenate([np.empty((0, 4)), *edges])


def _outline(segment: Segment) -> list[np.ndarray]:
    centre = resample(segment.centre, OUTLINE_POINTS)

    def along(border: np.ndarray) -> np.ndarray:
        """Some of nuPlan's borders run against their lane."""
        points = resample(border, OUTLINE_POINTS)
        return min(points, points[::-1], key=lambda way: np.square(way - centre).sum())

    return [along(segment.left_border), centre, along(segment.right_border)]
