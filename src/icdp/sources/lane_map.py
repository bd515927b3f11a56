"""A map from plain lanes: blocks, connectors, intersections and the drivable area are all inferred."""

from collections.abc import Iterable, Sequence

import numpy as np
import shapely

from icdp.errors import IcdpError
from icdp.scene.geometry import resample
from icdp.scene.map import CROSSWALK, DRIVABLE, INTERSECTION, STOP_LINE, Map
from icdp.scene.map_builder import Block, Rings, Segment, build_map
from icdp.sources.lane_cuts import cut_lanes
from icdp.sources.lanes import CENTRE_XY, LEFT_XY, LEVEL_M, RIGHT_XY, Lane, Z, arcs, successor_rows

CLOSED_GAP_M = 1.2  # painted islands and sloppy joins between lanes are road too
BORDER_SLACK_M = 1.0  # how far neighbours' borders may miss each other, to either side
STOP_LINE_DEPTH_M = 0.4
MOST_LANE_M = 10e6

Pairs = list[tuple[int, int]]


def map_from_lanes(lanes: Sequence[Lane], *, drivable: Sequence[Rings] = (), crosswalks: Sequence[Rings] = ()) -> Map:
    """Without `drivable` polygons, the road is the lanes and the narrow gaps between them.

    A lane becomes one or more consecutive segments that keep its id. A light belongs to the first: see `entry_rows`.
    """
    if not lanes:
        raise IcdpError("the map has no lanes for vehicles")
    if (length := sum(arcs(lane.ribbon[:, CENTRE_XY])[-1] for lane in lanes)) > MOST_LANE_M:
        raise IcdpError(f"its lanes are {length / 1000:,.0f} km long, over the limit of {MOST_LANE_M / 1000:,.0f} km")
    segments, ribbons = _segments(lanes)
    shapes = shapely.make_valid([shapely.Polygon(s.area[0]) for s in segments], method="structure")
    near = _near_pairs(shapes, ribbons)
    beside, overlapping = _side_by_side(ribbons, near), _overlapping(shapes, near)
    for right, left in reversed(beside):
        segments[right].left, segments[left].right = left, right
    groups = _groups(len(segments), beside + _alternatives(segments, beside, overlapping))
    blocks = _blocks(segments, shapes, groups, {row for pair in overlapping for row in pair})
    areas = {
        DRIVABLE: drivable or rings_of(_merged(shapes)),
        INTERSECTION: rings_of(_merged(shapes[[segment.connector for segment in segments]])),
        STOP_LINE: _stop_lines(segments),
        CROSSWALK: crosswalks,
    }
    return build_map(segments, blocks, areas)


def _segments(lanes: Sequence[Lane]) -> tuple[list[Segment], list[np.ndarray]]:
    pieces = cut_lanes(lanes)
    entries = np.cumsum([0, *(len(own) for own in pieces)]).tolist()
    segments: list[Segment] = []
    for lane, own, following in zip(lanes, pieces, successor_rows(lanes), strict=True):
        for ribbon in own:
            segment = Segment(
                id=lane.id,
                centre=ribbon[:, CENTRE_XY],
                left_border=ribbon[:, LEFT_XY],
                right_border=ribbon[:, RIGHT_XY],
                area=[np.vstack([ribbon[:, LEFT_XY], ribbon[::-1, RIGHT_XY]])],
                block=-1,
                successors=[entries[row] for row in following] if ribbon is own[-1] else [len(segments) + 1],
                speed_limit=lane.speed_limit,
                signalled=lane.signalled and ribbon is own[0],
            )
            segments.append(segment)
    return segments, [ribbon for own in pieces for ribbon in own]


def _near_pairs(shapes: np.ndarray, ribbons: list[np.ndarray]) -> np.ndarray:
    """[2, N] different segments on one level that nearly touch, each pair in both orders."""
    a, b = pairs = shapely.STRtree(shapes).query(shapes, "dwithin", BORDER_SLACK_M)
    low, high = np.array([(ribbon[:, Z].min(), ribbon[:, Z].max()) for ribbon in ribbons]).T
    return pairs[:, (a != b) & (low[a] < high[b] + LEVEL_M) & (low[b] < high[a] + LEVEL_M)]


