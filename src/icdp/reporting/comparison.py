"""Which planner is better, whether that is more than noise, and what a reader must know before quoting it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, stdev
from typing import NamedTuple

from icdp.evaluation.outcome import OK
from icdp.evaluation.published import PUBLISHED, Published
from icdp.evaluation.statistics import Estimate, estimate, paired_difference
from icdp.interplan.sets import CAVEATS
from icdp.planners.choose import LOG
from icdp.reporting.losses import Loss, mean_losses, mean_metrics
from icdp.reporting.runs import Key, Planner, Run
from icdp.reporting.style import counted, label, points

ALL_PAIRS_UP_TO = 4  # planners; with more, the first is set against each of the others
CLEAR, NOISE, SEEDS, UNKNOWN = "more than noise", "within noise", "within the runs' spread", "too few logs to tell"
T_QUANTILES = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26)  # Student's 97.5 % point, by degrees of freedom


class Standing(NamedTuple):
    planner: Planner
    score: Estimate  # of the scenarios' means over its runs
    runs: list[float]  # each run's own score
    metrics: dict[str, float]  # the mean of each
    losses: dict[str, Loss]  # by metric

    @property
    def spread(self) -> float | None:
        """The standard deviation between its runs."""
        return stdev(self.runs) if len(self.runs) > 1 else None


class Difference(NamedTuple):
    """On the scenarios that both have."""

    ahead: Planner
    behind: Planner
    gap: Estimate
    verdict: str


@dataclass(frozen=True)
class Comparison:
    """In one mode."""

    mode: str
    standings: list[Standing]  # best first
    differences: list[Difference]
    headline: str


def compare(planners: Sequence[Planner]) -> list[Comparison]:
    modes = sorted({mode for planner in planners for _, mode in planner.scores})
    return [_compare([planner for planner in planners if planner.scores_in(mode)], mode) for mode in modes]


def _compare(planners: Sequence[Planner], mode: str) -> Comparison:
    drives = {key: own[0][1].drive for planner in reversed(planners) for key, own in planner.outcomes.items()}
    standings = sorted((_standing(planner, mode, drives) for planner in planners), key=lambda own: -own.score.mean)
    # `log` is handed the future, so it is a yardstick and no contender. Nor is a planner under a handicap.
    contenders = [own for own in standings if own.planner.runs[0].name != LOG and not own.planner.runs[0].degradation]
    leaders = tuple((contenders if len(contenders) > 1 else standings)[:2])
    differences = {
        pair: _difference(*pair, mode, drives)
        for pair in combinations([own.planner for own in standings], 2)
        if len(planners) <= ALL_PAIRS_UP_TO or planners[0] in pair or pair == tuple(own.planner for own in leaders)
    }
    headline = _headline(leaders, differences.get((leaders[0].planner, leaders[-1].planner)), len(contenders) > 2)
    above = standings[: standings.index(leaders[-1])]
    if any(own.planner.runs[0].name == LOG and own not in leaders for own in above):
        headline = f"Apart from {LOG}, {headline}"
    return Comparison(mode, standings, [own for own in differences.values() if own], headline)


def _standing(planner: Planner, mode: str, drives: dict[Key, str]) -> Standing:
    scores = planner.scores_in(mode)
    mean = estimate(list(scores.values()), [drives[key] for key in scores])
    return Standing(
        planner, mean, _run_scores(planner.runs, list(scores)), mean_metrics(planner, mode), mean_losses(planner, mode)
    )


def _run_scores(runs: Sequence[Run], keys: Sequence[Key]) -> list[float]:
    scores = ([run.outcomes[key].score for key in keys if key in run.outcomes] for run in runs)
    return [fmean(own) for own in scores if own]


def _seed_scores(planner: Planner, keys: Sequence[Key]) -> list[float]:
    """The checkpoints of one seed are not independent, so where there are several seeds each counts once."""
    by_seed = defaultdict[object, list[float]](list)
    for run in planner.runs:
        by_seed[run.seed] += _run_scores([run], keys)
    return [fmean(own) for own in by_seed.values() if own] if len(by_seed) > 1 else _run_scores(planner.runs, keys)


def _difference(first: Planner, second: Planner, mode: str, drives: dict[Key, str]) -> Difference | None:
    gap = paired_difference(first.scores_in(mode), second.scores, drives)
    if gap is None:
        return None
    if gap.mean < 0:  # the one with the higher score had easier scenarios of its own
        return _difference(second, first, mode, drives)
    verdict = UNKNOWN if gap.low is None else CLEAR if gap.excludes_zero else NOISE
    shared = [key for key in first.scores_in(mode) if key in second.scores]
    if verdict == CLEAR and gap.mean <= _luck_of_runs(_seed_scores(first, shared), _seed_scores(second, shared)):
        verdict = SEEDS
    return Difference(first, second, gap, verdict)


def _luck_of_runs(*groups: Sequence[float]) -> float:
    """The gap that the choice of seeds or checkpoints alone could make, by Welch's test at 5 %."""
    parts = [(stdev(scores) ** 2 / len(scores), len(scores) - 1) for scores in groups if len(scores) > 1]
    if not (variance := sum(part for part, _ in parts)):
        return 0.0
    freedom = round(variance**2 / sum(part**2 / count for part, count in parts))
    return T_QUANTILES[min(freedom, len(T_QUANTILES)) - 1] * math.sqrt(variance)


