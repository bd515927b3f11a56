"""A sweep's report: a page and plots for each benchmark, and one table of them all."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from icdp.evaluation.result import Result
from icdp.files import write_atomically
from icdp.progress import progress, say, warn
from icdp.reporting.comparison import Comparison, Standing, alerts, compare
from icdp.reporting.html import SweepView, render
from icdp.reporting.losses import mean_metric
from icdp.reporting.plots import Point, Series, draw, round_axis, setting_axis
from icdp.reporting.runs import Planner, run_of
from icdp.reporting.style import PLOT_COLOURS, label
from icdp.reporting.tables import FORMATS, Cell, Table, flagged, summary_tables

COLLISIONS, PROGRESS = "no_ego_at_fault_collisions", "ego_progress_along_expert_route"
REPLAYED_DRIVES = 240  # a replay holds a drive of every planner, so more planners get fewer replays
MOST_REPLAYS = 30
HEADER = [
    *("Benchmark", "Mode", "Planner", "Setting", "Value", "Score", "95 % from", "95 % to"),
    *("At-fault collisions", "Progress", "Over the first", "Over from", "Over to", "Scenarios", "Runs", "SD of runs"),
]


class Row(NamedTuple):
    benchmark: str
    name: str
    line: str  # the name of the planner of which it is a variant
    setting: str | None  # the one that is varied
    value: Any
    shown_value: str
    results: Sequence[Path]


class Mark(NamedTuple):
    """A row in one mode."""

    row: Row
    style: int  # its line's number
    standing: Standing
    collisions: float  # the share of drives with an at-fault one
    progress: float


def write_sweep_report(rows: Sequence[Row], folder: Path) -> Path:
    """Returns the first benchmark's page."""
    benchmarks, lines = (
        list(dict.fromkeys(row.benchmark for row in rows)),
        list(dict.fromkeys(row.line for row in rows)),
    )
    pages = {name: f"report-{name}.html" if number else "report.html" for number, name in enumerate(benchmarks)}
    files, table = dict[str, str](), Table(HEADER, [])
    for benchmark in benchmarks:
        with progress(f"writing the report on {benchmark}"):
            own_files, own_rows = _benchmark([row for row in rows if row.benchmark == benchmark], lines, pages)
        files |= own_files
        table.rows.extend(own_rows)
    files |= {f"table.{suffix}": write(table) for suffix, write in FORMATS.items()}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)
    return folder / "report.html"