def _pairs(rows: np.ndarray) -> Pairs:
    return sorted(zip(*rows.tolist(), strict=True))


def _side_by_side(ribbons: list[np.ndarray], near: np.ndarray) -> Pairs:
    """Each segment and its left neighbour: they run the same way, and share a border for most of their length."""
    lefts, rights = (np.array([resample(r[:, side], 21) for r in ribbons]) for side in (LEFT_XY, RIGHT_XY))

    def follows(border: np.ndarray, other: np.ndarray) -> np.ndarray:
        close = shapely.dwithin(shapely.points(border[:, 1::2]), shapely.linestrings(other)[:, None], BORDER_SLACK_M)
        return close.mean(axis=1) >= 0.7

    ahead = lefts[:, 12] + rights[:, 12] - lefts[:, 8] - rights[:, 8]
    offset = lefts[near[0], 10] - rights[near[1], 10]
    a, b = near = near[:, ((ahead[near[0]] * ahead[near[1]]).sum(axis=1) > 0) & (np.hypot(*offset.T) < 10)]
    return _pairs(near[:, follows(lefts[a], rights[b]) & follows(rights[b], lefts[a])])


def _overlapping(shapes: np.ndarray, near: np.ndarray) -> Pairs:
    cores = shapely.buffer(shapes, -BORDER_SLACK_M / 2, join_style="mitre")
    return _pairs(near[:, shapely.intersects(cores[near[0]], cores[near[1]])])


def _groups(count: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
    """A number for each item, from 0 up, that the pairs share."""
    parents = list(range(count))

    def root(item: int) -> int:
        while parents[item] != item:
            item = parents[item]
        return item

    for pair in pairs:
        least, other = sorted(map(root, pair))
        parents[other] = least
    return np.unique([root(item) for item in range(count)], return_inverse=True)[1].tolist()


def _alternatives(segments: list[Segment], beside: Pairs, overlapping: Pairs) -> Pairs:
    """Overlapping segments between the same two roads. In blocks of their own, they would give away a lane choice."""
    group = _groups(len(segments), beside)
    before: list[set[int]] = [set() for _ in segments]
    for row, segment in enumerate(segments):
        for successor in segment.successors:
            before[successor].add(group[row])
    after = [{group[successor] for successor in segment.successors} for segment in segments]
    return [(a, b) for a, b in overlapping if before[a] & before[b] and after[a] == after[b] != set()]


def _blocks(segments: list[Segment], shapes: np.ndarray, groups: list[int], overlapping: set[int]) -> list[Block]:
    """Make the blocks, and tell each segment its own. A block is all connectors or all lanes."""
    members: list[list[int]] = [[] for _ in range(max(groups) + 1)]
    for row, group in enumerate(groups):
        members[group].append(row)
    blocks = []
    for group, rows in enumerate(members):
        connector = any(row in overlapping or segments[row].signalled for row in rows)
        for row in rows:
            segments[row].block, segments[row].connector = group, connector
        area = [ring for rings in rings_of(_merged(shapes[rows])) for ring in rings]
        successors = sorted({groups[successor] for row in rows for successor in segments[row].successors} - {group})
        blocks.append(Block(id=group, area=area, successors=successors, connector=connector))
    return blocks


def _stop_lines(segments: list[Segment]) -> list[Rings]:
    """A bar across the start of each signalled segment, which is told its number."""
    bars: list[Rings] = []
    for segment in segments:
        if segment.signalled:
            segment.stop_lines = [len(bars)]
            across = shapely.LineString([segment.left_border[0], segment.right_border[0]])
            bars.append([shapely.get_coordinates(across.buffer(STOP_LINE_DEPTH_M / 2, cap_style="square"))])
    return bars


def _merged(shapes: np.ndarray) -> shapely.Geometry:
    """The union, with narrow gaps closed."""
    grown = shapely.union_all(shapely.buffer(shapes, CLOSED_GAP_M / 2, join_style="mitre", mitre_limit=2))
    return grown.buffer(-CLOSED_GAP_M / 2, join_style="mitre", mitre_limit=2)


def rings_of(shape: shapely.Geometry) -> list[Rings]:
    parts = [part for part in shapely.get_parts(shape) if not part.is_empty]
    return [[shapely.get_coordinates(ring) for ring in shapely.get_rings(part)] for part in parts]
