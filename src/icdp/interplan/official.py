"""Building one of interPlan's own scenarios on the nuPlan log that it starts from, quirks and all."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from icdp.errors import IcdpError
from icdp.interplan.chains import block_of, lanes_of, line_of, moved, poses_on
from icdp.interplan.definitions import Definition
from icdp.interplan.props import BUS, Prop, Size, cone, staged, walker
from icdp.interplan.routes import way_by_command, way_to_point
from icdp.interplan.slots import Filling, in_the_way, slots_in
from icdp.scene.geometry import measured_line, project
from icdp.scene.log import VX, VY
from icdp.scene.map import BLOCK, Map, centre_line
from icdp.scene.map_index import owners_at
from icdp.scene.scenario import PAST, Scenario
from icdp.scene.traffic import VEHICLE
from icdp.sim.agents import aligned_segment
from icdp.sim.lanes import MOST_SEGMENTS

SWEEP_S = 2.0


def build(base: Scenario, definition: Definition) -> Scenario:
    """`base` is the 30 s from the token's frame. The token seeds the draws, so its variants share their traffic."""
    rng = np.random.default_rng(int(definition.token, 16))
    centres = moved(base.expert[:, :3], base.vehicle.axle_to_centre)
    if (lane := aligned_segment(base.map, *centres[0].tolist())) < 0:
        raise IcdpError("the ego starts on no lane")
    sizes = _car_sizes(base, rng)
    traffic, ego_speed = _traffic(base, definition, lane, centres[0], sizes, rng)
    stopped = [Prop(pose=np.array(pose), size=next(sizes), stopped=True) for pose in definition.cars]
    stopped += [Prop(pose=np.array(pose), size=BUS, stopped=True) for pose in definition.buses]
    props = [
        *(prop for prop in traffic if not in_the_way(prop, stopped, SWEEP_S)),
        *stopped,
        *(walker(np.array(row[:2]), np.array(row[2:4]), first_step=int(row[4])) for row in definition.walkers),
        *(cone(x, y, rng) for x, y in definition.cones),
    ]
    empty = replace(base, human=base.human.copy(), goal=base.expert[-1, :3].copy())
    empty.human[PAST, VX] = ego_speed or base.human[PAST, VX]  # its history keeps the logged speed
    line = measured_line(centres[:, :2])
    if definition.command:
        empty, line = _rerouted(empty, definition.command, definition.goal, block_of(base.map, lane), centres[0])
    return staged(empty, props, line, definition.manner, rng, quirks=True)


def _car_sizes(base: Scenario, rng: np.random.Generator) -> Iterator[Size]:
    """Those of the logged vehicles in random order, and then the ego's."""
    boxes = base.traffic.boxes[slice(*base.traffic.frames["boxes"][PAST])]
    sizes = boxes[base.traffic.kinds[boxes["track"]] == VEHICLE][["length", "width"]]
    return chain(sizes[rng.permutation(len(sizes))].tolist(), repeat((base.vehicle.length, base.vehicle.width)))


def _traffic(
    base: Scenario, definition: Definition, lane: int, ego: np.ndarray, sizes: Iterator[Size], rng: np.random.Generator
) -> tuple[list[Prop], float]:
    """The vehicles, and the speed of the ego's slot or 0. All that move start at the logged ego's speed."""
    if not definition.density:
        return [], 0.0
    map, home, logged_speed = base.map, block_of(base.map, lane), float(np.hypot(*base.expert[0, [VX, VY]]))
    blocks = [home, *(_block_at(map, x, y) for x, y in definition.blocks)]
    if None in blocks:
        raise IcdpError("one of its roadblock_locations_to_spawn_agents is in no roadblock")
    lanes = [own for block in blocks if block is not None for own in lanes_of(map, block)]
    slots = slots_in(Filling(map=map, ego_lane=lane, ego=ego, density=definition.density), lanes, rng)
    places = [(slot.pose, slot.speed, False) for slot in slots if not slot.is_ego]
    places += [(_on_lane(map, x, y), speed, bool(wary)) for x, y, speed, wary in definition.extras]
    props: list[Prop] = []
    for pose, speed, wary in places:
        prop = Prop(pose=pose, size=next(sizes), speed=logged_speed if speed else 0.0, wary=wary)
        if _block_at(map, pose[0], pose[1]) == home or not in_the_way(prop, props, SWEEP_S):
            props.append(prop)
    return props, next((slot.speed for slot in slots if slot.is_ego), 0.0)


def _block_at(map: Map, x: float, y: float) -> int | None:
    """A roadblock before a connector's."""
    found = np.empty(MOST_SEGMENTS, np.int32)
    blocks = found[: owners_at(map, BLOCK, x, y, found)].tolist()
    return min(blocks, key=lambda block: bool(map.blocks["connector"][block]), default=None)


def _on_lane(map: Map, x: float, y: float) -> np.ndarray:
    if (segment := aligned_segment(map, x, y, 0.0)) < 0:
        return np.array([x, y, 0.0])
    return poses_on(centre_line(map, segment), project(centre_line(map, segment), x, y))


def _rerouted(
    empty: Scenario, command: str, point: tuple[float, ...] | None, start: int, ego: np.ndarray
) -> tuple[Scenario, np.ndarray]:
    """The reference runs to the end of its last lane, even past the goal, at whatever speed takes the whole 30 s."""
    map, count = empty.map, len(empty.time_us)
    way = (
        way_to_point(map, start, ego, *point) if point else way_by_command(map, start, command, len(empty.logged_route))
    )
    line = line_of(map, way.chain)
    arcs = np.linspace(project(centre_line(map, way.chain[0]), ego[0], ego[1]), line[-1, 2], count, endpoint=False)
    human, route = empty.human.copy(), np.array(way.blocks, np.int32)
    human[PAST + 1 :] = 0
    human[PAST + 1 :, :3] = moved(poses_on(line, arcs[1:]), -empty.vehicle.axle_to_centre)
    human[PAST + 1 :, VX] = np.diff(arcs) / np.diff(empty.time_us / 1e6)
    empty = replace(empty, human=human, logged_time_us=empty.time_us, logged_poses=human[PAST:, :3], stride=1)
    return replace(empty, route=route, logged_route=route, route_fault="", goal=way.goal), line
