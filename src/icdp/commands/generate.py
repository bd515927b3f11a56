"""Generating traffic into a store."""

from pathlib import Path

from icdp.errors import IcdpError, unknown
from icdp.progress import progress
from icdp.scene.vehicle import Vehicle
from icdp.scene.vehicle_file import read_vehicle
from icdp.sources.generated.families import FAMILIES, Drive, drives_of, make_records
from icdp.sources.generated.road import turning_radius
from icdp.sources.intake import Outcome
from icdp.sources.summary import describe_logs, nothing_stored
from icdp.store.index import Index
from icdp.store.writer import Record, Writer, writing
from icdp.workers import core_count, worker_pool

MOST_SCENARIOS = 1_000_000
LARGEST_M = {"length": 13.0, "width": 3.0, "turning radius": 15.0}
LEAST_TOP_SPEED = 1.0  # m/s; the human must get somewhere in a scenario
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
    """Add generated drives to the store `out`, or finish an earlier call's. The options are `icdp generate`'s.

    A drive that the vehicle cannot drive is named in the result's `failed`, and the rest are kept. If all fail,
    this raises.
    """
    store, drives = Path(out).expanduser(), _drives(family.lower().replace("_", "-"), scenarios, seed, vehicle)
    count = min(core_count(), len(drives) // DRIVES_PER_WORKER + 1) if workers is None else min(workers, len(drives))
    with worker_pool(count) as pool, writing(store) as writer:
        _refuse_other_settings(store, writer.index, drives)
        outcome = Outcome(store=store, unchanged=[drive.name for drive in drives if drive.name in writer.index.logs])
        missing = [drive for drive in drives if drive.name not in writer.index.logs]
        with progress("generating", len(drives), unit="drives", done=len(outcome.unchanged)) as bar:
            for drive, records in zip(missing, pool.map(make_records, missing), strict=True):
                if isinstance(records, str):
                    outcome.failed[drive.name] = records
                else:
                    outcome.added.append(_add_drive(writer, *records))
                bar.advance()
        writer.skip(outcome.failed)
    if not (outcome.added or outcome.unchanged):
        raise nothing_stored(outcome)
    describe_logs(writer.index, outcome)
    return outcome


def _add_drive(writer: Writer, map: Record, log: Record) -> str:
    # A stopped run may have left the map. Writing it again would make the writer move a whole file to reclaim it.
    stored = writer.index.maps.get(map.entry.name)
    if stored is None or stored.digest != map.entry.digest:
        writer.add(map)
    return writer.add(log).name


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
    if vehicle.top_speed < LEAST_TOP_SPEED:
        raise IcdpError(f"the vehicle's top_speed is {vehicle.top_speed:g} m/s; give at least {LEAST_TOP_SPEED:g}")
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
