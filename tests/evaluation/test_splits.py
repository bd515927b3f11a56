import json
from dataclasses import replace

import numpy as np
import pytest
import yaml
from evaluation.straight_road import drive, token, write_store

import icdp
from icdp import IcdpError
from icdp.evaluation.summary import describe
from icdp.scene.log import TAG
from icdp.store import splits
from icdp.store.reader import Store
from icdp.store.roles import OfficialDrive
from icdp.store.splits import TEST14_RANDOM, official_name, resolve_split

HEAD = "_target_: nuplan.planning.scenario_builder.scenario_filter.ScenarioFilter\n_convert_: 'all'\n"


@pytest.fixture
def resolve(tmp_path):
    def resolve(store, settings, **options):
        (tmp_path / "filter.yaml").write_text(HEAD + (settings if isinstance(settings, str) else yaml.dump(settings)))
        return resolve_split(Store(store), tmp_path / "filter.yaml", **options)

    return resolve


def official_settings(samples, name):
    split = json.loads((samples / f"splits/{name}.json").read_text())
    logs = "${splitter.log_splits.val}" if name == "val14" else None
    listed = {"scenario_types": split["scenario_types"], "scenario_tokens": split["tokens"], "log_names": logs}
    return split["filter"] | listed


def tagged_log(name, number, drive_name, tokens=None):
    """A nuPlan log whose frames from 3 s on are all tagged."""
    log = drive(name, number, stride=2, first=60, iterations=121, tokens=True, source="nuplan", drive=drive_name)
    log = replace(log, tags=np.array([(0, (60, 301), 0)], TAG), types=("changing_lane",))
    log.legs["goal"] = log.states[-1, :3]
    if tokens is not None:
        log.tokens[60] = int(tokens, 16)
    return log


def test_every_recorded_filter_gives_the_devkits_scenarios(reference, reference_store, resolve):
    for case in json.loads((reference / "reader/filters.json").read_text()):
        chosen = resolve(reference_store, case["settings"]).choices
        assert {choice.token: choice.type for choice in chosen} == case["scenarios"], case["name"]
    assert len(resolve(reference_store, "shuffle: false").choices) == 4160


def test_the_published_lists_and_rule_are_recognised(samples):
    for name, title in {"val14": "Val14", "test14-hard": "Test14-Hard"}.items():
        tokens = official_settings(samples, name)["scenario_tokens"]
        assert official_name(tokens[::-1]) == title and official_name(tokens[1:]) is None
    assert set(official_settings(samples, "test14-random")["scenario_types"]) == TEST14_RANDOM.scenario_types


def test_val14_on_a_partial_store_says_how_much_is_missing_and_keeps_to_val_logs(samples, tmp_path):
    settings = official_settings(samples, "val14")
    first, second = settings["scenario_tokens"][:2]
    val, train = "2021.06.07.11.59.52_veh-35", "2021.05.12.19.36.12_veh-35"
    store = write_store(
        tmp_path / "store", [tagged_log("in-val", 1, val, first), tagged_log("other", 2, train, second)]
    )
    (tmp_path / "val14.yaml").write_text(HEAD + yaml.dump(settings))
    result = icdp.eval("log", store, tmp_path / "result", split=tmp_path / "val14.yaml", mode="nonreactive")
    assert [outcome.token for outcome in result.outcomes] == [first]
    assert not result.complete and result.summary["split"]["official"] is None
    text = describe(result.summary)
    assert (
        "1 of 1,118 scenarios" in text and "1,117 of the 1,118 listed scenarios are in logs that were not found" in text
    )


def test_test14_random_is_drawn_from_all_the_test_logs_and_no_others(samples, tmp_path, resolve, monkeypatch):
    monkeypatch.setattr(splits, "nuplan_drives", lambda: {"t": OfficialDrive("test", 2), "v": OfficialDrive("val", 1)})
    settings = official_settings(samples, "test14-random")
    store = write_store(tmp_path / "store", [tagged_log("t1", 1, "t"), tagged_log("v1", 2, "v")])
    partial = resolve(store, settings)
    assert (partial.official, partial.missing, {choice.log for choice in partial.choices}) == (None, ["t"], {"t1"})
    assert "1 of the 2 logs" in partial.notes[0] and "not Test14-Random" in partial.notes[1]

    write_store(store, [tagged_log("t2", 3, "t")])
    assert resolve(store, settings | {"timestamp_threshold_s": 5}).official is None
    assert resolve(store, settings, limit=1).official is None
    assert resolve(store, settings).official == "Test14-Random"
    result = icdp.eval("log", store, tmp_path / "result", split=tmp_path / "filter.yaml", mode="reactive")
    assert {outcome.log for outcome in result.outcomes} == {"t1", "t2"} and result.complete
    text = describe(result.summary)
    assert "on Test14-Random" in text and "75.86" in text and "points from the published one" in text


