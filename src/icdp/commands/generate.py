"""Generating traffic into a store."""

from pathlib import Path

from icdp.errors import IcdpError, unknown
from icdp.progress import progress, say
from icdp.scene.kernels import core_count
from icdp.scene.vehicle import Vehicle
from icdp.scene.vehicle_file import read_vehicle
from icdp.sources.generated.families import FAMILIES, Drive, drives_of, make_records
from icdp.sources.generated.road import turning_radius
from icdp.sources.intake import Outcome
from icdp.sources.summary import describe_roles
from icdp.store.index import Index
from icdp.store.writer import writing
from icdp.workers import worker_pool

MOST_SCENARIOS = 1_000_000
LARGEST_M = {"length": 13.0, "width": 3.0, "turning radius": 15.0}
DRIVES_PER_WORKER = 12  # fewer are made sooner than a process starts


def generate(
    out: str | Path,
    *,
    scenarios: int | None = None,
    family: str = "traffic",
    seed: int = 0,
    vehicle: str | Path | Vehicle | None = None,
    workers: int | None = None,
) -> Outcome:
    """Add generated drives to the store `out`, or finish an earlier call's. The options are `icdp generate`'s."""
    store, drives = Path(out).expanduser(), _drives(family.lower().replace("_", "-"), scenarios, seed, vehicle)
    count = min(core_count(), len(drives) // DRIVES_PER_WORKER + 1) if workers is None else min(workers, len(drives))
    with worker_pool(count) as pool, writing(store) as writer:
        _refuse_other_settings(store, writer.index, drives)
        outcome = Outcome(unchanged=[drive.name for drive in drives if drive.name in writer.index.logs])
        missing = [drive for drive in drives if drive.name not in writer.index.logs]
        with progress("generating", len(drives), unit="drives", done=len(outcome.unchanged)) as bar:
            for map, log in pool.map(make_records, missing):
                writer.add(map)
                outcome.added.append(writer.add(log).name)
                bar.advance()
    say(f"{store}: {len(outcome.added):,} added, {len(outcome.unchanged):,} unchanged")
    describe_roles(writer.index)
    return outcome


def _drives(family: str, scenarios: int | None, seed: int, vehicle: str | Path | Vehicle | None) -> list[Drive]:
    if family not in FAMILIES:
        raise unknown("family", family, FAMILIES)
    scenarios = FAMILIES[family].scenarios if scenarios is None else scenarios
    if not 1 <= scenarios <= MOST_SCENARIOS:
        raise IcdpError(f"scenarios is {scenarios}; give 1 to {MOST_SCENARIOS:,}")
    ego = read_vehicle(vehicle) if isinstance(vehicle, str | Path) else vehicle or FAMILIES[family].vehicle
    if ego:
        _require_fit(ego)
    return list(drives_of(family, int(scenarios), int(seed), ego))


def _require_fit(vehicle: Vehicle) -> None:
    measures = {"length": vehicle.length, "width": vehicle.width, "turning radius": turning_radius(vehicle)}
    for name, metres in measures.items():
        if metres > LARGEST_M[name]:
            raise IcdpError(f"the vehicle's {name} is {metres:.3g} m; generated roads fit up to {LARGEST_M[name]:g} m")


def _refuse_other_settings(store: Path, index: Index, drives: list[Drive]) -> None:
    for drive in drives:
        if drive.name in index.logs and index.logs[drive.name].stamp != drive.stamp:
            raise IcdpError(
                f"{store} already holds {drive.name}, made with another --scenarios, --vehicle or version of icdp; "
                "give the same settings to resume, another --seed to add more drives, or another --out"
            )
