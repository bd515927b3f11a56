"""What is placed on the road, and making a scenario of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from icdp.interplan.chains import chain_from, line_of, moved, poses_on, straightest
from icdp.interplan.families import CONSERVATIVE, FAMILIES, MIXED
from icdp.scene.geometry import Box, advanced, make_box, project
from icdp.scene.map import Map
from icdp.scene.scenario import PAST, Scenario
from icdp.scene.staging import PART, UNTRIGGERED, Cast, Staging
from icdp.scene.traffic import KINDS, PEDESTRIAN, STEP_S, TRAFFIC_CONE, VEHICLE, Traffic, build_traffic
from icdp.sim.agents import aligned_segment
from icdp.sim.long_tail import PAST_CONES, PAST_VEHICLES, PAST_WALKERS

Size = tuple[float, float]
BUS, CONE, WALKER = (7.456, 2.079), (0.5, 0.5), (0.900, 0.791)
HISTORY_NOISE_M = 0.1
FINISH_SLACK_M = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class Prop:
    """A road user or a cone. The last five fields are those of a PART."""

    kind: int = VEHICLE
    pose: np.ndarray  # [3] of its centre, at the start
    size: Size  # length and width
    speed: float = 0.0
    end: tuple[float, float] = (math.nan, math.nan)
    pace: float = math.nan
    first_step: int = UNTRIGGERED
    stopped: bool = False
    wary: bool = False

    @property
    def drives(self) -> bool:
        return self.kind == VEHICLE and not self.stopped

    def sweep(self, seconds: float) -> Box:
        """Its box, drawn straight on at its speed."""
        (x, y, heading), (length, width), reach = self.pose.tolist(), self.size, self.speed * seconds
        return advanced(make_box(x, y, heading, length + reach, width), reach / 2)


def cone(x: float, y: float, rng: np.random.Generator) -> Prop:
    return Prop(kind=TRAFFIC_CONE, pose=np.array([x, y, rng.uniform(-np.pi, np.pi)]), size=CONE)


def walker(start: np.ndarray, end: np.ndarray, pace: float = math.nan, first_step: int = UNTRIGGERED) -> Prop:
    pose = np.array([start[0], start[1], math.atan2(end[1] - start[1], end[0] - start[0])])
    return Prop(kind=PEDESTRIAN, pose=pose, size=WALKER, end=(end[0], end[1]), pace=pace, first_step=first_step)


def past_poses(map: Map, pose: np.ndarray, speed: float, noise: np.ndarray | float = 0.0) -> np.ndarray:
    """[PAST, 3] where a vehicle was, if it came along its lane at this speed."""
    behind = speed * STEP_S * np.arange(-PAST, 0) + noise
    if (segment := aligned_segment(map, *pose.tolist())) < 0:
        return moved(pose, behind)
    chain = chain_from(map, segment, -behind[0], partial(straightest, map, links="predecessors"))
    line = line_of(map, chain[::-1])
    return poses_on(line, project(line, pose[0], pose[1]) + behind)


def staged(
    empty: Scenario, props: Sequence[Prop], line: np.ndarray, manner: str, rng: np.random.Generator, *, quirks: bool
) -> Scenario:
    """`empty` has all but the props and the staging. Of its traffic, only the times and the lights are kept."""
    props = sorted(props, key=lambda prop: (prop.kind, prop.stopped))
    parts = np.array([(p.pose[:2], p.end, p.pace, p.first_step, p.stopped, p.wary) for p in props], PART)
    lets_in = np.full((len(empty.time_us), len(props)), manner == CONSERVATIVE)
    if manner == MIXED:
        lets_in[:] = rng.random(lets_in.shape if quirks else len(props)) < 0.5
    metric = FAMILIES[empty.type].obstacle_metric if empty.type in FAMILIES else None
    staging = Staging(
        cast=Cast(parts, lets_in, quirks),
        line=line,
        finish_m=project(line, empty.goal[0], empty.goal[1]) - FINISH_SLACK_M,
        obstacle_metric=metric,
        obstacles=_obstacles(props, metric),
    )
    names = np.array([f"{KINDS[prop.kind]}-{number}" for number, prop in enumerate(props)], "S")
    return replace(empty, traffic=_traffic(empty, props, rng, quirks), track_names=names, staging=staging)


def _obstacles(props: Sequence[Prop], metric: str | None) -> np.ndarray:
    points: dict[str | None, list] = {
        PAST_CONES: [prop.pose[:2] for prop in props if prop.kind == TRAFFIC_CONE],
        PAST_VEHICLES: [prop.pose[:2] for prop in props if prop.stopped],
        PAST_WALKERS: [prop.end for prop in props if prop.kind == PEDESTRIAN],
    }
    return np.reshape(points.get(metric, []), (-1, 2))


def _traffic(empty: Scenario, props: Sequence[Prop], rng: np.random.Generator, quirks: bool) -> Traffic:
    """Moving vehicles are in it up to iteration 0. The rest stand where they start, for the simulator to move."""
    frames, rows = empty.traffic.frames, [np.empty((0, 9))]
    for track, prop in enumerate(props):
        first = PAST if quirks and prop.kind != VEHICLE else 0
        poses = np.tile(prop.pose, (len(frames) - first, 1))
        if prop.drives:
            noise = rng.normal(0, HISTORY_NOISE_M, PAST) if quirks else 0.0
            poses = np.vstack([past_poses(empty.map, prop.pose, prop.speed, noise), prop.pose])
        velocities = prop.speed * np.column_stack([np.cos(poses[:, 2]), np.sin(poses[:, 2])])
        steady = np.ones(len(poses))
        rows.append(
            np.column_stack(
                [first + np.arange(len(poses)), track * steady, poses, np.outer(steady, prop.size), velocities]
            )
        )
    table, kinds = np.vstack(rows), np.array([prop.kind for prop in props], np.uint8)
    frame, track = table[:, :2].astype(np.int64).T
    traffic = build_traffic(frames["time_us"], kinds, frame, track, table[:, 2:])
    traffic.frames["lights"] = frames["lights"]
    return traffic._replace(lights=empty.traffic.lights)
