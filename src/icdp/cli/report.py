from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def report(
    results: Annotated[
        list[str],
        Argument(
            metavar="RESULT...",
            help="Result folders, or the devkit's aggregator_metric/*.parquet. NAME=PATH names one; "
            "those of one name, or of one recipe, form one row.",
        ),
    ],
    out: Annotated[Path | None, Option(metavar="FILE.html", help="The page: one file that opens offline.")] = None,
    tables: Annotated[Path | None, Option(metavar="DIR", help="Write the tables as Markdown, LaTeX and CSV.")] = None,
    gifs: Annotated[
        Path | None, Option(metavar="DIR", help="Draw a GIF of each --replay, or else of each scenario that scores 0.")
    ] = None,
    replay: Annotated[
        list[str] | None, Option(metavar="TOKEN", help="Keep this scenario's replay too. Repeatable.")
    ] = None,
    replays: Annotated[
        int | None,
        Option(
            metavar="N", help="How many of the worst and most disputed replays to keep. Default: 100, within 16 MB."
        ),
    ] = None,
) -> None:
    """Compare results, and show why each planner lost its points."""
    import icdp

    icdp.report(results, out, tables=tables, gifs=gifs, replay=replay or (), replays=replays)
