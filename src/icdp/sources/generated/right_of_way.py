"""Who goes first where lanes cross or join.

A driver takes a *ticket* for a gate at the last moment that it could still stop in comfort, and from then on gives way
only to earlier tickets. Whoever has none can stop, so nobody crashes; tickets are in one order that agrees with every
queue, so nobody waits in a circle. Rank, lights, caution and courtesy decide only when a driver takes one.
"""

import math

import numpy as np

from icdp.scene.kernels import inner
from icdp.scene.traffic import GREEN, STEP_S, VEHICLE
from icdp.sources.generated.following import (
    SIGHT_M,
    arrive_after,
    behind,
    cruising_speed,
    stop_within,
    travel_time,
)
from icdp.sources.generated.network import Network
from icdp.sources.generated.road import NO_LIGHT
from icdp.sources.generated.world import World, front, rear

CROSSING_MARGIN_S = 1.2
LIGHT_BRAKING = 2.0  # m/s²; a driver who would need more goes through on yellow
IMPATIENCE = 0.2  # seconds of caution lost for each second of waiting
LEAST_CAUTION_S = -2.0
COURTEOUS_SPEED = 12.0


@inner
def caution(agent: np.void) -> float:
    return max(agent["caution"] - IMPATIENCE * agent["waited"], LEAST_CAUTION_S)


@inner
def out_of_patience(agent: np.void) -> bool:
    """After a long wait, a driver pushes in, and whoever can still stop must do so."""
    return agent["waited"] > 11 + 3 * agent["caution"]


@inner
def at_gates(network: Network, world: World, own: int, frame: int) -> float:
    """The acceleration that the gates ahead allow. This also takes and gives up the agent's tickets."""
    agent, wanted = world.agents[own], math.inf
    course, speed, agent["holding"] = network.courses[agent["course"]], agent["speed"], False
    for slot in range(course["gate_count"]):
        gate, start = network.gates[course["gates"][slot]], course["gate_at"][slot]
        distance = start + gate["line"] - front(agent)
        if distance > SIGHT_M or rear(agent) > start + gate["length"] + 3:
            continue
        if not _is_green(network, gate, frame):
            if distance > speed * (speed / (2 * LIGHT_BRAKING) + 0.3):
                agent["tickets"][slot] = math.inf
            if agent["tickets"][slot] == math.inf:
                agent["waited"] = max(agent["waited"] - STEP_S, 0.0)  # a red light tries nobody's patience
                return min(wanted, stop_within(agent, distance))
        allowed, gives_way, queued = _survey(network, world, own, slot, frame)
        wanted = min(wanted, allowed)
        if agent["tickets"][slot] == math.inf:
            if gives_way and not out_of_patience(agent):
                agent["holding"] = True
                return min(wanted, stop_within(agent, distance))
            if queued or distance > speed * (speed / (2 * agent["braking"]) + 0.7) + 2.5:
                return wanted
            agent["tickets"][slot] = frame + own / len(world.agents)
    return wanted


@inner
def _is_green(network: Network, gate: np.void, frame: int) -> bool:
    return gate["phase"] == NO_LIGHT or network.lights[frame % len(network.lights), gate["phase"]] == GREEN


@inner
def _survey(network: Network, world: World, own: int, slot: int, frame: int) -> tuple[float, bool, bool]:
    """What earlier tickets allow, whether to wait for anyone, and whether someone in front has no ticket yet."""
    agent, allowed, gives_way, queued = world.agents[own], math.inf, False, False
    course = network.courses[agent["course"]]
    mine, at = course["gates"][slot], front(agent) - course["gate_at"][slot]
    for number in range(len(world.agents)):
        other = world.agents[number]
        if not other["present"] or number == own:
            continue
        way = network.courses[other["course"]]
        for turn in range(way["gate_count"]):
            theirs, other_at, ticket = way["gates"][turn], front(other) - way["gate_at"][turn], other["tickets"][turn]
            if network.gates[theirs]["approach"] == network.gates[mine]["approach"]:
                queued |= ticket == math.inf and at < other_at < network.gates[theirs]["length"]
            if not other_at - other["length"] < network.zones[theirs, mine, 1] + 1:
                continue  # it has left the conflict, or there is none
            if ticket < agent["tickets"][slot]:
                limit, in_the_way = _second(network, agent, mine, at, other, theirs, other_at)
                allowed = min(allowed, limit)
                gives_way |= in_the_way and network.gates[theirs]["rank"] >= network.gates[mine]["rank"]
            elif agent["tickets"][slot] == math.inf and _is_green(network, network.gates[theirs], frame):
                gives_way |= _defers(network, agent, mine, at, other, theirs, other_at)
    return allowed, gives_way, queued


@inner
def _time_to(network: Network, agent: np.void, gate: int, distance: float, acceleration: float) -> float:
    top_speed = min(cruising_speed(network, agent), math.sqrt(agent["cornering"] / network.gates[gate]["bend"]))
    return travel_time(distance, agent["speed"], acceleration, top_speed)


@inner
def _second(
    network: Network, agent: np.void, mine: int, at: float, other: np.void, theirs: int, other_at: float
) -> tuple[float, bool]:
    """The acceleration that lets another go first, and whether that holds the agent up.

    `at` and `other_at` are the distances of their fronts along their gates' lanes.
    """
    distance = network.zones[mine, theirs, 0] - at
    if network.gates[mine]["exit"] == network.gates[theirs]["exit"]:
        gap = network.gates[mine]["length"] - at - (network.gates[theirs]["length"] - other_at) - other["length"]
        return max(behind(agent, gap, other["speed"]), stop_within(agent, distance)), gap < 1
    to_leave = network.zones[theirs, mine, 1] + 1 + other["length"] - other_at
    seconds = _time_to(network, other, theirs, to_leave, other["acceleration"]) + CROSSING_MARGIN_S
    return arrive_after(agent, distance, seconds), seconds > _time_to(network, agent, mine, distance, agent["pull"])


@inner
def _defers(
    network: Network, agent: np.void, mine: int, at: float, other: np.void, theirs: int, other_at: float
) -> bool:
    """Whether to wait for someone who has no ticket yet: for want of a gap, or out of courtesy."""
    gate, other_gate = network.gates[mine], network.gates[theirs]
    if gate["rank"] > other_gate["rank"]:
        waiting = other["holding"] and other["waited"] > 1 and other_gate["line"] - other_at < 4
        return agent["courteous"] and waiting and agent["speed"] < COURTEOUS_SPEED and agent["waited"] < 3
    if gate["rank"] == other_gate["rank"] or other["holding"] or (other["kind"] != VEHICLE and other_at < -3):
        return False
    joins = gate["exit"] == other_gate["exit"]
    if joins:
        own_way, other_way = gate["length"] - at + agent["length"], other_gate["length"] - other_at
    else:
        own_way, other_way = (
            network.zones[mine, theirs, 1] - at + agent["length"],
            network.zones[theirs, mine, 0] - other_at,
        )
    needed = _time_to(network, agent, mine, own_way, 0.8 * agent["pull"])
    spare = _time_to(network, other, theirs, other_way, other["pull"]) - needed
    return spare < caution(agent) * (0.5 if joins else 1.0)
