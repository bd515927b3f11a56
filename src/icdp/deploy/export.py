"""A checkpoint's actor as one ONNX model, from scene arrays and noise to a plan in metres, checked against PyTorch."""

import json
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from icdp.deploy.export_description import FRAME, description
from icdp.deploy.export_vectors import Probe, probes, vectors
from icdp.errors import IcdpError
from icdp.features.arrays import blank_scenes, map_arrays
from icdp.model.actor import Actor
from icdp.planners.exported import METADATA_KEY, NOISE, PLAN, named_inputs, open_session
from icdp.scene.geometry import wrap_all
from icdp.scene.vehicle import PACIFICA, Vehicle

OPSET = 20  # the first with GELU as one operator
TOLERANCE_M, TOLERANCE_RAD = 0.01, 0.001
DRAWS = 16  # of noise, for each scene that is checked


def export_actor(actor: Actor, facts: Mapping[str, Any]) -> tuple[bytes, dict[str, Any], dict[str, Any]]:
    """The model, its description and its test vectors. `facts` are the checkpoint's."""
    driving, vehicle = _Driving(actor).eval(), Vehicle(**facts["vehicle"]) if facts["vehicle"] else PACIFICA
    found = probes(lambda *arrays: driving.run(named_inputs(*arrays)), actor.capacity, actor.noise_shape, vehicle)
    example = named_inputs(found[0].scene, found[0].noise)
    model = _convert(driving, {name: array.repeat(2, axis=0) for name, array in example.items()})
    about = description(facts, actor.capacity, example, found[0].plan)
    about["check"] = check(model.SerializeToString(), actor, found)
    _annotate(model, about)
    return model.SerializeToString(), about, vectors(found, vehicle, facts["weights_hash"])


def check(model: bytes, actor: Actor, found: list[Probe]) -> dict[str, dict[str, float]]:
    """The widest gaps between whole plans on the same noise, for each scene. One that is too wide is an error."""
    session, random, gaps = open_session(model, "the export"), np.random.default_rng(0), {}
    for probe in found:
        inputs = {name: array.repeat(DRAWS, axis=0) for name, array in named_inputs(probe.scene, probe.noise).items()}
        inputs[NOISE][1:] = random.standard_normal(inputs[NOISE][1:].shape)
        expected = _Driving(actor).run(inputs)
        (together,) = session.run([PLAN], inputs)
        (alone,) = session.run([PLAN], {name: array[:1] for name, array in inputs.items()})
        errors = np.concatenate([together - expected, alone - expected[:1]]).astype(np.float64)
        metres, radians = np.hypot(errors[..., 0], errors[..., 1]).max(), np.abs(wrap_all(errors[..., 2])).max()
        if not (metres <= TOLERANCE_M and radians <= TOLERANCE_RAD):
            raise IcdpError(
                f"on the {probe.name} scene the exported plans differ from PyTorch's by {metres:.4f} m and "
                f"{radians:.4f} rad, where {TOLERANCE_M} m and {TOLERANCE_RAD} rad are allowed, so nothing was "
                "written; try other versions of torch, onnxscript and onnxruntime"
            )
        gaps[probe.name] = {"position_gap_m": float(metres), "heading_gap_rad": float(radians)}
    return gaps


class _Driving(nn.Module):
    """The actor, taking its arrays as one flat list."""

    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self.actor = actor

    def forward(self, arrays: list[Tensor]) -> Tensor:
        waiting = iter(arrays)
        scene = map_arrays(lambda _: next(waiting), blank_scenes(0, self.actor.capacity))
        return self.actor(scene, next(waiting))

    @torch.no_grad()
    def run(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        return self([torch.from_numpy(array) for array in inputs.values()]).numpy()


def _convert(driving: _Driving, example: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    batch = {0: torch.export.Dim("batch")}
    with _quietly():
        program = torch.onnx.export(
            driving,
            ([torch.from_numpy(array) for array in example.values()],),
            dynamo=True,
            dynamic_shapes=([batch] * len(example),),
            input_names=list(example),
            output_names=[PLAN],
            opset_version=OPSET,
            optimize=True,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


@contextmanager
def _quietly() -> Iterator[None]:
    """The converter warns of things that no user can act on, and its result is checked anyway."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _annotate(model: onnx.ModelProto, about: Mapping[str, Any]) -> None:
    """Our description takes the place of the converter's notes, which hold stack traces with this machine's paths."""
    graph, arrays = model.graph, about["inputs"] | about["outputs"]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    for array in (*graph.input, *graph.output):
        array.doc_string = arrays[array.name]["meaning"]
    model.doc_string = f"A motion planner. The frame is {FRAME}. The metadata `{METADATA_KEY}` says more, in JSON."
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(about, allow_nan=False)})
