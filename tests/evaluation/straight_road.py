"""A store of drives along one straight lane far from the origin, whose right scores can be worked out by hand."""

import numpy as np

from icdp.scene.log import DRIVER, LEG, TAG, WINDOW, Log
from icdp.scene.map import DRIVABLE
from icdp.scene.map_builder import Block, Segment, build_map
from icdp.scene.traffic import PEDESTRIAN, RED, VEHICLE, build_traffic
from icdp.scene.vehicle import PACIFICA
from icdp.store.writer import log_record, map_record, writing

ORIGIN = np.array([600_000.0, 4_000_000.0])
PIECE_M, PIECES = 100.0, 6
SPEED, START_X = 8.0, 20.0


def strip(x0, x1, y):
    return ORIGIN + np.array([[x0, y], [x1, y]])


def rectangle(x0, x1, half_width):
    return np.concatenate([strip(x0, x1, -half_width), strip(x1, x0, half_width)])


def road(speed_limit=15.0):
    spans = [(PIECE_M * i, PIECE_M * (i + 1)) for i in range(PIECES)]
    onward = [[i + 1] if i + 1 < PIECES else [] for i in range(PIECES)]
    segments = [
        Segment(
            id=100 + i,
            centre=ORIGIN + np.column_stack([np.linspace(*span, 21), np.zeros(21)]),
            left_border=strip(*span, 2),
            right_border=strip(*span, -2),
            area=[rectangle(*span, 2)],
            block=i,
            successors=onward[i],
            connector=i % 2 == 1,
            speed_limit=speed_limit,
        )
        for i, span in enumerate(spans)
    ]
    blocks = [
        Block(id=200 + i, area=[rectangle(*span, 2)], successors=onward[i], connector=i % 2 == 1)
        for i, span in enumerate(spans)
    ]
    verge_with_a_hole = [rectangle(0, 60, 3), rectangle(5, 6, 0.5) + np.array([0, 2.2])]
    return build_map(segments, blocks, {DRIVABLE: [verge_with_a_hole]})


def drive(name, number, *, stride=1, iterations=61, first=10, obstacle_x=None, tokens=False, **facts):
    """The ego holds SPEED. It is track 0 of its own log, and a pedestrian (track 1) stands beside the road.

    The log ends with its one scenario. With `obstacle_x`, a car stands in the lane there.
    """
    frames = first + (iterations - 1) * stride + 1
    time_us = 1_600_000_000_000_000 + number * 10**9 + np.arange(frames) * 100_000 // stride
    x = START_X + SPEED * (time_us - time_us[first]) / 1e6
    states = np.zeros((frames, 7))
    states[:, 0], states[:, 1], states[:, 3] = ORIGIN[0] + x, ORIGIN[1], SPEED
    others = [[40, 8, 0, 0.6, 0.6, 0, 0]] + ([] if obstacle_x is None else [[obstacle_x, 0, 0, 4, 2, 0, 0]])
    boxes = np.array([[[along + PACIFICA.axle_to_centre, 0, 0, 5.2, 2.3, SPEED, 0], *others] for along in x])
    boxes[..., :2] += ORIGIN
    frame, track = np.indices(boxes.shape[:2]).reshape(2, -1)
    lights = np.array([(row, 3, RED) for row in range(frames)])
    kinds = [VEHICLE, PEDESTRIAN, VEHICLE][: boxes.shape[1]]
    fields = {
        "drive": name,
        "source": "own",
        "map_name": "road",
        "traffic": build_traffic(time_us, kinds, frame, track, boxes.reshape(-1, 7), lights),
        "track_names": np.array([b"ego", "Fußgänger".encode(), b"car"][: len(kinds)]),
        "drivers": np.array([(PACIFICA.size, (0, frames), (0, 1), 0, 0)], DRIVER),
        "legs": np.array([((np.nan,) * 3, (0, frames), (0, PIECES), (0, PIECES), True)], LEG),
        "routes": np.arange(PIECES, dtype=np.int32),
        "tags": np.zeros(0, TAG),
        "types": (),
        "windows": np.array([(0xA000 + number, 0, first, first, iterations, -1)], WINDOW),
        "tokens": (number * 1000 + np.arange(frames if tokens else 0)).astype(np.uint64),
    }
    return Log(name=name, stride=stride, states=states, **fields | facts)


def token(number):
    return f"{0xA000 + number:016x}"


def write_store(folder, logs, role="val", map=None):
    with writing(folder) as writer:
        writer.add(map_record("road", map or road()))
        for log in logs:
            writer.add(log_record(log, role))
    return folder