def _headline(leaders: Sequence[Standing], difference: Difference | None, among_more: bool) -> str:
    if len(leaders) == 1:
        mean = f", the mean of {runs} runs" if (runs := len(leaders[0].runs)) > 1 else ""
        return f"{leaders[0].planner.name} scores {points(leaders[0].score.mean)}{mean}."
    if difference is None:
        return f"{leaders[0].planner.name} and {leaders[1].planner.name} share no scenario, so they cannot be compared."
    ahead, behind, gap = difference.ahead.name, difference.behind.name, points(difference.gap.mean)
    if difference.gap.mean < 1e-6:  # as our scores and the devkit's differ
        return f"{ahead} and {behind} score the same."
    gap = "under 0.1" if gap == points(0) else gap
    behind += ", the next best," * among_more
    if difference.verdict == UNKNOWN:
        return f"{ahead} leads {behind} by {gap} points, but there are too few logs to tell if that is real."
    verb = "beats" if difference.verdict == CLEAR else "leads"
    return f"{ahead} {verb} {behind} by {gap} points, which is {difference.verdict}."


def alerts(comparisons: Sequence[Comparison], planners: Sequence[Planner]) -> Iterator[tuple[str, str]]:
    """What changes the meaning of the scores, each as a title and a sentence."""
    runs = [run for planner in planners for run in planner.runs]
    for benchmark, name in sorted({(run.benchmark, run.split) for run in runs if run.benchmark}):
        yield benchmark, f"Scored on {name}: {CAVEATS[benchmark]}."
    for planner in planners:
        outcomes = [outcome for run in planner.runs for outcome in run.outcomes.values()]
        if failed := sum(outcome.status != OK for outcome in outcomes):
            yield "Incomplete", f"{planner.name} failed in {failed:,} of {len(outcomes):,} runs, which count as 0."
        if missing := max(run.missing for run in planner.runs):
            yield "Incomplete", f"{planner.name} lacks part of its split: {missing:,} scenarios or logs were not found."
        if seen := {outcome.token for outcome in outcomes if outcome.overlap}:
            yield (
                "Overlaps training",
                f"{planner.name} is scored on {counted(len(seen), 'scenario')} from training drives.",
            )
    for comparison in comparisons:
        sets = [{key for key in run.outcomes if key[1] == comparison.mode} for own in planners for run in own.runs]
        shared, whole = set.intersection(*filter(None, sets)), set.union(*sets)
        if shared != whole:
            yield (
                "The scenario sets differ",
                f"{len(shared):,} of the {len(whole):,} {label(comparison.mode).lower()} scenarios are in every run. "
                "Go by the paired differences, which use only what both planners have, and not by the scores.",
            )


def notes(comparisons: Sequence[Comparison], planners: Sequence[Planner]) -> dict[str, list[str]]:
    """Lesser remarks, each with the planners that it is about; with none if it is about all."""
    about = defaultdict(list)
    for planner in planners:
        caveats = [own.score.caveat for each in comparisons for own in each.standings if own.planner is planner]
        for note in dict.fromkeys(filter(None, [*caveats, *(note for run in planner.runs for note in run.notes)])):
            about[note].append(planner.name)
    return {note: names if len(names) < len(planners) else [] for note, names in about.items()}


def published(planners: Sequence[Planner]) -> list[tuple[str, str, Published]]:
    """The split, planner and scores of each published row, for the official splits that some run covers in full.

    There are none beside an interPlan result, which they could be taken to be about.
    """
    if any(run.benchmark for planner in planners for run in planner.runs):
        return []
    splits = {run.official for planner in planners for run in planner.runs}
    rows = [(split, name, row) for (name, split), row in PUBLISHED.items() if split in splits]
    return sorted(rows, key=lambda row: (row[0], -row[2].nonreactive))
