"""What it takes to play one closed-loop run again without the store."""

from dataclasses import dataclass

import numpy as np

from icdp.evaluation.packing import CENTIMETRE, pack, quantised, unpack
from icdp.evaluation.scenery import Shape
from icdp.scene.kernels import kernel
from icdp.scene.log import AX, VX
from icdp.scene.scenario import PAST, Scenario
from icdp.scene.traffic import Traffic
from icdp.scene.vehicle import Vehicle
from icdp.sim.loop import Rollout

VIEW_M = 60.0  # how far from the ego the map and the road users are kept
STRAY_M = 200.0  # an ego that leaves the human's drive by more than this takes no map along
PLAN_POINTS = 17
FINE = 1e-5  # the resolution of the ego's states
MILLIRADIAN = 1e-3
NEVER_S = 99.0  # stands for an infinite time to collision

SEEN_BOX = np.dtype(
    [("track", "i4"), ("sample", "i4")] + [(name, "f8") for name in ("x", "y", "heading", "length", "width")]
)


@dataclass(frozen=True, kw_only=True)
class Replay:
    """S samples in world coordinates. A failed run stops where it failed."""

    time_s: np.ndarray  # [S] from the scenario's start
    ego: np.ndarray  # [S, 5] the rear axle's x, y and heading, then its speed and acceleration along the heading
    human: np.ndarray  # [S, 5] the same for the logged drive
    vehicle: Vehicle
    plans: np.ndarray  # [P, 17, 2] the rear axle's planned path at each sample; P < S if the planner failed
    ttc: np.ndarray  # [S] time to collision; inf if there is none
    boxes: np.ndarray  # SEEN_BOX (x and y of the centre), by track and then by sample
    track_names: list[str]
    track_kinds: np.ndarray  # [T] positions in KINDS of scene/traffic.py
    lights: np.ndarray  # [L, 3] sample, segment, state (GREEN, YELLOW, RED or UNKNOWN)
    route: np.ndarray  # the segments of the route's blocks, in driving order
    shapes: list[Shape]  # the map nearby


def view_of(scenario: Scenario, rollout: Rollout) -> list[float]:
    """The least and greatest x and y that a replay shows."""
    human = scenario.expert[:, :2]
    low, high = human.min(axis=0), human.max(axis=0)
    ego = np.fmax(np.fmin(rollout.ego[:, :2], high + STRAY_M), low - STRAY_M)
    both = np.concatenate([human, ego])
    return np.round([*both.min(axis=0) - VIEW_M, *both.max(axis=0) + VIEW_M]).tolist()


def pack_replay(scenario: Scenario, rollout: Rollout, ttc: np.ndarray | None) -> bytes:
    samples, columns, map = len(rollout.ego), [0, 1, 2, VX, AX], scenario.map
    counts = rollout.plans.counts[rollout.plans.counts > 0]  # only a failed run's last sample has none
    picks = np.rint(np.linspace(0, 1, PLAN_POINTS) * (counts[:, None] - 1)).astype(np.int64)
    route = [map.links[start:stop] for start, stop in map.blocks["segments"][scenario.route].tolist()]
    return pack(
        {
            "time_us": rollout.time_us,
            "ego": quantised(rollout.ego[:, columns], FINE),
            "human": quantised(scenario.expert[:samples, columns], MILLIRADIAN),
            "vehicle": quantised(np.array(scenario.vehicle.size), FINE),
            "plans": quantised(rollout.plans.poses[np.arange(len(picks))[:, None], picks, :2]),
            "ttc": quantised(np.full(samples, NEVER_S) if ttc is None else np.minimum(ttc, NEVER_S)),
            "boxes": _boxes_by_track(rollout.traffic, rollout.ego[:, :2].copy()),
            "track_names": np.frombuffer(b"\0".join(scenario.track_names.tolist()), np.int8),
            "track_kinds": scenario.traffic.kinds.view(np.int8),
            "lights": _lights(rollout.traffic, samples),
            "route": np.concatenate([map.links[:0], *route]),
        }
    )


def unpack_replay(blob: bytes, shapes: list[Shape]) -> Replay:
    arrays = unpack(blob)
    units = [1, 1, CENTIMETRE, CENTIMETRE, MILLIRADIAN, CENTIMETRE, CENTIMETRE]
    ttc, kinds = arrays["ttc"] * CENTIMETRE, arrays["track_kinds"]
    return Replay(
        time_s=(arrays["time_us"] - arrays["time_us"][:1]) / 1e6,
        ego=arrays["ego"] * FINE,
        human=arrays["human"] * MILLIRADIAN,
        vehicle=Vehicle(*(arrays["vehicle"] * FINE).tolist()),
        plans=arrays["plans"] * CENTIMETRE,
        ttc=np.where(ttc < NEVER_S - 1, ttc, np.inf),
        boxes=np.asarray(np.rec.fromarrays((arrays["boxes"] * units).T, SEEN_BOX)),
        track_names=arrays["track_names"].tobytes().decode(errors="replace").split("\0")[: len(kinds)],
        track_kinds=kinds,
        lights=arrays["lights"],
        route=arrays["route"],
        shapes=shapes,
    )


def _lights(traffic: Traffic, samples: int) -> np.ndarray:
    spans = traffic.frames["lights"][PAST : PAST + samples]
    counts = spans[:, 1] - spans[:, 0]
    lights = traffic.lights[np.arange(counts.sum()) + np.repeat(spans[:, 1] - np.cumsum(counts), counts)]
    return np.column_stack([np.repeat(np.arange(samples, dtype=np.int32), counts), lights["segment"], lights["state"]])


@kernel
def _boxes_by_track(traffic: Traffic, ego: np.ndarray) -> np.ndarray:
    """[n, 7] int32: the fields of SEEN_BOX, in centimetres and milliradians, for the boxes near each sample's ego."""
    places = np.zeros(len(traffic.kinds) + 1, np.int64)
    rows = np.empty((0, 7), np.int32)
    for counting in (True, False):
        for sample in range(len(ego)):
            frame = traffic.frames[PAST + sample]
            for i in range(frame["boxes"][0], frame["boxes"][1]):
                box = traffic.boxes[i]
                x, y, track = frame["x"] + box["x"], frame["y"] + box["y"], box["track"]
                if not (x - ego[sample, 0]) ** 2 + (y - ego[sample, 1]) ** 2 < VIEW_M**2:
                    continue
                if counting:
                    places[track + 1] += 1
                    continue
                row = places[track]
                places[track] += 1
                rows[row, 0], rows[row, 1] = track, sample
                rows[row, 2], rows[row, 3] = np.rint(x / CENTIMETRE), np.rint(y / CENTIMETRE)
                rows[row, 4] = np.rint(box["heading"] / MILLIRADIAN)
                rows[row, 5], rows[row, 6] = np.rint(box["length"] / CENTIMETRE), np.rint(box["width"] / CENTIMETRE)
        if counting:
            places = np.cumsum(places)
            rows = np.empty((places[-1], 7), np.int32)
    return rows
