import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from icdp.cli.hints import scoring_command


def export(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder, or one of its checkpoints.")],
    out: Annotated[Path, Option(metavar="FILE.onnx", help="Its test vectors go to FILE.vectors.json.")],
    as_json: Annotated[bool, Option("--json", help="Print the file's metadata.")] = False,
) -> None:
    """Write a trained planner as one ONNX file, checked against PyTorch."""
    from icdp.commands import export as command

    description = command.export(run, out)
    gap_mm = 1000 * max(gaps["position_gap_m"] for gaps in description["check"].values())
    summary = (
        f"Wrote {out} and {command.vectors_path(out)}. Its plans are within {gap_mm:.2g} mm of PyTorch's.\n"
        f"Score it with: {scoring_command(out, run, 'STORE')}"
    )
    typer.echo(json.dumps(description, indent=1) if as_json else summary)
