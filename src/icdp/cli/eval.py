import contextlib
import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def eval(
    planner: Annotated[
        str,
        Argument(
            metavar="PLANNER",
            help="A run folder, a checkpoint, FILE.onnx, module:Class, or log, constant-velocity, idm or pdm-closed.",
        ),
    ],
    store: Annotated[Path, Argument(metavar="STORE")],
    out: Annotated[Path, Option(metavar="RESULT", help="The folder to write, or to resume.")],
    refine: Annotated[
        bool, Option("--refine", help="Drive the best of a trained planner's plans, judged against forecast traffic.")
    ] = False,
    mode: Annotated[str, Option(metavar="nonreactive|reactive|both", help="Whether traffic reacts.")] = "both",
    split: Annotated[
        str,
        Option(metavar="val|test|all|FILE", help="FILE is a devkit or interPlan filter, or a list of tokens or logs."),
    ] = "val",
    family: Annotated[
        str | None,
        Option(metavar="NAMES", help="Place these interPlan families, or with 'interplan' all, on the split's maps."),
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Score a seeded sample of this many scenarios.")] = None,
    vehicle: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Drive this vehicle. Default: the one that was recorded.")
    ] = None,
    noise: Annotated[float, Option(metavar="METRES", help="Add this much noise to what the planner sees.")] = 0.0,
    missed: Annotated[float, Option(metavar="SHARE", help="Hide each road user for this share of the time.")] = 0.0,
    delay: Annotated[float, Option(metavar="SECONDS", help="Hand each plan to the controller this late.")] = 0.0,
    grip: Annotated[float | None, Option(metavar="MU", help="The road's friction, such as 0.3 for snow.")] = None,
    seed: Annotated[int, Option(metavar="S", help="For the sample and for the planner's noise.")] = 0,
    device: Annotated[str | None, Option(metavar="NAME", help="For a trained planner. Default: a GPU if any.")] = None,
    batch_size: Annotated[int | None, Option(metavar="N", help="Scenarios that a worker holds at once.")] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Default: up to one for each core; one on a GPU or for your own class.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print summary.json in place of the table.")] = False,
) -> None:
    """Drive a planner in closed loop and give it nuPlan's score."""
    import icdp
    from icdp.commands.report import REPORT
    from icdp.evaluation.summary import describe
    from icdp.progress import say

    with contextlib.redirect_stdout(sys.stderr):  # a user's planner may print
        result = icdp.eval(
            planner,
            store,
            out,
            refine=refine,
            mode=mode,
            split=split,
            family=family,
            limit=limit,
            vehicle=vehicle,
            noise=noise,
            missed=missed,
            delay=delay,
            grip=grip,
            seed=seed,
            device=device,
            batch_size=batch_size,
            workers=workers,
            scheduler=scheduler,
        )
    typer.echo(json.dumps(result.summary, indent=1) if as_json else describe(result.summary))
    if (page := result.folder / REPORT).exists():
        say(f"Open {page} to see where the points went, and to watch the drives.")
    if not result.complete:
        raise typer.Exit(1)
