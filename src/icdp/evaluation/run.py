"""One evaluation from start to end, or from where it was stopped."""

import hashlib
import uuid
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from icdp.errors import IcdpError, unknown
from icdp.evaluation.batch import Setup, release, run_batch
from icdp.evaluation.outcome import Outcome
from icdp.evaluation.recheck import require_same_driving
from icdp.evaluation.result import MANIFEST, MAPS, PARTS, SCORES, SUMMARY, VERSION, Result, read_parts, scenery_name
from icdp.evaluation.scenery import pack_scenery
from icdp.evaluation.summary import scores_csv, summarise
from icdp.files import claim_folder, make_folder, read_manifest, replacing, write_atomically, write_json
from icdp.interplan import sets
from icdp.interplan.definitions import read_set
from icdp.planners.choose import PlannerSpec
from icdp.planners.degraded import Degradation
from icdp.progress import progress, say
from icdp.scene.vehicle import Vehicle
from icdp.scene.vehicle_file import mismatch
from icdp.sim.loop import MODES
from icdp.store.reader import Store
from icdp.store.scenarios import Choice
from icdp.store.splits import NAMED_SPLITS
from icdp.workers import Pool, core_count, worker_pool

SCENARIOS_FOR_A_PROCESS = 256  # fewer are driven sooner than one more starts


@dataclass(frozen=True, kw_only=True)
class Request:
    """All that decides a result. How it is computed, on which device and with how many workers, is not among it."""

    planner: PlannerSpec
    modes: tuple[str, ...]
    split: str | Path
    families: tuple[str, ...] = ()  # of interPlan, to place on the split's maps
    limit: int | None
    vehicle: Vehicle | None
    degradation: Degradation
    seed: int


def evaluate(
    request: Request, store: Store, out: Path, batch_size: int, workers: int | None, scheduler: str | None
) -> Result:
    fresh = None if (out / MANIFEST).exists() else _manifest(request, store)  # a faulty request leaves no folder
    with claim_folder(out, MANIFEST):
        with progress("reading what is done"):
            done = {outcome.number for outcome, _ in read_parts(out)}
        manifest = _resumed(request, store, out) if done else fresh or _restarted(request, store, out)
        if not done:
            (out / SUMMARY).unlink(missing_ok=True)
            write_json(out / MANIFEST, manifest)
        scenarios = [Choice(*row) for row in manifest["scenarios"]]
        choices = {number: choice for number, choice in enumerate(scenarios) if number not in done}
        if done:
            say(f"{out} already holds {len(done):,} of its {len(scenarios):,} scenarios")
        doubted = bool(done) and request.planner.kind == "custom"
        if choices or doubted:
            setup = _setup(request, store, manifest["split"].get("benchmark"))
            with _pool(request.planner, len(choices) or 1, batch_size, workers, scheduler) as pool:
                if doubted:
                    require_same_driving(setup, out, scenarios, pool)
                _drive(setup, out, _batches(choices, batch_size, request.planner, pool), pool, len(done))
        with progress("writing the result"):
            outcomes = [outcome for outcome, _ in read_parts(out)]
            _write_maps(store, outcomes, out / MAPS)
            write_atomically(out / SCORES, scores_csv(outcomes))
            write_json(out / SUMMARY, summarise(manifest, outcomes))
    return Result(out)


def modes_named(mode: str) -> tuple[str, ...]:
    name = mode.lower().replace("-", "").replace("_", "")
    if name not in (*MODES, "both"):
        raise unknown("mode", mode, (*MODES, "both"))
    return MODES if name == "both" else (name,)


def _modes(request: Request, benchmark: str | None) -> tuple[str, ...]:
    if benchmark and "reactive" not in request.modes:
        raise IcdpError(f"{benchmark} scenarios have no logged traffic to replay; leave out --mode, or give reactive")
    return ("reactive",) if benchmark else request.modes


def _settings(request: Request, benchmark: str | None) -> dict[str, Any]:
    named = request.split in NAMED_SPLITS or not Path(request.split).is_file()
    split = request.split if named else f"file {hashlib.sha256(Path(request.split).read_bytes()).hexdigest()[:16]}"
    listed = None if named else read_set(request.split)
    return {
        "planner": request.planner.name if request.planner.kind == "built-in" else request.planner.kind,
        "weights_hash": request.planner.weights_hash,
        "refine": request.planner.refined,
        "modes": list(_modes(request, benchmark)),
        "split": f"interPlan set {listed.digest}" if listed else str(split),
        "families": list(request.families) or None,
        "limit": request.limit,
        "vehicle": request.vehicle and request.vehicle.facts(),
        "degradation": request.degradation.facts(),
        "seed": request.seed,
    }


def _manifest(request: Request, store: Store) -> dict[str, Any]:
    with progress("choosing scenarios"):
        split = sets.choose(store, request.split, request.families, request.limit, request.seed, request.vehicle)
    planner = request.planner
    name = request.split if request.split in NAMED_SPLITS else f"a selection by {Path(request.split).name}"
    if split.benchmark:
        name = f"{split.name} on the maps of {name}" if split.benchmark == sets.STYLE else str(split.name)
    return {
        "format": "icdp-result",
        "version": VERSION,
        "planner": {"name": planner.name, "kind": planner.kind, "weights_hash": planner.weights_hash} | planner.facts,
        "store": str(store.folder.resolve()),
        "settings": _settings(request, split.benchmark),
        "split": {"name": name}
        | {key: getattr(split, key) for key in ("official", "benchmark", "listed", "missing", "notes")},
        "warnings": list(_vehicle_warning(request, store, split.choices)),
        "logs": _digests(store, [choice.log for choice in split.choices]),
        "scenarios": split.choices,
    }


