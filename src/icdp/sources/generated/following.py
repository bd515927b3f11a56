"""How hard a driver wants to accelerate: on an open road, behind a lead, and short of a line."""

import math

import numpy as np

from icdp.scene.kernels import inner
from icdp.sources.generated.network import Network, row_at
from icdp.sources.generated.world import World, gap_to, in_band, is_shifting, planned_offset

SIGHT_M = 150.0
SIDE_ROOM_M = 0.25
ALIGNED = 0.5  # the cosine within which two agents go the same way
QUICKEST_SHIFT = 0.8  # of its usual time for a lane change
LANE_M = 3.6


@inner
def cruising_speed(network: Network, agent: np.void) -> float:
    point = network.points[agent["course"], row_at(network, agent["course"], agent["station"])]
    return min(agent["pace"] * point["limit"], agent["top_speed"])


@inner
def shift_size(change: float) -> float:
    """The length of a move sideways, against that of a lane change with the same jerk."""
    return (max(abs(change), 0.3) / LANE_M) ** (1 / 3)


@inner
def safe_speed(network: Network, agent: np.void, speed: float) -> float:
    """The speed from which it can slow gently for the bends and limits ahead."""
    braking, course, least = 0.6 * agent["braking"], agent["course"], agent["top_speed"] ** 2
    for ahead in range(-2, int(speed * speed / (2 * braking) + 2 * speed) + 8, 2):
        point = network.points[course, row_at(network, course, agent["station"] + ahead)]
        allowed = min(agent["cornering"] / point["bend"], (agent["pace"] * point["limit"]) ** 2)
        least = min(least, allowed + 2 * braking * max(ahead - 1.5 * speed, 0.0))
    if is_shifting(agent):
        seconds = QUICKEST_SHIFT * agent["shift_time"] * shift_size(agent["shift_to"] - agent["shift_from"])
        least = min(least, (agent["shift_length"] / seconds) ** 2)
    return math.sqrt(least)


@inner
def open_road(network: Network, agent: np.void, frame: int) -> float:
    speed = agent["speed"]
    wanted = agent["pull"] * (1 - (speed / cruising_speed(network, agent)) ** 4)
    wanted = max(min(wanted, 0.8 * (safe_speed(network, agent, speed) - speed)), -agent["braking"])
    if agent["stops"][0] <= frame < agent["stops"][1]:
        return min(wanted, max(2 * (agent["stop_speed"] - speed), -agent["stop_braking"]))
    return wanted


@inner
def _idm(agent: np.void, gap: float, closing: float, spacing: float, headway: float) -> float:
    """The interaction term of the intelligent driver model (Treiber, Hennecke and Helbing, 2000)."""
    dynamic = agent["speed"] * (headway + closing / (2 * math.sqrt(agent["pull"] * agent["braking"])))
    wanted = agent["pull"] * (1 - ((spacing + max(dynamic, 0.0)) / max(gap, 0.05)) ** 2)
    # The model alone stamps on the brake when a car cuts in, even one that is pulling away.
    needed = max(closing, 0.0) ** 2 / (2 * max(gap - spacing, 0.05)) + max(spacing / max(gap, 0.05) - 0.5, 0.0)
    return max(wanted, -agent["braking"] - 1.5 * needed)


@inner
def behind(agent: np.void, gap: float, lead_speed: float) -> float:
    return _idm(agent, gap, agent["speed"] - lead_speed, agent["spacing"], agent["headway"])


@inner
def stop_within(agent: np.void, distance: float) -> float:
    return _idm(agent, distance, agent["speed"], 1.0, 0.7)


@inner
def arrive_after(agent: np.void, distance: float, seconds: float) -> float:
    """The acceleration that keeps it short of a line for some time, by stopping there if need be."""
    stopping = stop_within(agent, distance)
    if agent["speed"] * seconds > 2 * (distance - 1) or seconds > 30:
        return stopping
    return max(stopping, 2 * (distance - 1 - agent["speed"] * seconds) / seconds**2)


@inner
def travel_time(distance: float, speed: float, acceleration: float, top_speed: float) -> float:
    if distance <= 0:
        return 0.0
    if speed >= top_speed or acceleration <= 0:
        return distance / max((speed + min(speed, top_speed)) / 2, 1e-3)
    reached = min(math.sqrt(speed * speed + 2 * acceleration * distance), top_speed)
    return (reached - speed) / acceleration + (distance - (reached**2 - speed**2) / (2 * acceleration)) / reached


@inner
def among_traffic(network: Network, world: World, own: int) -> float:
    """The most that everyone in its way allows. Those who cross its way are left to the gates."""
    agent, wanted = world.agents[own], math.inf
    course, half = agent["course"], agent["width"] / 2 + SIDE_ROOM_M
    for number in range(len(world.agents)):
        other, place = world.agents[number], world.places[course, number]
        if not other["present"] or number == own or abs(place["left"]) > 8:
            continue
        gap = gap_to(world, course, own, number)
        offset = planned_offset(agent, agent["station"] + gap)[0]
        low, high = min(offset, agent["shift_to"]) - half, max(offset, agent["shift_to"]) + half
        if not (-1 < gap < SIGHT_M and in_band(world, course, number, low, high)):
            continue
        if place["cos"] > ALIGNED or network.courses[other["course"]]["origin"] == network.courses[course]["origin"]:
            # Brake lights tell of a speed that the lead has yet to lose.
            speed = max(other["speed"] + 0.7 * min(other["acceleration"], 0.0), 0.0)
            wanted = min(wanted, behind(agent, gap, speed * max(place["cos"], 0.0)))
        elif place["cos"] < -ALIGNED and other["back_at"] > other["station"]:
            needed = other["back_at"] - other["station"]
            seconds = travel_time(needed, other["speed"], other["acceleration"], math.inf)
            wanted = min(wanted, arrive_after(agent, max(gap - needed, gap / 4), seconds + 1))
    return wanted
