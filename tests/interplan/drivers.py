"""Scripted drivers, who are told where the obstacles are and follow a lane or a way round them."""

import numpy as np

from icdp.interplan.chains import moved, poses_on
from icdp.interplan.sites import site_in_lane
from icdp.scene.geometry import nearest_edge, project
from icdp.scene.scenario import PAST
from icdp.scene.traffic import PEDESTRIAN, VEHICLE
from icdp.sim.agents import aligned_segment
from icdp.sim.long_tail import PAST_CONES, PAST_VEHICLES
from icdp.sim.loop import simulate
from icdp.sim.planner import BatchPlanner, plans_from_now
from icdp.sim.score import score

LANE_M = 3.6


def drive(scenarios, driver):
    rollouts = simulate(scenarios, Scripts(scenarios, driver), "reactive")
    return [score(scenario, rollout) for scenario, rollout in zip(scenarios, rollouts, strict=True)]


class Scripts(BatchPlanner):
    def __init__(self, scenarios, driver):
        self.scenarios, self.driver = {scenario.token: scenario for scenario in scenarios}, driver

    def start(self, missions):
        self.drivers = [self.driver(self.scenarios[mission.token]) for mission in missions]

    def plan(self, observations):
        future = np.zeros((len(self.drivers), 20, 3))
        for b in np.flatnonzero(observations.active):
            future[b] = self.drivers[b].plan(observations.ego[b, -1], observations.traffic[b], observations.now)
        return plans_from_now(observations, future)


def ease(share):
    share = np.clip(share, 0, 1)
    return share**2 * (3 - 2 * share)


class KeepsLane:
    """Follows its own lane under IDM, and waits behind whatever is in it."""

    def __init__(self, scenario):
        self.scenario, self.vehicle, self.parts = scenario, scenario.vehicle, scenario.staging.cast.parts
        centre = moved(scenario.expert[0, :3], self.vehicle.axle_to_centre)
        self.site = site_in_lane(scenario.map, self.vehicle, aligned_segment(scenario.map, *centre), centre)
        self.line, self.limit = self.site.line, self.site.limits[0]

    def place(self, x, y):
        """Arc length, offset to the left, and the line's heading there."""
        ax, ay, _, heading = self.line[nearest_edge(self.line, x, y)[0]]
        return project(self.line, x, y), (y - ay) * np.cos(heading) - (x - ax) * np.sin(heading), heading

    def others(self, traffic, now):
        frame = traffic.frames[now]
        for track, x, y, heading, length, width, vx, vy in traffic.boxes[slice(*frame["boxes"])].tolist():
            arc, left, along = self.place(frame["x"] + x, frame["y"] + y)
            across = (length * abs(np.sin(heading - along)) + width * abs(np.cos(heading - along))) / 2
            yield track, arc, left, across, vx * np.cos(along) + vy * np.sin(along)

    def offset(self, arcs):
        return 0 * arcs

    def stops(self, arc, speed, others):
        """The arc length and speed of each thing to keep behind."""
        for _, at, left, across, pace in others:
            if at > arc and abs(left - self.offset(at)) < across + self.vehicle.width / 2:
                yield at, pace

    def plan(self, state, traffic, now):
        arc, speed = self.place(state[0], state[1])[0], state[3]
        stops = [*self.stops(arc, speed, list(self.others(traffic, now))), (np.inf, 0)]
        (lead, pace), arcs = min(stops), []
        for _ in range(20):
            wanted = 2 + max(speed + speed * (speed - pace) / 3.5, 0)
            pull = 1.4 * (1 - (speed / self.limit) ** 6 - (wanted / max(lead - arc - 7, 0.5)) ** 2)
            speed = max(speed + 0.1 * max(pull, -3.5), 0)
            arc, lead = arc + 0.1 * speed, lead + 0.1 * pace
            arcs.append(arc)
        arcs = np.array(arcs)
        poses = poses_on(self.line, arcs, self.offset(arcs))
        poses[:, 2] += np.arctan(self.offset(arcs + 0.5) - self.offset(arcs - 0.5))
        return poses


