"""Empty roads that suit interPlan's families. `icdp eval` places each family on its own."""

from collections.abc import Sequence

import numpy as np

from icdp.interplan.chains import poses_on
from icdp.interplan.families import DENSITIES, NUDGE, OVERTAKE, SECONDS, SOURCE
from icdp.scene.geometry import measured_line
from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.scene.scenario import PAST
from icdp.scene.traffic import STEP_S, STEP_US, VEHICLE
from icdp.scene.vehicle import PACIFICA, Vehicle
from icdp.sources.cuts import SCENARIO_FRAMES
from icdp.sources.drivers import Ego, Tag, build_log
from icdp.sources.generated.recording import Order
from icdp.sources.generated.road import Road, empty_road, map_of, speed_limit
from icdp.sources.generated.shapes import SPINE_STEP_M, beside, direction, part, winding
from icdp.sources.tracks import Tracks

START_M = 100.0  # of road behind the ego, for the traffic that follows it
RUN_OUT_M = 160.0
WIDE_LANE_SPARE_M = 1.85  # room to pass a parked car within the lane
EXIT_WIDTHS, EXIT_S = 3.5, 9.0  # an exit moves so many lane widths away, in so long at the limit


def empty_stage(families: Sequence[str], order: Order) -> tuple[Map, Log]:
    """For each of the families in turn. The log holds one vehicle, which only marks where the ego starts."""
    family, rng, vehicle = families[order.index % len(families)], order.rng, order.vehicle or PACIFICA
    road, limit = empty_road(rng, vehicle), speed_limit(rng, 35, 55)
    spine = winding(rng, START_M + SECONDS * limit + RUN_OUT_M, radius=limit**2 * rng.uniform(1.5, 4), swing=0.4)
    if family in DENSITIES.values():
        lane = _with_exit(rng, road, spine, limit)
    elif family == OVERTAKE or rng.random() < 0.5:
        road.width = vehicle.width + WIDE_LANE_SPARE_M if family == NUDGE else road.width
        lane = road.add(beside(spine, 0), limit)
        road.add(beside(spine, road.width + 0.2)[::-1], limit)
    else:
        lanes = [road.add(beside(spine, place * road.width), limit) for place in range(rng.integers(2, 4))]
        lane = lanes[0] if family == NUDGE else int(rng.choice(lanes))
    map = map_of(road)
    tracks, cast = _marker(road.centre(lane), vehicle), {0: Ego(vehicle, [PAST])}
    tags = [Tag(0, len(tracks.time_us), family)]
    return map, build_log(tracks, map, name=order.name, source=SOURCE, map_name=order.name, tags=tags, cast=cast)


def _with_exit(rng: np.random.Generator, road: Road, spine: np.ndarray, limit: float) -> int:
    """Two to four lanes, with an exit from an outer one. Gives one of the others, for the ego."""
    fork, side = START_M + limit * rng.uniform(14, 20), rng.choice([-1, 1])
    before, after = part(spine, 0, fork), part(spine, fork)
    lanes = [road.add(beside(before, -side * place * road.width), limit) for place in range(rng.integers(2, 5))]
    for place, lane in enumerate(lanes):
        road.link(lane, road.add(beside(after, -side * place * road.width), limit))
    share = np.minimum(np.arange(len(after)) * SPINE_STEP_M / (EXIT_S * limit), 1)
    road.link(lanes[0], road.add(beside(after, side * EXIT_WIDTHS * road.width * share**2 * (3 - 2 * share)), limit))
    return int(rng.choice(lanes[1:]))


def _marker(centre: np.ndarray, vehicle: Vehicle) -> Tracks:
    frames, speed = np.arange(PAST + SCENARIO_FRAMES), 5.0
    poses = poses_on(measured_line(centre), START_M + speed * STEP_S * (frames - PAST))
    sizes = np.tile([vehicle.length, vehicle.width], (len(frames), 1))
    return Tracks(
        time_us=frames * STEP_US,
        names=np.array(["ego"]),
        kinds=np.array([VEHICLE], np.uint8),
        frame=frames,
        track=np.zeros_like(frames),
        state=np.column_stack([poses, sizes, speed * direction(poses[:, 2])]),
    )
