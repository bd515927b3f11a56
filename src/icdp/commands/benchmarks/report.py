"""A report on three planners and 1,118 busy scenarios in both modes, which is the size of Val14."""

import json
import shutil
import time
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import icdp
from icdp.commands.benchmarks.row import Row
from icdp.commands.benchmarks.synthetic import write_dataset
from icdp.evaluation.result import MAPS, OUTCOMES, PARTS, SUMMARY, Result, replay_name
from icdp.files import write_json

PLANNERS = ("log", "constant-velocity", "idm")
SCENARIOS, DRIVES, PART = 1118, 330, 32
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def measure(folder: Path) -> Iterator[Row]:
    write_dataset(folder / "logs", seconds=120)
    icdp.ingest(folder / "logs", folder / "store", workers=1, roles={"drive-0": "val"})
    results = [
        multiplied(icdp.eval(name, folder / "store", folder / f"few-{name}", workers=1), folder / name, SCENARIOS)
        for name in PLANNERS
    ]
    case, page = f"report on {len(PLANNERS)} planners × {SCENARIOS:,} scenarios × 2 modes", folder / "report.html"
    start = time.perf_counter()
    icdp.report(results, page)
    yield Row(f"{case}: writing", time.perf_counter() - start, "s")
    yield Row(f"{case}: size", page.stat().st_size / 1e6, "MB")
    if (chromium := shutil.which("chromium")) and find_spec("playwright"):
        yield Row(f"{case}: opening in Chromium", _opening_time(chromium, page), "s")
    start = time.perf_counter()
    icdp.report(results[0], gifs=folder / "gifs", replay=f"{0:016x}")
    yield Row("GIF of a 15 s replay", (time.perf_counter() - start) / 2, "s")


def multiplied(result: Result, folder: Path, scenarios: int) -> Path:
    """A result that repeats another's drives under new tokens: driving them all would take too long."""
    (folder / PARTS).mkdir(parents=True)
    shutil.copy(result.folder / MAPS, folder)
    write_json(folder / SUMMARY, result.summary | {"scenarios": scenarios})
    with zipfile.ZipFile(next((result.folder / PARTS).glob("*.zip"))) as part:
        replays = {name: part.read(name) for name in part.namelist()}
    models = [outcome for outcome in result.outcomes if replay_name(outcome.number, outcome.mode) in replays]
    drawn = np.random.default_rng(0).choice([outcome.number for outcome in models], scenarios)
    for start in range(0, scenarios, PART):
        with zipfile.ZipFile(folder / PARTS / f"{start:07}.zip", "w") as part:
            outcomes = []
            for number in range(start, min(start + PART, scenarios)):
                for model in (model for model in models if model.number == drawn[number]):
                    drive = f"drive-{number % DRIVES}"
                    outcomes.append(vars(replace(model, token=f"{number:016x}", log=drive, drive=drive, number=number)))
                    part.writestr(replay_name(number, model.mode), replays[replay_name(model.number, model.mode)])
            part.writestr(OUTCOMES, json.dumps(outcomes))
    return folder


def _opening_time(chromium: str, page: Path) -> float:
    """From asking for the file until its scenario table is drawn."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER).new_page()
        tab.set_content("A browser that is already running has its fonts loaded.")
        tab.screenshot()
        start = time.perf_counter()
        tab.goto(f"{page.resolve().as_uri()}#scenarios")
        tab.locator("#scenario-table tbody tr").first.wait_for()
        return time.perf_counter() - start
