"""An experiment as jobs. Each is named by a hash of all that decides it, so equal work is one job in one folder."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from icdp.digests import code_digest, digest
from icdp.errors import IcdpError
from icdp.evaluation.result import SUMMARY
from icdp.evaluation.run import modes_named
from icdp.interplan.families import families_named
from icdp.store.reader import Store
from icdp.store.roles import ROLES
from icdp.sweeps.experiment import Baseline, Entrant, Experiment, Recipe, Scoring
from icdp.sweeps.fingerprints import SCORING, TRAINING, data_digest
from icdp.sweeps.stages import CLONING, RUN, WARM_UP, own_checkpoints, stages_of

SCORE = "score"
FOLDERS = {CLONING: "stages", WARM_UP: "stages", RUN: "runs", SCORE: "results"}  # in the order of the jobs' numbers


class Trial(NamedTuple):
    planner: str  # a baseline, or a checkpoint within the run that the job needs
    refine: bool
    scoring: Scoring


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    kind: str
    title: str
    key: str
    out: Path  # the sweep's folder
    task: Recipe | Trial
    needs: "Job | None"
    last_file: str  # of those that it writes in its folder

    @property
    def folder(self) -> Path:
        """The hash alone identifies it. The words before that are those of the first job to need it."""
        parent, words = self.out / FOLDERS[self.kind], "-".join(re.findall(r"[A-Za-z0-9_.]+", self.title))[:80]
        return next(parent.glob(f"*-{self.key}"), parent / f"{words.lstrip('.-') or self.kind}-{self.key}")

    @property
    def done(self) -> bool:
        return (self.folder / self.last_file).exists()


class Plan:
    """`jobs` has each after the one that it needs. `scores` has those of each benchmark and entrant."""

    def __init__(self, experiment: Experiment, store: Store, out: Path) -> None:
        store.require_finished()
        self._store, self._out, self._by_key = store, out, dict[str, Job]()
        self._vehicle = experiment.vehicle and experiment.vehicle.facts()
        self.code = {RUN: code_digest(TRAINING), SCORE: code_digest(SCORING)}
        self._data = cache(self._digest_of_split)
        self.scores: dict[str, dict[Entrant, list[Job]]] = {name: defaultdict(list) for name in experiment.benchmarks}
        for entrant in experiment.entrants:
            for source in entrant.sources:
                run = self._add_training(entrant, source) if isinstance(source, Recipe) else None
                for benchmark in entrant.scorings:
                    self.scores[benchmark][entrant] += self._add_scores(entrant, source, run, benchmark)
        self.jobs = sorted(self._by_key.values(), key=lambda job: list(FOLDERS).index(job.kind))

    def _add(self, content: Any, *, kind: str, **fields: Any) -> Job:
        key = digest(kind, self._vehicle, content)
        return self._by_key.setdefault(key, Job(kind=kind, key=key, out=self._out, **fields))

    def _add_training(self, entrant: Entrant, recipe: Recipe) -> Job | None:
        job = None
        for stage in stages_of(recipe.settings):
            job = self._add(
                [self.code[RUN], self._data("train"), stage.deciding],
                kind=stage.kind,
                title=f"{entrant.variant.name if stage.kind == RUN else stage.kind}, seed {recipe.settings['seed']}",
                task=recipe._replace(settings=stage.settings),
                needs=job,
                last_file=_checkpoint(stage.end),
            )
        return job

    def _add_scores(self, entrant: Entrant, source: Recipe | Baseline, run: Job | None, benchmark: str) -> list[Job]:
        scoring = entrant.scorings[benchmark]
        families = scoring.family and families_named(scoring.family)
        how = [self.code[SCORE], self._data(scoring.split), modes_named(scoring.mode), families, scoring.limit]

        def add(planner: str, identity: Any, *details: str) -> Job:
            title, task = (
                ", ".join([entrant.variant.name, *details, benchmark]),
                Trial(planner, entrant.refine, scoring),
            )
            content = [identity, entrant.refine, how]
            return self._add(content, kind=SCORE, title=title, task=task, needs=run, last_file=SUMMARY)

        if isinstance(source, Baseline):
            return [add(source.planner, source.spec.weights_hash or source.spec.name)]
        return [
            add(_checkpoint(update), [run and run.key, update], f"seed {source.settings['seed']}", f"update {update}")
            for update in own_checkpoints(source.settings)[-scoring.checkpoints :]
        ]

    def _digest_of_split(self, split: str | Path) -> list[str]:
        entries = self._store.entries(str(split) if split in ROLES else None)
        if not entries:
            raise IcdpError(f"{self._store.folder} has no {f'{split} ' * (split in ROLES)}logs, which the sweep needs")
        rule = hashlib.sha256(split.read_bytes()).hexdigest() if isinstance(split, Path) else split
        return [rule, data_digest(self._store, entries)]


def _checkpoint(update: int) -> str:
    return f"checkpoints/{update:09}.safetensors"
