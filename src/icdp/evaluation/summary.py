"""A finished evaluation as summary.json, as scores.csv and as text for a terminal."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from icdp.evaluation.outcome import OK, Outcome
from icdp.evaluation.published import GREATEST_GAP, PUBLISHED
from icdp.evaluation.statistics import estimate
from icdp.interplan.sets import CAVEATS
from icdp.planners.degraded import in_words
from icdp.sim.score import ALL_METRICS, METRICS

FAILURES_SHOWN = 5


def summarise(manifest: dict[str, Any], outcomes: Sequence[Outcome]) -> dict[str, Any]:
    split, modes = manifest["split"], manifest["settings"]["modes"]
    scenarios = [outcome for outcome in outcomes if outcome.mode == modes[0]]
    failures = [outcome for outcome in outcomes if outcome.status != OK]
    summary = {key: manifest[key] for key in ("format", "version", "planner", "store", "settings")} | {
        "split": split | {"missing": len(split["missing"])},
        "complete": not failures and not split["missing"],
        "scenarios": len(scenarios),
        "logs": len({outcome.log for outcome in scenarios}),
        "drives": len({outcome.drive for outcome in scenarios}),
        "roles": dict(Counter(outcome.role for outcome in scenarios)),
        "overlap": sum(outcome.overlap for outcome in scenarios),
        "mean_seconds": fmean(outcome.seconds for outcome in scenarios),
        "route_faults": dict(Counter(outcome.route_fault for outcome in scenarios if outcome.route_fault)),
        "modes": {mode: _mode([o for o in outcomes if o.mode == mode], manifest) for mode in modes},
        "failures": [{key: getattr(o, key) for key in ("token", "log", "mode", "status")} for o in failures],
    }
    return summary | {"warnings": list(dict.fromkeys([*manifest["warnings"], *_warnings(summary)]))}


def _mode(outcomes: Sequence[Outcome], manifest: dict[str, Any]) -> dict[str, Any]:
    mean = estimate([outcome.score for outcome in outcomes], [outcome.drive for outcome in outcomes])
    failed, by_type = sum(outcome.status != OK for outcome in outcomes), defaultdict(list)
    for outcome in outcomes:
        by_type[outcome.type].append(outcome.score)
    return {
        "score": mean.mean,
        "interval": None if mean.low is None else [mean.low, mean.high],
        "interval_caveat": mean.caveat,
        "found": len(outcomes),
        "scored": len(outcomes) - failed,
        "failed": failed,
        "metrics": {name: fmean(o.metrics[name] for o in outcomes if name in o.metrics) for name in _metrics(outcomes)},
        "unjudged": dict(Counter(name for outcome in outcomes for name in outcome.unjudged)),
        "types": {name: {"scenarios": len(own), "score": fmean(own)} for name, own in sorted(by_type.items())},
        "published": _published(manifest, outcomes[0].mode),
    }


def _metrics(outcomes: Sequence[Outcome]) -> list[str]:
    """Each of interPlan's obstacle metrics belongs to some families alone."""
    return [name for name in ALL_METRICS if any(name in outcome.metrics for outcome in outcomes)]


def _published(manifest: dict[str, Any], mode: str) -> dict[str, Any] | None:
    planner, settings = manifest["planner"], manifest["settings"]
    comparable = planner["kind"] == "built-in" and not (settings["vehicle"] or settings["degradation"])
    row = PUBLISHED.get((planner["name"], manifest["split"]["official"])) if comparable else None
    return {"score": round(getattr(row, mode) / 100, 4), "source": row.source} if row else None


