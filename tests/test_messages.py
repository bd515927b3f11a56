"""What users are told: a wrong path or a damaged file gets its cause and a next step, and a wait gets a line."""

import sys
import time

import numpy as np
import pytest
import safetensors.numpy
from evaluation.straight_road import drive, write_store

import icdp
from icdp import IcdpError, progress
from icdp.cli import main
from icdp.commands import export
from icdp.model.weights import read_tensors


@pytest.fixture
def places(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_store(tmp_path / "store", [drive("a", 0)])
    for name in ("file", "mine.py", "run/run.json", "result/result.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text('{"format": "icdp-run", "version": 1}')
    (tmp_path / "logs").mkdir()
    (tmp_path / "run/curves.jsonl").write_bytes(b"\0\xff\n")
    return tmp_path


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train logs --out new", "logs is not a store: it is some other folder; `icdp ingest` writes one"),
        ("train file --out new", "file is not a store: it is a file"),
        ("train store --out new --config none.toml", "cannot read none.toml: No such file or directory; give a TOML"),
        ("train store --out new --config logs", "cannot read logs: "),
        ("train store --out new --init result", "result is not a trained run: it is a result; give a run's folder"),
        ("eval store run --out new", "run is not a store: it is a run"),
        ("eval run store --out new", "run is not a trained run: it has saved no checkpoint yet"),
        ("eval file store --out new", "file is not a checkpoint; give a run's folder"),
        ("eval mine.py store --out new", "give it as mine.py:Class"),
        ("eval none.py:Mine store --out new", "there is no file none.py"),
        ("eval log store --out file/new", "cannot write file/new: a file stands where a folder is needed"),
        ("export store --out new/planner.onnx", "store is not a trained run: it is a store"),
        ("inspect result", "result is neither a store nor a run: it is a result"),
        ("inspect run", "curves.jsonl is damaged; remove it"),
    ],
)
def test_a_path_of_the_wrong_kind_is_named_and_nothing_is_left(places, monkeypatch, line, message):
    monkeypatch.setattr(sys, "argv", ["icdp", *line.split()])
    with pytest.raises(SystemExit, match=message):
        main()
    assert not (places / "new").exists()


def test_a_checkpoint_that_was_cut_short_is_named_when_a_run_resumes_from_it(tmp_path):
    (path := tmp_path / "1.safetensors").write_bytes(safetensors.numpy.save({"weight": np.ones(9)})[:-1])
    with pytest.raises(IcdpError, match=r"1.safetensors is not a whole checkpoint .* remove it"):
        read_tensors(path, "")


def test_a_tilde_is_the_home_folder(places, monkeypatch):
    monkeypatch.setenv("HOME", str(places / "logs"))
    (places / "logs/list").write_text("a")
    icdp.report(icdp.eval("log", "store", "~/result", split="~/list", workers=1), "~/page.html")
    assert (places / "logs/page.html").exists() and not (places / "~").exists()


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setattr(export, "find_spec", lambda name: None)
    with pytest.raises(IcdpError, match=r"pip install onnx onnxruntime onnxscript.*pip install '.\[export\]'"):
        icdp.export("run", "planner.onnx")


def test_short_steps_do_not_add_up_to_a_long_silence(monkeypatch, capsys):
    monkeypatch.setenv("ICDP_QUIET", "")
    monkeypatch.setattr(progress, "LINE_INTERVAL_S", 60)
    monkeypatch.setattr(progress, "_spoke_at", time.monotonic() - 60)
    with progress.progress("a short step"):
        deadline = time.monotonic() + 30
        while not (said := capsys.readouterr().err) and time.monotonic() < deadline:
            time.sleep(0.05)
    assert said.startswith("a short step")
