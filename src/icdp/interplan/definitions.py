"""Reading interPlan's own files: a set's scenario names, and the modifications that they refer to."""

import hashlib
import math
import re
from collections import Counter
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from icdp.errors import IcdpError, unknown, within
from icdp.interplan.families import ASSERTIVE, DENSITIES, FAMILIES, MANNERS
from icdp.scene.staging import UNTRIGGERED
from icdp.sim.long_tail import PAST_CONES, PAST_VEHICLES, PAST_WALKERS
from icdp.store.split_files import NULLS, read_yaml

OFFICIAL_SETS = {"0ba3bdc1774445df": "interPlan's 80", "68ceda74169dbf00": "interPlan's 335"}
"""By the digest of their definitions."""

MODIFICATIONS = "interPlan_modifications"
GOALS = {"l": "left", "r": "right", "s": "straight"}
MOST_ENTRIES = 500  # of one list in the modifications
FARTHEST = 1e8  # of a coordinate
_VALUES = {"d": tuple(DENSITIES), "g": tuple(GOALS), "o": MANNERS, "a": ("0",)}
_NAME = re.compile(r"([0-9a-f]{16})-(\w+)")
_PAIR = re.compile(r"s\d\d?|[dgoa].")
_HARMLESS = ("_target_", "_convert_", "defaults", "scenario_tokens", "log_names", "shuffle", "num_scenarios_per_type")

Rows = tuple[tuple[float, ...], ...]


@dataclass(frozen=True, kw_only=True)
class Definition:
    name: str  # the base frame's token, a hyphen and the suffix
    type: str
    density: str | None
    manner: str
    command: str | None  # a key of GOALS; None to keep the logged route
    goal: tuple[float, ...] | None  # x, y; None for the route that the command gives
    blocks: Rows  # x, y of a point in each further block to fill with traffic
    extras: Rows  # x, y, speed, and whether it is wary
    cars: Rows  # x, y, heading
    buses: Rows
    cones: Rows  # x, y
    walkers: Rows  # x and y of the start and of the end, and the step at which it sets off

    @property
    def token(self) -> str:
        return self.name.partition("-")[0]


@dataclass(frozen=True, kw_only=True)
class ScenarioSet:
    definitions: dict[str, Definition]  # by name
    logs: list[str] | None  # those that hold its base frames, if the file lists them

    @property
    def digest(self) -> str:
        fields = [astuple(self.definitions[name]) for name in sorted(self.definitions)]
        return hashlib.sha256(repr(fields).encode()).hexdigest()[:16]


def read_set(split: str | Path) -> ScenarioSet | None:
    """None if `split` is anything but one of interPlan's scenario filters."""
    path = Path(split)
    if path.suffix.lower() not in (".yaml", ".yml") or not path.is_file():
        return None
    content = read_yaml(path)
    names = content.get("scenario_tokens") if isinstance(content, dict) else None
    if not isinstance(names, list) or not any(isinstance(name, str) and _NAME.match(name.lower()) for name in names):
        return None
    source = _modifications_file(path, content)
    details = _field(read_yaml(source), "modification_details_dictionary")
    if not isinstance(details, dict):
        raise IcdpError(f"{source} has no modification_details_dictionary")
    definitions = {own.name: own for own in (_named(name, details, path, source) for name in names)}
    _refuse_filters(path, content, max(Counter(own.type for own in definitions.values()).values()))
    if isinstance(logs := content.get("log_names"), list) and not all(isinstance(name, str) for name in logs):
        raise IcdpError(f"{path}: log_names is nested; give a list of names, or null")
    return ScenarioSet(definitions=definitions, logs=logs if isinstance(logs, list) else None)


def _modifications_file(path: Path, content: dict[str, Any]) -> Path:
    named = [entry.get("modifications") for entry in content.get("defaults") or () if isinstance(entry, dict)]
    name = f"{next((own for own in named if isinstance(own, str)), MODIFICATIONS)}.yaml"
    places = path.parent / name, path.parent / "modifications" / name
    if found := next((place for place in places if place.is_file()), None):
        return found
    raise IcdpError(f"{path} is an interPlan set, which needs {name}; it is neither {places[0]} nor {places[1]}")


def _refuse_filters(path: Path, content: dict[str, Any], most_of_a_type: int) -> None:
    """The official files filter nothing out of their lists."""
    given = [key for key in content if key not in _HARMLESS and _field(content, key) not in (None, "false", "False")]
    cap = _field(content, "num_scenarios_per_type")
    if cap is not None and not (isinstance(cap, str) and cap.isdecimal() and int(cap) >= most_of_a_type):
        given.append("num_scenarios_per_type")
    if given:
        raise IcdpError(f"{path}: {given[0]} cannot filter an interPlan set; edit scenario_tokens, or pass --limit")


