"""Scalar geometry of points, lines and boxes, in metres and radians."""

import math

import numpy as np

from icdp.scene.kernels import inner


@inner
def wrap(angle: float) -> float:
    """The same direction in [−π, π)."""
    return (angle + math.pi) % (2 * math.pi) - math.pi


def wrap_all(angles: np.ndarray) -> np.ndarray:
    return (angles + np.pi) % (2 * np.pi) - np.pi


@inner
def rotate(x: float, y: float, cos: float, sin: float) -> tuple[float, float]:
    """Turn a vector anticlockwise by the angle with this cosine and sine."""
    return x * cos - y * sin, x * sin + y * cos


@inner
def side(ax: float, ay: float, bx: float, by: float, x: float, y: float) -> float:
    """Positive if (x, y) is left of the line from a to b, and zero on it."""
    return (bx - ax) * (y - ay) - (by - ay) * (x - ax)


@inner
def nearest_on_edge(ax: float, ay: float, bx: float, by: float, x: float, y: float) -> tuple[float, float]:
    """The point of the edge from a to b that is nearest (x, y): its fraction of the way, and its squared distance."""
    dx, dy, px, py = bx - ax, by - ay, x - ax, y - ay
    squared_length = dx * dx + dy * dy
    fraction = min(max((px * dx + py * dy) / squared_length, 0.0), 1.0) if squared_length > 0 else 0.0
    return fraction, (px - fraction * dx) ** 2 + (py - fraction * dy) ** 2


@inner
def nearest_edge(points: np.ndarray, x: float, y: float) -> tuple[int, float, float]:
    """The edge of a polyline [V, ≥2] nearest (x, y), the earliest on ties: index, fraction and distance."""
    best, best_fraction, least = 0, 0.0, math.inf
    for i in range(len(points) - 1):
        fraction, squared = nearest_on_edge(points[i, 0], points[i, 1], points[i + 1, 0], points[i + 1, 1], x, y)
        if squared < least:
            best, best_fraction, least = i, fraction, squared
    return best, best_fraction, math.sqrt(least)


def measured_line(points: np.ndarray) -> np.ndarray:
    """A polyline [V, 2] as a *line* [V, 4]: x, y, arc length, and the heading of the edge that starts there."""
    steps = np.diff(points, axis=0)
    headings = np.arctan2(steps[:, 1], steps[:, 0])
    arc = np.concatenate([[0.0], np.cumsum(np.hypot(steps[:, 0], steps[:, 1]))])
    return np.column_stack([points, arc, np.append(headings, headings[-1])])


def resample(points: np.ndarray, count: int) -> np.ndarray:
    """`count` points at equal steps along a polyline [V, 2]."""
    arc = measured_line(points)[:, 2]
    at = np.linspace(0, arc[-1], count)
    return np.column_stack([np.interp(at, arc, points[:, 0]), np.interp(at, arc, points[:, 1])])


@inner
def project(line: np.ndarray, x: float, y: float) -> float:
    """The arc length of the line's point nearest (x, y)."""
    i, fraction, _ = nearest_edge(line, x, y)
    return line[i + 1, 2] if fraction == 1.0 else line[i, 2] + fraction * (line[i + 1, 2] - line[i, 2])


@inner
def edge_at(line: np.ndarray, arc: float) -> tuple[int, float]:
    """The index of the line's edge that holds an arc length, and the fraction along it. Both ends are held."""
    low, high = 0, len(line) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if line[middle, 2] <= arc else (low, middle)
    span = line[low + 1, 2] - line[low, 2]
    return low, min(max((arc - line[low, 2]) / span, 0.0), 1.0) if span > 0 else 0.0


@inner
def point_at(line: np.ndarray, arc: float) -> tuple[float, float]:
    i, fraction = edge_at(line, arc)
    return line[i, 0] + fraction * (line[i + 1, 0] - line[i, 0]), line[i, 1] + fraction * (line[i + 1, 1] - line[i, 1])


Box = tuple[float, float, float, float, float, float]
"""Centre x and y, cosine and sine of the heading, half the length, half the width."""


@inner
def make_box(x: float, y: float, heading: float, length: float, width: float) -> Box:
    angle = np.float64(heading)
    return np.float64(x), np.float64(y), math.cos(angle), math.sin(angle), 0.5 * length, 0.5 * width


@inner
def advanced(box: Box, distance: float) -> Box:
    """The box moved along its own heading."""
    x, y, cos, sin, half_length, half_width = box
    return x + distance * cos, y + distance * sin, cos, sin, half_length, half_width


@inner
def corner(box: Box, index: int) -> tuple[float, float]:
    """Corners 0 to 3 are front left, rear left, rear right and front right."""
    x, y, cos, sin, half_length, half_width = box
    ahead = half_length if index == 0 or index == 3 else -half_length
    dx, dy = rotate(ahead, half_width if index < 2 else -half_width, cos, sin)
    return x + dx, y + dy


@inner
def boxes_overlap(a: Box, b: Box) -> bool:
    """Whether two rectangles meet, touching included: no side of either separates them."""
    ax, ay, a_cos, a_sin, a_long, a_wide = a
    bx, by, b_cos, b_sin, b_long, b_wide = b
    dx, dy = bx - ax, by - ay
    cos, sin = abs(a_cos * b_cos + a_sin * b_sin), abs(a_cos * b_sin - a_sin * b_cos)
    return (
        abs(dx * a_cos + dy * a_sin) <= a_long + b_long * cos + b_wide * sin
        and abs(dy * a_cos - dx * a_sin) <= a_wide + b_long * sin + b_wide * cos
        and abs(dx * b_cos + dy * b_sin) <= b_long + a_long * cos + a_wide * sin
        and abs(dy * b_cos - dx * b_sin) <= b_wide + a_long * sin + a_wide * cos
    )
