"""The closed loop: its cost for one scenario, and the whole of `icdp eval` on as many as Val14 has."""

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from icdp.commands.benchmarks.row import Row
from icdp.commands.benchmarks.synthetic import CITY, TOWN, write_dataset
from icdp.commands.ingest import ingest
from icdp.planners.choose import LOG, choose_planner
from icdp.planners.simple import LogPlanner
from icdp.scene.scenario import PAST, Scenario
from icdp.sim.loop import MODES, simulate
from icdp.sim.score import score
from icdp.store.reader import Store
from icdp.store.scenarios import listed_scenarios, load_scenario
from icdp.store.writer import log_record, writing

VAL14, BATCH, ITERATIONS = 1118, 32, 151
DEVKIT_MS = {"nonreactive": 2200, "reactive": 5700, "idm": 6200, "pdm-closed": 23200}
DEVKIT = "nuplan-devkit, with a third as many objects (quoted)"

# A process inherits its parent's peak memory, so a small one goes in between.
_PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == 'darwin' else 1024))"
)


def measure(folder: Path) -> Iterator[Row]:
    for place, size in {"small map": TOWN, "5 km map": CITY}.items():
        store = _store(folder / str(size[0]), size)
        scenarios = [load_scenario(store, choice) for choice in listed_scenarios(store.log("copy-0"))]
        for mode in MODES:
            cost = _milliseconds(LOG, scenarios, mode)
            yield Row(f"simulation: drive and score, {mode}, {place}", cost, "CPU ms/scenario", DEVKIT_MS[mode], DEVKIT)
        for planner in ("idm", "pdm-closed"):
            cost, case = _milliseconds(planner, scenarios[::4], "nonreactive"), f"the same with {planner}, nonreactive"
            yield Row(f"simulation: {case}, {place}", cost, "CPU ms/scenario", DEVKIT_MS[planner], DEVKIT)
    yield from _whole_command(store, folder)


def closed_loop_s(run: Path, folder: Path) -> float:
    """The whole command for a trained planner, on as many reactive scenarios as Val14 has."""
    store = _store(folder / "closed-loop", CITY)
    _command(run, store, 1, folder / "first")  # compiles whatever is not yet cached
    return _command(run, store, VAL14, folder / "result")[0]


def _store(folder: Path, size: tuple[int, int]) -> Store:
    """Copies of a log with 100 objects a frame, each with a batch of overlapping scenarios."""
    write_dataset(folder / "source", size=size)
    ingest(folder / "source", folder / "store", workers=1, roles={"*": "train"})
    log = Store(folder / "store").log("drive-0")
    windows = log.windows[:1].repeat(BATCH)
    windows["first"] = np.linspace(log.stride * PAST, len(log.tokens) - log.stride * ITERATIONS, BATCH)
    windows["anchor"], windows["count"] = windows["first"], ITERATIONS
    with writing(folder / "store") as writer:
        for number in range(-(-VAL14 // BATCH) if size == CITY else 1):
            windows["token"] = number * BATCH + np.arange(BATCH)
            writer.add(log_record(replace(log, name=f"copy-{number}", drive=f"copy-{number}", windows=windows), "val"))
    return Store(folder / "store")


def _milliseconds(name: str, scenarios: Sequence[Scenario], mode: str) -> float:
    planner, costs = LogPlanner(scenarios) if name == LOG else choose_planner(name).make(), []
    for _ in range(3):  # the first pass loads the kernels
        start = time.process_time()
        for scenario, rollout in zip(scenarios, simulate(scenarios, planner, mode), strict=True):
            score(scenario, rollout)
        costs.append(time.process_time() - start)
    return 1000 * min(costs) / len(scenarios)


def _command(planner: Path | str, store: Store, limit: int, out: Path, *options: str) -> tuple[float, int]:
    """The seconds of `icdp eval` on reactive scenarios, and the peak bytes of its largest process."""
    options = ("--mode", "reactive", "--limit", str(limit), "--out", str(out), *options)
    command = [sys.executable, "-m", "icdp", "eval", str(planner), str(store.folder), *options]
    start = time.perf_counter()
    peak = subprocess.run([sys.executable, "-c", _PEAK_MEMORY, *command], check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - start, int(peak)


def _whole_command(store: Store, folder: Path) -> Iterator[Row]:
    few, many = (_command(LOG, store, n, folder / f"alone-{n}", "--workers", "1")[1] for n in (VAL14 // 10, VAL14))
    seconds, _ = _command(LOG, store, VAL14, folder / "result")
    written = sum(path.stat().st_size for path in (folder / "result").rglob("*") if path.is_file())
    yield Row("eval: log on 1,118 reactive scenarios, the whole command", seconds, "s")
    yield Row("eval: its peak memory with one worker", many / 1e6, "MB")
    yield Row("eval: memory for ten times the scenarios", many / few, "x")
    yield Row("eval: its result folder, with every replay", written / 1e6, "MB")
