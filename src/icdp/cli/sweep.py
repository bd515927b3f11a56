import contextlib
import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def sweep(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The planners, settings and seeds to compare.")],
    out: Annotated[Path, Option(metavar="DIR", help="What is done there already, for any file, is not repeated.")],
    store: Annotated[Path | None, Option("--store", metavar="STORE", help="In place of the file's store.")] = None,
    list: Annotated[bool, Option("--list", help="Print the numbered jobs and their state, and do none.")] = False,
    job: Annotated[int | None, Option(metavar="N", help="Do only this job, after any that it needs.")] = None,
    device: Annotated[str | None, Option(metavar="NAME", help="cpu or cuda. By default, a GPU if any.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the jobs as JSON.")] = False,
) -> None:
    """Train, score and compare the planners of an experiment file."""
    import icdp

    with contextlib.redirect_stdout(sys.stderr):  # a user's planner may print
        done = icdp.sweep(file, out, store=store, list=list, job=job, device=device)
    if as_json:
        typer.echo(json.dumps(done.jobs, indent=1))
    else:
        for own in done.jobs:
            if list or own["cause"] or own["number"] == job:
                needs = f" (after {own['needs']})" if own["needs"] else ""
                cause = f": {own['cause'].strip().splitlines()[-1]}" if own["cause"] else ""
                typer.echo(f"{own['number']:>4}  {own['state']:<10}  {own['kind']:<7}  {own['title']}{needs}{cause}")
        if done.report:
            typer.echo(done.report)
    if not done.complete:
        raise typer.Exit(1)
