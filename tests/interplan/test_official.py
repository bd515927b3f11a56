"""interPlan's own files, and definitions of their form on the reference maps."""

import csv
import shutil
from collections import Counter

import numpy as np
import pytest
import yaml
from sim.roads import road_scenario

import icdp
from icdp import IcdpError
from icdp.evaluation.summary import describe
from icdp.interplan import sets
from icdp.interplan.chains import block_of, lanes_of, moved, poses_on
from icdp.interplan.definitions import OFFICIAL_SETS, read_set
from icdp.interplan.families import CONSTRUCTION, CRASH, DENSITIES, FAMILIES, JAYWALKER, NUDGE, OVERTAKE
from icdp.interplan.routes import way_by_command, way_to_point
from icdp.interplan.sites import site_in_lane
from icdp.scene.geometry import measured_line
from icdp.scene.log import VX
from icdp.scene.scenario import PAST
from icdp.scene.traffic import PEDESTRIAN, TRAFFIC_CONE, VEHICLE
from icdp.sim.agents import aligned_segment
from icdp.sim.long_tail import lanes_aside
from icdp.store.reader import Store
from icdp.store.scenarios import Choice, load_scenario

TOKEN = "0123456789abcdef"


def write_set(folder, names, scenes, **settings):
    (folder / "set.yaml").write_text(yaml.safe_dump({"scenario_tokens": names, **settings}))
    (folder / "interPlan_modifications.yaml").write_text(yaml.safe_dump({"modification_details_dictionary": scenes}))
    return folder / "set.yaml"


def test_every_official_definition_parses(samples):
    ten, every = (read_set(samples / "interplan" / name) for name in ("interplan10.yaml", "benchmark_scenarios.yaml"))
    assert Counter(own.type for own in ten.definitions.values()) == dict.fromkeys(FAMILIES, 10)
    counts = dict.fromkeys(FAMILIES, 10) | dict(zip(DENSITIES.values(), (102, 102, 81), strict=True))
    assert Counter(own.type for own in every.definitions.values()) == counts
    assert [OFFICIAL_SETS[own.digest] for own in (ten, every)] == ["interPlan's 80", "interPlan's 335"]
    assert [len({own.token for own in listed.definitions.values()}) for listed in (ten, every)] == [13, 14]

    change, bus = ten.definitions["feb82815b92a5512-dhgroc"], ten.definitions["71f182558ee95100-s0"]
    assert (change.density, change.manner, change.goal) == ("h", "c", (664385.35, 3997616.77))
    assert change.extras == ((664418.07, 3997723.95, 0, True),)
    assert (len(bus.walkers), bus.buses, bus.density, bus.manner) == (3, ((365421.39, 143944.2, 1.74533),), None, "a")
    overtaking = [own for own in ten.definitions.values() if own.type == OVERTAKE and own.density]
    assert (len(overtaking), sum(bool(own.blocks) for own in overtaking)) == (7, 4)
    assert ten.definitions["2d62c3139aa95007-s6"].command == "l"


def test_the_modifications_are_found_where_the_official_repository_keeps_them(samples, tmp_path):
    shutil.copy(samples / "interplan/interplan10.yaml", tmp_path)
    with pytest.raises(IcdpError, match=r"needs interPlan_modifications\.yaml"):
        read_set(tmp_path / "interplan10.yaml")
    (tmp_path / "modifications").mkdir()
    text = (samples / "interplan/interPlan_modifications.yaml").read_text()
    (tmp_path / "modifications/interPlan_modifications.yaml").write_text("\ufeff" + text, "utf-8", newline="\r\n")
    assert read_set(tmp_path / "interplan10.yaml").digest in OFFICIAL_SETS
    (tmp_path / "modifications/interPlan_modifications.yaml").write_text(text.replace("365393.1", "365393.2"))
    assert read_set(tmp_path / "interplan10.yaml").digest not in OFFICIAL_SETS


def test_an_official_set_without_its_logs_says_what_it_needs(samples, stages, tmp_path):
    with pytest.raises(IcdpError, match=r"nuPlan's test logs.*--family interplan"):
        icdp.eval("idm", stages, tmp_path / "result", split=samples / "interplan/interplan10.yaml")
    assert not (tmp_path / "result").exists()


