import pytest
from typer.testing import CliRunner

import icdp
from icdp.cli import app
from icdp.commands import demo
from icdp.training.run import read_run
from icdp.training.settings import METHODS


def test_the_demo_leaves_its_folders_prints_its_table_and_resumes(tmp_path, monkeypatch):
    sizes = {"SCENARIOS": 24, "CLONING": 3, "WARM_UP": 2, "GUIDED": 2, "SETTINGS": {"warmup_updates": 2}}
    for name, value in sizes.items():
        monkeypatch.setattr(demo, name, value)
    arguments = ["demo", "--out", str(tmp_path), "--device", "cpu"]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    assert {path.name for path in (tmp_path / "results").iterdir()} == {*METHODS, "idm", "log"}
    assert len({read_run(tmp_path / "runs" / method)["init"] for method in demo.METHODS}) == 1
    assert (tmp_path / "report.html").stat().st_size > 50_000
    assert printed.count(" bc: ") == 10 and "icdp ingest LOGS" in printed
    assert CliRunner().invoke(app, arguments).stdout == printed
    with pytest.raises(icdp.IcdpError, match="seed 0, not 1"):
        icdp.demo(tmp_path, seed=1)
