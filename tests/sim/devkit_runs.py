"""The devkit's recorded runs, their scenarios, and the scripted planners that drove them."""

import csv
import json
from functools import cache

import numpy as np

from icdp.planners.simple import ConstantVelocityPlanner, LogPlanner
from icdp.scene.log import AX, AY, HEADING, STEERING, VX, VY, YAW_ACCELERATION, YAW_RATE, X, Y
from icdp.sim.planner import BatchPlanner, Plans
from icdp.store.cutting import devkit_window
from icdp.store.reader import Store
from icdp.store.scenarios import Choice, load_scenario

RECORDED = [X, Y, HEADING, VX, AX, STEERING, YAW_RATE, YAW_ACCELERATION]
J = np.arange(33)


class DevkitRuns:
    def __init__(self, reference, store_folder):
        store = Store(store_folder)
        listed = json.loads((reference / "reader/scenarios.json").read_text())
        self.maps = {row["map"]: store.map(store.logs[row["log"]].map_name) for row in listed}
        self.scenarios = [_scenario(store, row) for row in listed]
        self.arrays = {s.token: dict(np.load(reference / f"runs/{s.token}.npz")) for s in self.scenarios}
        self.tables = {name: _table(reference / f"{name}.csv") for name in ("scores", "details", "collisions")}

    def driven_by(self, mode, planner):
        return [s for s in self.scenarios if planner in self.arrays[s.token][f"{mode}_planners"]]

    def planners(self, scenario, mode):
        return self.arrays[scenario.token][f"{mode}_planners"].tolist()

    def array(self, name, scenario, mode, planner):
        return self.arrays[scenario.token][f"{mode}_{name}"][self.planners(scenario, mode).index(planner)]

    def rows(self, table, scenario, mode, planner):
        return self.tables[table].get((scenario.token, mode, planner), [])

    def score(self, scenario, mode, planner):
        return float(self.rows("scores", scenario, mode, planner)[0]["score"])

    def ego(self, scenario, mode, planner):
        states = np.zeros((scenario.samples, 10))
        states[:, RECORDED] = self.array("ego", scenario, mode, planner).T
        states[0, [VY, AY]] = scenario.expert[0, [VY, AY]]
        return states


devkit_runs = cache(DevkitRuns)


def _scenario(store, row):
    log = store.log(row["log"])
    anchor = int(np.flatnonzero(log.tokens == int(row["token"], 16))[0])
    window = devkit_window(log.traffic.frames["time_us"], log.stride, anchor, row["type"])
    return load_scenario(store, Choice(log.name, row["token"], row["type"], 0, anchor, *window))


def _table(path):
    rows = {}
    with path.open() as file:
        for row in csv.DictReader(file):
            rows.setdefault((row["token"], row["mode"], row["planner"]), []).append(row)
    return rows


class Scripted(BatchPlanner):
    """Plans poses 0.1 s apart from `script(scenario, step, state)`."""

    def __init__(self, scenarios, script):
        self.known, self.script = {scenario.token: scenario for scenario in scenarios}, script

    def start(self, missions):
        self.scenarios = [self.known[mission.token] for mission in missions]

    def plan(self, observations):
        pairs = zip(self.scenarios, observations.ego[:, -1], strict=True)
        poses = np.stack([self.script(scenario, observations.step, state) for scenario, state in pairs])
        time_us = observations.time_us[:, None] + 100_000 * np.arange(poses.shape[1])
        return Plans(time_us, poses, np.full(len(poses), poses.shape[1]))


def straight(state, distances):
    return state[:3] + distances[:, None] * [np.cos(state[HEADING]), np.sin(state[HEADING]), 0]


def logged(stride, left):
    def script(scenario, step, state):
        poses = scenario.logged_poses[np.minimum(stride * (step + J), len(scenario.logged_poses) - 1)]
        poses[:, X] -= left * np.sin(poses[:, HEADING])
        poses[:, Y] += left * np.cos(poses[:, HEADING])
        return poses

    return script


def brake(scenario, step, state):
    speed = max(state[VX], 0)
    time = np.minimum(0.1 * J, speed / 6)
    return straight(state, speed * time - 3 * time**2)


def weave(scenario, step, state):
    curvature, (x, y, start) = 0.2 if step % 30 < 15 else -0.2, state[:3]
    heading = start + 0.6 * curvature * J
    dx, dy = np.sin(heading) - np.sin(start), np.cos(start) - np.cos(heading)
    return np.column_stack([x + dx / curvature, y + dy / curvature, heading])


SCRIPTS = {
    "fast": logged(3, 0),
    "left": logged(2, 1.5),
    "right": logged(2, -1.5),
    "wrong_way": logged(2, 4),
    "brake": brake,
    "reverse": lambda scenario, step, state: straight(state, -0.4 * J),
    "weave": weave,
}
SIMPLE_PLANNERS = ("log_future", "constant_velocity", *SCRIPTS)


def simple_planner(name, scenarios):
    if name in SCRIPTS:
        return Scripted(scenarios, SCRIPTS[name])
    return LogPlanner(scenarios) if name == "log_future" else ConstantVelocityPlanner()
