"""The families of generated drives, and making one drive ready for a store."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from icdp.errors import IcdpError
from icdp.interplan import families as interplan
from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.scene.vehicle import TRUCK, Vehicle
from icdp.sources.coverage import count_on_road
from icdp.sources.generated import trials
from icdp.sources.generated.everyday import everyday
from icdp.sources.generated.recording import Order, Play, record
from icdp.sources.generated.stages import empty_stage
from icdp.store.writer import Record, log_record, map_record

VERSION = 1  # raise it when the same seed gives other traffic, so that no store mixes the two


@dataclass(frozen=True, kw_only=True)
class Family:
    make: Callable[[Order], tuple[Map, Log]]
    scenarios: int = 100  # by default
    per_drive: int = 1
    roles: tuple[str, ...] = ("val",)  # which its drives take in turn
    vehicle: Vehicle | None = None  # by default


def _simulated(stage: Callable[[Order], Play], order: Order) -> tuple[Map, Log]:
    return record(order, stage(order))


FAMILIES = {
    # Seven roles against six kinds of map, so that each role meets each kind.
    "traffic": Family(
        make=partial(_simulated, everyday), scenarios=2016, per_drive=12, roles=("train", "val", "test", *["train"] * 4)
    ),
    "braking-lead": Family(make=partial(_simulated, trials.braking_lead), vehicle=TRUCK),
    "overtaking": Family(make=partial(_simulated, trials.overtaking), vehicle=TRUCK),
    "curves": Family(make=partial(_simulated, trials.curves), vehicle=TRUCK),
    **{
        name.replace("_", "-"): Family(make=partial(empty_stage, names), scenarios=interplan.PER_FAMILY * len(names))
        for name in (interplan.ALL, *interplan.FAMILIES)
        for names in [interplan.families_named(name)]
    },
}


@dataclass(frozen=True, kw_only=True)
class Drive:
    """All that decides a drive's contents."""

    family: str
    seed: int
    index: int
    scenarios: int
    vehicle: Vehicle | None

    @property
    def name(self) -> str:
        return f"{self.family}-{self.seed}-{self.index:05d}"

    @property
    def role(self) -> str:
        roles = FAMILIES[self.family].roles
        return roles[self.index % len(roles)]

    @property
    def stamp(self) -> str:
        return _digest(f"{VERSION} {self!r}")[:16]


def drives_of(family: str, scenarios: int, seed: int, vehicle: Vehicle | None) -> Iterator[Drive]:
    """As few drives as hold the scenarios, but enough to fill every role."""
    count = max(-(-scenarios // FAMILIES[family].per_drive), len(set(FAMILIES[family].roles)))
    for index in range(count):
        share = max(scenarios // count + (index < scenarios % count), 1)
        yield Drive(family=family, seed=seed, index=index, scenarios=share, vehicle=vehicle)


def make_records(drive: Drive) -> tuple[Record, Record] | str:
    """The drive's map and log, or why it has none. Its name seeds it, so neither other drives nor workers matter."""
    rng = np.random.default_rng(int(_digest(drive.name), 16))
    order = Order(name=drive.name, index=drive.index, scenarios=drive.scenarios, vehicle=drive.vehicle, rng=rng)
    try:
        map, log = FAMILIES[drive.family].make(order)
    except IcdpError as error:
        return str(error)
    if len(log.windows) != drive.scenarios:
        return "the vehicle does not stay on the road; check its size and limits"
    facts = {"stamp": drive.stamp, "on_road": count_on_road(map, log.states)}
    return map_record(log.map_name, map, stamp=drive.stamp), log_record(log, drive.role, **facts)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
