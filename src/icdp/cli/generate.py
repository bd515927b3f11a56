from pathlib import Path
from typing import Annotated

from typer import Exit, Option


def generate(
    out: Annotated[Path, Option(metavar="STORE", help="The store to make or add to.")],
    scenarios: Annotated[
        int | None, Option(metavar="N", help="Default: 2,016 of traffic, 100 of a trial, 10 of an interPlan family.")
    ] = None,
    family: Annotated[
        str,
        Option(
            metavar="NAME",
            help="traffic; a trial: braking-lead, overtaking or curves; or interplan, or one of its eight families.",
        ),
    ] = "traffic",
    seed: Annotated[int, Option(metavar="S", help="Another seed gives other maps and drivers.")] = 0,
    vehicle: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="Every ego is this vehicle. Default: any in traffic, the truck in a trial."),
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", help="Processes. Default: one for each core.")] = None,
) -> None:
    """Generate traffic on random maps into a store. It needs no dataset."""
    import icdp

    if icdp.generate(out, scenarios=scenarios, family=family, seed=seed, vehicle=vehicle, workers=workers).failed:
        raise Exit(1)
