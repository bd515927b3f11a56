"""Smooth curves for roads. A *spine* is [V, 3]: x, y and heading, at even steps."""

import numpy as np

SPINE_STEP_M = 3.0
EASING_M = 30.0  # over which a bend builds up, so that steering is gradual


def winding(rng: np.random.Generator, length: float, radius: float, swing: float, straight: float = 40.0) -> np.ndarray:
    """A spine from the origin along x: `straight` metres, then bends of at least `radius` within ±`swing` of x."""
    count = int(length / SPINE_STEP_M) + 2
    curvatures, heading = [0.0] * int(straight / SPINE_STEP_M), 0.0
    while len(curvatures) < count:
        turn = rng.uniform(0.3, 1) * swing * (-np.sign(heading) or rng.choice([-1, 1])) - heading
        steps = int(abs(turn) * radius * rng.uniform(1, 2.2) / SPINE_STEP_M) + 1
        curvatures += [turn / steps / SPINE_STEP_M] * steps + [0.0] * int(rng.uniform(10, 90) / SPINE_STEP_M)
        heading += turn
    headings = np.cumsum(smoothed(np.array(curvatures[:count]), int(EASING_M / SPINE_STEP_M))) * SPINE_STEP_M
    middles = (headings[:-1] + headings[1:]) / 2
    points = np.cumsum(np.vstack([[0, 0], SPINE_STEP_M * direction(middles)]), axis=0)
    return np.column_stack([points, headings])


def smoothed(values: np.ndarray, window: int) -> np.ndarray:
    """The moving mean, with both ends held."""
    padded = np.pad(values, (window // 2, (window - 1) // 2), mode="edge")
    return np.convolve(padded, np.full(window, 1 / window), "valid")


def direction(heading: np.ndarray | float) -> np.ndarray:
    return np.stack([np.cos(heading), np.sin(heading)], axis=-1)


def beside(spine: np.ndarray, left: np.ndarray | float) -> np.ndarray:
    """The points [V, 2] so far to the left of a spine."""
    return spine[:, :2] + np.reshape(left, (-1, 1)) * direction(spine[:, 2] + np.pi / 2)


def radial(spine: np.ndarray, angle: float, distance: float) -> np.ndarray:
    """The spine moved to start `distance` from the origin, and turned to point away from it at `angle`."""
    points = (spine[:, :1] + distance) * direction(angle) + spine[:, 1:2] * direction(angle + np.pi / 2)
    return np.column_stack([points, spine[:, 2] + angle])


def part(spine: np.ndarray, start: float, stop: float = np.inf) -> np.ndarray:
    """The stretch between two distances. Stretches that share one meet exactly."""
    return spine[int(start / SPINE_STEP_M) : int(min(stop / SPINE_STEP_M, len(spine))) + 1]


def arc(radius: float, start: float, stop: float) -> np.ndarray:
    """Points anticlockwise round the origin, between two angles."""
    return radius * direction(np.linspace(start, stop, int(radius * (stop - start) / 1.5) + 3))


def joint(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Points from the end of one polyline to the start of another, matching the heading and curvature of both."""
    (start, leaving, start_bend), (end, entering, end_bend) = _start_of(before[::-1]), _start_of(after)
    chord = float(np.linalg.norm(end - start))
    pace = chord * (1 + 0.05 * (1 + leaving @ entering))  # which keeps a turn's curvature even
    # A quintic Bézier curve: three control points at each end fix its position, heading and curvature there.
    controls = [start, start - pace / 5 * leaving, start - 2 * pace / 5 * leaving + pace**2 / 20 * start_bend]
    controls += [end - 2 * pace / 5 * entering + pace**2 / 20 * end_bend, end - pace / 5 * entering, end]
    t, powers = np.linspace(0, 1, int(chord / 1.2) + 2)[:, None], np.arange(6)
    return (np.array([1, 5, 10, 10, 5, 1]) * t**powers * (1 - t) ** powers[::-1]) @ np.array(controls)


def _start_of(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first point, the unit tangent there, and the curvature as a vector."""
    step, second = points[1] - points[0], points[2] - 2 * points[1] + points[0]
    tangent = step - second / 2
    return points[0], tangent / np.linalg.norm(tangent), second / (step @ step)
