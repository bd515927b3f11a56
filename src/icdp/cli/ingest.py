from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def ingest(
    out: Annotated[Path, Option(metavar="STORE", help="The store to make or add to.")],
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="PATH...", help="Logs, or folders to search for them. Default: NUPLAN_DATA_ROOT."),
    ] = None,
    maps: Annotated[
        Path | None, Option(metavar="DIR", help="The folder of maps. Default: NUPLAN_MAPS_ROOT, or near the logs.")
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", help="Processes. Default: one for each core.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    roles: Annotated[
        Path | None, Option(metavar="FILE", help="A table with the columns drive and role (train, val or test).")
    ] = None,
    thin: Annotated[
        bool, Option("--thin", help="Keep nuPlan's training logs at 10 Hz: half the disk, but no devkit split on them.")
    ] = False,
    any_vehicle: Annotated[
        bool, Option("--any-vehicle", help="Let other vehicles be the ego too, in logs with a recording vehicle.")
    ] = False,
    replace: Annotated[bool, Option("--replace", help="Take changed logs and maps in place of stored ones.")] = False,
    remove: Annotated[
        list[str] | None, Option(metavar="NAME", help="First remove this log or drive; * is a wildcard. Repeatable.")
    ] = None,
) -> None:
    """Convert driving logs into a store. The format is recognised."""
    import icdp

    outcome = icdp.ingest(
        paths or (),
        out,
        maps=maps,
        workers=workers,
        scheduler=scheduler,
        roles=roles,
        thin=thin,
        any_vehicle=any_vehicle,
        replace=replace,
        remove=remove or (),
    )
    if outcome.failed:
        raise typer.Exit(1)
