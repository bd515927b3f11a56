"""The plug-in against our own server, in a child process, with stand-ins for the few devkit classes that it uses."""

import ast
import contextlib
import io
import json
import pickle
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace as Thing

import numpy as np
import pytest
import yaml

import icdp
from icdp.deploy.server import Server, serve
from icdp.planners.choose import choose_planner
from icdp.scene.scenario import PAST
from icdp.sim.loop import simulate
from icdp.store.reader import Store
from icdp.store.scenarios import listed_scenarios, load_scenario

FOLDER = Path(icdp.__file__).parent / "deploy/devkit"
SENSITIVE = """
import numpy as np

class Sensitive:
    def plan(self, situation):
        print("noise on standard output")
        if situation.step == 9 and situation.mission.seed == 13:
            raise ValueError("unlucky")
        now, before, mission = situation.objects(), situation.objects(steps_ago=12), situation.mission
        facts = [
            *(now["x"] - situation.pose[0]), *now["length"], *(before["y"] - situation.pose[1]), *map(len, now["kind"]),
            *situation.lights, *situation.lights.values(), *mission.route, *mission.vehicle.size,
            *situation.history[-22:, 3:].ravel(), situation.history[-22, 0] - situation.pose[0],
            situation.random.random(),
        ]
        return situation.to_world(np.outer(np.arange(1, 21), [0.8 + 0.1 * np.sin(sum(facts)), 0.001, 0.001]))
"""
STAND_INS = {
    "common.actor_state.ego_state": Thing(EgoState=Thing(build_from_rear_axle=Thing)),
    "common.actor_state.state_representation": Thing(StateSE2=lambda *pose: pose, StateVector2D=complex, TimePoint=int),
    "planning.simulation.observation.observation_type": Thing(DetectionsTracks=Thing),
    "planning.simulation.planner.abstract_planner": Thing(AbstractPlanner=object),
    "planning.simulation.trajectory.interpolated_trajectory": Thing(InterpolatedTrajectory=list),
}


@pytest.fixture
def plugin(monkeypatch):
    for name, module in STAND_INS.items():
        monkeypatch.setitem(sys.modules, f"nuplan.{name}", module)
    monkeypatch.syspath_prepend(FOLDER)
    yield import_module("icdp_plugin")
    for child in vars(sys.modules.pop("icdp_plugin")._local).values():
        child.stdout.close()
        with contextlib.suppress(BrokenPipeError):
            child.stdin.close()
        child.wait(timeout=60)


def initialization(scenario, map_name="road"):
    route = [*map(str, scenario.map.blocks["id"][scenario.logged_route]), "", "None"]
    return Thing(route_roadblock_ids=route, mission_goal=None, map_api=Thing(map_name=map_name))


def planner_input(scenario, rollout, step):
    """What the devkit would show at a step of a run that we simulated."""
    states = np.concatenate([np.pad(scenario.human[:PAST], ((0, 0), (0, 3))), rollout.ego])[step : step + PAST + 1]
    frames, traffic = rollout.traffic.frames[step : step + PAST + 1], rollout.traffic
    egos = [ego_state(state, frame["time_us"], scenario.vehicle) for state, frame in zip(states, frames, strict=True)]
    seen = [
        Thing(tracked_objects=[tracked(f, box, traffic) for box in traffic.boxes[slice(*f["boxes"])]]) for f in frames
    ]
    lights = [
        Thing(lane_connector_id=scenario.map.segments["id"][segment], status=Thing(value=state))
        for segment, state in traffic.lights[slice(*frames[-1]["lights"])].tolist()
    ]
    history = Thing(ego_states=egos, observations=seen)
    return Thing(iteration=Thing(index=step), history=history, traffic_light_data=lights)


