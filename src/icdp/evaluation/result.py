"""Reading a result folder, which needs neither the store nor its original path.

`result.json` holds the settings and the chosen scenarios, `parts/` a file for each finished batch, and `maps.zip` the
scenery of the replays. `scores.csv` and `summary.json` are written last.
"""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from icdp.errors import IcdpError
from icdp.evaluation.outcome import Outcome, outcome_from_json
from icdp.evaluation.replay import Replay, unpack_replay
from icdp.evaluation.scenery import Scenery
from icdp.files import read_manifest

VERSION = 1
MANIFEST, SUMMARY, SCORES, MAPS, PARTS = "result.json", "summary.json", "scores.csv", "maps.zip", "parts"
OUTCOMES = "outcomes.json"


class Result:
    """A finished evaluation. `summary` is the content of summary.json."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).expanduser()
        if (self.folder / MANIFEST).is_file() and not (self.folder / SUMMARY).exists():
            raise IcdpError(f"the evaluation in {folder} has not finished; run its `icdp eval` command again")
        self.summary: dict[str, Any] = read_manifest(self.folder / SUMMARY, "result", VERSION)
        self._scenery: tuple[str, Scenery] | None = None

    def __repr__(self) -> str:
        return f"<Result of {self.summary['planner']['name']}: {self.headline}>"

    @property
    def headline(self) -> str:
        scores = ", ".join(f"{mode} {100 * own['score']:.1f}" for mode, own in self.summary["modes"].items())
        return scores if self.complete else f"{scores}, incomplete"

    @property
    def complete(self) -> bool:
        """False if a scenario failed, or if the split names one that the store lacks."""
        return self.summary["complete"]

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """One for each row of scores.csv, in its order."""
        return [outcome for outcome, _ in self._parts]

    def find(self, token: str, mode: str) -> Outcome:
        for outcome in self.outcomes:
            if (outcome.token, outcome.mode) == (token.lower(), mode):
                return outcome
        raise IcdpError(f"{self.folder} has no scenario {token!r} in the mode {mode!r}")

    def replay(self, outcome: Outcome) -> Replay:
        """It is fastest to ask for the replays of one map together."""
        if self._scenery is None or self._scenery[0] != outcome.map_name:
            with _opened(self.folder / MAPS) as maps:
                self._scenery = outcome.map_name, Scenery(maps.read(scenery_name(outcome.map_name)))
        with _opened(self._part_of[outcome.number]) as part:
            blob = part.read(replay_name(outcome.number, outcome.mode))
        return unpack_replay(blob, self._scenery[1].shapes(outcome.view))

    @cached_property
    def _parts(self) -> list[tuple[Outcome, Path]]:
        parts = read_parts(self.folder)
        if len(parts) != (rows := self.summary["scenarios"] * len(self.summary["modes"])):
            raise IcdpError(f"{self.folder / PARTS} holds {len(parts):,} of {rows:,} runs; copy the whole folder again")
        return parts

    @cached_property
    def _part_of(self) -> dict[int, Path]:
        return {outcome.number: path for outcome, path in self._parts}


def read_parts(folder: Path) -> list[tuple[Outcome, Path]]:
    """Every outcome so far and the file that holds it, by scenario and then by mode."""
    found = []
    for path in (folder / PARTS).glob("[0-9]*.zip"):
        with _opened(path) as part:
            found += [(outcome_from_json(fields), path) for fields in json.loads(part.read(OUTCOMES))]
    return sorted(found, key=lambda pair: (pair[0].number, pair[0].mode))


def replay_name(number: int, mode: str) -> str:
    return f"{number}-{mode}"


def scenery_name(map_name: str) -> str:
    return map_name.encode().hex()  # a map's name may hold anything


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise IcdpError(f"{path} cannot be read ({error}); copy it again, or rerun `icdp eval` without it") from error
