"""Running traffic: at each step every agent chooses a line and an acceleration, and moves as a kinematic bicycle."""

import math

import numpy as np

from icdp.scene.geometry import wrap
from icdp.scene.kernels import inner, kernel
from icdp.scene.traffic import STEP_S
from icdp.sources.generated.following import among_traffic, cruising_speed, open_road, safe_speed
from icdp.sources.generated.network import Network, locate, rough_station, row_at
from icdp.sources.generated.right_of_way import at_gates
from icdp.sources.generated.steering import choose_line, making_way, short_of_obstacle
from icdp.sources.generated.world import PLACE, World, front, in_band, planned_offset, rear

X, Y, HEADING, SPEED, ROOM = range(5)
"""Columns of a trace: the centre's pose, the speed, and the metres left to the map's edge."""

JERK, URGENT_JERK, STOPPING_JERK = 1.6, 3.5, 1.2  # m/s³; nuPlan's bound is 4.13
URGENT_BRAKING, HARDEST_BRAKING = 2.8, 6.0
SHARPEST_CURVATURE = 0.22
SETTLING_FRAMES = 30


def simulate_traffic(network: Network, agents: np.ndarray, frames: int) -> np.ndarray:
    """The trace [frames, agents, 5], which is NaN while an agent is off the map."""
    trace = np.full((frames, len(agents), 5), np.nan)
    _run(network, World(agents.copy(), np.zeros((len(network.courses), len(agents)), PLACE)), trace)
    return trace


@kernel
def _run(network: Network, world: World, trace: np.ndarray) -> None:
    for frame in range(len(trace)):
        for own in range(len(world.agents)):
            agent, arriving = world.agents[own], False
            if not agent["entered"] and agent["arrives"] <= frame:
                arriving = _enter(network, world, own, frame)
            elif agent["present"]:
                if (frame + own) % 5 == 0:
                    choose_line(network, world, own, frame)
                _accelerate(agent, _wanted(network, world, own, frame))
                _advance(network, agent)
            if agent["present"]:
                _place(network, world, own, arriving or (frame + own) % 10 == 0)
                row, room = trace[frame, own], network.courses[agent["course"]]["length"] - front(agent)
                row[X], row[Y], row[HEADING] = agent["x"], agent["y"], agent["heading"]
                row[SPEED], row[ROOM] = agent["speed"], room
                agent["present"] = room > 0


@inner
def _wanted(network: Network, world: World, own: int, frame: int) -> float:
    """The least acceleration that any concern allows."""
    agent = world.agents[own]
    return min(
        open_road(network, agent, frame),
        among_traffic(network, world, own),
        at_gates(network, world, own, frame),
        short_of_obstacle(network, agent),
        making_way(network, world, own),
    )


@inner
def _enter(network: Network, world: World, own: int, frame: int) -> bool:
    """Put an agent on its course, at a speed that suits what lies ahead, unless there is no room yet."""
    agent = world.agents[own]
    agent["shift_from"] = agent["shift_to"] = agent["bias"]
    agent["shift_start"], agent["shift_length"] = -2.0, 1.0
    speed = safe_speed(network, agent, cruising_speed(network, agent))
    for number in range(len(world.agents)):
        other, place = world.agents[number], world.places[agent["course"], number]
        ahead = place["station"] + other["length"] > rear(agent)
        if other["present"] and ahead and in_band(world, agent["course"], number, -1.6, 1.6):
            spare = place["station"] - other["length"] / 2 - front(agent) - agent["spacing"]
            spare -= agent["headway"] * min(other["speed"], speed)
            if spare < 0:
                return False
            speed = min(speed, other["speed"] + math.sqrt(0.6 * agent["braking"] * spare))
    point = network.points[agent["course"], int(agent["station"])]
    agent["x"], agent["y"] = point["x"] - agent["bias"] * point["sin"], point["y"] + agent["bias"] * point["cos"]
    agent["heading"], agent["cos"], agent["sin"], agent["speed"] = point["heading"], point["cos"], point["sin"], speed
    for slot in range(len(agent["tickets"])):
        agent["tickets"][slot] = math.inf
    agent["calm_until"] = max(agent["calm_until"], frame + SETTLING_FRAMES)
    agent["present"] = agent["entered"] = True
    return True


@inner
def _accelerate(agent: np.void, wanted: float) -> None:
    """Approach the wanted acceleration with bounded jerk, easing off the brake as the agent comes to rest."""
    speed = agent["speed"]
    if speed < 0.3 and wanted < 0.2:
        wanted = min(wanted, -0.2)  # rather than creep for ever
    wanted = max(wanted, -HARDEST_BRAKING, -math.sqrt(2 * STOPPING_JERK * speed))
    step = STEP_S * (URGENT_JERK if min(wanted, agent["acceleration"]) < -URGENT_BRAKING else JERK)
    agent["acceleration"] += min(max(0.6 * (wanted - agent["acceleration"]), -step), step)
    agent["speed"] = max(speed + agent["acceleration"] * STEP_S, 0.0)
    agent["waited"] = agent["waited"] + STEP_S if speed < 0.5 else agent["waited"] * (speed < 3)


@inner
def _advance(network: Network, agent: np.void) -> None:
    """Steer so that a point ahead of the rear axle follows the agent's line, which shares a bend between both ends."""
    course, axle, distance = agent["course"], agent["axle_to_centre"], agent["speed"] * STEP_S
    x, y = agent["x"] - axle * agent["cos"], agent["y"] - axle * agent["sin"]
    reach = 0.45 * (axle + agent["length"] / 2) + distance
    station, left = locate(network, course, x + reach * agent["cos"], y + reach * agent["sin"], agent["station"])
    offset, slope = planned_offset(agent, station)
    row = row_at(network, course, station)
    before, after = network.points[course, row]["heading"], network.points[course, row + 1]["heading"]
    aim = before + min(station - row, 1.0) * (after - before) + slope + (offset - left) / (6 + agent["speed"])
    turn = distance * min(max(math.tan(wrap(aim - agent["heading"])) / reach, -SHARPEST_CURVATURE), SHARPEST_CURVATURE)
    x, y = x + distance * math.cos(agent["heading"] + turn / 2), y + distance * math.sin(agent["heading"] + turn / 2)
    agent["heading"] += turn
    agent["cos"], agent["sin"] = math.cos(agent["heading"]), math.sin(agent["heading"])
    agent["x"], agent["y"] = x + axle * agent["cos"], y + axle * agent["sin"]


@inner
def _place(network: Network, world: World, own: int, afresh: bool) -> None:
    """Find an agent on every course. Tracking it from step to step would in time stick on the wrong side of a bend."""
    agent = world.agents[own]
    x, y, length, width = agent["x"], agent["y"], agent["length"], agent["width"]
    for course in range(len(network.courses)):
        place = world.places[course, own]
        hint = rough_station(network, course, x, y) if afresh else place["station"]
        place["station"], place["left"] = locate(network, course, x, y, hint)
        point = network.points[course, row_at(network, course, place["station"] + 0.5)]
        place["cos"] = agent["cos"] * point["cos"] + agent["sin"] * point["sin"]
        cos, sin = abs(place["cos"]), abs(agent["sin"] * point["cos"] - agent["cos"] * point["sin"])
        place["half_along"], place["half_across"] = (length * cos + width * sin) / 2, (length * sin + width * cos) / 2
    agent["station"] = world.places[agent["course"], own]["station"]
