"""The one featuriser, which serves training, simulation and a vehicle. It reads no frame after the present."""

import numpy as np

from icdp.features.arrays import Scene
from icdp.features.frame import make_pose
from icdp.features.lanes import choose_lanes, choose_route
from icdp.features.objects import choose_objects, follow_objects
from icdp.scene.kernels import kernel
from icdp.scene.log import HEADING, VX, X, Y
from icdp.scene.map import Map
from icdp.scene.traffic import Traffic


@kernel
def choose_scene(
    map: Map,
    route: np.ndarray,
    traffic: Traffic,
    now: int,
    stride: int,
    own_track: int,
    ego: np.ndarray,
    vehicle: np.ndarray,
    radius: float,
    out: Scene,
    row: int,
) -> None:
    """Fill one row of blank scenes. `ego` is the state at frame `now`, and `vehicle` holds a Vehicle's fields."""
    pose = make_pose(ego[X], ego[Y], ego[HEADING])
    out.ego[row, 0], out.ego[row, 1], out.ego[row, 2] = ego[VX], vehicle[0], vehicle[1]
    for objects, static in ((out.agents, False), (out.statics, True)):
        tracks = choose_objects(traffic, now, own_track, pose, radius, static, objects, row)
        follow_objects(traffic, tracks, now, 1 - objects.valid.shape[2], stride, pose, objects, row)
    span = traffic.frames[now]["lights"]
    lights = traffic.lights[span[0] : span[1]]
    choose_lanes(map, route, lights, pose, radius, out.lanes, row)
    choose_route(map, route, lights, pose, radius, out.route, row)