def _named(name: Any, details: dict[str, Any], path: Path, source: Path) -> Definition:
    if not isinstance(name, str) or not (match := _NAME.fullmatch(name.lower())):
        found = repr(name) if isinstance(name, str) else "a nested entry"
        raise IcdpError(f"{path}: scenario_tokens holds {found}; interPlan's names are like d480a5d2b0fe5fe6-dhgloa")
    with within(f"{path}, with {source.name}: {name}"):
        return _definition(match[0], _settings(match[2]), details.get(match[1]))


def _settings(suffix: Any) -> dict[str, str]:
    if not isinstance(suffix, str) or "".join(pairs := _PAIR.findall(suffix)) != suffix:
        raise IcdpError("a suffix or config is a run of d, g, o, a or s, each with its value, such as dhgloa")
    for key, value in ((pair[0], pair[1:]) for pair in pairs if pair[0] in _VALUES):
        if value not in _VALUES[key]:
            raise IcdpError(f"{key} is {value!r}; give {' or '.join(_VALUES[key])}")
    return {pair[0]: pair[1:] for pair in pairs}


def _definition(name: str, settings: dict[str, str], scene: Any) -> Definition:
    special = _field(scene, "special_scenario", settings["s"]) if "s" in settings else None
    if "s" in settings and special is None:
        raise IcdpError(f"there is no special_scenario {settings['s']} for its token")
    settings = _settings(config) if (config := _field(special, "config")) else settings
    if special is None and "d" not in settings:
        raise IcdpError("it names neither a density nor a special scenario")
    family = DENSITIES[settings["d"]] if special is None else _field(special, "type")
    if not isinstance(family, str) or family not in FAMILIES:
        raise unknown("type", family if isinstance(family, str) else "", FAMILIES)
    goal = _field(scene, "goal", GOALS[settings["g"]]) if "g" in settings else None
    spawning = "roadblock_locations_to_spawn_agents"
    definition = Definition(
        name=name,
        type=family,
        density=None if "a" in settings else settings.get("d"),
        manner=settings.get("o", ASSERTIVE),
        command=settings.get("g"),
        goal=None if goal is None else _numbers("goal", goal.split(",") if isinstance(goal, str) else goal, 2),
        blocks=_rows(special if special and spawning in special else scene, spawning, 2),
        extras=tuple(map(_extra, _entries(scene, "extra_agents_to_spawn"))),
        cars=_rows(special, "stopped_vehicle", 3),
        buses=_rows(special, "stopped_bus", 3),
        cones=_rows(special, "cones", 2),
        walkers=tuple(map(_walker, _entries(special, "pedestrian"))),
    )
    _require_obstacle(definition)
    return definition


def _require_obstacle(own: Definition) -> None:
    obstacles = {PAST_CONES: own.cones, PAST_VEHICLES: own.cars + own.buses, PAST_WALKERS: own.walkers}
    if (metric := FAMILIES[own.type].obstacle_metric) and not obstacles[metric]:
        raise IcdpError(f"it is of the type {own.type}, but places nothing for {metric} to judge")


def _field(content: Any, *keys: str) -> Any:
    """None if it is absent or null."""
    for key in keys:
        if content is not None and not isinstance(content, dict):
            raise IcdpError(f"what should hold {key} is not a mapping")
        content = content and content.get(key)
        content = None if content == {} or (isinstance(content, str) and content.lower() in NULLS) else content
    return content


def _entries(content: Any, key: str) -> list[list[Any]]:
    entries = _field(content, key) or []
    if not isinstance(entries, list) or len(entries) > MOST_ENTRIES or not all(isinstance(e, list) for e in entries):
        raise IcdpError(f"{key} must be a list of up to {MOST_ENTRIES} lists of numbers")
    return entries


def _rows(content: Any, key: str, count: int) -> Rows:
    return tuple(_numbers(key, entry, count) for entry in _entries(content, key))


def _numbers(key: str, entry: Any, count: int) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, entry))
    except (TypeError, ValueError):
        numbers = (math.nan,)
    if len(numbers) != count or not all(abs(number) < FARTHEST for number in numbers):
        raise IcdpError(f"each entry of {key} needs {count} finite numbers")
    return numbers


def _extra(entry: list[Any]) -> tuple[float, ...]:
    """Its `snap` changes nothing, since every vehicle is moved onto its lane as the run begins."""
    wary = _field(entry[3] if len(entry) > 3 else None, "behavior") != "default"
    return *_numbers("extra_agents_to_spawn", entry[:3], 3), wary


def _walker(entry: list[Any]) -> tuple[float, ...]:
    step = _field({"step": entry[4]}, "step") if len(entry) > 4 else None
    first_step = 0 if step is None else int(_numbers("pedestrian's start step", [step], 1)[0])
    return *_numbers("pedestrian", entry[:4], 4), first_step if first_step > 0 else UNTRIGGERED
