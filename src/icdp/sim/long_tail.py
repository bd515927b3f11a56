"""interPlan's two kinds of metric: getting past an obstacle, and getting into the goal's lane."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from icdp.scene.geometry import measured_line, project
from icdp.scene.map import LEFT, RIGHT, Map
from icdp.sim.lanes import Visits

LANE_CHANGES = "lane_changes_to_goal"
PAST_CONES, PAST_VEHICLES, PAST_WALKERS = OBSTACLE_METRICS = (
    "ego_sorts_construction_zone",
    "ego_sorts_stopped_vehicle",
    "ego_sorts_jaywalking_pedestrian",
)
BORDER_GAP_M = 0.1
UNDEFINED_SCORE = 0.2607  # interPlan's constant


class LaneChanges(NamedTuple):
    """Sideways steps to the reference's lane. None where no neighbours lead there."""

    at_start: int | None
    at_end: int | None

    @property
    def score(self) -> float:
        if self.at_start is None:
            return UNDEFINED_SCORE
        if not self.at_start:
            return 1.0 if self.at_end == 0 else 0.5
        return 0.0 if self.at_end is None else max(0.0, 1 - self.at_end / self.at_start)


def obstacle_share(obstacles: np.ndarray, reference: Visits) -> float:
    """How much of the reference lies before the last obstacle."""
    line = measured_line(reference.centres)
    return max(project(line, x, y) for x, y in obstacles.tolist()) / max(line[-1, 2], 1e-9)


def lane_changes(map: Map, ego: Visits, reference: Visits) -> LaneChanges:
    """As in interPlan, the reference counts only for as long as the ego's run lasted."""
    wanted = [segments[0] for segments in _changes(reference, len(ego.counts))]
    if not wanted or not ego.counts[0]:
        return LaneChanges(None, None)
    driven = [s for own in _changes(ego, len(ego.counts)) for s in own if len(own) == 1 or s in wanted]
    block = map.segments["block"]
    last_driven = {block[segment]: segment for segment in (wanted[0], *driven)}
    goal = next(segment for segment in reversed(wanted) if block[segment] in last_driven)
    # The reference begins at the ego, and steps over to its own lane at once.
    first = int(reference.segments[1, 0]) if reference.counts[1] else wanted[0]
    first = first if block[first] == block[wanted[0]] else wanted[0]
    at_start = lanes_aside(map, int(ego.segments[0, 0])).get(first) if len(wanted) > 1 else 0
    return LaneChanges(at_start, lanes_aside(map, goal).get(last_driven[block[goal]]))


def _changes(visits: Visits, samples: int) -> Iterator[list[int]]:
    """The segments of each sample that shares none with the last one given."""
    last: list[int] = []
    for segments, count in zip(visits.segments[:samples], visits.counts[:samples].tolist(), strict=True):
        if count and set(last).isdisjoint(own := segments[:count].tolist()):
            yield (last := own)


def lanes_aside(map: Map, segment: int) -> dict[int, int]:
    """The number of sideways steps to each segment that neighbours lead to."""
    steps, waiting = {segment: 0}, [segment]
    for lane in waiting:
        for neighbour in _neighbours(map, lane):
            if neighbour not in steps:
                steps[neighbour] = steps[lane] + 1
                waiting.append(neighbour)
    return steps


def _neighbours(map: Map, segment: int) -> list[int]:
    """nuPlan's maps give a connector no neighbours, so those whose facing borders end together count too."""
    row = map.segments[segment]
    others = map.links[slice(*map.blocks["segments"][row["block"]])]
    ends = map.outlines[others, :, -1][:, [RIGHT, LEFT]] - map.outlines[segment, [LEFT, RIGHT], -1]
    touching = others[np.linalg.norm(ends, axis=2).min(axis=1) <= BORDER_GAP_M].tolist()
    return [other for other in (int(row["left"]), int(row["right"]), *touching) if other >= 0]
