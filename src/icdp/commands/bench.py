"""`icdp bench`: measure this machine on made-up data."""

import os
import pkgutil
import platform
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from icdp.commands import benchmarks
from icdp.errors import IcdpError, unknown
from icdp.progress import progress, silenced
from icdp.workers import core_count


def bench(areas: str | Sequence[str] = ()) -> dict[str, Any]:
    """The hardware, and the rows of each area asked for, or of all. `failed` has the cause for any that did not end."""
    known = _areas()
    chosen = [area.lower() for area in ([areas] if isinstance(areas, str) else areas)] or known
    if strange := [area for area in chosen if area not in known]:
        raise unknown("area", strange[0], known)
    rows, failed = [], {}
    for area in dict.fromkeys(chosen):
        with progress(f"measuring {area}") as bar, silenced(), tempfile.TemporaryDirectory(prefix="icdp-") as folder:
            try:
                for row in import_module(f"{benchmarks.__name__}.{area}").measure(Path(folder)):
                    rows.append({"area": area} | asdict(row))
                    bar.advance(0, note=f"done: {row.case}")
            except (IcdpError, OSError, subprocess.CalledProcessError) as error:
                failed[area] = str(error)
    return {"format": "icdp-bench", "version": 1, "hardware": _hardware(), "rows": rows, "failed": failed}


def describe(figures: dict[str, Any]) -> str:
    lines = [", ".join(f"{name}: {value}" for name, value in figures["hardware"].items()), ""]
    width = max((len(row["case"]) for row in figures["rows"]), default=0)
    for row in figures["rows"]:
        beside = "" if row["baseline"] is None else f"  against {_figure(row['baseline'])}: {row['baseline_name']}"
        lines.append(f"{row['case']:<{width}}  {_figure(row['value']):>10} {row['unit']}{beside}")
    return "\n".join([*lines, *(f"failed: {area}: {cause}" for area, cause in figures["failed"].items())])


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _areas() -> list[str]:
    """The modules that define `measure`. They are read and not imported, since some need torch or an extra."""
    folder = Path(benchmarks.__file__).parent
    names = [module.name for module in pkgutil.iter_modules([str(folder)]) if not module.ispkg]
    return [name for name in names if b"\ndef measure(" in (folder / f"{name}.py").read_bytes()]


def _hardware() -> dict[str, Any]:
    details = Path("/proc/cpuinfo")
    text = details.read_text() if details.exists() else ""
    model, family = (re.search(rf"^{key}\s*: (.+)", text, re.MULTILINE) for key in ("model name", "cpu family"))
    processor = model[1] if model else platform.processor() or platform.machine()
    facts = {"processor": f"{processor} (family {family[1]})" if family else processor, "cores": core_count()}
    if hasattr(os, "sysconf"):
        facts["memory_gb"] = round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9, 1)
    facts |= {"system": platform.system(), "python": platform.python_version()}
    return facts | {name: version(name) for name in ("icdp", "numpy", "numba", "torch")}
