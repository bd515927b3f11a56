"""Compiling scalar code with Numba, caching it safely, and running it on every core."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.typed import List

from icdp.workers import core_count

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (icdp[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: F) -> F:
    """Compile a function. It releases the GIL, and division by zero gives inf or NaN, as in NumPy."""
    return _compile(function)


def inner(function: F) -> F:
    """Compile a function of a hot loop. It must neither create nor return an array, nor take a typed list.

    That lets it skip reference counting, which otherwise costs more than the work when a map is an argument.
    """
    return _compile(function, _nrt=False)


def _compile(function: F, **options: bool) -> F:
    # Numba's cache notices edits to the function's own file alone, so the folder's name covers what it imports.
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder() / "kernels" / _fingerprint(Path(function.__code__.co_filename)))
    try:
        return numba.njit(function, cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    finally:
        numba.config.CACHE_DIR = usual


@cache
def cache_folder() -> Path:
    """ICDP_CACHE, else the user's cache folder, else a temporary one where that cannot be written."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "icdp"
    folder = Path(os.environ.get("ICDP_CACHE") or usual)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return Path(tempfile.mkdtemp(prefix="icdp-"))
    return folder


@cache
def _fingerprint(source: Path) -> str:
    """A hash of a file and of every module in our subpackages that it reaches by import."""
    reached, waiting = set(), [source]
    while waiting:
        if (path := waiting.pop()) not in reached:
            reached.add(path)
            waiting += _imports(path)
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(reached))).hexdigest()[:16]


@cache
def _imports(source: Path) -> list[Path]:
    statements = _IMPORT.findall(source.read_text(encoding="utf-8"))
    modules = [module for module, _ in statements]
    modules += [f"{module}.{name}" for module, names in statements for name in re.findall(r"\w+", names)]
    paths = (_SOURCE_ROOT / f"{module.replace('.', '/')}.py" for module in modules)
    return [path for path in paths if path.is_file() and path.parent.name != "icdp"]


def typed_list(items: Iterable[T]) -> list[T]:
    """One or more named tuples of arrays, such as maps, as a list that a kernel can index. Nothing is copied.

    Index it inside kernels only: Numba compiles a typed list's Python methods afresh in each process.
    """
    first, *rest = items
    result = _list_of(first)
    for item in rest:
        _append(result, item)
    return result


@kernel
def _list_of(item: Any) -> Any:
    result = List()
    result.append(item)
    return result


@kernel
def _append(items: Any, item: Any) -> None:
    items.append(item)


@cache
def _threads(process_id: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), thread_name_prefix="icdp")


def across_cores(function: Callable[..., None], count: int, *arguments: Any, least: int = 16) -> None:
    """Call the kernel `function(start, stop, *arguments)` on slices of range(count), of at least `least` each."""
    parts = max(1, min(core_count(), count // least))
    own, *others = pairwise(count * part // parts for part in range(parts + 1))
    jobs = [_threads(os.getpid()).submit(function, *bounds, *arguments) for bounds in others]
    function(*own, *arguments)
    for job in jobs:
        job.result()
