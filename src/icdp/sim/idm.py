"""The Intelligent Driver Model (Treiber, Hennecke and Helbing, 2000), with nuPlan's choice of leader."""

import math
from typing import NamedTuple

from icdp.scene.kernels import inner
from icdp.scene.map import Map
from icdp.sim.strips import TOUCH

LEAST_GAP_M = 1.0
HEADWAY_S = 1.5


class Style(NamedTuple):
    acceleration: float  # the greatest, m/s²
    braking: float
    exponent: int


class Leader(NamedTuple):
    gap: float
    speed: float  # along the follower's heading
    y: float  # the middle of its bounds


NO_LEADER = Leader(math.inf, 0.0, math.inf)


@inner
def idm_acceleration(style: Style, speed: float, target_speed: float, gap: float, leader_speed: float) -> float:
    closing = speed * (speed - leader_speed) / (2 * math.sqrt(style.acceleration * style.braking))
    crowding = (LEAST_GAP_M + HEADWAY_S * speed + closing) / max(gap, LEAST_GAP_M)
    wanted = style.acceleration * (1 - (speed / target_speed) ** style.exponent - crowding**2)
    return min(max(wanted, -style.braking), style.acceleration)


@inner
def to_beat(leader: Leader) -> float:
    """The limit for a rival's distance, which lets a tie through."""
    return leader.gap + TOUCH


@inner
def nearer(a: Leader, b: Leader) -> Leader:
    """Overlapping obstacles tie at a gap of 0. The southernmost then wins, as it is first in nuPlan's search tree."""
    return b if b.gap < a.gap or (b.gap == a.gap and b.y < a.y) else a


@inner
def standing_polygon(map: Map, polygon: int, gap: float) -> Leader:
    bounds = map.polygons[polygon]["bounds"]
    return Leader(gap, 0.0, 0.5 * (bounds[1] + bounds[3]))
