"""Reading an experiment file, and refusing a faulty one before any work. docs/sweeps.md gives the format."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from icdp.errors import IcdpError, unknown, within
from icdp.evaluation.run import modes_named
from icdp.files import read_toml
from icdp.interplan.families import families_named
from icdp.planners.choose import PlannerSpec, choose_planner, refined
from icdp.scene.vehicle import BUILT_IN, Vehicle
from icdp.scene.vehicle_file import read_vehicle
from icdp.store.splits import NAMED_SPLITS
from icdp.sweeps.stages import own_checkpoints
from icdp.training.settings import METHODS, PRESETS, Settings, check_method, named

Table = dict[str, Any]

RECIPE_KEYS = {"preset": str, "seeds": list, "settings": dict}
FILE_KEYS = RECIPE_KEYS | {"store": str, "vehicle": str, "score": dict, "benchmarks": dict, "planners": list}
PLANNER_KEYS = {"name": str, "refine": bool, "score": dict, "benchmarks": list}
TRAINED_KEYS = PLANNER_KEYS | RECIPE_KEYS | {"method": str, "vary": dict}
BASELINE_KEYS = PLANNER_KEYS | {"baseline": str}
SCORE_KEYS = {"split": str, "mode": str, "family": str, "limit": int, "checkpoints": int}
TYPE_NAMES = {str: "text in quotes", int: "a whole number", bool: "true or false", list: "a list", dict: "a table"}


class Scoring(NamedTuple):
    split: str | Path = "val"
    mode: str = "both"
    family: str | None = None
    limit: int | None = None
    checkpoints: int = 1  # how many of a run's last are averaged


class Recipe(NamedTuple):
    method: str
    preset: str
    settings: Table  # all of them


class Baseline(NamedTuple):
    planner: str  # as `icdp eval` takes it
    spec: PlannerSpec


class Variant(NamedTuple):
    """A planner of the file, at one value of the setting that it varies, if any."""

    planner: str
    setting: str | None = None
    value: Any = None

    @property
    def shown_value(self) -> str:
        if isinstance(self.value, list):
            return ",".join(self.value) or "all"
        return f"{self.value:.12g}" if isinstance(self.value, float) else "" if self.value is None else str(self.value)

    @property
    def name(self) -> str:
        return f"{self.planner} {self.setting}={self.shown_value}" if self.setting else self.planner


@dataclass(frozen=True, kw_only=True, eq=False)
class Entrant:
    """One row of the report."""

    variant: Variant
    sources: Sequence[Recipe | Baseline]  # a recipe for each seed, or one baseline
    refine: bool
    scorings: dict[str, Scoring]  # by benchmark


class Experiment(NamedTuple):
    store: Path | None
    vehicle: Vehicle | None
    benchmarks: list[str]
    entrants: list[Entrant]


def read_experiment(path: Path) -> Experiment:
    content = read_toml(path)
    with within(str(path)):
        return _experiment(_checked(content, FILE_KEYS), path.parent)


def _checked(table: Any, types: Mapping[str, type]) -> Table:
    if not isinstance(table, dict):
        raise IcdpError(f"it is {table!r}; give a table")
    for key, value in table.items():
        if key not in types:
            raise unknown("key", key, types)
        if type(value) is not types[key]:
            raise IcdpError(f"{key} is {value!r}; give {TYPE_NAMES[types[key]]}")
        if value in ("", []):
            raise IcdpError(f"{key} is empty; fill it in or leave it out")
    return table


def _beside(folder: Path, path: str) -> Path:
    return (folder / Path(path).expanduser()).absolute()


def _refuse_repeats(what: str, items: Sequence[Any], advice: str = "keep one") -> None:
    if repeated := [item for number, item in enumerate(items) if item in items[:number]]:
        raise IcdpError(f"{what} {repeated[0]!r} is there twice; {advice}")


def _experiment(file: Table, folder: Path) -> Experiment:
    if "planners" not in file:
        raise IcdpError('it has no planners; add [[planners]] and under it, say, method = "icdp"')
    benchmarks, entrants = _benchmarks(file, folder), []
    _check_recipe_keys(file)
    for number, table in enumerate(file["planners"], 1):
        name = table.get("name") if isinstance(table, dict) else None
        with within(f"planner {number}" + f" ({name})" * bool(name)):
            entrants += _entrants(table, file, benchmarks, folder)
    _refuse_repeats("the planner", [own.variant.name for own in entrants], "give each its own name")
    with within("vehicle"):
        profile = file.get("vehicle")
        vehicle = (
            read_vehicle(profile if profile.lower() in BUILT_IN else _beside(folder, profile)) if profile else None
        )
    return Experiment(_beside(folder, file["store"]) if "store" in file else None, vehicle, list(benchmarks), entrants)


def _benchmarks(file: Table, folder: Path) -> dict[str, Scoring]:
    with within("score"):
        common = _scoring(Scoring(), file.get("score", {}), folder)
    benchmarks = {}
    for name, table in file.get("benchmarks", {}).items():
        with within(f"benchmarks.{name}"):
            if not re.fullmatch(r"[\w-]{1,60}", name):
                raise IcdpError("files are named after it, so keep to 60 letters, digits, - and _")
            benchmarks[name] = _scoring(common, table, folder)
    return benchmarks or {common.family or Path(common.split).stem: common}


def _scoring(usual: Scoring, table: Any, folder: Path) -> Scoring:
    changes = dict(_checked(table, SCORE_KEYS))
    for key in ("limit", "checkpoints"):
        if changes.get(key, 1) < 1:
            raise IcdpError(f"{key} is {changes[key]}; give 1 or more")
    if split := changes.get("split"):
        changes["split"] = split.lower() if split.lower() in NAMED_SPLITS else _beside(folder, split)
        if isinstance(changes["split"], Path) and not changes["split"].is_file():
            raise IcdpError(f"split is not one of {', '.join(NAMED_SPLITS)}, and there is no file {changes['split']}")
    scoring = usual._replace(**changes)
    modes = modes_named(scoring.mode)
    if scoring.family and families_named(scoring.family) and "reactive" not in modes:
        raise IcdpError(f'mode is {scoring.mode!r}, but a family has no logged traffic to replay; give "reactive"')
    return scoring._replace(mode="reactive") if scoring.family else scoring


def _entrants(table: Any, file: Table, benchmarks: Mapping[str, Scoring], folder: Path) -> list[Entrant]:
    is_baseline = isinstance(table, dict) and "baseline" in table
    if is_baseline and (extra := table.keys() & TRAINED_KEYS.keys() - BASELINE_KEYS.keys()):
        raise IcdpError(f"a baseline is not trained, so it takes no {min(extra)}")
    _checked(table, BASELINE_KEYS if is_baseline else TRAINED_KEYS)
    if not (source := table.get("baseline") or table.get("method")):
        raise IcdpError('give a method to train, such as "icdp", or a baseline, such as "idm"')
    chosen = {name: named("benchmark", str(name), benchmarks) for name in table.get("benchmarks", benchmarks)}
    with within("score"):
        scorings = {name: _scoring(usual, table.get("score", {}), folder) for name, usual in chosen.items()}
    refine = table.get("refine", False)
    name, entrant = table.get("name", "refined " * refine + source), partial(Entrant, refine=refine, scorings=scorings)
    if is_baseline:
        return [entrant(variant=Variant(name), sources=[_baseline(source, refine, folder)])]

    _check_recipe_keys(table)
    preset, seeds = table.get("preset", file.get("preset")), table.get("seeds", file.get("seeds", [0]))
    entrants = []
    for setting, value, settings in _variants(_settings(preset, file, table), table.get("vary")):
        check_method(source, settings)
        _check_checkpoints(settings.flat(), max(scoring.checkpoints for scoring in scorings.values()))
        recipes = [Recipe(source, preset, settings.changed({"seed": seed}).flat()) for seed in seeds]
        entrants.append(entrant(variant=Variant(name, setting, value), sources=recipes))
    return entrants


def _baseline(planner: str, refine: bool, folder: Path) -> Baseline:
    """A path is taken from the file's folder, and a module from the working one."""
    if "/" in planner or ".py:" in planner or planner.endswith((".onnx", ".safetensors")):
        planner = str(_beside(folder, planner))
    with within("baseline"):
        spec = choose_planner(planner)
    with within("refine"):
        return Baseline(planner, refined(spec) if refine else spec)