def _digests(store: Store, logs: Sequence[str]) -> dict[str, str]:
    """Of each log that is in the store, with its map."""
    entries = [store.logs[name] for name in logs if name in store.logs]
    return {entry.name: entry.digest[:16] + store.maps[entry.map_name].digest[:16] for entry in entries}


def _vehicle_warning(request: Request, store: Store, choices: Sequence[Choice]) -> Iterator[str]:
    if (trained := request.planner.vehicle) is None:
        return
    drivers = {(choice.log, choice.driver) for choice in choices}
    driven = [request.vehicle] if request.vehicle else (store.log(log).vehicle(n) for log, n in sorted(drivers))
    if warning := next(filter(None, (mismatch(trained, vehicle) for vehicle in driven)), None):
        yield f"{warning}; see --vehicle"


def _restarted(request: Request, store: Store, out: Path) -> dict[str, Any]:
    """A result with nothing scored yet has nothing to mix with, so it takes the new settings."""
    read_manifest(out / MANIFEST, "result", VERSION)
    return _manifest(request, store)


def _resumed(request: Request, store: Store, out: Path) -> dict[str, Any]:
    manifest, advice = read_manifest(out / MANIFEST, "result", VERSION), "give another --out, or delete that folder"
    for key, value in _settings(request, manifest["split"].get("benchmark")).items():
        if (began := manifest["settings"].get(key)) != value:
            origin = manifest["planner"].get("checkpoint") or manifest["planner"]["name"]
            began = f"{began} (from {origin})" if key == "weights_hash" else began
            value = f"{value} (from {request.split})" if key == "split" and value != request.split else value
            raise IcdpError(f"{out} was scored with {key} = {began}, and now it is {value}; {advice}")
    digests = _digests(store, list(manifest["logs"]))
    for name, digest in manifest["logs"].items():
        if digests.get(name) != digest:
            state = "differs in" if name in digests else "is not in"
            raise IcdpError(f"{out} was scored on the log {name}, which {state} {store.folder}; {advice}")
    return manifest


@contextmanager
def _pool(
    planner: PlannerSpec, scenarios: int, batch_size: int, workers: int | None, scheduler: str | None
) -> Iterator[Pool]:
    """Our own planners can share threads, which start at once but take turns at all that is not a kernel."""
    built_in, worthwhile = planner.kind == "built-in", max(scenarios // SCENARIOS_FOR_A_PROCESS, 1)
    if built_in:
        workers = workers or core_count()
    else:  # each process has only its share of the cores, so none may be idle
        workers = min(workers or min(worthwhile, core_count()), -(-scenarios // batch_size))
    with ExitStack() as running:
        running.callback(release)
        if scheduler is None and built_in and worthwhile == 1 and workers > 1:
            threads = ThreadPoolExecutor(workers)
            running.callback(threads.shutdown, cancel_futures=True)
            pool = Pool(threads, lambda: workers)
        else:
            pool = running.enter_context(worker_pool(workers, scheduler))
        try:
            yield pool
        except KeyboardInterrupt:
            say("stopping; the finished batches are saved, and the same command does the rest")
            with progress("waiting for the workers"):
                running.close()
            raise


def _batches(choices: dict[int, Choice], size: int, planner: PlannerSpec, pool: Pool) -> list[dict[int, Choice]]:
    if planner.kind == "built-in":  # a network's last digits depend on its batch, so only these are spread evenly
        size = min(size, -(-len(choices) // pool.size()))
    numbered = list(choices.items())
    return [dict(numbered[start : start + size]) for start in range(0, len(numbered), size)]


def _setup(request: Request, store: Store, benchmark: str | None) -> Setup:
    return Setup(
        id=uuid.uuid4().hex,
        store=store.folder.resolve(),
        planner=request.planner,
        load=sets.loader(benchmark, request.split),
        modes=_modes(request, benchmark),
        vehicle=request.vehicle,
        degradation=request.degradation,
        seed=request.seed,
    )


def _drive(setup: Setup, out: Path, batches: list[dict[int, Choice]], pool: Pool, done: int) -> None:
    make_folder(out / PARTS)
    with progress("driving", done + sum(map(len, batches)), unit="scenarios", done=done) as bar:
        for batch, part in zip(batches, pool.map(partial(run_batch, setup), batches), strict=True):
            write_atomically(out / PARTS / f"{min(batch):07}.zip", part)
            bar.advance(len(batch))


def _write_maps(store: Store, outcomes: Sequence[Outcome], path: Path) -> None:
    views = defaultdict(set)
    for outcome in outcomes:
        views[outcome.map_name].add(tuple(outcome.view))
    with replacing(path) as file, zipfile.ZipFile(file, "w") as maps:
        for name in sorted(views):
            maps.writestr(zipfile.ZipInfo(scenery_name(name)), pack_scenery(store.map(name), views[name]))
            store.release()