def ego_state(state, time_us, vehicle):
    x, y, heading, vx, vy, ax, ay, steering, yaw_rate, yaw_acceleration = state
    size = Thing(length=vehicle[0], width=vehicle[1], wheel_base=vehicle[2], rear_axle_to_center=vehicle[3])
    return Thing(
        time_us=time_us,
        rear_axle=Thing(x=x, y=y, heading=heading),
        tire_steering_angle=steering,
        car_footprint=Thing(vehicle_parameters=size),
        dynamic_car_state=Thing(
            rear_axle_velocity_2d=Thing(x=vx, y=vy),
            rear_axle_acceleration_2d=Thing(x=ax, y=ay),
            angular_velocity=yaw_rate,
            angular_acceleration=yaw_acceleration,
        ),
    )


def tracked(frame, box, traffic):
    return Thing(
        track_token=f"track-{box['track']}",
        tracked_object_type=Thing(value=int(traffic.kinds[box["track"]])),
        center=Thing(x=frame["x"] + box["x"], y=frame["y"] + box["y"], heading=box["heading"]),
        box=Thing(length=box["length"], width=box["width"]),
        velocity=Thing(x=box["vx"], y=box["vy"]),
    )


def test_the_plugin_plans_as_the_simulator_does_and_survives_pickling_and_faults(plugin, road_store, tmp_path):
    (tmp_path / "sensitive.py").write_text(SENSITIVE)
    name, store = f"{tmp_path}/sensitive.py:Sensitive", Store(road_store)
    scenario = load_scenario(store, listed_scenarios(store.log("log-03"))[0])
    (rollout,) = simulate([scenario], choose_planner(name).make(), "reactive", seed=4)
    settings = yaml.safe_load((FOLDER / "planner/icdp.yaml").read_text())["icdp"]
    assert (settings.pop("_target_"), settings.pop("_convert_")) == ("icdp_plugin.IcdpPlanner", "all")
    settings |= {"python": sys.executable, "planner": name, "store": str(road_store)}

    unlucky = plugin.IcdpPlanner(**settings | {"seed": 13})
    unlucky.initialize(initialization(scenario, "atlantis"))
    with pytest.raises(RuntimeError, match=r"unknown map .* 'atlantis'"):
        unlucky.compute_planner_trajectory(planner_input(scenario, rollout, 0))
    unlucky.initialize(initialization(scenario))
    with pytest.raises(RuntimeError, match="ValueError: unlucky"):
        for step in range(10):
            unlucky.compute_planner_trajectory(planner_input(scenario, rollout, step))

    planner = plugin.IcdpPlanner(**settings | {"seed": 4})
    planner.initialize(initialization(scenario))
    for step in range(30):
        planner = pickle.loads(pickle.dumps(planner))
        states = planner.compute_planner_trajectory(planner_input(scenario, rollout, step))
        assert [state.time_point for state in states] == rollout.plans.time_us[step].tolist()
        assert np.abs([state.rear_axle_pose for state in states] - rollout.plans.poses[step]).max() < 1e-4
    assert len(vars(plugin._local)) == 1  # one child served all three scenarios


def test_a_child_that_ends_is_an_error_and_not_a_hang(plugin):
    with pytest.raises(RuntimeError, match="ended with status 3"):
        plugin._ask((sys.executable, "-c", "raise SystemExit(3)"), frames=[])


def test_the_server_answers_every_line_even_a_faulty_one(road_store):
    mission = {"map_name": "road", "route": [], "goal": None, "vehicle": [5, 2, 3, 1.5], "seed": 0, "refine": False}
    requests = ["{", json.dumps({"protocol": 0}), json.dumps({"protocol": 1, "mission": mission})]
    serve(Server("log", str(road_store)), requests, replies := io.StringIO())
    errors = [json.loads(line)["error"] for line in replies.getvalue().splitlines()]
    assert ["JSON" in errors[0], "protocol 0" in errors[1], "only in `icdp eval`" in errors[2]] == [True] * 3


def test_the_plugin_is_python_39_and_needs_only_the_devkit():
    tree = ast.parse((FOLDER / "icdp_plugin.py").read_text(), feature_version=(3, 9))
    imported = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    imported += [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names == {"nuplan"}
