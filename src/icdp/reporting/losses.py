"""Where the points went: each lost point is put down to a metric and a cause, and they add up to the whole loss."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from icdp.evaluation.outcome import OK, Outcome
from icdp.interplan.families import FAMILIES
from icdp.reporting.runs import Planner
from icdp.reporting.style import FAILED, OTHER, label
from icdp.sim.long_tail import LANE_CHANGES
from icdp.sim.score import ALL_METRICS, WEIGHTS, rule_of

USUAL_WEIGHT = fmean(WEIGHTS.values())  # for a metric of another benchmark


class Cause(NamedTuple):
    metric: str
    text: str
    time_s: float | None
    lost: float  # of a score of 1


class Loss(NamedTuple):
    """A planner's loss to one metric in one mode."""

    lost: float  # of the mean score
    scenarios: int  # those in which it cost something


class TypeRow(NamedTuple):
    type: str
    scenarios: int
    scores: list[float | None]  # for each planner


def lost_by_metric(outcome: Outcome) -> dict[str, float]:
    """The gates take their share first, and the weighted metrics only lose what the gates left."""
    if outcome.status != OK:
        return {FAILED: 1 - outcome.score}
    if outcome.score >= 1:
        return {}
    rule = rule_of(outcome.metrics)
    gates = {name: 1 - value for name, value in outcome.metrics.items() if name in rule.gates}
    weights = {name: rule.weights.get(name, USUAL_WEIGHT) for name in outcome.metrics if name not in rule.gates}
    passed, whole = math.prod(1 - short for short in gates.values()), sum(weights.values())
    blame = {name: (1 - passed) * short / sum(gates.values()) for name, short in gates.items() if short > 0}
    blame |= {name: passed * weight * (1 - outcome.metrics[name]) / whole for name, weight in weights.items()}
    blame = {name: share for name, share in blame.items() if share > 0} or {OTHER: 1.0}
    # Under nuPlan's and interPlan's rules the shares already add up. Under another they are stretched to.
    stretch = (1 - outcome.score) / sum(blame.values())
    return {name: share * stretch for name, share in blame.items()}


def causes_of(outcome: Outcome) -> list[Cause]:
    """The costliest first, and then the earliest. A metric's whole loss goes to its first event."""
    lost = lost_by_metric(outcome)
    events = sorted(outcome.events, key=lambda event: math.inf if event.time_s is None else event.time_s)
    causes = [Cause(event.metric, event.text, event.time_s, lost.pop(event.metric, 0.0)) for event in events]
    for name, share in lost.items():
        text = f"the run failed: {outcome.status}" if name == FAILED else f"fell short on {label(name).lower()}"
        causes.append(Cause(name, text, None, share))
    return sorted(causes, key=lambda cause: -cause.lost)


def metric_names(planners: Sequence[Planner]) -> list[str]:
    """nuPlan's and interPlan's in their usual order, and then any others."""
    found = {name for planner in planners for run in planner.runs for o in run.outcomes.values() for name in o.metrics}
    return [name for name in ALL_METRICS if name in found] + sorted(found - set(ALL_METRICS))


def mean_losses(planner: Planner, mode: str) -> dict[str, Loss]:
    keys = planner.scores_in(mode)
    lost, where = defaultdict[str, float](float), defaultdict(set)
    for key in keys:
        for _, outcome in planner.outcomes[key]:
            for name, share in lost_by_metric(outcome).items():
                lost[name] += share / len(planner.outcomes[key]) / len(keys)
                where[name].add(key)
    return {name: Loss(share, len(where[name])) for name, share in lost.items()}


def mean_metrics(planner: Planner, mode: str) -> dict[str, float]:
    """Each over the scenarios that have it."""
    totals, scenarios = defaultdict[str, float](float), defaultdict[str, float](float)
    for key in planner.scores_in(mode):
        share = 1 / len(planner.outcomes[key])
        for _, outcome in planner.outcomes[key]:
            for name, value in outcome.metrics.items():
                totals[name] += share * value
                scenarios[name] += share
    return {name: total / scenarios[name] for name, total in totals.items()}


def scores_by_family(planner: Planner) -> dict[str, list[float]]:
    """Those of its interPlan scenarios."""
    scores = defaultdict(list)
    for key, ((_, outcome), *_) in planner.outcomes.items():
        if LANE_CHANGES in outcome.metrics and outcome.type in FAMILIES:
            scores[outcome.type].append(planner.scores[key])
    return scores


def scores_by_type(planners: Sequence[Planner], mode: str) -> list[TypeRow]:
    """The types that cost the most points come first."""
    types = {key: own[0][1].type for p in reversed(planners) for key, own in p.outcomes.items() if key[1] == mode}
    scores: dict[str, list[list[float]]] = {name: [[] for _ in planners] for name in sorted(set(types.values()))}
    for column, planner in enumerate(planners):
        for key, score in planner.scores_in(mode).items():
            scores[types[key]][column].append(score)
    counts = Counter(types.values())
    order = sorted(scores, key=lambda name: sum(sum(own) - len(own) for own in scores[name]))
    return [TypeRow(name, counts[name], [fmean(own) if own else None for own in scores[name]]) for name in order]