def test_unquoted_tokens_that_read_as_numbers_are_tokens(tmp_path, resolve):
    tokens = ["0123456701234567", "1234567890123456", "12345678901234e5"]
    store = write_store(tmp_path / "store", [tagged_log(f"log-{n}", n, "d", name) for n, name in enumerate(tokens)])
    assert [c.token for c in resolve(store, f"scenario_tokens: [{', '.join(tokens).upper()}]").choices] == tokens


def test_a_misspelt_type_among_good_ones_is_named(tmp_path, resolve):
    store = write_store(tmp_path / "store", [tagged_log("a", 0, "a")])
    (note,) = resolve(store, {"scenario_types": ["changing_lane", "stoping"], "num_scenarios_per_type": 1}).notes
    assert note == "of its scenario_types, no scenario was chosen for stoping"


def test_a_shuffled_filter_follows_the_seed(tmp_path, resolve):
    store = write_store(tmp_path / "store", [tagged_log("a", 1, "a")])
    draws = [resolve(store, {"num_scenarios_per_type": 5, "shuffle": True}, seed=seed).choices for seed in (0, 0, 1)]
    assert draws[0] == draws[1] != draws[2] and len(draws[2]) == 10  # five tagged and five not


def test_the_token_set_and_route_filters(tmp_path, resolve):
    log = tagged_log("a", 1, "a")
    store, anchors = write_store(tmp_path / "store", [log]), [f"{1060:016x}", f"{1061:016x}"]
    (tmp_path / "set.json").write_text(json.dumps([f"{token:016x}" for token in log.tokens[::2].tolist()]))
    in_set = {"scenario_tokens": anchors, "token_set_path": "set.json", "fraction_in_token_set_threshold": 0.5}
    assert [choice.token for choice in resolve(store, in_set).choices] == anchors[:1]  # the other has the odd frames
    # The ego starts 4 m short of a centre line that has a vertex every 5 m.
    assert len(resolve(store, {"scenario_tokens": anchors, "ego_route_radius": 14.5}).choices) == 2
    with pytest.raises(IcdpError, match="ego_route_radius removes the last"):
        resolve(store, {"scenario_tokens": anchors, "ego_route_radius": 13})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("scenario_type: [a]", "did you mean 'scenario_types'"),
        ("scenario_tokens: [abc]", "'abc', which is not 16 hexadecimal digits"),
        ("scenario_types: changing_lane", "give a list"),
        ("log_names: ${other.thing}", "give a list"),
        ("num_scenarios_per_type: 2.5", "a whole number"),
        ("timestamp_threshold_s: soon", "timestamp_threshold_s is 'soon'"),
        ("expand_scenarios: true", "a single frame"),
        ("shuffle: [", "filter.yaml"),
        pytest.param("shuffle: " + "[" * 50 + "]" * 50, "nests more than 8 deep", id="deep"),
        ("map_names: [mars]", "map_names leaves out its maps, road"),
        ("log_names: ${splitter.log_splits.test}", "the official test logs"),
        ("scenario_types: [behind_bike]", "passes scenario_types"),
        ("ego_displacement_minimum_m: 500", "ego_displacement_minimum_m removes the last"),
    ],
)
def test_a_filter_that_is_faulty_or_selects_nothing_names_the_cause(tmp_path, resolve, settings, message):
    with pytest.raises(IcdpError, match=message):
        resolve(write_store(tmp_path / "store", [tagged_log("a", 1, "a")]), settings)


def test_a_list_is_read_as_people_save_it(road_store, tmp_path):
    text = f"\ufeff# mine\r\nToken\r\n\r\n'{token(1).upper()}',\r\n"
    text += f"  /data/log-04.db \r\n- log-02\r\n{token(2)}\r\nlog-99\r\n"
    (tmp_path / "list.txt").write_text(text, encoding="utf-8", newline="")
    split = resolve_split(Store(road_store), tmp_path / "list.txt")
    assert ([choice.token for choice in split.choices], split.missing) == ([token(1), token(2), token(4)], ["log-99"])


def test_a_sample_follows_the_seed_and_not_the_order_of_files(road_store, tmp_path):
    backwards = write_store(tmp_path / "store", [drive(f"log-{n:02}", n) for n in reversed(range(12))])

    def sample(store, limit, seed):
        return {choice.token for choice in resolve_split(Store(store), "val", limit, seed).choices}

    assert sample(road_store, 5, 0) == sample(backwards, 5, 0) != sample(backwards, 5, 1)
    assert sample(road_store, 3, 0) < sample(road_store, 5, 0) < sample(road_store, 99, 0)


def test_a_listed_token_means_the_same_scenario_as_in_its_role(tmp_path):
    log = drive("a", 1, stride=2, tokens=True, source="nuplan")
    log.windows["anchor"], log.windows["count"], log.windows["token"] = 10, 50, log.tokens[10]
    store = Store(write_store(tmp_path / "store", [log]))
    (tmp_path / "list").write_text(f"{log.tokens[10]:016x}")
    assert resolve_split(store, tmp_path / "list").choices == resolve_split(store, "val").choices
