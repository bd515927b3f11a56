"""Ordinary traffic: a minute on a random road of each kind in turn."""

from collections import defaultdict

import numpy as np

from icdp.errors import IcdpError
from icdp.scene.scenario import PAST
from icdp.sources.cuts import SCENARIO_FRAMES
from icdp.sources.generated.junctions import roundabout, signalled, unprotected_turn
from icdp.sources.generated.network import Network, network_of
from icdp.sources.generated.obstacles import place_obstacles
from icdp.sources.generated.open_roads import curved, merge, multi_lane
from icdp.sources.generated.people import arrivals
from icdp.sources.generated.recording import Order, Play
from icdp.sources.generated.road import run_out
from icdp.sources.generated.simulation import ROOM, SPEED, simulate_traffic
from icdp.sources.stretches import PLAN_FRAMES

ROADS = {
    "multi-lane": multi_lane,
    "merge": merge,
    "unprotected-turn": unprotected_turn,
    "signalled": signalled,
    "roundabout": roundabout,
    "curved": curved,
}
WARM_UP_FRAMES, FRAMES = 300, 601
LEAST_TRAVEL_M = 10.0  # a scenario spent at a red light tells no planner from another
ATTEMPTS = 50


def everyday(order: Order) -> Play:
    kind, rng = list(ROADS)[order.index % len(ROADS)], order.rng
    for _ in range(ATTEMPTS):
        road = ROADS[kind](rng, order.vehicle)
        network = network_of(road)
        obstacles = place_obstacles(rng, road, network)
        agents = arrivals(rng, road, network, WARM_UP_FRAMES + FRAMES, order.vehicle)
        trace = simulate_traffic(network, agents, WARM_UP_FRAMES + FRAMES)[WARM_UP_FRAMES:]
        if starts := _choose_starts(rng, network, agents, trace, order.scenarios):
            return Play(
                type=kind,
                road=road,
                agents=agents,
                trace=trace,
                first_frame=WARM_UP_FRAMES,
                obstacles=obstacles,
                starts=starts,
            )
    raise IcdpError(f"the vehicle gets too little way on a {kind} map; check its top speed and other limits")


def _choose_starts(
    rng: np.random.Generator, network: Network, agents: np.ndarray, trace: np.ndarray, count: int
) -> dict[int, list[int]]:
    """Random starts, spread over as many egos as there are. Empty if the traffic has too few."""
    frames = np.arange(PAST, len(trace) - SCENARIO_FRAMES - PLAN_FRAMES)
    room, limits = trace[:, :, ROOM], network.points["limit"].max(axis=1)[agents["course"]]
    fit = agents["ego"] & (room[frames] > run_out(limits)) & (trace[frames - PAST, :, SPEED] >= 0)
    fit &= room[frames] - room[frames + SCENARIO_FRAMES] > LEAST_TRAVEL_M
    fit &= room[frames + SCENARIO_FRAMES + PLAN_FRAMES] > 0
    starts = defaultdict(list)
    for number in np.tile(rng.permutation(len(agents)), 2).tolist():
        if count and fit[:, number].any():
            frame = int(rng.choice(frames[fit[:, number]]))
            starts[number].append(frame)
            fit[abs(frames - frame) < SCENARIO_FRAMES // 2, number] = False
            count -= 1
    return {} if count else starts
