"""Short hashes of settings and of our own code, to tell whether saved work still matches them."""

import ast
import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

SOURCE_ROOT = Path(__file__).parents[1]


def digest(*content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def module_digest(modules: Iterable[str]) -> str:
    """Of these modules alone."""
    return digest([_read(_path(module, SOURCE_ROOT).read_bytes())[0] for module in modules])


def code_digest(modules: Iterable[str], root: Path = SOURCE_ROOT) -> str:
    """Of these modules and all that they import from our subpackages. Comments, docstrings and layout do not count."""
    reached, waiting = {}, list(modules)
    while waiting:
        module = waiting.pop()
        path = _path(module, root)
        if module not in reached and module.startswith("icdp.") and module.count(".") > 1 and path.is_file():
            reached[module], imported = _read(path.read_bytes())
            waiting += imported
    return digest(reached)


def _path(module: str, root: Path) -> Path:
    return root / f"{module.replace('.', '/')}.py"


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
