"""The page's commands as they are written, but with the least training and driving that exercises them."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
from typer.testing import CliRunner

from icdp.cli import app
from icdp.evaluation.result import Result
from icdp.training.run import read_run

DOCS = Path(__file__).parents[1] / "docs"
SMALL = {"sampler_steps": 2, "scene_layers": 0, "actor_layers": 1, "bc_batch_size": 16, "batch_size": 16}


def blocks(page, language, heading=""):
    text = (DOCS / page).read_text("utf-8")
    text = text.split(f"\n## {heading}")[1].split("\n## ")[0] if heading else text
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def follow(heading, places=None):
    (commands,) = blocks("getting-started.md", "sh", heading)
    for line in commands.splitlines():
        words = [part for word in shlex.split(line)[1:] for part in (places or {}).get(word, [word])]
        assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0, line


@pytest.fixture(autouse=True)
def briefly(tmp_path, monkeypatch):
    def override(command, changes):
        module = import_module(f"icdp.commands.{command}")
        whole = getattr(module, command)
        monkeypatch.setattr(module, command, lambda *paths, **given: whole(*paths, **given | changes(given)))

    def short_schedule(given):
        schedule = {"bc_updates": 0 if given.get("init") else 2, "updates": 2, "warmup_updates": 1}
        return {"set": SMALL | schedule | given["set"]}

    monkeypatch.chdir(tmp_path)
    override("train", short_schedule)
    override("eval", lambda given: {"limit": 1, "workers": 1})
    override("ingest", lambda given: {"workers": 1})
    override("generate", lambda given: {"scenarios": 12, "workers": 1})


def test_a_researcher_compares_their_planner(reference, reference_logs):
    Path("my_planner.py").write_text(blocks("evaluation.md", "python")[0])
    Path("val14_split.yaml").write_text("num_scenarios_per_type: 1\n")  # the sample logs hold none of Val14
    follow("Compare", {"/data/nuplan": [str(reference_logs), "--maps", str(reference / "inputs/maps")]})
    assert all(name in Path("val14.html").read_text("utf-8") for name in ("my_planner:Follower", "pdm-closed"))
    assert len({Result(folder).outcomes[0].token for folder in Path("results").iterdir()}) == 1


def test_a_fleet_engineer_exports_a_truck_planner():
    exec(blocks("own-logs.md", "python")[0], {})
    follow("From CSV")
    assert Result("results/human").outcomes[0].score > 0.9
    assert not [warning for warning in Result("results/truck").summary["warnings"] if "another vehicle" in warning]


def test_a_student_changes_a_reward_term():
    follow("Change a reward")
    exec(*blocks("getting-started.md", "python"), {})
    usual, wary = (read_run(Path("runs", name))["settings"] for name in ("usual", "wary"))
    assert {key for key in usual if usual[key] != wary[key]} == {"ttc_safe_s"}
    assert len({Result(folder).summary["planner"]["weights_hash"] for folder in Path("results").iterdir()}) == 2
    assert len(Path("tables/differences.csv").read_text("utf-8").splitlines()) == 3  # a header, and each mode
