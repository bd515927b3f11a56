"""The state of a traffic simulation: who is on the road, how they like to drive, and where they are."""

from typing import NamedTuple

import numpy as np

from icdp.scene.kernels import inner
from icdp.sources.generated.network import MOST_GATES

STYLE = (
    "pace",  # the share of the speed limit that it wants
    "headway",  # s behind a lead
    "spacing",  # m behind a lead at rest
    "pull",  # m/s² of acceleration
    "braking",  # m/s² that it finds comfortable
    "cornering",  # m/s² sideways
    "caution",  # s to spare in a gap; below zero, it makes others slow down
    "clearance",  # m beside a parked car
    "restraint",  # m/s that a lane change must gain
    "shift_time",  # s for a lane change
    "bias",  # m left of the lane's middle
)
AGENT = np.dtype(
    [(name, "f8") for name in (*STYLE, "length", "width", "axle_to_centre", "top_speed")]
    + [
        ("kind", "i8"),
        ("arrives", "i8"),  # the frame from which it enters, once there is room
        ("course", "i8"),
        ("station", "f8"),  # of its centre
        ("courteous", "?"),  # whether it lets waiting drivers go first
        ("keeps_right", "?"),
        ("ego", "?"),
        ("stops", "i8", 2),  # frames between which it brakes for no reason that others can see
        ("stop_braking", "f8"),
        ("stop_speed", "f8"),
        ("calm_until", "i8"),  # the frame before which it changes no lane
    ]
    # The rest is the simulation's own.
    + [(name, "f8") for name in ("x", "y", "heading", "cos", "sin", "speed", "acceleration", "waited")]
    # Its distance left of the course eases from one value to another, over `shift_length` from `shift_start`.
    + [(name, "f8") for name in ("shift_from", "shift_to", "shift_start", "shift_length")]
    + [
        ("back_at", "f8"),  # the station by which it will be back in lane after passing something
        ("tickets", "f8", MOST_GATES),  # when it committed itself to each gate; inf until it has
        ("holding", "?"),  # whether it is giving way at its next gate
        ("present", "?"),
        ("entered", "?"),
    ],
    align=True,
)
PLACE = np.dtype([(name, "f8") for name in ("station", "left", "cos", "half_along", "half_across")])
"""An agent seen from a course: its centre, the cosine of its angle to the course, and the extent of its box."""


class World(NamedTuple):
    agents: np.ndarray  # [N] AGENT
    places: np.ndarray  # [C, N] PLACE


@inner
def front(agent: np.void) -> float:
    return agent["station"] + agent["length"] / 2


@inner
def rear(agent: np.void) -> float:
    return agent["station"] - agent["length"] / 2


@inner
def is_shifting(agent: np.void) -> bool:
    return agent["station"] < agent["shift_start"] + agent["shift_length"]


@inner
def planned_offset(agent: np.void, station: float) -> tuple[float, float]:
    """How far left of its course it means to be at a station, and the slope of that: the curve of least jerk."""
    t = min(max((station - agent["shift_start"]) / agent["shift_length"], 0.0), 1.0)
    change = agent["shift_to"] - agent["shift_from"]
    slope = change * 30 * (t * (1 - t)) ** 2 / agent["shift_length"]
    return agent["shift_from"] + change * t**3 * (10 - 15 * t + 6 * t * t), slope


@inner
def in_band(world: World, course: int, other: int, low: float, high: float) -> bool:
    """Whether an agent is within a band of distances left of a course, or is moving over into it."""
    agent, place, rest = world.agents[other], world.places[course, other], 0.0
    if is_shifting(agent):
        rest = (agent["shift_to"] - world.places[agent["course"], other]["left"]) * place["cos"]
    left, half = place["left"], place["half_across"]
    return left - half + min(rest, 0.0) < high and left + half + max(rest, 0.0) > low


@inner
def gap_to(world: World, course: int, own: int, other: int) -> float:
    """From one agent's front to another's nearer end, along a course."""
    mine, theirs = world.places[course, own], world.places[course, other]
    return theirs["station"] - theirs["half_along"] - mine["station"] - mine["half_along"]
