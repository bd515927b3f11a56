"""What came of one scenario in one mode, with the cause of each lost point in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from icdp.scene.scenario import Scenario
from icdp.scene.traffic import KINDS
from icdp.sim.long_tail import LANE_CHANGES, PAST_CONES, PAST_VEHICLES, PAST_WALKERS, LaneChanges
from icdp.sim.score import LEAST_TTC_S, Score

OK = "ok"
_COLLISIONS = {"stopped_track": "collision with a standing", "active_front": "front collision with a"}
_OBSTACLES = {PAST_CONES: "the roadworks", PAST_VEHICLES: "the stopped vehicle", PAST_WALKERS: "the jaywalker"}
_UNITS = {"acceleration": "m/s²", "jerk": "m/s³", "yaw rate": "rad/s", "yaw acceleration": "rad/s²"}


class Event(NamedTuple):
    metric: str  # the one that it cost
    text: str  # such as "at-fault front collision with a vehicle at 6.2 s"
    time_s: float | None = None  # None for what is judged over the whole drive
    track: int | None = None  # the other road user, as the replay numbers it


@dataclass(frozen=True, kw_only=True)
class Outcome:
    token: str
    log: str
    type: str
    mode: str
    status: str  # OK, or why the run failed
    metrics: dict[str, float]  # all 0 if it failed
    score: float
    events: list[Event]
    unjudged: list[str]  # metrics that the map gave nothing to go on; they count as 1
    drive: str
    role: str
    overlap: bool  # whether the planner was, or may have been, trained on this drive
    seconds: float
    route_fault: str
    map_name: str
    view: list[float]  # the least and greatest x and y that its replay shows
    number: int  # its scenario's place in the result's list


def outcome_from_json(fields: dict[str, Any]) -> Outcome:
    return Outcome(events=[Event(*event) for event in fields.pop("events")], **fields)


def explain(scenario: Scenario, score: Score) -> list[Event]:
    """An event for each cause of a lost point, the gravest metric first."""
    time_s = (scenario.time_us - scenario.time_us[0]) / 1e6
    events = []
    for metric, text, sample, track in _causes(scenario, score):
        if score.metrics[metric] < 1:
            when = None if sample is None else round(float(time_s[sample]), 3)
            events.append(Event(metric, text if when is None else f"{text} at {when:.1f} s", when, track))
    return events


def _causes(scenario: Scenario, score: Score) -> Iterator[tuple[str, str, int | None, int | None]]:
    """Metric, words, sample and track of whatever may have cost a point."""
    for collision in score.collisions:
        if collision.at_fault:
            what = KINDS[scenario.traffic.kinds[collision.track]].replace("czone", "roadworks").replace("_", " ")
            words = f"at-fault {_COLLISIONS.get(collision.kind, 'side collision with a')} {what}"
            yield "no_ego_at_fault_collisions", words, collision.sample, collision.track
    yield "drivable_area_compliance", "left the road", score.off_road_sample, None
    wrong_way = f"drove {score.wrong_way_m:.1f} m against the lane within a second"
    yield "driving_direction_compliance", wrong_way, score.wrong_way_sample, None
    whose = "reference" if scenario.staging else "human"
    progress = f"covered {score.ego_progress:.1f} m of the {whose}'s {score.expert_progress:.1f} m"
    for metric in _OBSTACLES.keys() & score.metrics.keys():
        yield metric, f"did not get past {_OBSTACLES[metric]}: {progress}", None, None
    yield "ego_is_making_progress", f"made too little progress: {progress}", None, None
    if score.metrics["ego_is_making_progress"]:
        yield "ego_progress_along_expert_route", progress, None, None
    if score.lane_changes:
        yield LANE_CHANGES, _lanes_in_words(score.lane_changes), None, None
    closest = int(np.argmax(score.ttc <= LEAST_TTC_S))
    yield "time_to_collision_within_bound", f"time to collision fell to {score.ttc[closest]:.1f} s", closest, None
    fastest = int(score.overspeed.argmax())
    yield "speed_limit_compliance", f"{score.overspeed[fastest]:.1f} m/s over the speed limit", fastest, None
    for breach in score.discomfort:
        unit = _UNITS.get(breach.signal) or _UNITS[breach.signal.split()[-1]]
        words = f"{breach.signal} of {breach.value:.2f} {unit} (the bound is {breach.bound:.2f})"
        yield "ego_is_comfortable", words, breach.sample, None


def _lanes_in_words(changes: LaneChanges) -> str:
    if changes.at_start is None:
        return "no lane change leads from the first lane to the goal's, so interPlan's constant stands in"
    if changes.at_end is None:
        return "ended in a lane that is not beside the goal's"
    began = f"{changes.at_start} away" if changes.at_start else "in it"
    return f"ended {changes.at_end} lane{'s' * (changes.at_end > 1)} from the goal's, having started {began}"