@pytest.mark.parametrize(
    ("suffix", "special", "settings", "message"),
    [
        ("dxgl", {}, {}, "d is 'x'; give l or m or h"),
        ("dhq", {}, {}, "such as dhgloa"),
        ("gl", {}, {}, "neither a density nor a special scenario"),
        ("s1", {}, {}, "no special_scenario 1"),
        ("s0", {"type": "avoid_crashed_car"}, {}, "did you mean 'avoid_crashed_cars'"),
        ("s0", {"type": CRASH}, {}, "places nothing"),
        ("s0", {"type": CRASH, "stopped_vehicle": [[1, 2]]}, {}, "stopped_vehicle needs 3 finite numbers"),
        ("s0", {"type": CONSTRUCTION, "cones": [[1, "nan"]]}, {}, "cones needs 2 finite numbers"),
        ("s0", {"type": CONSTRUCTION, "cones": "1, 2"}, {}, "cones must be a list"),
        ("s0", ["cones"], {}, "not a mapping"),
        ("dh", {}, {"limit_total_scenarios": 3}, "limit_total_scenarios cannot filter"),
        ("dh", {}, {"log_names": [["nested"]]}, "log_names"),
    ],
)
def test_a_faulty_definition_is_named_with_its_cause(tmp_path, suffix, special, settings, message):
    path = write_set(tmp_path, [f"{TOKEN}-{suffix}"], {TOKEN: {"special_scenario": {"0": special}}}, **settings)
    with pytest.raises(IcdpError, match=f"set.yaml.*{message}"):
        read_set(path)


def test_a_goal_in_the_next_lane_starts_the_reference_there():
    map = road_scenario().map
    way = way_to_point(map, 0, np.zeros(2), 200.0, 5.0)
    assert (way.blocks, way.chain, way.goal.tolist()) == ([0, 1, 2], [1, 3, 5], [200, 4, 0])
    assert way_to_point(map, 0, np.zeros(2), 200.0, -9.0).chain == [0, 2, 4]  # by the nearest lane
    with pytest.raises(IcdpError, match="no lanes within 300 m"):
        way_to_point(map, 2, np.zeros(2), 0.0, 0.0)


def test_a_command_takes_its_turn_and_ends_after_30_s_at_the_limit(stages):
    assert way_by_command(road_scenario(limit=5.5).map, 0, "s", 9).chain == [1, 3]  # 27 s and 31 s
    map = Store(stages).map("interplan-0-00000")
    start = block_of(map, 0)
    left, right = (way_by_command(map, start, command, 99).blocks for command in "lr")
    assert {len(lanes_of(map, left[-1])) > 1, len(lanes_of(map, right[-1])) > 1} == {True, False}  # one is the exit


@pytest.fixture(scope="module")
def made_up(reference_store, tmp_path_factory):
    """A set with every family, from the first reference frame that has a long drive and a lane beside it."""
    store = Store(reference_store)
    for log in map(store.log, sorted(store.logs)):
        base = load_scenario(store, Choice(log.name, "", "", 0, 42, 42, 280))
        line = measured_line(moved(base.expert[:, :3], base.vehicle.axle_to_centre)[::10, :2])
        lane = aligned_segment(base.map, *poses_on(line, 0.0))
        if lane >= 0 and line[-1, 2] > 90 and base.expert[0, VX] > 3 and len(aside := lanes_aside(base.map, lane)) > 1:
            break

    def at(ahead, left=0.0, turn=0.0):
        return (poses_on(line, float(ahead), left) + np.array([0, 0, turn])).tolist()

    other = site_in_lane(base.map, base.vehicle, list(aside)[1], poses_on(line, 0.0))
    specials = [
        {"type": CONSTRUCTION, "config": "dl", "cones": [at(45 + i, i - 1)[:2] for i in range(3)]},
        {"type": CRASH, "config": "gs", "stopped_vehicle": [at(45, turn=0.4), at(49, turn=1.5)]},
        {"type": JAYWALKER, "pedestrian": [[*at(70, 4)[:2], *at(70, -4)[:2], None]], "stopped_bus": [at(60, 30)]},
        {"type": NUDGE, "stopped_vehicle": [at(45, -1.8)]},
        {"type": OVERTAKE, "config": "dh", "stopped_vehicle": [at(45)]},
    ]
    token = f"{log.tokens[42]:016x}"
    scene = {
        "goal": {"left": "{}, {}".format(*other.pose(80.0)), "right": None, "straight": None},
        "extra_agents_to_spawn": [[*at(-1, 40)[:2], 0, {"behavior": "cautious", "snap": True}]],
        "special_scenario": {str(number): special for number, special in enumerate(specials)},
    }
    names = [f"{token}-{suffix}" for suffix in ("dlgloa", "dmgsom", "dhgloa", "dhgloc", "s0", "s1", "s2", "s3", "s4")]
    path = write_set(tmp_path_factory.mktemp("set"), names, {token: scene})
    split, load = sets.choose(store, path, (), None, 0, None), sets.loader(sets.REIMPLEMENTATION, path)
    assert not split.notes
    return path, base, {choice.token[17:]: load(store, choice, None) for choice in split.choices}


