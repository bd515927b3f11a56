"""A 10 Hz loop around the runtime, with a toy vehicle in place of a real one. It needs no torch.

    python drive_loop.py planner.onnx depot.map LANE...

The vehicle starts in the first lane of the route, behind a slower car. Perception fails for a second on the way.
"""

import math
import sys
import time

from icdp import IcdpError
from icdp.deploy.map_file import load_map
from icdp.deploy.runtime import Detection, Ego, Runtime
from icdp.scene.lane_names import entry_rows, lane_id
from icdp.scene.map import centre_line

TICKS, PERIOD_S = 30, 0.1
BLACKOUT = range(10, 20)


def clock_us():
    return time.monotonic_ns() // 1000


def car_ahead(start, seconds):
    cos, sin, distance = math.cos(start.heading), math.sin(start.heading), 30 + 4 * seconds
    x, y = start.x + distance * cos, start.y + distance * sin
    return Detection("car-1", "vehicle", x, y, start.heading, length=4.6, width=1.9, vx=4 * cos, vy=4 * sin)


def main(model, map_file, *route):
    map = load_map(map_file)
    runtime = Runtime(model, map, route, vehicle="truck")

    x, y, _, heading = centre_line(map, entry_rows(map)[lane_id(route[0])])[0]
    start, start_us, trajectory = Ego(x, y, heading, speed=5.0), clock_us(), None
    for tick in range(TICKS):
        now_us = clock_us()
        ego = trajectory.at(now_us) if trajectory else start  # the toy does exactly as it is told
        runtime.feed_ego(now_us, ego)
        if tick not in BLACKOUT:
            runtime.feed_objects(now_us, [car_ahead(start, (now_us - start_us) / 1e6)])

        trajectory = runtime.plan(now_us)  # your controller takes its time_us, poses and speeds
        print(f"{tick * PERIOD_S:3.1f} s  {ego.speed:4.1f} m/s  {trajectory.stop or 'driving'}")
        time.sleep(max(PERIOD_S - (clock_us() - now_us) / 1e6, 0))


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except IcdpError as error:
        sys.exit(f"error: {error}")
