import math
from pathlib import Path

import numpy as np
import pytest
from evaluation.straight_road import drive, write_store

import icdp
from icdp.scene.log import AX, HEADING, STEERING, VX, YAW_RATE
from icdp.scene.vehicle import PACIFICA, TRUCK, Vehicle, recorded_vehicle
from icdp.scene.vehicle_file import mismatch, read_vehicle
from icdp.sim.controller import GRAVITY, delayed, move
from icdp.store.reader import Store
from icdp.training.corpus import Corpus
from icdp.training.settings import PRESETS
from icdp.training.transitions import Cutter

VAN = "length = 5.9\nwidth = 2\nwheelbase = 3.6\n"


def held(vehicle, acceleration, steering_rate, speed=0.0, steps=300):
    """The states under one steady command."""
    states = np.zeros((steps + 1, 10))
    states[0, VX] = speed
    for step in range(steps):
        move(states[step], (float(acceleration), float(steering_rate)), 0.1, vehicle, states[step + 1])
    return states


def test_the_truck_keeps_to_its_limits():
    flat_out = held(TRUCK, 9, 0)
    assert flat_out[:, AX].max() == pytest.approx(TRUCK.acceleration_limit, abs=1e-6)
    assert flat_out[:, VX].max() == pytest.approx(TRUCK.top_speed, abs=1e-6)
    assert held(TRUCK, -20, 0, speed=25, steps=40)[:, AX].min() == pytest.approx(-TRUCK.braking_limit, abs=1e-3)
    steering = held(TRUCK, 0, 5)[:, STEERING]
    assert (steering[1], steering[-1]) == pytest.approx((0.1 * TRUCK.steering_rate_limit, TRUCK.steering_limit))
    assert held(PACIFICA, 9, 0)[-1, AX] == pytest.approx(9)


def test_braking_and_cornering_share_the_grip():
    snow = TRUCK._replace(grip=0.3)
    assert held(snow, -6, 0, speed=20, steps=30)[-1, AX] == pytest.approx(-0.3 * GRAVITY)
    turning = held(snow, 0, 0.2, speed=20, steps=30)
    assert 20 * turning[-1, YAW_RATE] == pytest.approx(0.3 * GRAVITY, rel=0.05)
    both = held(snow, -6, 0.2, speed=20, steps=30)
    sideways = both[:-1, VX] * np.diff(both[:, HEADING]) / 0.1
    assert np.hypot(both[1:, AX], sideways).max() == pytest.approx(0.3 * GRAVITY)


@pytest.mark.parametrize(
    "delay, arriving", [(0, [1, 2, 3, 4]), (0.1, [9, 1, 2, 3]), (0.3, [9, 9, 9, 1]), (0.15, [9, 5, 1.5, 2.5])]
)
def test_commands_arrive_late(delay, arriving):
    commands = np.arange(1.0, 5).repeat(2).reshape(4, 2)
    assert [delayed(commands, step, float(delay), 9.0)[0] for step in range(4)] == pytest.approx(arriving)


def test_a_profile_reaches_the_features_and_the_reward(tmp_path):
    store = Store(write_store(tmp_path, [drive("log", 0)], role="train"))

    def first_transition(vehicle):
        corpus = Corpus(store, store.entries(), 32, vehicle=vehicle)
        return Cutter(corpus, PRESETS["tiny"]).cut(corpus.moments(np.array([10])))

    assert first_transition(TRUCK).scene.ego[0] == pytest.approx([8, 7, 2.55])
    assert first_transition(None).outcome["terms"][0, 0] == pytest.approx(8 / 15, abs=1e-3)
    assert first_transition(PACIFICA._replace(top_speed=10.0)).outcome["terms"][0, 0] == pytest.approx(0.8, abs=1e-3)
    assert first_transition(PACIFICA._replace(width=18.0)).outcome["collided"][0]


def test_a_profile_reaches_the_controller_and_the_metrics(tmp_path):
    store = write_store(tmp_path / "store", [drive("log", 0)])

    def metrics(name, profile):
        (tmp_path / f"{name}.toml").write_text(profile)
        result = icdp.eval("log", store, tmp_path / name, mode="nonreactive", vehicle=tmp_path / f"{name}.toml")
        return result.outcomes[0].metrics

    assert min(metrics("van", VAN).values()) > 0.98
    assert metrics("slow", VAN + "top_speed = 4")["ego_progress_along_expert_route"] < 0.65
    assert metrics("wide", VAN.replace("2\n", "8\n"))["drivable_area_compliance"] == 0


def test_profiles_as_people_write_them(tmp_path):
    assert read_vehicle("Truck") == read_vehicle(TRUCK) == TRUCK and read_vehicle(PACIFICA) == PACIFICA
    assert read_vehicle(Path(__file__).parents[2] / "examples/van.toml").delay == 0.05
    text = (
        "\ufeff[size]\r\nLength = 5.9\r\nwidth = 2\r\nwheelbase = 3.6\r\naxle-to-center = 1.5\r\n[tyres]\r\ngrip = inf"
    )
    (tmp_path / "van.toml").write_bytes(text.encode())
    assert read_vehicle(tmp_path / "van.toml") == Vehicle(5.9, 2, 3.6, 1.5)


@pytest.mark.parametrize(
    "text, cause",
    [
        (VAN + "topspeed = 20", "did you mean 'top_speed'"),
        (VAN + "top_speed = 90", "top_speed is 90; give a number from 0.1 to 70, in m/s"),
        (VAN + "steering_limit = 35", "in rad"),
        (VAN + "delay = '0.1'", "delay is '0.1'"),
        (VAN + "delay = inf", "delay is inf"),
        (VAN + "grip = nan", "grip is nan"),
        (VAN + "axle_to_centre = 3.5", "an axle lies outside"),
        (VAN + "[size]\nwidth = 3", "gives width twice"),
        ("length = 5.9", "lacks width, wheelbase"),
        ("length = 5,9", "not valid TOML"),
    ],
)
def test_faulty_profiles_are_named(tmp_path, text, cause):
    (tmp_path / "van.toml").write_text(text)
    with pytest.raises(icdp.IcdpError, match=f"van.toml.*{cause}"):
        read_vehicle(tmp_path / "van.toml")


def test_a_log_of_a_built_in_size_has_that_profile():
    assert recorded_vehicle(TRUCK.size) == TRUCK and recorded_vehicle([7, 2.55, 3.9, 1.7]).grip == math.inf
    assert Vehicle(**PACIFICA.facts()) == PACIFICA and not mismatch(PACIFICA, PACIFICA)
    assert "(grip unlimited, not 0.5 g)" in mismatch(PACIFICA, PACIFICA._replace(grip=0.5))
