"""The report's tables as Markdown, LaTeX and CSV. Scores are points out of 100."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from icdp.evaluation.summary import as_text
from icdp.interplan.families import FAMILIES
from icdp.reporting.comparison import Comparison, published
from icdp.reporting.losses import causes_of, metric_names, scores_by_family, scores_by_type
from icdp.reporting.runs import Planner
from icdp.reporting.style import label

Cell = str | int | float | None
"""A float is a share of 1, and is written as points."""

_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # at the start of a row they would belong to the line break before
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "−": "$-$",
}


class Table(NamedTuple):
    header: list[str]
    rows: list[list[Cell]]


def summary_tables(planners: Sequence[Planner], comparisons: Sequence[Comparison]) -> dict[str, Table]:
    tables = {
        "scores": _scores(comparisons),
        "differences": _differences(comparisons),
        "metrics": _metrics(comparisons, metric_names(planners)),
        "losses": _losses(comparisons),
        "types": _types(comparisons),
        "families": _families(planners),
        "published": _published(planners),
    }
    return {name: table for name, table in tables.items() if table.rows}


def flagged(planner: Planner, name: str | None = None) -> str:
    """The warnings are part of the name, so that they survive when columns are cut."""
    return (name or planner.name) + (f" ({', '.join(planner.flags)})" if planner.flags else "")


def _scores(comparisons: Sequence[Comparison]) -> Table:
    rows: list[list[Cell]] = [
        [label(each.mode), flagged(own.planner), *own.score[:4], len(own.runs), own.spread]
        for each in comparisons
        for own in each.standings
    ]
    return Table(["Mode", "Planner", "Score", "95 % from", "95 % to", "Scenarios", "Runs", "SD of runs"], rows)


def _differences(comparisons: Sequence[Comparison]) -> Table:
    rows: list[list[Cell]] = [
        [label(each.mode), flagged(own.ahead), flagged(own.behind), *own.gap[:4], own.verdict]
        for each in comparisons
        for own in each.differences
    ]
    return Table(["Mode", "Ahead", "Behind", "By", "95 % from", "95 % to", "Shared scenarios", "Verdict"], rows)


def _metrics(comparisons: Sequence[Comparison], names: Sequence[str]) -> Table:
    rows: list[list[Cell]] = [
        [label(each.mode), flagged(own.planner), own.score.mean, *map(own.metrics.get, names)]
        for each in comparisons
        for own in each.standings
    ]
    return Table(["Mode", "Planner", "Score", *map(label, names)], rows)


def _losses(comparisons: Sequence[Comparison]) -> Table:
    rows: list[list[Cell]] = [
        [label(each.mode), flagged(own.planner), label(name), *loss]
        for each in comparisons
        for own in each.standings
        for name, loss in sorted(own.losses.items(), key=lambda item: -item[1].lost)
    ]
    return Table(["Mode", "Planner", "Metric", "Points lost", "Scenarios"], rows)


def _types(comparisons: Sequence[Comparison]) -> Table:
    planners = list(dict.fromkeys(own.planner for each in comparisons for own in each.standings))
    rows: list[list[Cell]] = [
        [label(each.mode), row.type, row.scenarios, *row.scores]
        for each in comparisons
        for row in scores_by_type(planners, each.mode)
    ]
    return Table(["Mode", "Type", "Scenarios", *map(flagged, planners)], rows)


def _families(planners: Sequence[Planner]) -> Table:
    """As Table 5 of the ICDP paper: a row for each planner, and a column for each of interPlan's families."""
    scores = {planner: own for planner in planners if (own := scores_by_family(planner))}
    overall = {planner: fmean(score for family in own.values() for score in family) for planner, own in scores.items()}
    names = [name for name in FAMILIES if any(name in own for own in scores.values())]
    rows: list[list[Cell]] = [
        [flagged(planner), overall[planner], *(fmean(own[name]) if name in own else None for name in names)]
        for planner, own in sorted(scores.items(), key=lambda item: -overall[item[0]])
    ]
    return Table(["Planner", "Overall", *(FAMILIES[name].title for name in names)], rows)


def _published(planners: Sequence[Planner]) -> Table:
    rows: list[list[Cell]] = [
        [split, f"{name} (published, not measured)", row.nonreactive / 100, row.reactive / 100, row.source]
        for split, name, row in published(planners)
    ]
    return Table(["Split", "Planner", label("nonreactive"), label("reactive"), "Source"], rows)


def scenario_table(planners: Sequence[Planner]) -> Table:
    """A row for each run, scenario and mode, worst first."""
    drives = [(planner, run, o) for planner in planners for run in planner.runs for o in run.outcomes.values()]
    rows: list[list[Cell]] = [
        [o.token, o.log, o.type, o.mode, flagged(planner), run.label, o.score, "; ".join(c.text for c in causes_of(o))]
        for planner, run, o in sorted(drives, key=lambda drive: drive[2].score)
    ]
    return Table(["Token", "Log", "Type", "Mode", "Planner", "Run", "Score", "Causes"], rows)


def _written(table: Table, text: Callable[[str], str], digits: int = 2) -> list[list[str]]:
    def write(cell: Cell) -> str:
        if isinstance(cell, str):
            return text(cell)
        return "" if cell is None else f"{100 * cell:z.{digits}f}" if isinstance(cell, float) else str(cell)

    return [[text(name) for name in table.header], *([write(cell) for cell in row] for row in table.rows)]


def _worded_columns(table: Table) -> list[bool]:
    return [isinstance(cell, str) for cell in table.rows[0]]


def to_csv(table: Table) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(_written(table, as_text, digits=4))
    return text.getvalue()


def to_markdown(table: Table) -> str:
    header, *rows = _written(table, lambda cell: re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", " ".join(cell.split())))
    rule = ["---" if worded else "---:" for worded in _worded_columns(table)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def to_latex(table: Table) -> str:
    """It needs the booktabs package."""
    escapes = str.maketrans(_LATEX)
    cells = _written(table, lambda cell: " ".join(cell.split()).translate(escapes))
    header, *rows = (" & ".join(re.sub(r"^-(?=\d)", "$-$", cell) for cell in row) + r" \\" for row in cells)
    columns = "".join("l" if worded else "r" for worded in _worded_columns(table))
    start, end = rf"\begin{{tabular}}{{{columns}}}", r"\end{tabular}"
    return "\n".join([start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", end, ""])


FORMATS = {"md": to_markdown, "tex": to_latex, "csv": to_csv}
