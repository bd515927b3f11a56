"""`icdp sweep`: from a file of planners, settings and seeds to trained runs, scores and a report."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from icdp.commands.eval import eval
from icdp.commands.train import carry_out
from icdp.errors import IcdpError, within
from icdp.interplan import sets
from icdp.interplan.families import families_named
from icdp.progress import progress, say, warn
from icdp.reporting.sweep import write_sweep_report
from icdp.scene.vehicle import Vehicle
from icdp.store.reader import Store, StorePath
from icdp.sweeps.experiment import Recipe, read_experiment
from icdp.sweeps.jobs import SCORE, Job, Plan, Trial
from icdp.sweeps.sharing import DONE, note_code, state_of, work_through
from icdp.training.run import MANIFEST


@dataclass(frozen=True)
class Sweep:
    jobs: list[dict[str, Any]]  # each with its number, kind, title, state, cause, the number that it needs, and folder
    complete: bool  # whether all that was asked for is done
    report: Path | None = None


def sweep(
    file: str | Path,
    out: str | Path,
    *,
    store: StorePath | None = None,
    list: bool = False,
    job: int | None = None,
    device: str | None = None,
) -> Sweep:
    """Do whatever the experiment `file` needs that the folder `out` lacks, and write its report there.

    Any number of processes may do so at once. With `list`, nothing is done. With `job`, only that one is, after
    those that it needs. A job that fails raises nothing: check `complete`.
    """
    if list and job is not None:
        raise IcdpError("--list does no work and --job does some; give one of them")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise IcdpError("a sweep gives each job to one process; rather than torchrun, start one sweep for each device")
    file, out = Path(file).expanduser(), Path(out).expanduser()
    experiment = read_experiment(file)
    if not (store := store or experiment.store):
        raise IcdpError(f'{file} names no store; give --store, or add store = "PATH" at its top')
    if out.exists() and not out.is_dir():
        raise IcdpError(f"{out} is a file; give a folder to write to")
    logs = Store(store)
    plan = Plan(experiment, logs, out)
    if job is not None and not 1 <= job <= len(plan.jobs):
        raise IcdpError(f"job is {job}; {file} has jobs 1 to {len(plan.jobs)}")
    with within(file):
        _check_benchmarks(plan.jobs, logs, experiment.vehicle)
    note_code(plan.code, out, record=not list)
    if list:
        return Sweep(_describe(plan), complete=True)

    wanted = [own for own in plan.jobs if own.kind == SCORE] if job is None else [plan.jobs[job - 1]]
    work_through(wanted, partial(_do, plan, logs.folder, experiment.vehicle, device))
    report = _report(plan, out / "reports" / file.stem) if job is None else None
    return Sweep(_describe(plan), all(state_of(own)[0] == DONE for own in wanted), report)


def _check_benchmarks(jobs: Sequence[Job], store: Store, vehicle: Vehicle | None) -> None:
    """A benchmark that cannot be scored should be known before days of training, not after."""
    trials = [job.task for job in jobs if isinstance(job.task, Trial) and job.needs and not job.needs.done]
    with progress("checking the benchmarks"):
        for split, _, family, limit, _ in dict.fromkeys(trial.scoring for trial in trials):
            families = families_named(family) if family else ()
            if missing := sets.choose(store, split, families, limit, 0, vehicle).missing:
                warn(f"scores on {family or split} will be incomplete: {store.folder} lacks {missing[0]}, for one")


def _do(plan: Plan, store: Path, vehicle: Vehicle | None, device: str | None, job: Job) -> None:
    say(f"job {plan.jobs.index(job) + 1} of {len(plan.jobs)}, {job.kind}: {job.title}")
    task, before = job.task, job.needs.folder if job.needs else None
    if isinstance(task, Recipe):
        _train(task, store, job.folder, before, vehicle, device)
        return
    planner, how = before / task.planner if before else task.planner, task.scoring._asdict()
    del how["checkpoints"]
    say(eval(planner, store, job.folder, refine=task.refine, vehicle=vehicle, device=device, **how).headline)


def _train(
    recipe: Recipe, store: Path, folder: Path, stage: Path | None, vehicle: Vehicle | None, device: str | None
) -> None:
    with progress("loading PyTorch"):
        from icdp.training.recipe import Request

    request = Request(method=recipe.method, preset=recipe.preset, init=None, changes=recipe.settings, vehicle=vehicle)
    if (folder / MANIFEST).exists():  # another planner may have begun it, with other settings where they do not matter
        request = Request(method=None, preset=None, init=None, changes={})
    carry_out(request, store, folder, device, stage)


def _describe(plan: Plan) -> list[dict[str, Any]]:
    numbers = {job: number for number, job in enumerate(plan.jobs, 1)}
    return [
        {"number": number, "kind": job.kind, "title": job.title}
        | dict(zip(("state", "cause"), state_of(job), strict=True))
        | {"needs": job.needs and numbers[job.needs], "folder": str(job.folder)}
        for job, number in numbers.items()
    ]


def _report(plan: Plan, folder: Path) -> Path | None:
    """A row that lacks any of its results is left out, since its mean would be of fewer runs than the file says."""
    rows = defaultdict(list)
    for benchmark, entrants in plan.scores.items():
        for entrant, jobs in entrants.items():
            if all(job.done for job in jobs):
                rows[benchmark].append((entrant.variant, [job.folder for job in jobs]))
            else:
                warn(f"{entrant.variant.name} has no score on {benchmark}, so the report leaves it out there")
    return write_sweep_report(rows, folder) if rows else None
