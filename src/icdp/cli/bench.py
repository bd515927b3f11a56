import json
from typing import Annotated

import typer
from typer import Argument, Option


def bench(
    areas: Annotated[
        list[str] | None, Argument(metavar="[AREA...]", help="Such as simulation or ingest. Default: all.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
) -> None:
    """Measure speed and memory on this machine. It needs no dataset."""
    import icdp
    from icdp.commands.bench import describe

    figures = icdp.bench(areas or ())
    typer.echo(json.dumps(figures, indent=1) if as_json else describe(figures))
    if figures["failed"]:
        raise typer.Exit(1)
