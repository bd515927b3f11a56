"""A straight road of two lanes, on which what should happen can be worked out by hand."""

import numpy as np

from icdp.scene.map import DRIVABLE, STOP_LINE
from icdp.scene.map_builder import Block, Segment, build_map
from icdp.scene.scenario import PAST, Scenario
from icdp.scene.traffic import VEHICLE, build_traffic
from icdp.scene.vehicle import PACIFICA

JOINTS = (-50, 100, 120, 400)  # lanes, then connectors, then lanes
LANE_WIDTH = 4.0
START_US = 1_620_000_000_000_000


def mover(x, y=0.0, speed=0.0, heading=0.0, kind=VEHICLE, absent=()):
    """Where it is at iteration 0, and the iterations at which the log lacks it."""
    return x, y, speed, heading, kind, absent


def road_scenario(
    *others, token="road", speed=10.0, limit=15.0, iterations=81, lights=None, vehicle=PACIFICA, place=(0, 0), **road
):
    """The human drives along y = 0 from the origin. `place` is a shift (complex) and a turn of the whole scene."""
    shift, turn = place

    def world(points):
        moved = np.asarray(points) * np.exp(1j * turn) + shift
        return np.stack([moved.real, moved.imag], axis=-1)

    steps = np.arange(-PAST, iterations)
    time_us, human = START_US + 100_000 * steps, np.zeros((len(steps), 7))
    human[:, :2], human[:, 2], human[:, 3] = world(0.1 * speed * steps), turn, speed
    rows = []
    for track, (x, y, pace, heading, kind, absent) in enumerate(others):
        velocity, size = pace * np.exp(1j * heading), (4.0, 2.0) if kind == VEHICLE else (0.5, 0.5)
        for step in set(steps) - set(absent):
            centre = world(x + 1j * y + 0.1 * step * velocity)
            rows.append([PAST + step, track, *centre, heading + turn, *size, *(world(velocity) - world(0))])
    rows = np.reshape(rows, (-1, 9))
    signals = np.array([[PAST + step, 2, lights(step)] for step in steps]) if lights else None
    traffic = build_traffic(time_us, [other[4] for other in others], *rows[:, :2].T.astype(int), rows[:, 2:], signals)
    return Scenario(
        token=token,
        log="road",
        type="unknown",
        map=road_map(world, limit, signalled=bool(lights), **road),
        vehicle=vehicle,
        traffic=traffic,
        track_names=np.arange(len(others)).astype("S"),
        human=human,
        logged_time_us=time_us[PAST:],
        logged_poses=human[PAST:, :3],
        stride=1,
        route=np.arange(3, dtype=np.int32),
        logged_route=np.empty(0, np.int32),
        goal=np.full(3, np.nan),
    )


def road_map(world, limit, signalled, spacing=LANE_WIDTH):
    """Segment 2·i is the right lane of block i. Centre lines have two vertices. A small `spacing` overlaps lanes."""
    half = 0.5j * LANE_WIDTH

    def area(start, stop, right=-half, left=half + 1j * spacing):
        return [world([start + right, stop + right, stop + left, start + left])]

    segments, blocks = [], []
    for block in range(3):
        ends = np.array(JOINTS[block : block + 2])
        blocks.append(Block(id=block, area=area(*ends), successors=[block + 1] * (block < 2), connector=block == 1))
        for y in (0, 1j * spacing):
            segments.append(
                Segment(
                    id=len(segments),
                    centre=world(ends + y),
                    left_border=world(ends + y + half),
                    right_border=world(ends + y - half),
                    area=area(*ends, y - half, y + half),
                    block=block,
                    successors=[len(segments) + 2] * (block < 2),
                    connector=block == 1,
                    speed_limit=limit,
                    signalled=signalled and block == 1,
                    stop_lines=[0] * (block == 1),
                )
            )
    return build_map(segments, blocks, {DRIVABLE: [area(JOINTS[0], JOINTS[-1])], STOP_LINE: [area(100, 101)]})


def track_of(rollout, track):
    """[S, 3] x, y and speed of a track as it was seen; NaN where it was not."""
    seen = np.full((len(rollout.ego), 3), np.nan)
    for k, frame in enumerate(rollout.traffic.frames[PAST:]):
        boxes = rollout.traffic.boxes[slice(*frame["boxes"])]
        for box in boxes[boxes["track"] == track]:
            seen[k] = frame["x"] + box["x"], frame["y"] + box["y"], np.hypot(box["vx"], box["vy"])
    return seen
