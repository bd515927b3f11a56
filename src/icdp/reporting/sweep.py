"""A sweep's report: a page, plots and tables for each benchmark, and one table of them all."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from icdp.evaluation.result import Result
from icdp.evaluation.statistics import Estimate
from icdp.files import make_folder, write_atomically
from icdp.progress import progress, say, warn
from icdp.reporting.comparison import Comparison, alerts, compare
from icdp.reporting.html import SweepView, render
from icdp.reporting.runs import Planner, run_of
from icdp.reporting.style import PLOT_COLOURS, label
from icdp.reporting.sweep_plots import Mark, plots_of
from icdp.reporting.tables import FORMATS, Cell, Table, flagged, summary_tables
from icdp.sweeps.experiment import Variant

COLLISIONS, PROGRESS = "no_ego_at_fault_collisions", "ego_progress_along_expert_route"
MOST_REPLAYS = 30
REPLAYED_DRIVES = 240  # a replay holds a drive of every planner, so more planners get fewer replays
PAGE = "report.html"
VARYING_FILES = ("report-*.html", "plots/*.svg", *(f"tables/*.{suffix}" for suffix in FORMATS))
HEADER = [
    *("Benchmark", "Mode", "Planner", "Setting", "Value", "Score", "95 % from", "95 % to"),
    *("At-fault collisions", "Progress", "Paired with", "Difference", "Difference from", "Difference to"),
    *("Scenarios", "Runs", "SD of runs"),
]

Rows = Sequence[tuple[Variant, Sequence[Path]]]
"""Each with the results that it averages."""


def write_sweep_report(benchmarks: Mapping[str, Rows], folder: Path) -> Path:
    """Returns the first benchmark's page."""
    pages = {name: f"report-{name}.html" if number else PAGE for number, name in enumerate(benchmarks)}
    lines = list(dict.fromkeys(variant[:2] for rows in benchmarks.values() for variant, _ in rows))
    files, table = dict[str, str](), Table(HEADER, [])
    for name, rows in benchmarks.items():
        with progress(f"writing the report on {name}"):
            own_files, own_rows = _benchmark(name, rows, [lines.index(variant[:2]) for variant, _ in rows], pages)
        files |= own_files
        table.rows.extend(own_rows)
    _replace_files(folder, files | _in_each_format({"table": table}))
    return folder / PAGE


def _benchmark(
    name: str, rows: Rows, lines: Sequence[int], pages: dict[str, str]
) -> tuple[dict[str, str], list[list[Cell]]]:
    """Its files, and its part of the table."""
    planners = [_planner(*row, line) for row, line in zip(rows, lines, strict=True)]
    variants = {planner: (row[0], line) for planner, row, line in zip(planners, rows, lines, strict=True)}
    comparisons, plots, table = compare(planners), dict[str, str](), list[list[Cell]]()
    for title, text in alerts(comparisons, planners):
        warn(f"{name}, {title.lower()}: {text}")
    for each in comparisons:
        where, marks = f"{name}, {label(each.mode).lower()}", list(_marks(each, variants))
        say(f"{where}: {each.headline}")
        plots |= {f"plots/{name}-{each.mode}-{what}.svg": svg for what, svg in plots_of(marks, marks[0].planner, where)}
        table += [[name, label(each.mode), *_cells(mark, marks[0].planner, each)] for mark in marks]
    replays = min(max(REPLAYED_DRIVES // len(planners), 1), MOST_REPLAYS)
    page = render(planners, comparisons, replays, sweep=SweepView(name, pages, list(plots.values())))
    tables = {f"tables/{name}-{what}": own for what, own in summary_tables(planners, comparisons).items()}
    return {pages[name]: page} | plots | _in_each_format(tables), table


def _planner(variant: Variant, results: Iterable[Path], line: int) -> Planner:
    runs = [run_of(Result(path), path.resolve().parent) for path in results]
    return Planner(variant.name, PLOT_COLOURS[line % len(PLOT_COLOURS)], runs)


def _marks(comparison: Comparison, variants: Mapping[Planner, tuple[Variant, int]]) -> Iterator[Mark]:
    """In the file's order, of the planners that were scored in this mode."""
    standings = {own.planner: own for own in comparison.standings}
    scored = [planner for planner in variants if planner in standings]
    for planner in scored:
        (variant, line), own = variants[planner], standings[planner]
        drives = (o for run in planner.runs for o in run.outcomes.values() if o.mode == comparison.mode)
        collisions = fmean(outcome.metrics[COLLISIONS] < 1 for outcome in drives)
        gap = _gap(planner, scored[0], comparison)
        yield Mark(variant, planner, line, own.score, gap, collisions, own.metrics[PROGRESS])


def _gap(planner: Planner, first: Planner, comparison: Comparison) -> Estimate | None:
    if planner is first:
        return Estimate(0.0, None, None, 0, 0)
    for ahead, behind, gap, _ in comparison.differences:
        if (ahead, behind) == (planner, first):
            return gap
        if (ahead, behind) == (first, planner):
            return gap._replace(mean=-gap.mean, low=gap.high and -gap.high, high=gap.low and -gap.low)
    return None


def _cells(mark: Mark, first: Planner, comparison: Comparison) -> list[Cell]:
    standing = next(own for own in comparison.standings if own.planner is mark.planner)
    return [
        *(flagged(mark.planner, mark.variant.planner), mark.variant.setting or "", mark.variant.shown_value),
        *(*mark.score[:3], mark.collisions, mark.progress),
        *(first.name, *(mark.gap[:3] if mark.gap else [None] * 3)),
        *(mark.score.scenarios, len(standing.runs), standing.spread),
    ]


def _in_each_format(tables: Mapping[str, Table]) -> dict[str, str]:
    return {f"{name}.{suffix}": write(table) for name, table in tables.items() for suffix, write in FORMATS.items()}


def _replace_files(folder: Path, files: Mapping[str, str]) -> None:
    """What an earlier version of the experiment left there would pass for current."""
    for name, content in files.items():
        make_folder((folder / name).parent)
        write_atomically(folder / name, content)
    for path in [path for pattern in VARYING_FILES for path in folder.glob(pattern)]:
        if path.relative_to(folder).as_posix() not in files:
            path.unlink(missing_ok=True)
