"""Whether a user's planner still drives as it did. Its hash cannot cover every file that it may read."""

import io
import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from icdp.errors import IcdpError
from icdp.evaluation.batch import Setup, run_batch
from icdp.evaluation.replay import unpack_replay
from icdp.evaluation.result import OUTCOMES, read_parts
from icdp.progress import progress, warn
from icdp.store.scenarios import Choice
from icdp.workers import Pool

TOLERANCE_M = 0.02  # for the last digits of another device


def require_same_driving(setup: Setup, out: Path, scenarios: Sequence[Choice], pool: Pool) -> None:
    """Drive the first finished batch again. If that differs, a third drive tells a change from chance."""
    parts = read_parts(out)
    first = parts[0][1]
    batch = {outcome.number: scenarios[outcome.number] for outcome, path in parts if path == first}

    def drive() -> bytes:
        return next(pool.map(partial(run_batch, setup), [batch]))

    with progress("checking that the planner drives as before"):
        if _alike(first.read_bytes(), again := drive()):
            return
        if _alike(again, drive()):
            raise IcdpError(
                f"{setup.planner.name} no longer drives as it did in {out}: a file that it reads has changed, or it "
                "depends on the process, as hash() does; give another --out, or delete that folder"
            )
    warn(
        f"{setup.planner.name} drives differently each time, so a change to it since {out} began would not be noticed; "
        "seed its noise from situation.random, or from the mission's seed"
    )


def _alike(earlier: bytes, later: bytes) -> bool:
    """The later drives may go farther: a failure may have had a passing cause."""
    pairs = zip(_paths(earlier), _paths(later), strict=True)
    return all(len(a) <= len(b) and np.allclose(a, b[: len(a)], rtol=0, atol=TOLERANCE_M) for a, b in pairs)


def _paths(part: bytes) -> list[np.ndarray]:
    with zipfile.ZipFile(io.BytesIO(part)) as archive:
        names = sorted(set(archive.namelist()) - {OUTCOMES})
        return [unpack_replay(archive.read(name), []).ego[:, :2] for name in names]
