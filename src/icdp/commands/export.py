"""`icdp export`."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from icdp.errors import IcdpError
from icdp.files import write_atomically
from icdp.progress import progress, warn


def export(run: Path | str, out: Path | str) -> dict[str, Any]:
    """Write a run's planner, or one checkpoint's, to the ONNX file `out`, and its test vectors beside it.

    Returns the file's metadata, whose `check` gives the gaps from PyTorch. If they are too wide, nothing is written.
    """
    path = Path(out)
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise IcdpError(f"--out is {path}; give the name of a file that ends in .onnx")
    if missing := missing_libraries():
        raise IcdpError(f"export needs {', '.join(missing)}; in icdp's clone, run `pip install '.[export]'`")
    with progress("exporting and checking"):
        from icdp.deploy.export import export_actor
        from icdp.model.checkpoint import describe, find_checkpoint
        from icdp.model.weights import load_actor

        checkpoint = find_checkpoint(Path(run))
        path.parent.mkdir(parents=True, exist_ok=True)
        model, description, vectors = export_actor(load_actor(checkpoint), describe(checkpoint))
    write_atomically(vectors_path(path), json.dumps(vectors, allow_nan=False, separators=(",", ":")))
    write_atomically(path, model)
    for source, terms in description["training_data"]["non_commercial"].items():
        warn(f"this planner learned from {source} data, which is for non-commercial use only ({terms})")
    return description


def missing_libraries() -> list[str]:
    return [name for name in ("onnx", "onnxscript", "onnxruntime") if find_spec(name) is None]


def vectors_path(model: Path) -> Path:
    return model.with_suffix(".vectors.json")
