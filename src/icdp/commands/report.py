"""`icdp report`: results as one HTML page, as tables and as GIFs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from icdp.errors import IcdpError
from icdp.evaluation.result import MANIFEST, Result
from icdp.files import make_folder, write_atomically
from icdp.progress import progress, say, warn
from icdp.reporting.comparison import Comparison, alerts, compare
from icdp.reporting.films import by_map, film_of, playable
from icdp.reporting.html import render
from icdp.reporting.inputs import Source, read_planners
from icdp.reporting.losses import causes_of
from icdp.reporting.runs import Key, Planner
from icdp.reporting.style import counted, label
from icdp.reporting.tables import FORMATS, scenario_table, summary_tables, to_csv
from icdp.reporting.training import save_training
from icdp.store.reader import Store
from icdp.workers import core_count, worker_pool

REPORT = "report.html"
REPLAYS_AFTER_EVAL = 30
GIFS_FOR_A_WORKER = 3  # fewer are drawn sooner than a process starts


def report(
    results: Source | Iterable[Source],
    out: str | Path | None = None,
    *,
    tables: str | Path | None = None,
    gifs: str | Path | None = None,
    replay: str | Iterable[str] = (),
    replays: int | None = None,
) -> list[Path]:
    """Write the page `out`, and fill the folders `tables` and `gifs`; any may be left out. Returns the files.

    Each of `results` is a result of `icdp.eval`, a devkit file or a devkit experiment's folder; as text it may be
    "NAME=PATH". `replay` names scenarios by token: the page keeps their replays beside the `replays` most telling, and
    they are the ones drawn as GIFs. Without it, GIFs are drawn of the scenarios in which a planner scores 0.
    """
    out, tables, gifs = (None if path is None else Path(path).expanduser() for path in (out, tables, gifs))
    if out is None and tables is None and gifs is None:
        raise IcdpError("there is nothing to write; give --out FILE.html, --tables DIR or --gifs DIR")
    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise IcdpError(f"--out is {out}; give a file name that ends in .html")
    if tables is not None and (tables / MANIFEST).exists():
        raise IcdpError(f"{tables} is a result, whose scores.csv would be overwritten; give --tables another folder")
    if replays is not None and replays < 0:
        raise IcdpError(f"replays is {replays}; give 0 or more")
    if isinstance(results, Mapping):
        raise IcdpError('results is a dict; give a list, in which text such as "NAME=PATH" names a result')
    with progress("comparing the results"):
        planners = read_planners([results] if isinstance(results, str | Path | Result) else list(results))
        asked = _find(planners, [replay] if isinstance(replay, str) else replay)
        comparisons, written = compare(planners), []
    for title, text in alerts(comparisons, planners):
        warn(f"{title.lower()}: {text}")
    for comparison in comparisons:
        say(f"{label(comparison.mode)}: {comparison.headline}")
    if out is not None:
        with progress("writing the report"):
            written.append(_write(out, render(planners, comparisons, replays, asked)))
        say(f"wrote {out}")
    if tables is not None:
        written += _write_tables(planners, comparisons, tables)
    if gifs is not None:
        written += _write_gifs(planners, asked or _failures(planners)[:replays], gifs)
    return written


def leave_report(result: Result, store: Store) -> None:
    """Put a report in a result's own folder. The scores are saved by now, so nothing that fails here costs them."""

    def write_page() -> None:
        planners = read_planners([result])
        write_atomically(result.folder / REPORT, render(planners, compare(planners), REPLAYS_AFTER_EVAL))

    for what, step in {"the view of training": lambda: save_training(result, store), REPORT: write_page}.items():
        try:
            with progress(f"writing {what}"):
                step()
        except Exception as error:
            cause = error if isinstance(error, IcdpError) else f"{type(error).__name__}: {error}"
            warn(f"the scores are saved, but {what} could not be written: {cause}")


def _find(planners: Sequence[Planner], tokens: Iterable[str]) -> list[Key]:
    keys = sorted({key for planner in planners for key in planner.scores if playable(planner, key)})
    wanted = {word for token in tokens for word in token.lower().replace(",", " ").split()}
    if missing := wanted - {token for token, _ in keys}:
        raise IcdpError(f"these results hold no replay of the scenario {min(missing)!r}; scores.csv lists their tokens")
    return [key for key in keys if key[0] in wanted]


def _failures(planners: Sequence[Planner]) -> list[Key]:
    outcomes = ((key, playable(planner, key)) for planner in planners for key in planner.scores)
    return sorted({key for key, outcome in outcomes if outcome and outcome.score == 0})


def _write(path: Path, content: str | bytes) -> Path:
    make_folder(path.parent)
    write_atomically(path, content)
    return path


def _write_tables(planners: Sequence[Planner], comparisons: Sequence[Comparison], folder: Path) -> list[Path]:
    written = [
        _write(folder / f"{name}.{suffix}", write(table))
        for name, table in summary_tables(planners, comparisons).items()
        for suffix, write in FORMATS.items()
    ]
    written.append(_write(folder / "scenarios.csv", to_csv(scenario_table(planners))))
    say(f"wrote {counted(len(written), 'file')} of tables to {folder}")
    return written


def _write_gifs(planners: Sequence[Planner], keys: Sequence[Key], folder: Path) -> list[Path]:
    from icdp.reporting.gif import Caption, draw_gif

    def captions(key: Key) -> list[Caption]:
        drives = [(planner, outcome) for planner in planners if (outcome := playable(planner, key))]
        return [Caption(own.name, own.colour, o.score, causes_of(o)) for own, o in drives]

    keys, written = by_map(planners, keys), []
    jobs = ((film_of(planners, key), captions(key)) for key in keys)
    workers = max(min(core_count(), len(keys) // GIFS_FOR_A_WORKER), 1)
    with worker_pool(workers) as pool, progress("drawing", len(keys), unit="GIFs") as bar:
        for key, content in zip(keys, pool.map(draw_gif, jobs), strict=True):
            written.append(_write(folder / (re.sub(r"[^\w-]", "_", "-".join(key)) + ".gif"), content))
            bar.advance()
    say(
        f"wrote {counted(len(keys), 'GIF')} to {folder}"
        if keys
        else "no replay scores 0; --replay TOKEN draws any other"
    )
    return written
