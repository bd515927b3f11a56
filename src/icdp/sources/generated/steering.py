"""When a driver moves sideways: to another lane, round something that stands in its own, and back."""

import math

import numpy as np

from icdp.scene.kernels import inner
from icdp.sources.generated.following import (
    ALIGNED,
    QUICKEST_SHIFT,
    SIGHT_M,
    behind,
    cruising_speed,
    shift_size,
    stop_within,
    travel_time,
)
from icdp.sources.generated.network import Network
from icdp.sources.generated.right_of_way import caution, out_of_patience
from icdp.sources.generated.world import World, front, gap_to, in_band, is_shifting, rear

PASSING_ROOM_M = 0.55
RETURN_M = 22.0  # past an obstacle, by which a driver is out of the oncoming lane
LETTING_IN_M = 8.0
CALM_FRAMES = 80  # from the start of one lane change to the next


@inner
def _shortest_shift(agent: np.void) -> float:
    return 13 + 1.2 * agent["length"]


@inner
def _passing_offset(agent: np.void, course: np.void) -> float:
    return max(course["edge"] + agent["clearance"] + agent["width"] / 2, agent["bias"])


@inner
def short_of_obstacle(network: Network, agent: np.void) -> float:
    """Until it has a way round, a driver stops far enough back to steer out later."""
    course = network.courses[agent["course"]]
    if front(agent) > course["narrow"][0] or agent["shift_to"] >= _passing_offset(agent, course):
        return math.inf
    room = _shortest_shift(agent) * (0.9 if course["edge"] == math.inf else 0.65)
    return stop_within(agent, course["narrow"][0] - room - front(agent))


@inner
def making_way(network: Network, world: World, own: int) -> float:
    """Stopping for someone who is stuck behind an obstacle: soon if courteous, and in any case after a long wait."""
    agent, wanted = world.agents[own], math.inf
    for number in range(len(world.agents)):
        other, place = world.agents[number], world.places[agent["course"], number]
        lane = network.courses[other["course"]]
        stuck = other["waited"] > 1 and 0 < lane["narrow"][0] - front(other) < 1.2 * _shortest_shift(other)
        if stuck and 2 < abs(place["left"]) < 5 and (agent["courteous"] or out_of_patience(other)):
            room = gap_to(world, agent["course"], own, number) - LETTING_IN_M
            if place["cos"] < 0:
                room -= _back_at(other, lane) - other["station"]
            if room > agent["speed"] ** 2 / (2.5 * agent["braking"]):
                wanted = min(wanted, stop_within(agent, room))
    return wanted


@inner
def _back_at(agent: np.void, course: np.void) -> float:
    return course["narrow"][1] + agent["length"] + RETURN_M


@inner
def choose_line(network: Network, world: World, own: int, frame: int) -> None:
    agent = world.agents[own]
    if is_shifting(agent):
        return
    course = network.courses[agent["course"]]
    distance, passed = course["narrow"][0] - front(agent), rear(agent) > course["narrow"][1]
    if passed and agent["shift_to"] != agent["bias"]:
        _shift(world, own, agent["course"], agent["bias"], math.inf)
    elif not passed and course["edge"] < math.inf and distance < agent["speed"] * (agent["shift_time"] + 2) + 22:
        offset, back_at = _passing_offset(agent, course), _back_at(agent, course)
        if offset > agent["shift_to"] and _has_room(network, world, own, agent["course"], offset, back_at):
            _shift(world, own, agent["course"], offset, distance)
            agent["back_at"] = back_at
    elif frame >= agent["calm_until"]:
        target = _better_lane(network, world, own)
        if target >= 0:
            _shift(world, own, target, agent["bias"], math.inf if passed else distance)
            agent["calm_until"] = frame + CALM_FRAMES


