"""The runs that a report compares, ours or the devkit's, and how they are gathered into planners."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, takewhile
from pathlib import Path
from statistics import fmean
from typing import Any

from icdp.evaluation.outcome import OK, Outcome
from icdp.evaluation.result import Result
from icdp.evaluation.summary import split_name
from icdp.planners.degraded import in_words
from icdp.reporting.style import PLANNER_COLOURS
from icdp.reporting.training import read_training

Key = tuple[str, str]
"""A scenario's token, and a mode."""

BESIDE_THE_RECIPE = ("seed", "modes", "weights_hash", "degradation")  # among a result's settings


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    """One result folder, or one planner's rows in a devkit file."""

    source: Path
    label: str  # as much of that path as tells it from the others
    name: str
    recipe: Hashable  # equal for the seeds and checkpoints of one recipe
    outcomes: dict[Key, Outcome]
    official: str | None  # the name of the official split that it covers in full
    benchmark: str | None = None  # its label, if its scenarios and score are not nuPlan's
    split: str = ""  # the name of that benchmark's set
    facts: str  # what was scored, in words
    degradation: dict[str, float] = field(default_factory=dict)  # the noise, delay and so on that it drove under
    refined: bool = False
    seed: int | None = None  # of its training
    origin: Path | None = None  # the folder of its checkpoint
    weights_hash: str | None = None
    missing: int = 0  # how many of the split's scenarios or logs the store lacked
    notes: Sequence[str] = ()
    result: Result | None = None  # None for the devkit's
    training: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Planner:
    """One row of the comparison: a run, or several seeds or checkpoints of one recipe."""

    name: str
    colour: str
    runs: list[Run]

    @cached_property
    def outcomes(self) -> dict[Key, list[tuple[Run, Outcome]]]:
        """Each scenario's outcomes, worst first."""
        found = defaultdict(list)
        for run in self.runs:
            for key, outcome in run.outcomes.items():
                found[key].append((run, outcome))
        return {key: sorted(own, key=lambda pair: pair[1].score) for key, own in found.items()}

    @cached_property
    def scores(self) -> dict[Key, float]:
        """Each scenario's mean over the runs."""
        return {key: fmean(outcome.score for _, outcome in own) for key, own in self.outcomes.items()}

    def scores_in(self, mode: str) -> dict[Key, float]:
        return {key: score for key, score in self.scores.items() if key[1] == mode}

    @cached_property
    def flags(self) -> list[str]:
        """What must go with its name wherever a score is quoted."""
        outcomes = [outcome for run in self.runs for outcome in run.outcomes.values()]
        flags = {
            "incomplete": any(run.missing for run in self.runs) or any(o.status != OK for o in outcomes),
            "overlaps training": any(outcome.overlap for outcome in outcomes),
            "scored by the devkit": any(run.result is None for run in self.runs),
        }
        benchmarks = sorted({run.benchmark for run in self.runs if run.benchmark})
        return [*benchmarks, *(flag for flag, raised in flags.items() if raised)]


def run_of(result: Result, root: Path) -> Run:
    """`root` is a folder above it."""
    planner, settings, split = (result.summary[part] for part in ("planner", "settings", "split"))
    training = read_training(result)
    conditions = {key: value for key, value in settings.items() if key not in BESIDE_THE_RECIPE}
    degradation = settings.get("degradation", {})
    tokens = frozenset(outcome.token for outcome in result.outcomes)
    return Run(
        source=result.folder.resolve(),
        label=result.folder.resolve().relative_to(root).as_posix(),
        name=planner["name"],
        recipe=(training.get("recipe") or planner["weights_hash"], repr(conditions), tokens),
        outcomes={(outcome.token, outcome.mode): outcome for outcome in result.outcomes},
        official=None if settings["vehicle"] or degradation else split["official"],
        benchmark=split.get("benchmark"),
        split=split["name"],
        degradation=degradation,
        refined=settings.get("refine", False),
        seed=planner.get("seed"),
        origin=Path(planner["checkpoint"]).parent if "checkpoint" in planner else None,
        weights_hash=planner["weights_hash"],
        facts=_facts(result.summary),
        missing=split["missing"],
        notes=[*split["notes"], *result.summary["warnings"]],
        result=result,
        training=training,
    )


