"""Cutting transitions from logs as they are needed (Appendix B.1). Nothing is cached, so any setting may change."""

from typing import NamedTuple

import numpy as np
from numba import boolean, int64

from icdp.errors import IcdpError
from icdp.features.arrays import Objects, Scene, blank_objects, blank_scenes
from icdp.features.choose import choose_scene
from icdp.features.frame import make_pose
from icdp.features.objects import choose_objects, follow_objects
from icdp.model.architecture import chunk_basis
from icdp.scene.kernels import across_cores, kernel
from icdp.scene.log import HEADING, VX, X, Y
from icdp.scene.map import Map
from icdp.training.chunks import DRAWS, Perturbation, follow_chunk, logged_path, perturb, project_path
from icdp.training.corpus import Corpus
from icdp.training.recording import Recording, state_row
from icdp.training.reward import OUTCOME, Reward, score_path
from icdp.training.reward_inputs import survey_road
from icdp.training.settings import Settings


class Transitions(NamedTuple):
    """B transitions, the first C of them unperturbed. Without a critic, the last two have no rows."""

    moments: np.ndarray  # [B] MOMENT
    starts: np.ndarray  # [B, 4] the ego's world pose and speed, perturbed or not
    scene: Scene
    chunk: np.ndarray  # [B, H, 3] x, y, heading in the ego's frame, projected on the basis
    outcome: np.ndarray  # [B] OUTCOME; without a critic, only the perturbed are scored
    next_scene: Scene  # H steps on, in the ego's frame at that time
    futures: Objects  # [C] the agents nearest the ego now. Choosing them by any chunk would give the label away


class Cutter:
    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self.corpus, self.settings, self._basis = corpus, settings, chunk_basis(settings.architecture)

    def cut(self, moments: np.ndarray, draws: np.ndarray | None = None, *, for_critic: bool = True) -> Transitions:
        """One transition for each MOMENT. The last len(draws) are perturbed, by `draws` [P, DRAWS] in ±1."""
        settings, count = self.settings, len(moments)
        draws = np.zeros((0, DRAWS)) if draws is None else np.ascontiguousarray(draws)
        assert draws.shape[1] == DRAWS  # the kernel checks no bounds
        horizon, agents = settings.architecture.horizon, settings.architecture.support_agents
        out = Transitions(
            np.ascontiguousarray(moments),
            np.zeros((count, 4)),
            blank_scenes(count, settings.capacity),
            np.zeros((count, horizon, 3), np.float32),
            np.zeros(count, OUTCOME),
            blank_scenes(count if for_critic else 0, settings.capacity),
            blank_objects(count - len(draws) if for_critic else 0, agents, horizon),
        )
        # Perturbed rows cost more, so each core takes its share of both kinds.
        rows = np.argsort(np.arange(count) % 64, kind="stable")
        logs = self.corpus.recordings, self.corpus.maps
        rules = self._basis, settings.capacity.radius_m, settings.perturbation, settings.reward
        across_cores(_cut, count, rows, *logs, draws, *rules, out)
        self._check(out)
        return out

    def replay(self, cut: Transitions, chunks: np.ndarray) -> np.ndarray:
        """[B, K] OUTCOME of any chunks [B, K, H, 3] from the first B starts, against what the others did in the log."""
        out = np.zeros(chunks.shape[:2], OUTCOME)
        logs = self.corpus.recordings, self.corpus.maps
        arrays = cut.moments, cut.starts, np.ascontiguousarray(chunks, np.float32)
        across_cores(_replay, len(chunks), *logs, *arrays, self._basis, self.settings.reward, out)
        return out

    def _check(self, out: Transitions) -> None:
        """Ingest refuses values that are not finite, so one here means a damaged store."""
        parts = {"the ego's state": out.scene.ego, "the ego's path": out.chunk, "the reward": out.outcome["reward"]}
        for part, values in (parts | {"an agent's state": out.scene.agents.states}).items():
            if not (finite := np.isfinite(values.sum(axis=tuple(range(1, values.ndim))))).all():
                moment = out.moments[np.argmin(finite)]
                name = self.corpus.entries[moment["log"]].name
                raise IcdpError(f"log {name}, frame {moment['frame']}: {part} is not finite; ingest this log again")


