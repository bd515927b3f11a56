"""The page in real Chromium, opened from a file. Every test also checks that it asks for nothing and logs no error."""

import os
import re
import shlex
import shutil
from contextlib import chdir
from importlib.resources import files

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from reporting.made_up import COLLISIONS, MARKUP, NONREACTIVE, devkit_file

import icdp
from icdp.cli import app
from icdp.commands.benchmarks.report import QUIET_BROWSER, multiplied
from icdp.evaluation.result import Result
from icdp.reporting.packing import pack

ROWS = "#scenario-table tbody tr"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET_BROWSER, "--disable-gpu"])


@pytest.fixture(scope="module")
def both(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    icdp.report(results, folder / "written/report.html")
    return (folder / "written").rename(folder / "sent on") / "report.html"


@pytest.fixture(scope="module")
def crash(results):
    return next(o for o in Result(results[1]).outcomes if (o.log, o.mode) == (MARKUP, "nonreactive"))


@pytest.fixture
def visit(browser):
    page, faults = browser.new_page(), []
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))

    def go(path, view=""):
        page.goto(f"{path.as_uri()}#{view}")
        expect(page.locator("[aria-busy]")).to_have_count(0)
        return page

    yield go
    page.close()
    assert not faults


def column(page, number):
    return [float(text) for text in page.locator(f"{ROWS} td:nth-child({number})").all_inner_texts()]


def picture(page, selector="#panes canvas"):
    return page.locator(selector).first.evaluate("canvas => canvas.toDataURL()")


def test_the_first_screen_has_the_verdict_and_the_worst_scenarios(visit, both, results):
    page = visit(both)
    expect(page.locator(".headline").first).to_contain_text("log beats constant-velocity")
    score = 100 * Result(results[1]).summary["modes"]["nonreactive"]["score"]
    expect(page.locator(".standings").first).to_contain_text(f"{score:.1f}")
    expect(page.locator("#worst tbody tr").first).to_be_in_viewport()
    with page.expect_download() as download:
        page.get_by_role("link", name="LaTeX").first.click()
    assert download.value.path().read_text().startswith(r"\begin{tabular}")


def test_sorting_and_filtering(visit, both):
    page = visit(both, "scenarios")
    expect(page.locator(ROWS)).to_have_count(24)
    assert column(page, 4)[0] == 0
    page.get_by_role("button", name="constant-velocity").click()
    assert column(page, 4) == sorted(column(page, 4))
    page.get_by_role("button", name="constant-velocity").click()
    assert column(page, 4) == sorted(column(page, 4), reverse=True) != sorted(column(page, 4))
    page.select_option("#filter-mode", "nonreactive")
    page.fill("#filter-search", "Clear")
    expect(page.locator(ROWS)).to_have_count(6)
    page.select_option("#filter-lost", COLLISIONS)
    page.reload()
    expect(page.locator("#row-count")).to_have_text("No scenario passes these filters.")


def test_a_loss_leads_to_its_scenarios_and_a_cause_to_its_moment(visit, both):
    page = visit(both, "losses")
    page.locator(".by-metric tr", has_text="At-fault collisions").first.get_by_role("link").click()
    expect(page.locator(ROWS)).to_have_count(6)
    cause = page.locator(f"{ROWS} .why a").first
    when = re.fullmatch(r"at-fault collision with a standing vehicle at (.+)", cause.inner_text())[1]
    cause.click()
    expect(page.locator("#clock")).to_have_text(when)


def test_names_stay_text(visit, results, crash, tmp_path):
    (path,) = icdp.report([f"{MARKUP.replace('=', ':')}={results[0]}", results[1]], tmp_path / "report.html")
    expect(visit(path, "scenarios").locator(ROWS, has_text=MARKUP)).to_have_count(2)
    page = visit(path, f"replay?token={crash.token}")
    expect(page.locator("#replay-name")).to_contain_text(MARKUP)
    expect(page.locator("#panes")).to_contain_text("</script><img")
    assert page.locator("img").count() == 0