def boxes_at(scenario, row):
    return scenario.traffic.boxes[slice(*scenario.traffic.frames["boxes"][row])]


def test_a_scenario_starts_at_its_token_with_the_logged_road_users_gone(made_up):
    _, base, built = made_up
    for scenario in built.values():
        assert scenario.time_us[0] == base.time_us[0] and 29 < (scenario.time_us[-1] - scenario.time_us[0]) / 1e6 <= 30
        assert np.array_equal(scenario.human[:PAST], base.human[:PAST])
    assert built["s3"].traffic.kinds.tolist() == [VEHICLE]
    assert built["s2"].traffic.kinds.tolist() == [VEHICLE, PEDESTRIAN] and len(boxes_at(built["s2"], PAST - 1)) == 1
    assert (built["s0"].traffic.kinds == TRAFFIC_CONE).sum() == 3
    assert np.array_equal(built["s3"].expert[:280], base.expert) and np.array_equal(built["s3"].route, base.route)


def test_variants_share_their_traffic_which_starts_at_the_logged_ego_speed(made_up):
    _, base, built = made_up
    assertive, conservative = (boxes_at(built[name], PAST) for name in ("dhgloa", "dhgloc"))
    assert np.array_equal(assertive, conservative) and len(assertive) > len(boxes_at(built["dlgloa"], PAST))
    speeds = np.hypot(assertive["vx"], assertive["vy"])
    assert speeds[speeds > 0] == pytest.approx(np.hypot(*base.expert[0, VX : VX + 2]), abs=1e-4) and speeds.any()
    assert built["dhgloc"].staging.cast.lets_in.all() and not built["dhgloa"].staging.cast.lets_in.any()


def test_eval_scores_the_set_and_says_what_it_is(made_up, reference_store, tmp_path):
    result = icdp.eval("log", reference_store, tmp_path / "result", split=made_up[0])
    assert result.complete and list(result.summary["modes"]) == ["reactive"]
    assert "neither of interPlan's official sets (interPlan re-implementation): 9 of 9" in describe(result.summary)
    with (result.folder / "scores.csv").open(encoding="utf-8", newline="") as file:
        rows = {row["token"][17:]: row for row in csv.DictReader(file)}
    assert {row["type"] for row in rows.values()} == set(FAMILIES)
    # `log` follows the reference: into the goal's lane, and into whatever stands in the way.
    assert (rows["dlgloa"]["lane_changes_to_goal"], rows["dlgloa"]["ego_sorts_stopped_vehicle"]) == ("1.0", "")
    assert (rows["s4"]["ego_sorts_stopped_vehicle"], rows["s4"]["no_ego_at_fault_collisions"]) == ("1.0", "0.0")
    assert result.find(made_up[2]["dlgloa"].token, "reactive").seconds < 30


def test_absent_and_unbuildable_scenarios_are_counted(made_up, reference_store, tmp_path):
    token = made_up[2]["s0"].token[:16]
    path = write_set(tmp_path, [f"{token}-dl", f"{token}-dlgl", f"{TOKEN}-dl"], {token: {"goal": {"left": "0, 0"}}})
    result = icdp.eval("constant-velocity", reference_store, tmp_path / "result", split=path)
    text = describe(result.summary)
    assert not result.complete and "part of set.yaml" in text and "1 of 3 scenarios" in text
    assert "1 of the 3 listed scenarios are in logs that were not found" in text and "-dlgl could not be built" in text
    path = write_set(tmp_path, [f"{token}-dl", f"{token}-dlgl", f"{TOKEN}-dl"], {token: {"goal": {"left": "1, 0"}}})
    with pytest.raises(IcdpError, match="was scored with split"):
        icdp.eval("constant-velocity", reference_store, tmp_path / "result", split=path)
