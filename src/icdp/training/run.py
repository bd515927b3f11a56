"""A run's folder: `run.json` (its recipe), `checkpoints/`, `curves.jsonl` and TensorBoard's events. No torch."""

import json
from pathlib import Path
from typing import Any

from icdp.errors import IcdpError
from icdp.files import read_manifest, write_atomically

VERSION = 1
MANIFEST, CURVES = "run.json", "curves.jsonl"
LATEST_ROWS = 8  # of the curves, whose mean gives a run's latest figures


def read_run(folder: Path) -> dict[str, Any]:
    """The recipe: method, preset, settings, init, logs (name to digest), drives, vehicle and transitions by type."""
    return read_manifest(folder / MANIFEST, "run", VERSION)


def read_curves(folder: Path) -> list[dict[str, float]]:
    """Rows of figures, each the mean over the updates since the row before, with the `update` at which it ends."""
    path = folder / CURVES
    *lines, _unfinished = (path.read_bytes() if path.exists() else b"").split(b"\n")
    try:
        return [json.loads(line) for line in lines]
    except ValueError as error:
        raise IcdpError(f"{path} is damaged; remove it, which costs the run only its curves so far") from error


class Curves:
    """Writes each row for TensorBoard, and as JSON for reports. Rows after `resumed_at` are dropped."""

    def __init__(self, folder: Path, resumed_at: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._path = folder / CURVES
        kept = (row for row in read_curves(folder) if row["update"] <= resumed_at)
        write_atomically(self._path, "".join(json.dumps(row) + "\n" for row in kept))
        self._board = SummaryWriter(folder, purge_step=resumed_at + 1, flush_secs=10)

    def add(self, update: int, figures: dict[str, float]) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps({"update": update} | figures) + "\n")
        for name, value in figures.items():
            self._board.add_scalar(name, value, update)

    def close(self) -> None:
        self._board.close()
