"""A made-up ring road with endless traffic, for checking and timing a planner with no dataset."""

import math

import numpy as np

from icdp.deploy.driver import Frame
from icdp.deploy.runtime_inputs import Detection, Ego
from icdp.scene.map import DRIVABLE, Map
from icdp.scene.map_builder import Block, Segment, build_map
from icdp.scene.traffic import BICYCLE, KINDS, PEDESTRIAN, STEP_S, STEP_US, TRAFFIC_CONE, VEHICLE

CENTRE = np.array([664_000.0, 3_997_000.0])  # as large as UTM coordinates are
START_US = 1_700_000_000_000_000
RADIUS_M, LANE_WIDTH_M, SPEED_M_S = 100.0, 3.6, 10.0
WINDOW_M = 120.0  # road users lie along this much of the ring, around the ego
COLOURS = ("green", "yellow", "red")
USERS = (  # kind, length, width, speed
    (VEHICLE, 4.6, 1.9, 11.0),
    (TRAFFIC_CONE, 0.4, 0.4, 0.0),
    (VEHICLE, 9.0, 2.5, 8.0),
    (PEDESTRIAN, 0.6, 0.6, 1.4),
    (BICYCLE, 1.8, 0.6, 5.0),
)


class RingRoad:
    """The ego goes anticlockwise in the innermost lane. Lane `i` of block `b` has the id `b * lanes + i`."""

    def __init__(self, lanes: int, objects: int, blocks: int = 36) -> None:
        self.lanes, self.objects, self.blocks = lanes, objects, blocks
        self.map = self._map()

    def frame(self, step: float) -> Frame:
        """Whoever falls out of the window at one end comes in at the other under a new name."""
        time_s, number = step * STEP_S, np.arange(self.objects)
        kinds, length, width, speed = np.array(USERS)[number % len(USERS)].T
        laps, offset = np.divmod(WINDOW_M * 0.618 * (number + 1.3) + (speed - SPEED_M_S) * time_s, WINDOW_M)
        angle = (SPEED_M_S * time_s + offset - WINDOW_M / 2) / RADIUS_M
        radius = RADIUS_M + LANE_WIDTH_M * (1 + number % max(self.lanes - 1, 1))
        velocity = (speed * radius / RADIUS_M)[:, None] * np.column_stack([-np.sin(angle), np.cos(angle)])
        own = SPEED_M_S * time_s / RADIUS_M
        lit = (int(own / math.tau * self.blocks) + 3) % self.blocks * self.lanes
        return Frame(
            time_us=START_US + round(step * STEP_US),
            ego=[*_points(RADIUS_M, np.array([own]))[0], (own + math.pi / 2) % math.tau, SPEED_M_S],
            tracks=(number + self.objects * laps.astype(int)).tolist(),
            kinds=kinds.astype(int),
            boxes=np.column_stack([_points(radius, angle), (angle + math.pi / 2) % math.tau, length, width, velocity]),
            lights=[(lit + lane, lane % len(COLOURS)) for lane in range(self.lanes)],
        )

    def messages(self, step: float) -> tuple[int, Ego, list[Detection], dict[int | str, str]]:
        """The same frame as a vehicle would feed it: the time, the ego, the objects and the lights."""
        frame = self.frame(step)
        ego, kinds, boxes, lights = (
            np.asarray(a).tolist() for a in (frame.ego, frame.kinds, frame.boxes, frame.lights)
        )
        objects = [
            Detection(name, KINDS[kind], *box) for name, kind, box in zip(frame.tracks, kinds, boxes, strict=True)
        ]
        return frame.time_us, Ego(*ego), objects, {lane: COLOURS[state] for lane, state in lights}

    def route(self, laps: int = 1) -> list[int]:
        """The ids of the innermost lanes."""
        return list(range(0, self.blocks * self.lanes, self.lanes)) * laps

    def _map(self) -> Map:
        segments: list[Segment] = []
        blocks = []
        for block in range(self.blocks):
            angles, after = np.linspace(block, block + 1, 12) * math.tau / self.blocks, (block + 1) % self.blocks
            edges = [_points(RADIUS_M + (i - 0.5) * LANE_WIDTH_M, angles) for i in range(self.lanes + 1)]
            blocks.append(Block(id=block, area=_between(edges[0], edges[-1]), successors=[after]))
            for lane in range(self.lanes):
                row, left, right = len(segments), edges[lane], edges[lane + 1]
                segment = Segment(
                    id=row,
                    centre=(left + right) / 2,
                    left_border=left,
                    right_border=right,
                    area=_between(left, right),
                    block=block,
                    successors=[after * self.lanes + lane],
                    left=row - 1 if lane else -1,
                    right=row + 1 if lane + 1 < self.lanes else -1,
                    speed_limit=13.9 if lane < 2 else math.nan,
                )
                segments.append(segment)
        return build_map(segments, blocks, {DRIVABLE: [block.area for block in blocks]})


def _points(radius: float | np.ndarray, angles: np.ndarray) -> np.ndarray:
    return CENTRE + np.column_stack([radius * np.cos(angles), radius * np.sin(angles)])


def _between(left: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
    return [np.concatenate([left, right[::-1]])]