def _check_recipe_keys(table: Table) -> None:
    if "preset" in table:
        named("preset", table["preset"], PRESETS)
    seeds = table.get("seeds", [])
    if not all(type(seed) is int and seed >= 0 for seed in seeds):
        raise IcdpError(f"seeds is {seeds!r}; give whole numbers from 0 up, such as [0, 1, 2]")
    _refuse_repeats("in seeds,", seeds)
    if any(key.strip().lower() == "seed" for part in ("settings", "vary") for key in table.get(part, {})):
        raise IcdpError("seed cannot be set or varied as a setting; give seeds, such as seeds = [0, 1, 2]")


def _settings(preset: str | None, file: Table, table: Table) -> Settings:
    """The method comes after the common settings, or a gain that is meant for the others would turn BC into RL."""
    if preset is None:
        raise IcdpError(f"it has no preset, and nor has the file; choose from {', '.join(PRESETS)}")
    method = named("method", table["method"], METHODS)
    with within("settings"):
        return PRESETS[preset].changed({**file.get("settings", {}), **method, **table.get("settings", {})})


def _variants(settings: Settings, vary: Table | None) -> list[tuple[str | None, Any, Settings]]:
    if vary is None:
        return [(None, None, settings)]
    with within("vary"):
        if len(vary) != 1 or not isinstance(values := next(iter(vary.values())), list) or not values:
            raise IcdpError("give one setting and a list of its values, such as { gain = [3, 10, 30] }")
        (key,) = vary
        if key not in settings.flat():
            raise unknown("setting", key, settings.flat())
        changed = [settings.changed({key: value}) for value in values]
        _refuse_repeats(f"{key} =", [own.flat()[key] for own in changed])
        return [(key, own.flat()[key], own) for own in changed]


def _check_checkpoints(settings: Table, wanted: int) -> None:
    if settings["bc_updates"] + settings["updates"] == 0:
        raise IcdpError("bc_updates and updates are both 0, so there is nothing to train")
    if wanted > (saved := len(own_checkpoints(settings))):
        raise IcdpError(
            f"checkpoints is {wanted}, but after its cloning and warm-up the run saves only {saved}; "
            f"lower that, or checkpoint_every, which is {settings['checkpoint_every']}"
        )
    if wanted > settings["keep_checkpoints"]:
        raise IcdpError(f"checkpoints is {wanted}; give no more than keep_checkpoints, {settings['keep_checkpoints']}")
