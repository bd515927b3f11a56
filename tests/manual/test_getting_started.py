"""The three jobs of docs/getting-started.md."""

from pathlib import Path

import pytest
from manual.pages import blocks, follow

from icdp.evaluation.result import Result
from icdp.training.run import read_run

PAGE = "getting-started.md"
pytestmark = pytest.mark.usefixtures("briefly")


def test_a_researcher_compares_their_planner(reference, reference_logs):
    Path("my_planner.py").write_text(blocks("evaluation.md", "python")[0])
    Path("val14_split.yaml").write_text("num_scenarios_per_type: 1\n")  # the sample logs hold none of Val14
    follow(PAGE, "Compare", {"/data/nuplan": [str(reference_logs), "--maps", str(reference / "inputs/maps")]})
    assert all(name in Path("val14.html").read_text("utf-8") for name in ("my_planner:Follower", "pdm-closed"))
    assert len({Result(folder).outcomes[0].token for folder in Path("results").iterdir()}) == 1


def test_a_fleet_engineer_exports_a_truck_planner():
    exec(blocks("own-logs.md", "python")[0], {})
    follow(PAGE, "From CSV")
    assert Result("results/human").outcomes[0].score > 0.9
    assert not [warning for warning in Result("results/truck").summary["warnings"] if "another vehicle" in warning]


def test_a_student_changes_a_reward_term():
    follow(PAGE, "Change a reward")
    exec(*blocks(PAGE, "python"), {})
    usual, wary = (read_run(Path("runs", name))["settings"] for name in ("usual", "wary"))
    assert {key for key in usual if usual[key] != wary[key]} == {"ttc_safe_s"}
    assert len({Result(folder).summary["planner"]["weights_hash"] for folder in Path("results").iterdir()}) == 2
    assert len(Path("tables/differences.csv").read_text("utf-8").splitlines()) == 3  # a header, and each mode