def _benchmark(rows: Sequence[Row], lines: list[str], pages: dict[str, str]) -> tuple[dict[str, str], list[list[Cell]]]:
    """Its files by name, and its part of the table."""
    benchmark, root = rows[0].benchmark, Path(os.path.commonpath([row.results[0].resolve().parent for row in rows]))
    planners = [
        Planner(row.name, _colour(lines.index(row.line)), [run_of(Result(path), root) for path in row.results])
        for row in rows
    ]
    comparisons, plots, table = compare(planners), dict[str, str](), list[list[Cell]]()
    for title, text in alerts(comparisons, planners):
        warn(f"{benchmark}, {title.lower()}: {text}")
    for comparison in comparisons:
        where = f"{benchmark}, {label(comparison.mode).lower()}"
        say(f"{where}: {comparison.headline}")
        marks = list(_marks(rows, planners, lines, comparison))
        plots |= {f"plots/{benchmark}-{comparison.mode}-{name}.svg": svg for name, svg in _plots(marks, where)}
        table += [_table_row(mark, comparison, planners[0]) for mark in marks]
    view = SweepView(benchmark, pages, list(plots.values()))
    page = render(planners, comparisons, min(max(REPLAYED_DRIVES // len(planners), 1), MOST_REPLAYS), sweep=view)
    tables = {
        f"tables/{benchmark}-{name}.{suffix}": write(own)
        for name, own in summary_tables(planners, comparisons).items()
        for suffix, write in FORMATS.items()
    }
    return {pages[benchmark]: page} | plots | tables, table


def _colour(line: int) -> str:
    return PLOT_COLOURS[line % len(PLOT_COLOURS)]


def _marks(
    rows: Sequence[Row], planners: Sequence[Planner], lines: list[str], comparison: Comparison
) -> Iterator[Mark]:
    mode, standings = comparison.mode, {own.planner: own for own in comparison.standings}
    for row, planner in zip(rows, planners, strict=True):
        if planner in standings:
            drives = (o for run in planner.runs for o in run.outcomes.values() if o.mode == mode)
            collisions = fmean(outcome.metrics[COLLISIONS] < 1 for outcome in drives)
            advance = mean_metric(planner, mode, PROGRESS) or 0.0
            yield Mark(row, lines.index(row.line), standings[planner], collisions, advance)


def _table_row(mark: Mark, comparison: Comparison, first: Planner) -> list[Cell]:
    row, (planner, score, runs) = mark.row, mark.standing
    gap: list[float | None] = [None] * 3
    for own in comparison.differences:
        if (own.ahead, own.behind) == (planner, first):
            gap = [own.gap.mean, own.gap.low, own.gap.high]
        elif (own.ahead, own.behind) == (first, planner):
            gap = [value and -value for value in (own.gap.mean, own.gap.high, own.gap.low)]
    names = [row.benchmark, label(comparison.mode), flagged(planner, row.line)]
    varied = [row.setting, row.shown_value] if row.setting else ["", ""]
    figures = [*score[:3], mark.collisions, mark.progress, *gap, score.scenarios, len(runs), mark.standing.spread]
    return [*names, *varied, *figures]


def _plots(marks: Sequence[Mark], where: str) -> Iterator[tuple[str, str]]:
    for setting in dict.fromkeys(mark.row.setting for mark in marks):
        if setting:
            yield setting, _score_plot(marks, setting, where)
    yield "collisions", _collision_plot(marks, where)


def _score_plot(marks: Sequence[Mark], setting: str, where: str) -> str:
    """Planners that vary nothing are drawn as levels, unless they lie so far off as to flatten the lines."""
    varied = [mark for mark in marks if mark.row.setting == setting]
    shown = list(dict.fromkeys(mark.row.shown_value for mark in varied))
    numeric = isinstance(varied[0].row.value, int | float)
    places = {mark.row.shown_value: mark.row.value if numeric else shown.index(mark.row.shown_value) for mark in varied}
    points = [
        (mark, Point(places[mark.row.shown_value], *(own and 100 * own for own in mark.standing.score[:3])))  # type: ignore[arg-type]
        for mark in sorted(varied, key=lambda mark: (mark.style, places[mark.row.shown_value]))
    ]
    heights = [value for _, point in points for value in point[1:4] if isinstance(value, float)]
    reach = max(max(heights) - min(heights), 5)
    for mark in marks:
        level = 100 * mark.standing.score.mean
        if not mark.row.setting and min(heights) - reach <= level <= max(heights) + reach:
            points.append((mark, Point(None, level)))
    across = setting_axis(setting, {place: text for text, place in places.items()})
    up = round_axis("Score, with its 95 % interval", [*heights, *(point.y for _, point in points)])
    return draw(f"Score against {setting}: {where}", across, up, _series(points))


def _collision_plot(marks: Sequence[Mark], where: str) -> str:
    def order(mark: Mark) -> tuple[int, float]:
        return mark.style, mark.row.value if isinstance(mark.row.value, int | float) else 0

    points = [
        (
            mark,
            Point(100 * mark.progress, 100 * mark.collisions, label=mark.row.shown_value if mark.row.setting else ""),
        )
        for mark in sorted(marks, key=order)
    ]
    across = round_axis("Progress, % of the reference's", [100 * mark.progress for mark in marks])
    up = round_axis("Drives with an at-fault collision, %", [100 * mark.collisions for mark in marks])
    return draw(f"Collisions against progress: {where}", across, up, _series(points, with_setting=True))


def _series(points: Sequence[tuple[Mark, Point]], *, with_setting: bool = False) -> list[Series]:
    """A name keeps its flags, since a plot may be shown far from its report."""
    lines = defaultdict(list)
    for mark, point in points:
        name = f"{mark.row.line}, by {mark.row.setting}" if with_setting and mark.row.setting else mark.row.line
        lines[flagged(mark.standing.planner, name), mark.style].append(point)
    return [Series(name, _colour(style), style, own) for (name, style), own in lines.items()]
