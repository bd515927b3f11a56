"""From the paths on a command line to the planners of a report."""

import os
from collections.abc import Sequence
from pathlib import Path

from icdp.errors import IcdpError
from icdp.evaluation.result import MANIFEST, SUMMARY, Result
from icdp.reporting.runs import Planner, Run, gather, run_of

Source = str | Path | Result
"""A result, a devkit file or a devkit experiment's folder. Text may be NAME=PATH."""


def read_planners(sources: Sequence[Source]) -> list[Planner]:
    if not sources:
        raise IcdpError("there is nothing to report on; give at least one result folder")
    runs: dict[tuple[str | None, Path, str], Run] = {}
    named = [_named(source) for source in sources]
    root = Path(os.path.commonpath([path.resolve().parent for _, path in named]))
    for name, path in named:
        found = _read(path, root)
        several = len({run.name for run in found}) > 1
        for run in found:
            runs[f"{name}: {run.name}" if name and several else name, run.source, run.name] = run
    _refuse_namesakes([run for (name, *_), run in runs.items() if name is None and run.result is None])
    return gather([(name, run) for (name, *_), run in runs.items()])


def _named(source: Source) -> tuple[str | None, Path]:
    if isinstance(source, str) and "=" in source and not Path(source).expanduser().exists():
        name, path = source.split("=", 1)
        return name.strip() or None, Path(path).expanduser()
    return None, source.folder if isinstance(source, Result) else Path(source).expanduser()


def _read(path: Path, root: Path) -> list[Run]:
    if not path.exists():
        raise IcdpError(f"there is no file or folder {path}")
    if (path / MANIFEST).exists() or (path / SUMMARY).exists():
        return [run_of(Result(path), root)]
    if path.is_file() and path.suffix != ".parquet" and (path.parent / MANIFEST).exists():
        raise IcdpError(f"{path} is only part of a result; give its folder, {path.parent}")
    from icdp.reporting.devkit import FOLDER, devkit_files, read_devkit

    if not (files := [path] if path.is_file() else devkit_files(path)):
        raise IcdpError(f"{path} holds neither the {SUMMARY} of `icdp eval` nor the devkit's {FOLDER}/*.parquet")
    return [run for file in files for run in read_devkit(file)]


def _refuse_namesakes(runs: Sequence[Run]) -> None:
    """The devkit names a planner after its class, so many different models go by `ml_planner`."""
    seen: dict[tuple[str, str], Run] = {}
    for run in runs:
        _, mode = next(iter(run.outcomes))
        if (other := seen.setdefault((run.name, mode), run)) is not run:
            raise IcdpError(
                f"{other.source} and {run.source} both hold {mode} scores of {run.name!r}. Give each as NAME=FILE: "
                "different names make separate rows, and one name makes them runs of one planner"
            )
