"""Turning simulated traffic into a map and a log, as every other source gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from icdp.scene.lane_names import entry_rows
from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.scene.traffic import STEP_US
from icdp.scene.vehicle import Vehicle
from icdp.sources.cuts import SCENARIO_FRAMES
from icdp.sources.drivers import EXCLUDE, Ego, Tag, build_log
from icdp.sources.generated.obstacles import Obstacle
from icdp.sources.generated.road import NO_LIGHT, Road, map_of
from icdp.sources.generated.shapes import direction
from icdp.sources.generated.simulation import HEADING, ROOM, SPEED
from icdp.sources.stretches import PLAN_FRAMES, vehicle_of_box
from icdp.sources.tracks import Tracks

SOURCE = "generated"
EDGE_M = 100.0  # nearer the map's edge, a planner would see the road end, and learn to drive on regardless


@dataclass(frozen=True, kw_only=True)
class Order:
    """A drive to be made."""

    name: str  # of the log, which is also its map's
    index: int  # among its family's
    scenarios: int
    vehicle: Vehicle | None  # of every ego; None for any
    rng: np.random.Generator


@dataclass(frozen=True, kw_only=True)
class Play:
    """What happened on one road."""

    type: str  # of its scenarios
    road: Road
    agents: np.ndarray  # [N] AGENT
    trace: np.ndarray  # [F, N, 5] as in simulation.py
    first_frame: int = 0  # of the trace, on the simulation's clock
    obstacles: Sequence[Obstacle] = ()
    starts: Mapping[int, Sequence[int]]  # the rows of the trace at which each agent's scenarios begin


def record(order: Order, play: Play) -> tuple[Map, Log]:
    map, cast, tags = map_of(play.road), {}, [Tag(0, len(play.trace), play.type)]
    for number in np.flatnonzero(play.agents["ego"]).tolist():
        agent, starts = play.agents[number], play.starts.get(number, ())
        cast[number] = Ego(order.vehicle or vehicle_of_box(agent["length"], agent["width"]), starts)
        inland = np.flatnonzero(play.trace[:, number, ROOM] > EDGE_M).max(initial=0)
        needed = max((start + SCENARIO_FRAMES + PLAN_FRAMES for start in starts), default=0)
        tags.append(Tag(max(int(inland), needed), len(play.trace), EXCLUDE, number))
    tracks = _tracks(play, map)
    log = build_log(tracks, map, name=order.name, source=SOURCE, map_name=order.name, tags=tags, cast=cast)
    # The play names its scenarios alone. Training weighs frames by what happens in them.
    return map, replace(log, tags=log.tags[log.tags["type"] != log.types.index(play.type)])


def _tracks(play: Play, map: Map) -> Tracks:
    frames, agents = len(play.trace), play.agents
    track, frame = np.nonzero(~np.isnan(play.trace[:, :, SPEED].T))
    rows = play.trace[frame, track]
    velocities = rows[:, SPEED, None] * direction(rows[:, HEADING])
    moving = np.column_stack([rows[:, :3], agents["length"][track], agents["width"][track], velocities])
    standing = np.array([(*obstacle[1:], 0, 0) for obstacle in play.obstacles]).reshape(-1, 7)
    kinds = np.array([*agents["kind"], *(obstacle.kind for obstacle in play.obstacles)], np.uint8)
    return Tracks(
        time_us=(play.first_frame + np.arange(frames)) * STEP_US,
        names=np.arange(len(kinds)).astype(str),
        kinds=kinds,
        frame=np.concatenate([frame, np.tile(np.arange(frames), len(standing))]),
        track=np.concatenate([track, np.arange(len(agents), len(kinds)).repeat(frames)]),
        state=np.vstack([moving, standing.repeat(frames, axis=0)]),
        lights=_lights(play, map),
    )


def _lights(play: Play, map: Map) -> np.ndarray:
    road, segment_of, frames = play.road, entry_rows(map), np.arange(len(play.trace))
    states = road.lights[(play.first_frame + frames) % len(road.lights)]
    rows = [
        np.column_stack([frames, np.full(len(frames), segment_of[lane]), states[:, gate.phase]])
        for lane, gate in road.gates.items()
        if gate.phase != NO_LIGHT and lane not in road.footways
    ]
    return np.vstack([np.empty((0, 3), np.int64), *rows])
