import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import icdp
from icdp.deploy import export as exporting
from icdp.deploy.map_file import save_map
from icdp.deploy.ring_road import RingRoad
from icdp.deploy.runtime import Runtime
from icdp.model.checkpoint import describe, find_checkpoint
from icdp.planners.exported import ExportedPlanner
from icdp.scene.vehicle import TRUCK

EXAMPLE = Path(__file__).parents[2] / "examples/drive_loop.py"
NOT_ON_A_VEHICLE = ("torch", "onnx", "shapely", "pyproj", "pyarrow", "rich", "typer", "yaml", "jinja2")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A store, a briefly trained run for the truck, and its export."""
    folder = tmp_path_factory.mktemp("export")
    icdp.generate(folder / "store", scenarios=9, vehicle="truck", workers=1)
    small = {"bc_batch_size": 32, "sampler_steps": 3, "actor_layers": 1, "ema": 0.2}
    icdp.train(folder / "store", folder / "run", method="bc", bc_updates=40, updates=0, vehicle="truck", set=small)
    icdp.export(folder / "run", folder / "planner.onnx")
    return folder


@pytest.fixture(scope="module")
def cases(folder):
    return {case["name"]: case for case in json.loads((folder / "planner.vectors.json").read_text())["cases"]}


def metadata(folder):
    model = onnx.load(folder / "planner.onnx")
    return json.loads({entry.key: entry.value for entry in model.metadata_props}["icdp"])


def inputs_of(case, described):
    return {name: np.array([values], described[name]["type"]) for name, values in case["inputs"].items()}


def test_the_file_alone_turns_the_vectors_into_their_plans(folder, cases):
    session, about = onnxruntime.InferenceSession(folder / "planner.onnx"), metadata(folder)
    assert {array.name: array.shape for array in session.get_inputs()} == {
        name: array["shape"] for name, array in about["inputs"].items()
    }
    assert "rear axle" in about["frame"] and "m/s" in about["inputs"]["ego"]["meaning"]
    assert list(cases) == list(about["check"]) == ["empty", "ordinary", "overfull"]
    for case in cases.values():
        (plan,) = session.run(["plan"], inputs_of(case, about["inputs"]))
        np.testing.assert_allclose(plan[0], case["plan"], atol=1e-3, rtol=0)
        assert about["check"][case["name"]]["position_gap_m"] < 1e-3


def test_the_metadata_names_the_run_and_no_path(folder):
    about, facts = metadata(folder), describe(find_checkpoint(folder / "run"))
    assert about["run"]["weights_hash"] == facts["weights_hash"]
    assert about["vehicle"] == TRUCK._asdict()
    assert about["training_data"] == {"sources": ["generated"], "non_commercial": {}} | {
        key: facts[key] for key in ("drives", "recordings")
    }
    assert os.fsencode(Path(icdp.__file__).parent) not in (folder / "planner.onnx").read_bytes()


def test_non_commercial_data_is_marked(folder):
    facts = describe(find_checkpoint(folder / "run")) | {"sources": ["argoverse2", "nuplan-others", "own"]}
    about = exporting.description(facts, ExportedPlanner(folder / "planner.onnx").capacity, {}, np.zeros((1, 32, 3)))
    assert list(about["training_data"]["non_commercial"]) == ["argoverse2", "nuplan-others"]


def test_the_vectors_are_empty_partly_filled_and_full(cases):
    for group in ("agents", "statics", "lanes", "route"):
        assert not np.any(cases["empty"]["inputs"][f"{group}_valid"])
        valid = np.array(cases["overfull"]["inputs"][f"{group}_valid"])
        assert valid.reshape(len(valid), -1)[:, -1].all()
    assert 0 < np.array(cases["ordinary"]["inputs"]["agents_valid"])[:, -1].sum() < 8


def test_agents_can_be_chosen_from_the_raw_scene_as_the_manual_says(cases):
    case = cases["overfull"]
    frame, chosen = case["frames"][-1], np.array(case["inputs"]["agents_states"])
    x, y, heading, _ = frame["ego"]
    offsets = np.array(frame["boxes"])[np.array(frame["kinds"]) < 3, :2] - (x, y)
    nearest = offsets[np.argsort(np.hypot(*offsets.T))[: len(chosen)]]
    turned = nearest @ [[np.cos(heading), -np.sin(heading)], [np.sin(heading), np.cos(heading)]]
    np.testing.assert_allclose(chosen[:, -1, :2], turned, atol=1e-4)
    assert not np.array(case["inputs"]["agents_valid"])[:, -4].any()  # the frame that was dropped


def test_padding_may_hold_anything(folder, cases):
    session = onnxruntime.InferenceSession(folder / "planner.onnx")
    inputs = inputs_of(cases["ordinary"], metadata(folder)["inputs"])
    inputs["agents_states"][~inputs["agents_valid"]] = np.nan
    inputs["statics_size"][~inputs["statics_valid"][..., 0]] = np.inf
    np.testing.assert_allclose(session.run(["plan"], inputs)[0][0], cases["ordinary"]["plan"], atol=1e-3, rtol=0)


def test_an_export_whose_plans_differ_fails_and_replaces_nothing(folder, tmp_path, monkeypatch):
    model = onnx.load(folder / "planner.onnx")
    (mean,) = (tensor for tensor in model.graph.initializer if tensor.name.endswith("space.mean"))
    mean.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(mean) + np.float32(0.02), mean.name))
    monkeypatch.setattr(exporting, "_convert", lambda *_: model)
    (tmp_path / "planner.onnx").write_text("an earlier export")
    with pytest.raises(icdp.IcdpError, match=r"differ from PyTorch's by 0\.0[1-9]"):
        icdp.export(folder / "run", tmp_path / "planner.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["an earlier export"]


def test_the_export_scores_as_its_run_does(folder):
    store, options = folder / "store", {"split": "all", "mode": "nonreactive"}
    exported = icdp.eval(folder / "planner.onnx", store, folder / "exported", **options)
    trained = icdp.eval(folder / "run", store, folder / "trained", **options)
    assert exported.complete and exported.summary["overlap"] == trained.summary["overlap"] == 3
    assert exported.summary["planner"]["exported_from"] == trained.summary["planner"]["weights_hash"]
    for ours, theirs in zip(exported.outcomes, trained.outcomes, strict=True):
        assert ours.score == pytest.approx(theirs.score, abs=1e-3)
        np.testing.assert_allclose(
            exported.replay(ours).ego[:, :2], trained.replay(theirs).ego[:, :2], atol=0.03, rtol=0
        )


def test_another_vehicle_draws_a_warning(folder):
    options = {"limit": 1, "mode": "nonreactive", "vehicle": "pacifica"}
    result = icdp.eval(folder / "planner.onnx", folder / "store", folder / "car", **options)
    assert any("another vehicle (length 7 m, not 5.176 m" in warning for warning in result.summary["warnings"])
    road = RingRoad(lanes=2, objects=0)
    with pytest.warns(UserWarning, match="another vehicle"):
        Runtime(folder / "planner.onnx", road.map, road.route(), "pacifica")


def test_a_run_resumes_only_with_its_own_vehicle(folder):
    with pytest.raises(icdp.IcdpError, match="began with vehicle"):
        icdp.train(folder / "store", folder / "run", vehicle="pacifica")


def test_files_that_are_not_whole_exports_are_named(folder, tmp_path):
    (tmp_path / "cut.onnx").write_bytes((folder / "planner.onnx").read_bytes()[:5000])
    model = onnx.load(folder / "planner.onnx")
    model.ClearField("metadata_props")
    onnx.save(model, tmp_path / "foreign.onnx")
    for name, cause in {
        "cut": "not a whole ONNX",
        "foreign": "not describe an icdp export",
        "none": "not a file",
    }.items():
        with pytest.raises(icdp.IcdpError, match=f"{name}.onnx.*{cause}"):
            icdp.eval(tmp_path / f"{name}.onnx", folder / "store", tmp_path / "result")
    with pytest.raises(icdp.IcdpError, match=r"ends in \.onnx"):
        icdp.export(folder / "run", tmp_path)


def test_the_example_runs_without_torch(folder):
    """ICDP_VEHICLE_PYTHON names an interpreter that has only a vehicle's libraries. Otherwise the rest are barred."""
    road = RingRoad(lanes=2, objects=0)
    save_map(road.map, folder / "ring.map")
    barring = f"import runpy, sys; sys.modules |= dict.fromkeys({NOT_ON_A_VEHICLE}); del sys.argv[0]; "
    barred = [sys.executable, "-c", barring + "runpy.run_path(sys.argv[0], run_name='__main__')"]
    python = [os.environ["ICDP_VEHICLE_PYTHON"]] if "ICDP_VEHICLE_PYTHON" in os.environ else barred
    command = [*python, EXAMPLE, folder / "planner.onnx", folder / "ring.map", *map(str, road.route())]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert len(lines) == 30 and "stale objects" in lines[19] and "stale" not in lines[20]
    # So briefly trained a network gives plans, though seldom ones that a truck can drive.
    assert all(line.endswith("driving") or "undrivable plan" in line for line in lines[:10]), done.stdout
