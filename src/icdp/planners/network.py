"""Driving with a network, whatever runs it: choose the scene, draw the noise, and put the plan in the world."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numba import int64

from icdp.features.arrays import Capacity, Scene, blank_scenes, map_arrays
from icdp.features.choose import choose_scene
from icdp.features.frame import to_world
from icdp.scene.kernels import across_cores, inner, kernel, typed_list
from icdp.scene.map import Map
from icdp.scene.traffic import Traffic
from icdp.sim.planner import BatchPlanner, Mission, Observations, Plans, plans_from_now

Policy = Callable[[Scene, np.ndarray], np.ndarray]
"""From B scenes and unit noise [B, steps, size] to poses [B, H, 3] in each ego's frame."""


class NetworkPlanner(BatchPlanner):
    def __init__(self, policy: Policy, capacity: Capacity, noise_shape: tuple[int, int]) -> None:
        self.policy, self.capacity, self.noise_shape = policy, capacity, noise_shape

    def start(self, missions: Sequence[Mission]) -> None:
        self._maps = typed_list(mission.map for mission in missions)
        self._routes = typed_list(np.array(mission.route, np.int32) for mission in missions)
        self._vehicles = np.array([mission.vehicle.size for mission in missions], np.float64)
        self._seeds = np.array([(mission.seed, mission.start_time_us) for mission in missions], np.int64)

    def plan(self, observations: Observations) -> Plans:
        return plans_from_now(observations, self.futures(observations, 1)[:, 0])

    def futures(self, observations: Observations, count: int) -> np.ndarray:
        """World poses [B, count, H, 3] from 0.1 s on. The first has the same noise whatever the count."""
        rows, (steps, size) = np.flatnonzero(observations.active), self.noise_shape
        noise = seeded_noise(self._seeds[rows], observations.step, count * steps, size)
        poses = self.sample(self.scenes(observations), noise.reshape(len(rows), count, steps, size))
        futures = np.zeros((len(observations.active), *poses.shape[1:]))
        futures[rows] = to_world(observations.ego[rows, -1:, :3], poses)
        return futures

    def sample(self, scenes: Scene, noise: np.ndarray) -> np.ndarray:
        """Poses [B, K, H, 3] in each ego's frame, from noise [B, K, steps, size]."""
        batch, count, *shape = noise.shape
        repeated = map_arrays(lambda array: array.repeat(count, axis=0), scenes)
        return self.policy(repeated, noise.reshape(-1, *shape)).reshape(batch, count, -1, 3)

    def scenes(self, observations: Observations) -> Scene:
        """The network's input for each active scenario."""
        rows = np.flatnonzero(observations.active)
        scenes = blank_scenes(len(rows), self.capacity)
        world = self._maps, self._routes, observations.traffic_list, observations.now
        egos = observations.ego[:, -1].copy(), self._vehicles
        across_cores(_choose_scenes, len(rows), rows, *world, *egos, self.capacity.radius_m, scenes)
        return scenes


@kernel
def _choose_scenes(
    start: int,
    stop: int,
    rows: np.ndarray,
    maps: list[Map],
    routes: list[np.ndarray],
    traffic: list[Traffic],
    now: int,
    egos: np.ndarray,
    vehicles: np.ndarray,
    radius: float,
    out: Scene,
) -> None:
    stride, own_track = int64(1), int64(-1)  # as literals, they would have Numba build the featuriser again
    for i in range(start, stop):
        b = rows[i]
        choose_scene(maps[b], routes[b], traffic[b], now, stride, own_track, egos[b], vehicles[b], radius, out, i)


@kernel
def seeded_noise(seeds: np.ndarray, step: int, steps: int, size: int) -> np.ndarray:
    """Unit normal noise [B, steps, size] that depends only on each row's (seed, start time) and the step.

    So a score does not depend on the batch. It is SplitMix64 with the Box–Muller transform, which is easy to port.
    """
    noise = np.empty((len(seeds), steps * size), np.float32)
    for row in range(len(seeds)):
        key = _mix(_mix(_mix(np.uint64(0), seeds[row, 0]), seeds[row, 1]), step)
        for i in range(steps * size):
            radius = math.sqrt(-2 * math.log(1 - (_mix(key, 2 * i) >> np.uint64(11)) / 2.0**53))
            noise[row, i] = radius * math.cos(2 * math.pi * (_mix(key, 2 * i + 1) >> np.uint64(11)) / 2.0**53)
    return noise.reshape(len(seeds), steps, size)


@inner
def _mix(key: np.uint64, number: int) -> np.uint64:
    z = key + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