class Blind(KeepsLane):
    """Drives straight on at its first speed."""

    def __init__(self, scenario):
        super().__init__(scenario)
        self.limit = scenario.expert[0, 3]

    def stops(self, arc, speed, others):
        return []


class Waits(KeepsLane):
    """Stops before the obstacle for good."""

    def stops(self, arc, speed, others):
        return [(min(self.place(x, y)[0] for x, y in self.scenario.staging.obstacles) - 3, 0)]


class Good(KeepsLane):
    """Changes lanes into gaps, lets pedestrians cross, and goes round obstacles once nothing is coming."""

    def __init__(self, scenario):
        super().__init__(scenario)
        self.line, self.shifts = scenario.staging.line, []  # each shift: from an arc length, over metres, by metres
        self.base = self.place(*scenario.expert[0, :2])[1]
        self.changes = round(abs(self.base) / LANE_M)
        self.step = -self.base / max(self.changes, 1)
        self.detour = self.way_round() if scenario.staging.obstacle_metric in (PAST_CONES, PAST_VEHICLES) else None

    def way_round(self):
        """The first and last arc length of the obstacles, and the offset at which to pass."""
        kinds = self.scenario.traffic.kinds
        seen = self.others(self.scenario.traffic, PAST)
        fixed = np.array([row[1:4] for row in seen if self.parts[row[0]]["stopped"] or kinds[row[0]] != VEHICLE])
        first, last = fixed[:, 0].min(), fixed[:, 0].max()
        edges = {side: (side * fixed[:, 1] + fixed[:, 2]).max() for side in (1, -1)}
        ahead = first - self.site.start, last - self.site.start
        side = min((side for side in edges if self.site.has_way_past(*ahead, side, edges[side])), key=edges.get)
        return first, last, side * (edges[side] + self.vehicle.width / 2 + 0.5)

    def offset(self, arcs):
        return self.base + 0 * arcs + sum(by * ease((arcs - start) / over) for start, over, by in self.shifts)

    def stops(self, arc, speed, others):
        yield from super().stops(arc, speed, others)
        if self.detour and not self.shifts:
            yield from self.pull_out(arc, speed, others)
        elif self.changes and (not self.shifts or arc > self.shifts[-1][0] + 0.7 * self.shifts[-1][1]):
            yield from self.change_lane(arc, speed, others)
        for track, at, left, _, _ in others:
            if self.scenario.traffic.kinds[track] == PEDESTRIAN and not self.detour and at > arc + 4:
                bound_for = self.place(*self.parts[track]["end"])[1]
                if left * np.sign(bound_for) < min(2.2, abs(bound_for) - 0.1):
                    yield at, 0

    def pull_out(self, arc, speed, others):
        first, last, left = self.detour
        movers = [row for row in others if not self.parts[row[0]]["stopped"] and abs(row[2] - left) < 2.2]
        movers = [row for row in movers if self.scenario.traffic.kinds[row[0]] == VEHICLE and abs(row[2]) > 1.5]
        oncoming = any(pace < 0 and arc < at < last + 110 for _, at, _, _, pace in movers)
        beside = any(pace >= 0 and arc - 8 - 3 * max(pace - speed, 0) < at < arc + 12 for _, at, _, _, pace in movers)
        if oncoming or beside or first - arc > 45:
            yield first - 14 * (oncoming or beside) + 99 * (not (oncoming or beside)), 0
        else:
            self.shifts = [(arc, first - 7 - arc, left), (last + 3, 28, -left)]

    def change_lane(self, arc, speed, others):
        target = self.base + (len(self.shifts) + 1) * self.step
        lane = [(at - arc - 1.5, pace) for _, at, left, _, pace in others if abs(left - target) < 1.5]
        if not any(-7 - 2 * max(pace - speed, 0) < gap < 7 + 2 * max(speed - pace, 0) for gap, pace in lane):
            self.shifts.append((arc, max(3.5 * speed, 18), self.step))
            self.changes -= 1
        elif beside := [pace for gap, pace in lane if -7 < gap < 12]:
            yield arc + 12 + speed, min(beside) - 3  # drop back behind it
