"""From what a user calls a planner to something that can be recorded, sent to a worker and built there."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from icdp.errors import IcdpError, unknown
from icdp.model.checkpoint import describe, find_checkpoint
from icdp.planners.custom import batched
from icdp.planners.exported import ExportedPlanner
from icdp.planners.guard import Guarded
from icdp.planners.refine import RefinedPlanner, not_refinable
from icdp.planners.user_code import find_class, fingerprint
from icdp.scene.vehicle import Vehicle
from icdp.sim.planner import BatchPlanner

LOG = "log"
BUILT_IN = {
    "constant-velocity": "icdp.planners.simple:ConstantVelocityPlanner",
    "idm": "icdp.planners.idm:IdmPlanner",
    "pdm-closed": "icdp.planners.pdm:PdmClosedPlanner",
}
_CLASS_NAME = re.compile(r"([\w.]+|.+\.py):(\w+)")


@dataclass(frozen=True, kw_only=True)
class PlannerSpec:
    name: str
    kind: str  # "built-in", "trained" or "custom"
    make: Callable[[], BatchPlanner]
    batch_size: int
    lock_step: bool = True  # False for a one-scenario planner, which then needs only one copy of its model
    device: str | None = None  # of a trained planner; None is a GPU if there is one
    weights_hash: str | None = None  # for a custom planner, of its source and its `weights` file
    facts: dict[str, Any] = field(default_factory=dict)  # how a trained planner was made
    drives: frozenset[str] | None = None  # those that it was trained on, if that is known
    recordings: frozenset[str] = frozenset()  # the fingerprints of their logs
    vehicle: Vehicle | None = None  # the one that it was trained for
    refined: bool = False


def choose_planner(planner: Any, device: str | None = None) -> PlannerSpec:
    """`planner` is a built-in name, a run, a checkpoint, an export, "module:Class", or a Python class or object."""
    if not isinstance(planner, str | Path):
        return _custom(planner, partial(_guarded, planner))
    if isinstance(planner, str) and (name := planner.lower().replace("_", "-")) in (LOG, *BUILT_IN):
        return PlannerSpec(name=name, kind="built-in", make=partial(_built_in, name), batch_size=32)
    path = Path(planner).expanduser()
    if not path.exists() and (match := _CLASS_NAME.fullmatch(str(path))):
        module, name = match.groups()
        if module.endswith(".py") and not Path(module).is_file():
            raise IcdpError(f"there is no file {module}")
        place = (Path(module).resolve().parent, Path(module).stem) if module.endswith(".py") else (Path.cwd(), module)
        return _custom(find_class(*place, name), partial(_named_class, *place, name), str(planner))
    if path.suffix == ".py":
        raise IcdpError(f"{planner} names no class; give it as {planner}:Class")
    if not path.exists() and isinstance(planner, str) and re.fullmatch(r"[\w-]+", planner):
        raise IcdpError(f"{unknown('planner', planner, [LOG, *BUILT_IN])} (or give a run folder or module:Class)")
    return _exported(path) if path.suffix.lower() == ".onnx" and not path.is_dir() else _trained(path, device)


def runs_on_cpu(spec: PlannerSpec) -> bool:
    """Whether it would on this machine. Of a user's own planner, nothing is known."""
    if spec.kind != "trained" or spec.device == "cpu":
        return spec.kind != "custom"
    from icdp.model.device import choose_device

    return choose_device(spec.device).type == "cpu"


def refined(spec: PlannerSpec) -> PlannerSpec:
    if spec.kind != "trained":
        raise not_refinable(spec.name)
    return replace(spec, name=f"refined {spec.name}", make=partial(_refining, spec.make), refined=True)


def _refining(make: Callable[[], BatchPlanner]) -> BatchPlanner:
    return RefinedPlanner(make())


def _built_in(name: str) -> BatchPlanner:
    if name == LOG:
        raise IcdpError("the planner `log` replays a stored scenario, so it runs only in `icdp eval`")
    module, kind = BUILT_IN[name].split(":")
    return getattr(import_module(module), kind)()


def _trained(path: Path, device: str | None) -> PlannerSpec:
    checkpoint = find_checkpoint(path).resolve()
    facts = describe(checkpoint)
    run = checkpoint.parents[1] if checkpoint.parent.name == "checkpoints" else checkpoint.with_suffix("")
    return PlannerSpec(
        name=run.name,
        kind="trained",
        make=partial(_load_weights, checkpoint, facts["weights_hash"], device),
        batch_size=128,
        device=device,
        weights_hash=facts["weights_hash"],
        facts={"checkpoint": str(checkpoint)}
        | {key: facts[key] for key in ("method", "preset", "seed", "update", "settings")},
        drives=frozenset(facts["drives"]),
        recordings=frozenset(facts.get("recordings", [])),
        vehicle=Vehicle(**facts["vehicle"]) if facts["vehicle"] else None,
    )


def _load_weights(checkpoint: Path, weights_hash: str, device: str | None) -> BatchPlanner:
    from icdp.planners.learned import LearnedPlanner

    planner = LearnedPlanner(find_checkpoint(checkpoint), device)
    if describe(checkpoint)["weights_hash"] != weights_hash:
        raise IcdpError(f"{checkpoint} was replaced while it was being scored; score a copy that stays as it is")
    return planner


def _exported(path: Path) -> PlannerSpec:
    """Its hash is the file's, so its results are never mixed with those of the run that it came from."""
    planner = ExportedPlanner(path, threads=1)
    run = dict(planner.description["run"])
    return PlannerSpec(
        name=path.name,
        kind="trained",
        make=partial(_load_export, path.resolve(), planner.file_hash),
        batch_size=128,
        device="cpu",
        weights_hash=planner.file_hash,
        facts={"exported_from": run.pop("weights_hash")} | run,
        drives=frozenset(planner.description["training_data"]["drives"]),
        recordings=frozenset(planner.description["training_data"].get("recordings", [])),
        vehicle=planner.vehicle,
    )


def _load_export(path: Path, file_hash: str) -> BatchPlanner:
    planner = ExportedPlanner(path)
    if planner.file_hash != file_hash:
        raise IcdpError(f"{path} was replaced while it was being scored; score a copy that stays as it is")
    return planner


def _custom(planner: Any, make: Callable[[], BatchPlanner], name: str | None = None) -> PlannerSpec:
    kind = planner if isinstance(planner, type) else type(planner)
    name = name or f"{kind.__module__}:{kind.__qualname__}"
    if not callable(getattr(planner, "plan", None)):
        raise IcdpError(f"{name} has no method `plan`; see docs/evaluation.md for what a planner needs")
    batches = BatchPlanner in kind.__mro__
    return PlannerSpec(
        name=name,
        kind="custom",
        make=make,
        batch_size=64 if batches else 4,
        lock_step=batches,
        weights_hash=fingerprint(planner, kind),
    )


def _named_class(folder: Path, module: str, name: str) -> BatchPlanner:
    return _guarded(find_class(folder, module, name))


def _guarded(planner: Any) -> BatchPlanner:
    return Guarded(batched(planner))