@inner
def _shift(world: World, own: int, course: int, offset: float, room: float) -> None:
    """Begin to move over, to be there within `room` metres."""
    agent, place = world.agents[own], world.places[course, own]
    start = agent["shift_to"] if course == agent["course"] else place["left"]
    size, speed = shift_size(offset - start), agent["speed"]
    length = min(size * agent["shift_time"] * (speed + 1), room - 0.7 * speed)
    agent["shift_length"] = max(
        length, size * max(_shortest_shift(agent), QUICKEST_SHIFT * agent["shift_time"] * speed)
    )
    agent["course"], agent["station"], agent["shift_from"], agent["shift_to"] = course, place["station"], start, offset
    agent["shift_start"] = place["station"] + 0.1 * speed + 1  # just ahead of the point that it steers by
    agent["waited"] = 0.0


@inner
def _better_lane(network: Network, world: World, own: int) -> int:
    agent = world.agents[own]
    course = network.courses[agent["course"]]
    if course["left"] == course["right"] or _near_gate(network, course, agent["station"], 5 * agent["speed"] + 30):
        return -1
    present = _lane_speed(network, world, own, agent["course"])
    for target in (course["left"], course["right"]):
        if target < 0:
            continue
        other, station = network.courses[target], world.places[target, own]["station"]
        if other["narrow"][0] - SIGHT_M < station < other["narrow"][1] + 10 or _near_gate(
            network, other, station, 200.0
        ):
            continue
        speed = _lane_speed(network, world, own, target)
        homeward = target == course["right"] and agent["keeps_right"] and speed >= cruising_speed(network, agent)
        if (homeward or speed > present + agent["restraint"]) and _has_room(network, world, own, target, 0.0, 0.0):
            return target
    return -1


@inner
def _near_gate(network: Network, course: np.void, station: float, reach: float) -> bool:
    start = course["gate_at"][0]
    return course["gate_count"] > 0 and -reach < station - start < network.gates[course["gates"][0]]["length"]


@inner
def _lane_speed(network: Network, world: World, own: int, course: int) -> float:
    """The speed that a lane promises over the next ten seconds or so."""
    agent, lane = world.agents[own], network.courses[course]
    if lane["edge"] == math.inf and 0 < lane["narrow"][0] - front(agent) < 40 + 6 * cruising_speed(network, agent):
        return -math.inf
    speed = cruising_speed(network, agent)
    for number in range(len(world.agents)):
        other, gap = world.agents[number], gap_to(world, course, own, number)
        if other["present"] and gap > 0 and in_band(world, course, number, -1.0, 1.0):
            speed = min(speed, other["speed"] + max(gap - agent["headway"] * other["speed"] - 10, 0.0) / 10)
    return speed


@inner
def _has_room(network: Network, world: World, own: int, course: int, offset: float, back_at: float) -> bool:
    """Whether it can move to `offset` left of a course, and stay there until the station `back_at`."""
    agent, half = world.agents[own], world.agents[own]["width"] / 2 + PASSING_ROOM_M
    imposed = min(max(1.0 - 0.3 * caution(agent), 0.2), 1.5)  # the braking that it will ask of others
    for number in range(len(world.agents)):
        other, place = world.agents[number], world.places[course, number]
        if not other["present"] or number == own or not in_band(world, course, number, offset - half, offset + half):
            continue
        ahead, astern = gap_to(world, course, own, number), gap_to(world, course, number, own)
        if place["cos"] < -ALIGNED:
            if astern < 0 and not _beats_oncoming(network, agent, other, ahead, back_at):
                return False
        elif other["course"] == agent["course"] == course and not is_shifting(other):
            continue  # they already follow one another
        elif ahead > astern:
            if ahead < 2 + 0.4 * agent["speed"] or behind(agent, ahead, other["speed"]) < -1.0:
                return False
        elif astern < 2 + 0.4 * other["speed"] or behind(other, astern, agent["speed"]) < -imposed:
            return False
    return True


@inner
def _beats_oncoming(network: Network, agent: np.void, other: np.void, gap: float, back_at: float) -> bool:
    needed = back_at - agent["station"]
    room, speed = gap - needed, other["speed"]
    own_time = travel_time(needed, agent["speed"], 0.6 * agent["pull"], 0.8 * cruising_speed(network, agent))
    other_time = travel_time(room, speed, other["pull"], cruising_speed(network, other))
    in_time = other_time > own_time + 2 * caution(agent) - 2 or out_of_patience(agent)
    return in_time and room > speed * speed / (2 * other["braking"]) + 5
