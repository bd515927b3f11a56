"""Every page's commands parse and its links lead somewhere. Most that need no dataset or cluster are run."""

import re
import shutil
from pathlib import Path

import pytest
import typer.main
from manual.pages import CODE, PAGES, ROOT, blocks, commands, follow
from typer.testing import CliRunner

from icdp.cli import app
from icdp.deploy.map_file import load_map
from icdp.evaluation.result import Result
from icdp.training.run import read_run

COMMANDS = typer.main.get_command(app).commands


def anchors(path):
    headings = re.findall(r"^#+ (.*)", CODE.sub("", path.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_options_exist(page):
    for script in blocks(page, "sh"):
        for name, *words in commands(script):
            COMMANDS[name].make_context(name, words)
    for name, rest in re.findall(r"`icdp ([a-z]+)([^`]*)`", CODE.sub("", PAGES[page])):
        options = {option for parameter in COMMANDS[name].params for option in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= options | {"--help"}, f"icdp {name}{rest}"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    here = ROOT / page if page == "README.md" else ROOT / "docs" / page
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", CODE.sub("", PAGES[page])):
        target = here.parent / file if file else here
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


def test_every_option_is_in_the_manual():
    options = {option for command in COMMANDS.values() for each in command.params for option in each.opts}
    written = set(re.findall(r"--[a-z-]+", "\n".join(PAGES.values())))
    assert not {option for option in options if option.startswith("--")} - written


def test_the_readme_goes_from_logs_to_an_exported_planner(briefly):
    exec(blocks("own-logs.md", "python")[0], {})
    follow("README.md", places={"LOGS": ["fleet", "--roles", "roles.csv"]})
    assert Result("result").complete and Path("result/report.html").exists() and Path("planner.onnx").exists()
    exec(blocks("deployment.md", "python")[0], {})
    assert len(load_map("depot.map").segments)


def test_one_page_s_output_is_the_next_one_s_input(briefly):
    follow("generated-traffic.md")
    exec(*blocks("generated-traffic.md", "python"), {})
    follow("training.md", "")
    exec(*blocks("training.md", "python"), {})
    assert [read_run(Path("runs", name))["method"] for name in ("replay", "icdp", "bold")] == ["replay", "icdp", "icdp"]

    planner, reading = blocks("evaluation.md", "python")
    Path("my_planner.py").write_text(planner)
    follow("evaluation.md")
    exec(reading, {})
    follow("interplan.md", without="interplan10.yaml")
    assert [Result(folder).complete for folder in Path("results").iterdir()] == [True] * 5

    follow("reports.md", "", {"results/bc": ["results/mine"], "results/pdm-closed": ["results/pdm"]})
    assert "my_planner:Follower" in Path("report.html").read_text("utf-8")
    Path("study.toml").write_text(*blocks("sweeps.md", "toml"))
    listed = CliRunner().invoke(app, ["sweep", "study.toml", "--out", "study", "--list"], catch_exceptions=False)
    assert "pdm-closed" in listed.stdout and "ego term alone" in listed.stdout


def test_the_truck_is_trained_and_tried_in_worse_conditions(briefly):
    shutil.copytree(ROOT / "examples", "examples")
    follow("vehicles.md", "Trials")
    assert read_run(Path("truck"))["settings"]["drift_m"] == 10 and Result("snow").complete
    delays = [f"delay-{delay}" for delay in (0, 0.2, 0.4, 0.6)]
    follow("vehicles.md", "Worse", {"planner.onnx": ["truck.onnx"], "delay-*": delays})
    assert Path("delay.html").exists()
