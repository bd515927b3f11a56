"""A whole step of the vehicle's runtime at the paper's size: taking input, features, the network and the checks."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from icdp.commands.benchmarks.row import Row
from icdp.commands.export import export
from icdp.deploy.ring_road import RADIUS_M, SPEED_M_S, RingRoad
from icdp.deploy.runtime import Detection, Runtime
from icdp.errors import IcdpError
from icdp.model.actor import Actor
from icdp.model.weights import DRIVER, save_checkpoint
from icdp.planners.learned import LearnedPlanner
from icdp.scene.traffic import STEP_S
from icdp.scene.vehicle import TRUCK
from icdp.sim.planner import BatchPlanner
from icdp.training.settings import PRESETS

WARM_STEPS, STEPS = 50, 1000
BASELINE = "the same step with the network in PyTorch, measured"


def measure(folder: Path) -> Iterator[Row]:
    checkpoint, model = folder / "paper.safetensors", folder / "paper.onnx"
    write_untrained(checkpoint)
    export(checkpoint, model)
    exported, plain = step_times(model, STEPS), step_times(LearnedPlanner(checkpoint, "cpu"), STEPS // 4)
    for words, rank in (("median", 50), ("99th percentile", 99)):
        ours, theirs = (1000 * float(np.percentile(times, rank)) for times in (exported, plain))
        yield Row(f"Runtime step, paper size, 100 objects, {words}", ours, "ms", theirs, BASELINE)
    slowest = 1000 * float(np.percentile(step_times(model, STEPS // 4, refine=True), 99))
    yield Row("Runtime step, refined, paper size, every candidate judged, 99th percentile", slowest, "ms")


def step_times(planner: Path | BatchPlanner, steps: int, refine: bool = False) -> list[float]:
    """Every array that the network takes is full, and every step must give a plan."""
    road, times = RingRoad(lanes=8, objects=100), []
    runtime = Runtime(planner, road.map, road.route(laps=steps // 600 + 2), TRUCK, refine=refine)
    for step in range(WARM_STEPS + steps):
        time_us, ego, objects, lights = road.messages(step)
        objects += [_in_the_way(road, step)] * refine  # else the first plan would do, and no other be judged
        start = time.perf_counter()
        runtime.feed_ego(time_us, ego)
        runtime.feed_objects(time_us, objects)
        runtime.feed_lights(time_us, lights)
        trajectory = runtime.plan(time_us)
        times.append(time.perf_counter() - start)
        if trajectory.stop:
            raise IcdpError(f"the runtime stopped at step {step}, so its time is not a plan's: {trajectory.stop}")
    return times[WARM_STEPS:]


def _in_the_way(road: RingRoad, step: int) -> Detection:
    """A standing car, where the ego will be in three seconds."""
    ahead = road.messages(step + 30)[1]
    return Detection("in the way", "vehicle", ahead.x, ahead.y, ahead.heading, 4.6, 1.9, 0.0, 0.0)


def write_untrained(path: Path, preset: str = "paper") -> None:
    """Random weights cost the same. Its plans are scaled to lie near the ring, so that they pass every check."""
    settings = PRESETS[preset]
    actor = Actor(settings.architecture, settings.capacity)
    angles = SPEED_M_S * STEP_S * torch.arange(1, settings.architecture.horizon + 1) / RADIUS_M
    actor.space.fit(torch.stack([RADIUS_M * angles.sin(), RADIUS_M * (1 - angles.cos()), angles], dim=-1)[None])
    facts = {"method": "bc", "preset": preset, "seed": 0, "update": 0, "drives": [], "sources": []}
    weights = {DRIVER + name: tensor for name, tensor in actor.state_dict().items()}
    save_checkpoint(path, weights, facts | {"settings": settings.flat(), "vehicle": TRUCK.facts()})