def _warnings(summary: dict[str, Any]) -> Iterator[str]:
    total = summary["scenarios"]
    if benchmark := summary["split"].get("benchmark"):
        yield f"{benchmark}: {CAVEATS[benchmark]}"
    if degradation := summary["settings"]["degradation"]:
        yield f"driven under degraded conditions: {in_words(degradation)}"
    if summary["overlap"]:
        known = summary["planner"]["kind"] == "trained"
        what = "drives that this planner was trained on" if known else "the store's training drives"
        yield f"overlap with training: {summary['overlap']:,} of {total:,} scenarios are from {what}"
    for fault, count in summary["route_faults"].items():
        yield f"in {count:,} of {total:,} scenarios {fault}"
    for name in METRICS:
        if count := max(own["unjudged"].get(name, 0) for own in summary["modes"].values()):
            cause = "no speed limit where the ego drove" if "speed" in name else "the human is in no lane"
            yield f"{name} could not be judged in {count:,} of {total:,} scenarios ({cause}), and counts as 1 there"
    for mode, own in summary["modes"].items():
        if own["interval_caveat"]:
            yield own["interval_caveat"]
        if own["published"] and (gap := 100 * abs(own["score"] - own["published"]["score"])) > GREATEST_GAP:
            yield (
                f"the {mode} score is {gap:.1f} points from the published one; "
                "see the self-check in docs/benchmarks.md before relying on this store"
            )


def scores_csv(outcomes: Sequence[Outcome]) -> str:
    text, names = io.StringIO(), _metrics(outcomes)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["token", "log", "type", "mode", "status", *names, "score", "overlap"])
    for o in outcomes:
        words = [as_text(cell) for cell in (o.token, o.log, o.type, o.mode, o.status)]
        writer.writerow([*words, *map(o.metrics.get, names), o.score, int(o.overlap)])
    return text.getvalue()


def as_text(cell: str) -> str:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    cell = cell.replace("\r", " ")
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def describe(summary: dict[str, Any]) -> str:
    """The scores, in points out of 100, and all that a reader must know before quoting them."""
    modes = summary["modes"].values()
    rows = [("", *summary["modes"]), ("score", *(f"{100 * own['score']:.2f}" for own in modes))]
    rows.append(("95 % interval", *(_interval(own["interval"]) for own in modes)))
    if all(own["published"] for own in modes):
        rows.append(("published, not measured here", *(f"{100 * own['published']['score']:.2f}" for own in modes)))
    first = next(iter(modes))
    rows += [(f"  {name}", *(f"{100 * own['metrics'][name]:.1f}" for own in modes)) for name in first["metrics"]]
    if summary["split"].get("benchmark"):
        rows.append(("score by family",))
        rows += [
            (f"  {name} ({own['scenarios']})", f"{100 * own['score']:.1f}") for name, own in first["types"].items()
        ]
    rows += [(count, *(f"{own[count]:,}" for own in modes)) for count in ("found", "scored", "failed")]
    table = [(f"{label:<38}" + "".join(f"{cell:>16}" for cell in cells)).rstrip() for label, *cells in rows]
    failures = [f"failed: {f['token']} ({f['mode']}) {f['status']}" for f in summary["failures"][:FAILURES_SHOWN]]
    if (more := len(summary["failures"]) - FAILURES_SHOWN) > 0:
        failures.append(f"failed: {more:,} more, listed in scores.csv")
    notes = [f"note: {note}" for note in summary["split"]["notes"]] + [f"warning: {w}" for w in summary["warnings"]]
    return "\n".join([_headline(summary), *table, *failures, *notes])


def _interval(bounds: list[float] | None) -> str:
    return f"{100 * bounds[0]:.1f} to {100 * bounds[1]:.1f}" if bounds else "too few logs"


def split_name(split: dict[str, Any]) -> str:
    label = f" ({split['benchmark']})" if split.get("benchmark") else ""
    return f"{split['official'] or split['name']}{label}"


def _headline(summary: dict[str, Any]) -> str:
    planner, split = summary["planner"], summary["split"]
    weights = f" (update {planner['update']:,}, weights {planner['weights_hash']})" if "update" in planner else ""
    count = f"{summary['scenarios']:,}" + (f" of {split['listed']:,}" if split["listed"] else "")
    causes = ["failed runs count as 0"] * bool(summary["failures"]) + ["part of the split is missing"] * bool(
        split["missing"]
    )
    return (
        f"{planner['name']}{weights} on {split_name(split)}: {count} scenarios "
        f"of {summary['mean_seconds']:.1f} s on average, from {summary['logs']:,} logs"
        + (f". INCOMPLETE: {' and '.join(causes)}" if causes else "")
    )
