"""interPlan-style scenarios: a family placed on any map, near where a logged scenario begins."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from icdp.interplan.chains import block_of, lanes_of, moved, poses_on
from icdp.interplan.families import ASSERTIVE, DENSITIES
from icdp.interplan.props import Prop, past_poses, staged
from icdp.interplan.recipes import RECIPES, Scene, any_car
from icdp.interplan.sites import ITERATIONS, Site, Unfit, require, site_for_lane_change, site_in_lane
from icdp.interplan.slots import Filling, in_the_way, slots_in
from icdp.scene.geometry import project
from icdp.scene.log import VX
from icdp.scene.map import centre_line
from icdp.scene.map_index import segments_near
from icdp.scene.scenario import PAST, Scenario
from icdp.scene.traffic import GREEN, STEP_S, STEP_US, build_traffic
from icdp.sim.agents import aligned_segment
from icdp.sim.road import first_off_road

ATTEMPTS, ATTEMPTS_AT_THE_LOGGED_START = 40, 12
ROAM_M = 150.0
LANE_END_M = 5.0  # the ego starts at least this far from the end of its segment
OBSTACLE_M = 30.0, 80.0
BEYOND_M = 35.0  # from an obstacle's start to the goal, which leaves 20 m after the longest
TRAFFIC_M = 80.0  # with more, dense oncoming traffic may not clear in time
LOOK_AHEAD = 80  # iterations of the reference past the scenario's end, for the `log` planner
_DENSITY_OF = {family: letter for letter, family in DENSITIES.items()}


def place(base: Scenario) -> Scenario | None:
    """The family that is `base`'s type, drawn by its token. None if the map has no site for it nearby.

    A token is 16 hexadecimal digits and, as in the official names, perhaps "-o" and the agents' manner.
    """
    digits, _, manner = base.token.partition("-o")
    rng = np.random.default_rng(int(digits, 16))
    for attempt in range(ATTEMPTS):
        with suppress(Unfit):
            site = _site(base, rng, roam=attempt >= ATTEMPTS_AT_THE_LOGGED_START)
            speed = site.fastest_start() * rng.uniform(0.6, 0.9)
            scene = _scene(base.type, site, speed, rng)
            traffic, speed = _traffic(site, scene, speed, rng)
            empty = _empty(base, site, speed, scene.oncoming)
            return staged(empty, [*traffic, *scene.props], site.line, manner or ASSERTIVE, rng, quirks=False)
    return None


def _site(base: Scenario, rng: np.random.Generator, roam: bool) -> Site:
    map, vehicle = base.map, base.vehicle
    x, y, heading = moved(base.expert[0, :3], vehicle.axle_to_centre).tolist()
    if roam:
        near = np.empty(len(map.segments), np.int32)
        near = near[: segments_near(map, x, y, ROAM_M, near)]
        require(len(near := near[~map.segments["connector"][near]]))
    lane = int(rng.choice(near)) if roam else aligned_segment(map, x, y, heading)
    require(lane >= 0 and not map.segments["connector"][lane])
    line = centre_line(map, lane)
    require((last := line[-1, 2] - LANE_END_M) > 1)
    ego = poses_on(line, rng.uniform(1, last) if roam else np.clip(project(line, x, y), 1, last))
    require(aligned_segment(map, *ego.tolist()) == lane)
    require(first_off_road(map, vehicle, moved(ego[None], -vehicle.axle_to_centre)) < 0)
    if base.type in RECIPES:
        return site_in_lane(map, vehicle, lane, ego)
    return site_for_lane_change(map, vehicle, lane, ego, rng)


def _scene(family: str, site: Site, speed: float, rng: np.random.Generator) -> Scene:
    if family not in RECIPES:
        return Scene(density=_DENSITY_OF[family])
    stopping_m = speed**2 / 6 + 10 + site.vehicle.length / 2
    nearest, farthest = max(OBSTACLE_M[0], stopping_m), min(OBSTACLE_M[1], site.goal - BEYOND_M)
    require(nearest < farthest)
    ahead = rng.uniform(nearest, farthest)
    require(site.is_plain(ahead - 10, ahead + 15))
    return RECIPES[family](site, ahead, speed, rng)


def _traffic(site: Site, scene: Scene, speed: float, rng: np.random.Generator) -> tuple[list[Prop], float]:
    """The vehicles, and the ego's speed among them. None is between it and an obstacle, where it would queue."""
    if not scene.density:
        return [], speed
    map, vehicle = site.map, site.vehicle
    lanes = lanes_of(map, block_of(map, site.lane)) + ([] if scene.oncoming is None else [scene.oncoming])
    around = Filling(
        map=map, ego_lane=site.lane, ego=site.ego, density=scene.density, reach_m=TRAFFIC_M, ego_speed=speed
    )
    slots = slots_in(around, lanes, rng)
    blocked = max((site.place_of(prop.pose)[0] + 10 for prop in scene.props), default=0)
    taken = [Prop(pose=site.ego, size=(vehicle.length + 2, vehicle.width)), *scene.props]
    for slot in slots:
        prop, (ahead, aside) = Prop(pose=slot.pose, size=any_car(rng), speed=slot.speed), site.place_of(slot.pose)
        if not (0 < ahead < blocked and aside < 1) and not in_the_way(prop, taken, 0.0):
            taken.append(prop)
    return taken[1 + len(scene.props) :], next((slot.speed for slot in slots if slot.is_ego), speed)


def _empty(base: Scenario, site: Site, speed: float, oncoming: int | None) -> Scenario:
    """The reference keeps to the speed limit, and stays at the goal once it is there."""
    map, back = site.map, -site.vehicle.axle_to_centre
    steps = np.arange(-PAST, ITERATIONS + LOOK_AHEAD)
    time_us, ahead = base.time_us[0] + STEP_US * steps, site.at_the_limit(STEP_S * steps[PAST:])
    reference = np.minimum(ahead[:ITERATIONS], site.goal)
    human = np.zeros((PAST + ITERATIONS, 7))
    human[:, :3] = moved(np.vstack([past_poses(map, site.ego, speed), site.ego, site.pose(reference[1:])]), back)
    human[:, VX] = np.append(np.full(PAST + 1, speed), np.diff(reference) / STEP_S)
    route, none = map.segments["block"][site.chain], np.empty(0, np.int64)
    lights = _green_lights(site, oncoming, len(human))
    return replace(
        base,
        traffic=build_traffic(time_us[: len(human)], none, none, none, np.empty((0, 7)), lights),
        human=human,
        logged_time_us=time_us[PAST:],
        logged_poses=moved(site.pose(ahead), back),
        stride=1,
        route=route,
        route_fault="",
        logged_route=route,
        goal=site.pose(site.goal),
    )


def _green_lights(site: Site, oncoming: int | None, frames: int) -> np.ndarray:
    """[L, 3] for the route and the oncoming lane, throughout."""
    map = site.map
    chain = site.chain + ([] if oncoming is None else site_in_lane(map, site.vehicle, oncoming, site.ego).chain)
    segments = [s for own in chain for s in lanes_of(map, block_of(map, own)) if map.segments["signalled"][s]]
    return np.reshape([(frame, segment, GREEN) for frame in range(frames) for segment in segments], (-1, 3)).astype(int)
