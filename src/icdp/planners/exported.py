"""An exported model as a planner. It needs onnxruntime, and no torch."""

import hashlib
import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from icdp.errors import IcdpError, missing_extra
from icdp.features.arrays import Capacity, Scene
from icdp.files import check_format
from icdp.planners.network import NetworkPlanner
from icdp.scene.vehicle import Vehicle
from icdp.workers import core_count

VERSION = 1
METADATA_KEY, NOISE, PLAN = "icdp", "noise", "plan"


class ExportedPlanner(NetworkPlanner):
    """`description` is the file's metadata, and `vehicle` the one it was trained for, unless they varied."""

    def __init__(self, model: Path | str, threads: int | None = None) -> None:
        if not Path(model).is_file():
            raise IcdpError(f"{model} is not a file; `icdp export RUN --out {model}` writes it")
        content = Path(model).read_bytes()
        self.file_hash = hashlib.sha256(content).hexdigest()[:16]
        session = open_session(content, str(model), threads)
        metadata = session.get_modelmeta().custom_metadata_map
        self.description: dict[str, Any] = json.loads(metadata.get(METADATA_KEY, "null"))
        check_format(Path(model), self.description, "export", VERSION)
        self.vehicle = Vehicle(**self.description["vehicle"]) if self.description["vehicle"] else None
        _, steps, size = self.description["inputs"][NOISE]["shape"]
        super().__init__(partial(_drive, session), Capacity(**self.description["capacity"]), (steps, size))


def _drive(session: Any, scenes: Scene, noise: np.ndarray) -> np.ndarray:
    return session.run([PLAN], named_inputs(scenes, noise))[0]


def named_inputs(scene: Scene, noise: Any) -> dict[str, Any]:
    """The model's inputs in their order: ego, agents_states, agents_valid and so on, and noise."""
    groups = scene._asdict()
    ego = groups.pop("ego")
    arrays = {f"{name}_{field}": array for name, group in groups.items() for field, array in group._asdict().items()}
    return {"ego": ego, **arrays, NOISE: noise}


def open_session(content: bytes, name: str, threads: int | None = None) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise missing_extra(name, "runtime", "onnxruntime") from error
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or core_count()
    # Idle threads would otherwise spin on between plans, and take the cores from everything else.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no narrower class
        raise IcdpError(f"{name} is not a whole ONNX model: {error}") from error
