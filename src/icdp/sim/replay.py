"""Traffic that replays the log. It is copied out a frame at a time, so a planner's copy never holds the future."""

from collections.abc import Sequence

import numpy as np

from icdp.scene.kernels import inner, kernel, typed_list
from icdp.scene.log import X, Y
from icdp.scene.scenario import PAST, Scenario
from icdp.scene.traffic import BOX, FRAME, LIGHT, Traffic


class Replay:
    """What the egos of a batch have seen so far."""

    def __init__(self, scenarios: Sequence[Scenario], extra: Sequence[int] = ()) -> None:
        """`extra` makes room, in each frame of each scenario, for boxes beyond the log's."""
        frames = PAST + max(scenario.samples for scenario in scenarios)
        self.seen = [_blank(s.traffic, frames, extra[b] * s.samples if extra else 0) for b, s in enumerate(scenarios)]
        self.seen_list = typed_list(self.seen)
        self.logged_list = typed_list(scenario.traffic for scenario in scenarios)

    def reveal(self, row: int, ego: np.ndarray, active: np.ndarray) -> None:
        """Add the next frame to each active scenario. `ego` [B, T, 10] is known up to and including `row`."""
        _replay(self.logged_list, self.seen_list, row, ego, active)


def _blank(logged: Traffic, frames: int, extra_boxes: int) -> Traffic:
    boxes, lights = (int(np.diff(logged.frames[name]).sum()) for name in ("boxes", "lights"))
    kinds = np.zeros_like(logged.kinds)
    return Traffic(np.zeros(frames, FRAME), np.zeros(boxes + extra_boxes, BOX), np.zeros(lights, LIGHT), kinds)


@kernel
def _replay(logged: list[Traffic], seen: list[Traffic], row: int, ego: np.ndarray, active: np.ndarray) -> None:
    for b in range(len(active)):
        if active[b]:
            source, target = logged[b], seen[b]
            open_frame(source, target, row, ego[b, row])
            for i in range(source.frames[row]["boxes"][0], source.frames[row]["boxes"][1]):
                copy_box(source, target, row, i)


@inner
def open_frame(logged: Traffic, seen: Traffic, row: int, state: np.ndarray) -> None:
    """Start a frame with its lights and no boxes. Its origin is at the ego: the log's would show where the human is."""
    source, frame = logged.frames[row], seen.frames[row]
    frame["time_us"], frame["x"], frame["y"] = source["time_us"], np.rint(state[X]), np.rint(state[Y])
    frame["boxes"][0] = frame["boxes"][1] = seen.frames[row - 1]["boxes"][1] if row else 0
    frame["lights"][0] = frame["lights"][1] = seen.frames[row - 1]["lights"][1] if row else 0
    for i in range(source["lights"][0], source["lights"][1]):
        seen.lights[frame["lights"][1]] = logged.lights[i]
        frame["lights"][1] += 1


@inner
def copy_box(logged: Traffic, seen: Traffic, row: int, box: int) -> None:
    frame, source = logged.frames[row], logged.boxes[box]
    add_box(logged, seen, row, box, frame["x"] + source["x"], frame["y"] + source["y"])


@inner
def add_box(logged: Traffic, seen: Traffic, row: int, box: int, x: float, y: float) -> int:
    """Add a logged box to the open frame, with its centre at (x, y), and give its new row."""
    frame, track = seen.frames[row], logged.boxes[box]["track"]
    end = frame["boxes"][1]
    seen.boxes[end] = logged.boxes[box]
    seen.boxes[end]["x"], seen.boxes[end]["y"] = x - frame["x"], y - frame["y"]
    seen.kinds[track] = logged.kinds[track]
    frame["boxes"][1] = end + 1
    return end
