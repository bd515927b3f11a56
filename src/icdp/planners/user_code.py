"""Loading a user's planner as its files are now, and a hash by which to know it again."""

import ast
import hashlib
import inspect
import io
import pickle
import site
import sys
import sysconfig
import threading
import uuid
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib import import_module, invalidate_caches
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType
from typing import Any

import icdp
from icdp.digests import digest
from icdp.errors import IcdpError, unknown

_INSTALLED = [folder for folder in (*site.getsitepackages(), site.getusersitepackages()) if folder != sys.prefix]
_LIBRARIES = [Path(folder).resolve() for folder in (sysconfig.get_path("stdlib"), *_INSTALLED, *icdp.__path__)]

_importing = threading.RLock()
_imported: dict[tuple[Path, str], dict[Path, str]] = {}  # the hashes of the sources that each planner was loaded from


def find_class(folder: Path, module: str, name: str) -> type:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    invalidate_caches()
    try:
        with _importing:
            classes = dict(inspect.getmembers(_import(folder, module), inspect.isclass))
    except Exception as error:
        raise IcdpError(f"cannot import {module} from {folder}: {type(error).__name__}: {error}") from error
    if name not in classes:
        raise unknown(f"class in {module},", name, classes)
    return classes[name]


def fingerprint(planner: Any, kind: type) -> str:
    """A hash of the class's source and the user's modules that it imports, of its weights, and of an object's state."""
    try:
        own = [Path(inspect.getfile(base)) for base in kind.__mro__ if base.__module__ not in sys.stdlib_module_names]
        code, state = sorted(map(_hash, _sources(own))), io.BytesIO()
        if planner is not kind:
            _Pickler(state).dump(planner)
        elif _names_weights_when_built(kind):
            planner = kind()
        _hash_as_of.cache_clear()  # a copy may keep the time of the file that it replaces
        weights = weight_hashes(planner)
    except Exception:  # no source file, a state that cannot be pickled, or a fault that driving will report
        return uuid.uuid4().hex[:12]  # nothing can show that it is the same planner next time, so it never resumes
    return digest(kind.__qualname__, code, weights, hashlib.sha256(state.getbuffer()).hexdigest())


def _weight_files(planner: Any) -> list[Path]:
    """The file that its attribute `weights` names, or all in that folder."""
    if not isinstance(weights := getattr(planner, "weights", None), str | Path) or not weights:
        return []
    path = Path(weights).expanduser()
    return sorted(file for file in (path, *path.rglob("*")) if file.is_file())


def weight_hashes(planner: Any) -> list[str]:
    """Quick while the files are untouched."""
    return [_hash_as_of(path, path.stat().st_mtime_ns) for path in _weight_files(planner)]


@lru_cache(maxsize=1024)
def _hash_as_of(path: Path, modified_ns: int) -> str:
    return _hash(path)


def _names_weights_when_built(kind: type) -> bool:
    """Only then is it worth loading a model once more."""
    codes = (getattr(vars(base).get("__init__"), "__code__", None) for base in kind.__mro__)
    return any(code and "weights" in code.co_names for code in codes) and not _weight_files(kind)


def _import(folder: Path, module: str) -> ModuleType:
    """A file in the folder is read as it is now, though Python may hold an older one or another of its name."""
    hashes = {path: _hash(path) for path in _sources(_files_of(folder, module))}
    known = {path: before for sources in _imported.values() for path, before in sources.items()}
    if edited := {path for path in hashes if (known[path] != hashes[path] if path in known else _is_newer(path))}:
        affected = [_imported.pop(key) for key, sources in _imported.copy().items() if edited & sources.keys()]
        _forget(set(hashes).union(*affected))
    _imported[folder, module] = hashes
    if not (path := folder / f"{module}.py").is_file():
        return import_module(module)
    name = f"{module.replace('.', '_')}_{digest(str(path), sorted(hashes.values()))}"
    if name not in sys.modules:
        sys.modules[name] = fresh = ModuleType(name)
        fresh.__file__ = str(path)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(fresh))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _is_newer(path: Path) -> bool:
    """Than when Python last compiled it: the user may have imported it before editing it."""
    compiled = Path(cache_from_source(str(path)))
    return compiled.is_file() and compiled.stat().st_mtime_ns < path.stat().st_mtime_ns


def _forget(files: set[Path]) -> None:
    """Whole packages go, since a package holds on to its modules."""
    places = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in sys.modules.copy().items()}
    stale = {name.split(".")[0] for name, file in places.items() if file and Path(file).resolve() in files}
    for name in places:
        if name.split(".")[0] in stale - {"__main__"}:
            del sys.modules[name]


def _sources(files: Iterable[Path]) -> set[Path]:
    """These files, and those outside any installed library that they reach by import."""
    roots = [root for entry in sys.path if _is_users(root := Path(entry).resolve())]
    reached, waiting = set[Path](), list(files)
    while waiting:
        if (path := waiting.pop().resolve()) not in reached:
            reached.add(path)
            for level, module in _imports(path.read_bytes()) if _is_users(path) else ():
                for root in path.parents[level - 1 : level] if level else roots:
                    waiting += filter(_is_users, _files_of(root, module))
    return reached


@cache
def _imports(source: bytes) -> list[tuple[int, str]]:
    """What may be modules, each after its number of leading dots."""
    try:
        nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
    except (SyntaxError, ValueError):  # if it is ever imported, Python says so
        return []
    return [
        (getattr(node, "level", 0), ".".join(filter(None, (getattr(node, "module", None), alias.name))))
        for node in nodes
        for alias in node.names
    ]


def _files_of(root: Path, module: str) -> Iterator[Path]:
    """Of a module and of the packages above it."""
    for part in module.split("."):
        yield from filter(Path.is_file, (root / "__init__.py", root / f"{part}.py", root / part / "__init__.py"))
        root /= part


def _is_users(path: Path) -> bool:
    return not any(path.is_relative_to(library) for library in _LIBRARIES)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A tensor's own pickle holds its address in memory."""
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            content = value.detach().cpu().flatten().contiguous().view(torch.uint8).numpy()
            return str, (hashlib.sha256(content).hexdigest(),)
        return NotImplemented