def test_scrubbing_keys_and_links(visit, both, results, crash):
    page = visit(both, f"replay?token={crash.token}&mode=nonreactive&t=2")
    clock, replay = page.locator("#clock"), Result(results[0]).replay(Result(results[0]).find(crash.token, crash.mode))
    expect(clock).to_have_text("2.0 s")
    expect(page.locator("#panes canvas")).to_have_count(2)
    before = picture(page)
    page.locator("#scrub").fill("5")
    expect(page.locator("#now-speed")).to_contain_text(f"{replay.ego[50, 3]:.1f}")
    assert picture(page) != before
    for key, shown in {"ArrowRight": 5.1, "Shift+ArrowLeft": 4.1, "f": crash.events[0].time_s}.items():
        page.keyboard.press(key)
        expect(clock).to_have_text(f"{shown:.1f} s")
    at_the_crash = picture(page)
    page.keyboard.press("+")
    assert picture(page) != at_the_crash
    page.select_option("#second-planner", label="nothing")
    page.wait_for_url(re.compile("beside=&t="))
    page.reload()
    expect(page.locator("#panes canvas")).to_have_count(1)
    expect(clock).to_have_text(f"{crash.events[0].time_s:.1f} s")
    page.keyboard.press("Home")
    page.keyboard.press("Space")
    expect(clock).not_to_have_text("0.0 s")
    name = page.locator("#replay-name").inner_text()
    page.keyboard.press("n")
    expect(page.locator("#replay-name")).not_to_have_text(name)


def test_every_scenario_has_a_row_and_any_replay_can_be_asked_for(visit, results, tmp_path):
    folders = [multiplied(Result(result), tmp_path / result.name, 60) for result in results]
    (path,) = icdp.report(folders, tmp_path / "report.html", replays=3)
    page = visit(path, "scenarios")
    expect(page.locator("#view-scenarios")).to_contain_text("kept for 3 rows: the worst and the most disputed")
    page.click("#more-rows")
    expect(page.locator(ROWS)).to_have_count(120)
    page.locator(f"{ROWS} .token").last.click()
    with chdir(tmp_path):
        app(shlex.split(page.locator("#no-replay pre").inner_text())[1:], standalone_mode=False)
    page.reload()
    expect(page.locator("#panes canvas")).to_have_count(2)


def test_empty_views_say_why(visit, tmp_path):
    (path,) = icdp.report(devkit_file(tmp_path / NONREACTIVE, {"a": {}}), tmp_path / "report.html")
    expect(visit(path, "replay").locator("#no-replay")).to_contain_text("holds no replay")
    expect(visit(path, "replay?token=a").locator("#no-replay")).to_contain_text("hold scores alone")
    expect(visit(path, "replay?token=b").locator("#no-replay")).to_contain_text("has no scenario b")


def test_a_run_that_failed_plays_until_it_did(visit, failed_result):
    page = visit(failed_result.folder / "report.html", "replay?t=9")
    expect(page.locator("#verdicts")).to_contain_text("out of ideas")
    expect(page.locator("#clock")).to_have_text("0.3 s")


def test_the_training_view(visit, trained_result):
    page = visit(trained_result / "report.html", "training")
    expect(page.locator("#plan-rows tr")).to_have_count(10)
    assert picture(page, "#canvas-value") != picture(page, "#canvas-delta_i")
    page.get_by_role("button", name="Plan 10").click()
    expect(page.locator("#moment-story")).to_contain_text("number 10 of 10")
    before = picture(page, "#canvas-value")
    page.locator("#moment-time").fill("3")
    assert picture(page, "#canvas-value") != before
    expect(page.locator("#curves")).to_contain_text("Joint classifier's loss")
    expect(page.locator("#mix li").first).to_be_visible()


def test_no_view_overflows_a_narrow_window(visit, both, trained_result):
    views = [(both, view) for view in ("summary", "losses", "scenarios", "replay")]
    for path, view in [*views, (trained_result / "report.html", "training")]:
        page = visit(path, view)
        page.set_viewport_size({"width": 380, "height": 700})
        expect(page.locator(f"#view-{view} :is(canvas, table)").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 380, view


def test_the_page_unpacks_what_was_packed(visit, tmp_path):
    arrays = {
        "line": np.array([-9e6, 9e6, 0.01]),
        "none": np.empty((0, 3)),
        "cube": np.arange(12).reshape(2, 3, 2) - 4.5,
    }
    script = files("icdp.reporting").joinpath("page/unpack.js").read_text()
    page = tmp_path / "page.html"
    page.write_text(
        f"<p id=blob>{pack(arrays | {'text': 'Δ'})}</p>"
        f"<script>const byId = (id) => document.getElementById(id); {script}</script>"
    )
    assert visit(page).evaluate("unpack('blob')") == {name: a.tolist() for name, a in arrays.items()} | {"text": "Δ"}
