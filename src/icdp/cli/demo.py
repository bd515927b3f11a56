from pathlib import Path
from typing import Annotated

import typer
from typer import Option

NEXT_STEPS = """
Open {report} to see where the points went, and to watch the drives.

With your own logs:
  icdp ingest LOGS --out store
  icdp train store --out run
  icdp eval run store --out result
  icdp export run --out planner.onnx"""


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write, or to resume.")] = Path("demo"),
    seed: Annotated[int, Option(metavar="S", help="For the traffic, the training and the driving.")] = 0,
    device: Annotated[str | None, Option(metavar="NAME", help="cpu or cuda. By default, a GPU if any.")] = None,
) -> None:
    """Generate traffic, train four planners, score them and write a report. Needs no dataset."""
    from icdp.commands.demo import demo, describe

    typer.echo(describe(demo(out, seed=seed, device=device)))
    typer.echo(NEXT_STEPS.format(report=out / "report.html"))
