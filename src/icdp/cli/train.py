import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from icdp.cli.hints import scoring_command


def train(
    store: Annotated[Path, Argument(metavar="STORE", help="A store made by ingest. Only its train drives are read.")],
    out: Annotated[Path, Option(metavar="RUN", help="The run's folder. A run that is there already resumes.")],
    method: Annotated[str | None, Option(help="replay (the default), icdp, offline-rl or bc.")] = None,
    preset: Annotated[str | None, Option(help="tiny (the default on a CPU), small (on a GPU) or paper.")] = None,
    init: Annotated[Path | None, Option(metavar="RUN", help="Start from this run's or checkpoint's networks.")] = None,
    bc_updates: Annotated[int | None, Option(metavar="N", help="Updates of cloning.")] = None,
    updates: Annotated[int | None, Option(metavar="N", help="Updates after cloning, the warm-up included.")] = None,
    vehicle: Annotated[
        str | None, Option(metavar="NAME|FILE", help="pacifica, truck or a TOML profile. Default: as recorded.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="S")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Settings in TOML.")] = None,
    set: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Any setting, such as batch_size=128.")] = None,
    device: Annotated[str | None, Option(help="cpu or cuda. By default, a GPU if there is one.")] = None,
) -> None:
    """Train a planner on a store."""
    import icdp
    from icdp.progress import say

    for item in set or ():
        if "=" not in item:
            raise typer.BadParameter(f"{item!r} should be KEY=VALUE, such as batch_size=128", param_hint="--set")
    icdp.train(
        store,
        out,
        method=method,
        preset=preset,
        init=init,
        bc_updates=bc_updates,
        updates=updates,
        vehicle=vehicle,
        seed=seed,
        config=config,
        set=dict(item.split("=", 1) for item in set or ()),
        device=device,
    )
    if os.environ.get("RANK", "0") == "0":  # under torchrun, the first worker speaks for all
        say(f"Training is done. Score the planner with: {scoring_command(out, out, store, vehicle)}")