def _facts(summary: Mapping[str, Any]) -> str:
    planner, split = summary["planner"], summary["split"]
    parts = [f"{planner['kind']} planner {planner['name']}"]
    if "update" in planner:
        parts = [f"{planner['method']}, {planner['preset']}, seed {planner['seed']}, update {planner['update']:,}"]
    if planner["weights_hash"]:
        parts.append(f"hash {planner['weights_hash']}")
    size = f"{summary['scenarios']:,} scenarios of {summary['mean_seconds']:.1f} s on average"
    return "; ".join([*parts, f"{split_name(split)}: {size} from {summary['logs']:,} logs"])


def gather(runs: Sequence[tuple[str | None, Run]]) -> list[Planner]:
    """Runs that were given the same name form a row; so do unnamed runs of one recipe. Refined ones say so."""
    groups: dict[Hashable, list[Run]] = defaultdict(list)
    for given, run in runs:
        name = f"refined {given}" if given and run.refined and "refine" not in given.lower() else given
        group = groups[name or (run.recipe, *run.degradation.items())]
        if not any(_is_copy(run, other) for other in group):
            group.append(run)
    for divided in (_by_training, _by_driving):
        groups = dict(part for key, own in groups.items() for part in divided(key, own))
    names = [key if isinstance(key, str) else _name(own) for key, own in groups.items()]
    places = [key if isinstance(key, str) else own[0].label for key, own in groups.items()]
    names = _told_apart(names, places)
    names = _told_apart(names, [str(number + 1) for number in range(len(names))])
    return [
        Planner(name, PLANNER_COLOURS[number % len(PLANNER_COLOURS)], own)
        for number, (name, own) in enumerate(zip(names, groups.values(), strict=True))
    ]


def _is_copy(run: Run, other: Run) -> bool:
    """It would count as one more seed."""
    return bool(run.result and other.result and run.result.summary == other.result.summary)


def _by_training(key: Hashable, runs: list[Run]) -> list[tuple[Hashable, list[Run]]]:
    """If one seed was trained twice to other weights, the code differed, and they are not one recipe."""
    twice = (
        a.seed == b.seed and a.origin != b.origin and a.weights_hash != b.weights_hash for a, b in combinations(runs, 2)
    )
    if isinstance(key, str) or not any(twice):
        return [(key, runs)]
    origins = dict.fromkeys(run.origin for run in runs)
    return [((key, origin), [run for run in runs if run.origin == origin]) for origin in origins]


def _by_driving(key: Hashable, runs: list[Run]) -> list[tuple[Hashable, list[Run]]]:
    """If a user's planner scored differently under one hash and seed, something that it reads had changed."""
    if isinstance(key, str) or not any(_disagree(a, b) for a, b in combinations(runs, 2)):
        return [(key, runs)]
    return [((key, run.source), [run]) for run in runs]


def _disagree(a: Run, b: Run) -> bool:
    if not (a.result and b.result and a.result.summary["planner"]["kind"] == "custom"):
        return False
    same_seed = a.result.summary["settings"]["seed"] == b.result.summary["settings"]["seed"]
    shared = a.outcomes.keys() & b.outcomes.keys()
    return same_seed and any(abs(a.outcomes[key].score - b.outcomes[key].score) >= 1e-4 for key in shared)


def _name(runs: Sequence[Run]) -> str:
    return _shared_name(runs) + (f" ({in_words(runs[0].degradation)})" if runs[0].degradation else "")


def _shared_name(runs: Sequence[Run]) -> str:
    """What "icdp-seed0" and "icdp-seed1" have in common is "icdp"."""
    if len(names := {run.name for run in runs}) == 1:
        return runs[0].name
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    stem = "".join(letters[0] for letters in shared).rstrip("0123456789").rstrip("-_. =").removesuffix("seed")
    return stem.rstrip("-_. ") or f"{runs[0].name} and {len(names) - 1} more"


def _told_apart(names: Sequence[str], hints: Sequence[str]) -> list[str]:
    uses = Counter(names)
    return [
        name if uses[name] == 1 or hint == name else f"{name} ({hint})" for name, hint in zip(names, hints, strict=True)
    ]