@kernel
def _cut(
    start: int,
    stop: int,
    rows: np.ndarray,
    logs: list[Recording],
    maps: list[Map],
    draws: np.ndarray,
    basis: np.ndarray,
    radius: float,
    perturbation: Perturbation,
    reward: Reward,
    out: Transitions,
) -> None:
    moments, clean, whole = out.moments, len(out.moments) - len(draws), len(out.next_scene.ego) > 0
    for i in range(start, stop):
        row = rows[i]
        log, map, now = logs[moments[row]["log"]], maps[moments[row]["map"]], int64(moments[row]["frame"])
        route, vehicle, first = _locate(log, moments[row])
        driver = log.drivers[moments[row]["driver"]]
        track, state = int64(driver["track"]), log.states[first].copy()
        path = logged_path(log.states, first, log.stride, len(basis))
        project_path(path, basis, out.chunk[row])

        if whole or row >= clean:
            road = logged_road = survey_road(map, route, vehicle, path)
            if row >= clean:
                path = logged_path(log.states, first, log.stride, len(basis))
                perturb(path, state, draws[row - clean], perturbation)
                project_path(path, basis, out.chunk[row])
                road = survey_road(map, route, vehicle, path)
            score_path(log, driver, now, path, state[VX], road, logged_road, reward, out.outcome[row])

        for column in (X, Y, HEADING, VX):
            out.starts[row, column] = state[column]
        choose_scene(map, route, log.traffic, now, log.stride, track, state, vehicle, radius, out.scene, row)
        if whole:
            later = len(basis) * log.stride
            after = log.states[first + later]
            choose_scene(
                map, route, log.traffic, now + later, log.stride, track, after, vehicle, radius, out.next_scene, row
            )
        if whole and row < clean:
            pose = make_pose(state[X], state[Y], state[HEADING])
            tracks = choose_objects(log.traffic, now, track, pose, radius, boolean(False), out.futures, row)
            follow_objects(log.traffic, tracks, now, int64(1), log.stride, pose, out.futures, row)


@kernel
def _replay(
    start: int,
    stop: int,
    logs: list[Recording],
    maps: list[Map],
    moments: np.ndarray,
    starts: np.ndarray,
    chunks: np.ndarray,
    basis: np.ndarray,
    reward: Reward,
    out: np.ndarray,
) -> None:
    for row in range(start, stop):
        log, map, now = logs[moments[row]["log"]], maps[moments[row]["map"]], int64(moments[row]["frame"])
        route, vehicle, first = _locate(log, moments[row])
        driver = log.drivers[moments[row]["driver"]]
        path = logged_path(log.states, first, log.stride, len(basis))
        project_path(path, basis, np.empty((len(basis), 3), np.float32))
        logged_road = survey_road(map, route, vehicle, path)
        path[0, 0], path[0, 1], path[0, 2] = starts[row, X], starts[row, Y], starts[row, HEADING]
        for k in range(chunks.shape[1]):
            follow_chunk(chunks[row, k], path)
            road = survey_road(map, route, vehicle, path)
            score_path(log, driver, now, path, starts[row, VX], road, logged_road, reward, out[row, k])


@kernel
def _locate(log: Recording, moment: np.void) -> tuple[np.ndarray, np.ndarray, int]:
    """A moment's route, its vehicle, and its row in `states`."""
    driver, span = log.drivers[moment["driver"]], log.legs[moment["leg"]]["route"]
    size, row = driver["vehicle"], state_row(driver, int64(moment["frame"]))
    return log.routes[span[0] : span[1]], np.array((size[0], size[1], size[2], size[3])), row
