"""Hashes of the code and the data that decide a run or a result."""

import ast
import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from icdp.planners.choose import BUILT_IN
from icdp.store.reader import LogEntry, Store

SOURCE_ROOT = Path(__file__).parents[2]
TRAINING = ("icdp.training.loop", "icdp.training.recipe")
SCORING = ("icdp.evaluation.run", *(name.split(":")[0] for name in BUILT_IN.values()))


def digest(*content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def data_digest(store: Store, entries: Iterable[LogEntry]) -> str:
    return digest([(entry.name, entry.digest, entry.role, store.maps[entry.map_name].digest) for entry in entries])


def code_digest(modules: Iterable[str], root: Path = SOURCE_ROOT) -> str:
    """Of these modules and all that they import from our subpackages. Comments, docstrings and layout do not count."""
    reached, waiting = {}, list(modules)
    while waiting:
        module = waiting.pop()
        path = root / f"{module.replace('.', '/')}.py"
        if module not in reached and module.startswith("icdp.") and module.count(".") > 1 and path.is_file():
            reached[module], imported = _read(path.read_bytes())
            waiting += imported
    return digest(reached)


@cache
def _read(source: bytes) -> tuple[str, list[str]]:
    """A module's code in one spelling, and the names of what it imports."""
    tree, imported = ast.parse(source), list[str]()
    for node in ast.walk(tree):
        imported += _imports(node)
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [own for own in node.body if not _is_docstring(own)]
    return ast.unparse(tree), imported


def _imports(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module:
        yield node.module
        yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
