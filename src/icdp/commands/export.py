"""`icdp export`."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from icdp.errors import IcdpError, missing_extra
from icdp.files import make_folder, write_atomically
from icdp.model.checkpoint import describe, find_checkpoint
from icdp.progress import progress, warn

LIBRARIES = ("onnx", "onnxruntime", "onnxscript")


def export(run: Path | str, out: Path | str) -> dict[str, Any]:
    """Write a run's planner, or one checkpoint's, to the ONNX file `out`, and its test vectors beside it.

    Returns the file's metadata, whose `check` gives the gaps from PyTorch. If they are too wide, nothing is written.
    """
    path = Path(out).expanduser()
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise IcdpError(f"--out is {path}; give the name of a file that ends in .onnx")
    if not all(map(find_spec, LIBRARIES)):
        raise missing_extra("export", "export", " ".join(LIBRARIES))
    checkpoint = find_checkpoint(Path(run).expanduser())
    facts = describe(checkpoint)
    make_folder(path.parent)
    with progress("exporting and checking"):
        from icdp.deploy.export import export_actor
        from icdp.model.weights import load_actor

        model, description, vectors = export_actor(load_actor(checkpoint), facts)
    write_atomically(vectors_path(path), json.dumps(vectors, allow_nan=False, separators=(",", ":")))
    write_atomically(path, model)
    for source, terms in description["training_data"]["non_commercial"].items():
        warn(f"this planner learned from {source} data, which is for non-commercial use only ({terms})")
    return description


def vectors_path(model: Path) -> Path:
    return model.with_suffix(".vectors.json")
