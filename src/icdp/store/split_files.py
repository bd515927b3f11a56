"""Reading the two kinds of file that name a split: the devkit's `scenario_filter` YAML, and a plain list."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import yaml

from icdp.errors import IcdpError, unknown
from icdp.store.filters import Filter

TOKEN = re.compile(r"[0-9a-f]{16}")
LARGEST_FILE, DEEPEST_YAML = 64 << 20, 8
_OFFICIAL_LOGS = re.compile(r"\$\{splitter\.log_splits\.(train|val|test)\}")
_LISTS = ("scenario_types", "scenario_tokens", "log_names", "map_names")
_FLAGS = ("remove_invalid_goals", "shuffle", "expand_scenarios")
_KEYS = {*_LISTS, *_FLAGS, "token_set_path", *(field.name for field in fields(Filter))} - {"token_set"}
_HEADER = re.compile(r"(scenario[ _]?)?(token|scenario|log|log[ _]?name)s?:?", re.IGNORECASE)
NULLS = ("", "~", "null", "none")


@dataclass(frozen=True, kw_only=True)
class FilterFile:
    rule: Filter
    logs: frozenset[str] | None = None
    maps: frozenset[str] | None = None
    official_role: str | None = None  # for `log_names: ${splitter.log_splits.val}`


def read_split_file(path: Path) -> FilterFile | list[str]:
    """A filter, or a list's tokens and log names."""
    with _text_of(path) as text:
        if path.suffix.lower() in (".yaml", ".yml") or re.search(r"^_target_:", text, re.MULTILINE):
            return _filter_file(_yaml(text), path.parent)
        return _names(text)


def read_yaml(path: Path) -> Any:
    with _text_of(path) as text:
        return _yaml(text)


@contextmanager
def _text_of(path: Path) -> Iterator[str]:
    """A fault in making sense of it is put down to the file."""
    if path.stat().st_size > LARGEST_FILE:
        raise IcdpError(f"{path} is over {LARGEST_FILE >> 20} MB, which is too large for a split")
    try:
        yield path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise IcdpError(f"{path} is not UTF-8 text; save it as that") from error
    except (yaml.YAMLError, IcdpError) as error:
        raise IcdpError(f"{path}: {error}") from error


def _yaml(text: str) -> Any:
    """All values stay text, so that an unquoted token such as 0123456701234567 is no number."""
    loader, depth = getattr(yaml, "CBaseLoader", yaml.BaseLoader), 0
    for event in yaml.parse(text, loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > DEEPEST_YAML:
            raise IcdpError(f"it nests more than {DEEPEST_YAML} deep, and a scenario filter holds only lists of names")
    return yaml.load(text, loader)


def _names(text: str) -> list[str]:
    names = [line.strip().removeprefix("- ").strip(" \t,;\"'") for line in text.splitlines()]
    names = [name.lower() if TOKEN.fullmatch(name.lower()) else name for name in names if name and name[0] != "#"]
    names = names[1:] if len(names) > 1 and _HEADER.fullmatch(names[0]) else names
    if not names:
        raise IcdpError("it lists nothing; give one token or log name a line")
    return list(dict.fromkeys(names))


def _filter_file(content: Any, folder: Path) -> FilterFile:
    if not isinstance(content, dict):
        raise IcdpError("it is not a scenario filter, which holds settings such as `scenario_tokens:`")
    given = {key: value for key, value in content.items() if key not in ("_target_", "_convert_")}
    if strange := sorted(given.keys() - _KEYS):
        raise unknown("setting", strange[0], _KEYS)
    given = {key: value for key, value in given.items() if not (isinstance(value, str) and value.lower() in NULLS)}
    official = _OFFICIAL_LOGS.fullmatch(logs) if isinstance(logs := given.get("log_names"), str) else None
    if official:
        del given["log_names"]
    settings = {key: _reader(key)(key, value) for key, value in given.items()}
    if settings.pop("expand_scenarios", False):
        raise IcdpError("expand_scenarios makes scenarios of a single frame, which cannot be driven; set it to false")
    if (token_file := settings.pop("token_set_path", None)) is not None:
        settings["token_set"] = _token_file(folder / str(token_file))
    logs, maps = settings.pop("log_names", None), settings.pop("map_names", None)
    return FilterFile(rule=Filter(**settings), logs=logs, maps=maps, official_role=official[1] if official else None)


def _reader(key: str) -> Callable[[str, Any], Any]:
    if key == "token_set_path":
        return lambda _, value: value
    return _tokens if key == "scenario_tokens" else _texts if key in _LISTS else _flag if key in _FLAGS else _number


def _texts(key: str, value: Any) -> frozenset[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        found = repr(value) if isinstance(value, str) else "nested"
        raise IcdpError(f"{key} is {found}; give a list of names, or null")
    return frozenset(value)


def _tokens(key: str, value: Any) -> frozenset[str]:
    tokens = frozenset(token.lower() for token in _texts(key, value))
    if faulty := sorted(token for token in tokens if not TOKEN.fullmatch(token)):
        raise IcdpError(f"{key} holds {faulty[0]!r}, which is not 16 hexadecimal digits")
    return tokens


def _token_file(path: Path) -> frozenset[str]:
    try:
        return _tokens("the file at token_set_path", json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise IcdpError(f"token_set_path does not lead to a JSON list: {error}") from error


def _flag(key: str, value: Any) -> bool:
    if not isinstance(value, str) or value.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise IcdpError(f"{key} must be true or false")
    return value.lower() in ("true", "yes", "on")


def _number(key: str, value: Any) -> int | float:
    try:
        number = int(value) if value.replace("_", "").isdigit() else float(value)
    except (AttributeError, ValueError):
        number = math.nan
    whole = isinstance(number, int) and number > 0
    valid, wanted = {
        "num_scenarios_per_type": (whole, "a whole number above 0"),
        "limit_total_scenarios": (whole or 0 < number <= 1, "a whole number above 0, or a fraction"),
        "fraction_in_token_set_threshold": (0 <= number <= 1, "a number from 0 to 1"),
    }.get(key, (0 <= number < math.inf, "a number of 0 or more"))
    if not valid:
        raise IcdpError(f"{key} is {value if isinstance(value, str) else 'nested'!r}; give {wanted}, or null")
    return number
