"""The command line: a thin shell over `icdp.commands`, with one module for each command."""

import sys

import typer

from icdp.cli import bench, demo, eval, export, generate, ingest, inspect, report, sweep, train
from icdp.errors import IcdpError
from icdp.workers import collect_less_garbage

app = typer.Typer(
    help="Turn driving logs into a motion planner and score it in closed loop.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    ingest.ingest,
    generate.generate,
    inspect.inspect,
    train.train,
    eval.eval,
    report.report,
    sweep.sweep,
    export.export,
    bench.bench,
):
    app.command()(command)


def main() -> None:
    collect_less_garbage()
    try:
        app(prog_name="icdp")
    except IcdpError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: cannot use {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
