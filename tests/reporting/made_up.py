"""Scores chosen by hand, in the layout of the devkit's aggregator."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from icdp.sim.score import METRICS, combine

MARKUP, FORMULA = "</script><img src=x onerror=alert(1)>", "=1+1"
PROGRESS, COLLISIONS = "ego_progress_along_expert_route", "no_ego_at_fault_collisions"
NONREACTIVE = "closed_loop_nonreactive_agents_weighted_average_metrics_2026.01.01.10.00.00.parquet"
REACTIVE = NONREACTIVE.replace("nonreactive", "reactive")


def devkit_file(path, metrics_by_token, planner="ml_planner", drives=20):
    """A row for each token, then one for their type, whose metrics are sums, and then the final score."""
    rows = []
    for number, (token, own) in enumerate(metrics_by_token.items()):
        metrics = dict.fromkeys(METRICS, 1.0) | own
        log = f"2021.05.03.00.00.00_veh-{number % drives}_{number:05}_{number + 1:05}"
        names = {"scenario": token, "log_name": log, "scenario_type": "changing_lane", "num_scenarios": None}
        fixed = {"planner_name": planner, "aggregator_type": "weighted_average", "ego_lane_change": None}
        rows.append(names | fixed | {"score": combine(metrics)} | metrics)
    totals = rows[0] | {name: sum(row[name] for row in rows) for name in METRICS}
    for name in ("changing_lane", "final_score"):
        rows.append(totals | {"scenario": name, "log_name": None, "scenario_type": name, "num_scenarios": 1.0})
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), path)
    return path


def scored(folder, name, scores, *, first=0, drives=20):
    """A file whose scenarios, numbered from `first`, have these scores."""
    metrics = {f"{first + number:016x}": {COLLISIONS: float(score)} for number, score in enumerate(np.asarray(scores))}
    return devkit_file(folder / name / NONREACTIVE, metrics, name, drives)
