"""Driving and scoring one batch of scenarios. This is what a worker does, here or on another machine."""

import io
import json
import threading
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from icdp.evaluation.outcome import OK, Outcome, explain
from icdp.evaluation.replay import pack_replay, view_of
from icdp.evaluation.result import OUTCOMES, replay_name
from icdp.interplan.sets import Loader
from icdp.planners.choose import LOG, PlannerSpec
from icdp.planners.degraded import Degradation, simulate_degraded
from icdp.planners.simple import LogPlanner
from icdp.scene.scenario import Scenario
from icdp.scene.vehicle import Vehicle
from icdp.sim.loop import Rollout
from icdp.sim.planner import BatchPlanner
from icdp.sim.score import Score, metric_names, score
from icdp.store.index import LogEntry
from icdp.store.reader import Store
from icdp.store.scenarios import Choice

LONGEST_STATUS = 400

_kept = threading.local()  # a worker opens the store and builds the planner once, not for every batch


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What all the batches of one evaluation share."""

    id: str  # differs between evaluations
    store: Path
    planner: PlannerSpec
    load: Loader
    modes: tuple[str, ...]
    vehicle: Vehicle | None
    degradation: Degradation
    seed: int


def run_batch(setup: Setup, choices: dict[int, Choice]) -> bytes:
    """A part of a result: the outcomes and replays of some scenarios, given by their numbers, in every mode."""
    store = _open(setup)
    scenarios = {number: setup.load(store, choice, setup.vehicle) for number, choice in choices.items()}
    planner = _planner(setup, list(scenarios.values()))
    content, outcomes = io.BytesIO(), []
    with zipfile.ZipFile(content, "w") as part:
        for mode in setup.modes:
            for (number, scenario), rollout in zip(
                scenarios.items(), _drive(setup, list(scenarios.values()), planner, mode), strict=True
            ):
                verdict, status = _judge(scenario, rollout)
                entry = store.logs[scenario.log]
                outcomes.append(_outcome(setup, entry, scenario, rollout, verdict, status, mode, number))
                replay = pack_replay(scenario, rollout, verdict.ttc if verdict else None)
                part.writestr(zipfile.ZipInfo(replay_name(number, mode)), replay)
        part.writestr(zipfile.ZipInfo(OUTCOMES), json.dumps([vars(outcome) for outcome in outcomes], allow_nan=False))
    return content.getvalue()


def release() -> None:
    """Let go of this thread's planner, which may hold a GPU's memory."""
    vars(_kept).clear()


def _open(setup: Setup) -> Store:
    if getattr(_kept, "id", None) != setup.id:
        release()
        _kept.store, _kept.id = Store(setup.store), setup.id
    _kept.store.release()
    return _kept.store


def _planner(setup: Setup, scenarios: Sequence[Scenario]) -> BatchPlanner:
    if (setup.planner.kind, setup.planner.name) == ("built-in", LOG):
        return LogPlanner(scenarios)
    if not hasattr(_kept, "planner"):
        _kept.planner = setup.planner.make()
    return _kept.planner


def _drive(setup: Setup, scenarios: Sequence[Scenario], planner: BatchPlanner, mode: str) -> list[Rollout]:
    groups = [scenarios] if setup.planner.lock_step else [[scenario] for scenario in scenarios]
    conditions = mode, setup.seed, setup.degradation
    return [rollout for group in groups for rollout in simulate_degraded(group, planner, *conditions)]


def _judge(scenario: Scenario, rollout: Rollout) -> tuple[Score | None, str]:
    if rollout.failure:
        return None, rollout.failure
    try:
        return score(scenario, rollout), OK
    except (ArithmeticError, LookupError, ValueError) as error:
        return None, f"the drive could not be scored: {type(error).__name__}: {error}"


def _outcome(
    setup: Setup,
    entry: LogEntry,
    scenario: Scenario,
    rollout: Rollout,
    verdict: Score | None,
    status: str,
    mode: str,
    number: int,
) -> Outcome:
    drives = setup.planner.drives
    return Outcome(
        token=scenario.token,
        log=scenario.log,
        type=scenario.type,
        mode=mode,
        status=" ".join(status.split())[:LONGEST_STATUS].encode(errors="replace").decode(),
        metrics=verdict.metrics if verdict else dict.fromkeys(metric_names(scenario), 0.0),
        score=verdict.score if verdict else 0.0,
        events=explain(scenario, verdict) if verdict else [],
        unjudged=list(verdict.unjudged) if verdict else [],
        drive=entry.drive,
        role=entry.role,
        overlap=entry.role == "train" if drives is None else entry.is_among(drives, setup.planner.recordings),
        seconds=int(scenario.time_us[-1 if rollout.failure else len(rollout.ego)] - scenario.time_us[0]) / 1e6,
        route_fault=scenario.route_fault,
        map_name=entry.map_name,
        view=view_of(scenario, rollout),
        number=number,
    )
