"""`icdp eval`: drive a planner through a store's scenarios in closed loop, and score it as nuPlan does."""

from pathlib import Path
from typing import Any

from icdp.commands.report import leave_report
from icdp.errors import IcdpError
from icdp.evaluation.result import Result
from icdp.evaluation.run import Request, evaluate, modes_named
from icdp.interplan.families import families_named
from icdp.planners.choose import choose_planner, refined, runs_on_cpu
from icdp.planners.degraded import Degradation
from icdp.progress import progress
from icdp.scene.vehicle import Vehicle
from icdp.scene.vehicle_file import read_vehicle
from icdp.store.reader import Store, StorePath
from icdp.store.splits import NAMED_SPLITS


def eval(
    planner: str | Path | Any,
    store: StorePath,
    out: str | Path,
    *,
    refine: bool = False,
    mode: str = "both",
    split: str | Path = "val",
    family: str | None = None,
    limit: int | None = None,
    vehicle: str | Path | Vehicle | None = None,
    noise: float = 0.0,
    missed: float = 0.0,
    delay: float = 0.0,
    grip: float | None = None,
    seed: int = 0,
    device: str | None = None,
    batch_size: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Score `planner` and write the folder `out`, or finish what an earlier call began there.

    `planner` is "log", "constant-velocity", "idm", "pdm-closed", a run folder, a checkpoint, an ONNX file,
    "module:Class", or a planner class or object. A scenario that fails counts as 0 and raises nothing: check
    `result.complete`.

    `refine` checks a trained planner's plans against forecast traffic, and drives the best of several.

    `family` places interPlan's families, named between commas or all as "interplan", on the maps of the split's logs.
    """
    for name, value in {"limit": limit, "batch size": batch_size, "workers": workers}.items():
        if value is not None and value < 1:
            raise IcdpError(f"{name} is {value}; give 1 or more")
    if not 0 <= seed < 2**63:
        raise IcdpError(f"seed is {seed}; give a whole number from 0 to 2⁶³ − 1")
    if not isinstance(planner, str | Path) and (scheduler or (workers or 1) > 1):
        raise IcdpError("other processes cannot be handed a planner class or object; name it as 'module:Class'")
    modes, opened = modes_named(mode), Store(store)
    with progress("loading the planner"):
        chosen = choose_planner(planner, device)
        if not (workers or scheduler or runs_on_cpu(chosen)):
            workers = 1
    request = Request(
        planner=refined(chosen) if refine else chosen,
        modes=modes,
        split=_split(split),
        families=() if family is None else families_named(family),
        limit=limit,
        vehicle=read_vehicle(vehicle) if vehicle else None,
        degradation=Degradation(noise=noise, missed=missed, delay=delay, grip=grip),
        seed=seed,
    )
    result = evaluate(request, opened, Path(out).expanduser(), batch_size or chosen.batch_size, workers, scheduler)
    leave_report(result, opened)
    return result


def _split(split: str | Path) -> str | Path:
    if isinstance(split, str) and split.lower() in NAMED_SPLITS:
        return split.lower()
    return Path(split).expanduser() if str(split).startswith("~") else split
