"""Reading the scores that nuPlan's devkit leaves in `aggregator_metric/*.parquet`."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from icdp.errors import IcdpError
from icdp.evaluation.outcome import OK, Event, Outcome
from icdp.reporting.runs import Run
from icdp.reporting.style import counted, label
from icdp.sources.nuplan.log import drive_of
from icdp.store.splits import official_name

FOLDER = "aggregator_metric"
DEPTH = 5  # the devkit writes exp/simulation/MODE/TIME/aggregator_metric
NAMES = ("scenario", "log_name", "scenario_type", "planner_name")
NOT_METRICS = {*NAMES, "num_scenarios", "aggregator_type", "score"}
DROPPED = "the devkit leaves out any scenario whose simulation failed, where icdp counts it as 0"


def devkit_files(folder: Path) -> list[Path]:
    """The closed-loop scores in an `aggregator_metric` folder, or in those of the experiments below a folder."""
    patterns = (
        ["*.parquet"] if folder.name == FOLDER else [f"{'*/' * depth}{FOLDER}/*.parquet" for depth in range(DEPTH)]
    )
    return sorted(path for pattern in patterns for path in folder.glob(pattern) if "open_loop" not in path.name)


def read_devkit(path: Path) -> list[Run]:
    """A run for each planner in the file."""
    rows, mode = _scenario_rows(path), _mode_of(path)
    by_planner: dict[str, list[Outcome]] = defaultdict(list)
    for row in rows:
        by_planner[str(row["planner_name"])].append(_outcome(path, row, mode))
    return [
        Run(
            source=path.resolve(),
            label=path.name,
            name=name,
            recipe=(FOLDER, name),
            outcomes={(outcome.token, mode): outcome for outcome in outcomes},
            official=official_name(outcome.token for outcome in outcomes),
            facts=f"{name} in nuPlan's devkit; {counted(len(outcomes), 'scenario')}, {label(mode).lower()}",
            notes=[DROPPED],
        )
        for name, outcomes in by_planner.items()
    ]


def _scenario_rows(path: Path) -> list[dict[str, Any]]:
    try:
        table = pyarrow.parquet.ParquetFile(path).read()
    except (pa.ArrowException, OSError) as error:
        raise IcdpError(f"{path} is neither a result folder nor a whole Parquet file: {error}") from error
    if lacking := [name for name in (*NAMES, "score") if name not in table.column_names]:
        raise IcdpError(f"{path} has no column {lacking[0]!r}; give a file from the devkit's {FOLDER} folder")
    # The rows for each scenario type and for the final score name no log.
    rows = [row for row in table.to_pylist() if row["log_name"] is not None]
    if not rows:
        raise IcdpError(f"{path} has no row for a single scenario")
    return rows


def _mode_of(path: Path) -> str:
    """No column holds it. The devkit puts it in the file's name and in the folders above."""
    for part in reversed(path.resolve().parts):
        name = part.lower().replace("-", "").replace("_", "")
        if "openloop" in name:
            raise IcdpError(f"{path} holds open-loop scores, which cannot be set beside closed-loop ones")
        if "reactive" in name:
            return "nonreactive" if "nonreactive" in name else "reactive"
    raise IcdpError(f"{path} does not say how the traffic behaved; put `nonreactive` or `reactive` in its name")


def _outcome(path: Path, row: dict[str, Any], mode: str) -> Outcome:
    # Auxiliary metrics have no score, and pandas may add an index column.
    scored = {name: value for name, value in row.items() if name not in NOT_METRICS and isinstance(value, float)}
    metrics = {name: value for name, value in scored.items() if not math.isnan(value)}
    for name, value in (metrics | {"score": row["score"]}).items():
        if not (isinstance(value, int | float) and 0 <= value <= 1 + 1e-9):
            raise IcdpError(f"{path}: {name} is {value!r} for the scenario {row['scenario']}; it must be from 0 to 1")
    return Outcome(
        token=str(row["scenario"]).lower(),
        log=str(row["log_name"]),
        type=str(row["scenario_type"]),
        mode=mode,
        status=OK,
        metrics=metrics,
        score=row["score"],
        events=[
            Event(name, f"scored {value:.3g} on {label(name).lower()}") for name, value in metrics.items() if value < 1
        ],
        unjudged=[],
        drive=drive_of(str(row["log_name"])),
        role="",
        overlap=False,
        seconds=math.nan,
        route_fault="",
        map_name="",
        view=[],
        number=-1,
    )
