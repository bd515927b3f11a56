import numpy as np
import pytest
import shapely
from shapely.ops import substring

from icdp.planners.rails import path_through
from icdp.scene.geometry import corner, make_box
from icdp.scene.map import DRIVABLE
from icdp.scene.map_builder import build_map
from icdp.sim.paths import arc_nearest
from icdp.sim.strips import box_to_box, make_strip, polygon_to_box, polygon_to_strip, strip_to_box, strip_to_strip

ORIGIN = np.array([664_000, 3_998_000])


def winding(random):
    """A strip with straights and bends down to a radius of 8 m, its path, and the same by shapely."""
    curvature = np.repeat(random.choice([0, 0, 0.03, -0.06, 0.125], 5), 40)
    heading = random.uniform(-3, 3) + 0.25 * np.cumsum(curvature)
    steps = 0.25 * np.column_stack([np.cos(heading), np.sin(heading)])
    points = ORIGIN + random.uniform(-15, 15, 2) + np.cumsum(steps, axis=0) - steps[:100].sum(axis=0)
    path, (start, stop) = path_through(points, heading, trim=False), random.uniform([0, 26], [24, 49])
    shape = substring(shapely.LineString(points), start, stop).buffer(1, cap_style="flat")
    return path, make_strip(path, start, stop, 2.0, 0.0), shape


def some_box(random):
    box = make_box(*ORIGIN + random.uniform(-12, 12, 2), random.uniform(-4, 4), *random.uniform(0.3, 6, 2))
    return box, shapely.Polygon([corner(box, i) for i in range(4)])


def test_distances_agree_with_shapely():
    random = np.random.default_rng(0)
    for _ in range(150):
        (path, strip, shape), (other_path, other, other_shape) = winding(random), winding(random)
        (box, box_shape), (second, second_shape) = some_box(random), some_box(random)
        map = build_map([], [], {DRIVABLE: [[shapely.get_coordinates(other_shape.exterior)]]})
        assert box_to_box(box, second, np.inf) == pytest.approx(box_shape.distance(second_shape), abs=1e-8)
        assert polygon_to_box(map, 0, box, np.inf) == pytest.approx(other_shape.distance(box_shape), abs=1e-8)
        # Shapely smooths a line by up to 1 % of the radius before it widens it.
        assert strip_to_box(path, strip, box, 5.0) == pytest.approx(min(shape.distance(box_shape), 5), abs=0.01)
        apart = pytest.approx(shape.distance(other_shape), abs=0.02)
        assert strip_to_strip(path, strip, other_path, other, np.inf) == apart
        assert polygon_to_strip(map, 0, path, strip, np.inf) == apart
        along = shapely.LineString(path[:, :2]).project(box_shape.centroid)
        assert arc_nearest(path, box[0], box[1]) == pytest.approx(along, abs=1e-6)


def test_a_strip_has_no_notch_on_the_outside_of_a_bend():
    path = path_through(np.array([[0, 0], [1, 0], [1 + np.cos(0.1), np.sin(0.1)]]), 0.0, trim=False)
    strip = make_strip(path, 0.0, 2.0, 2.0, 0.0)
    for radius, distance in (0.99, 0), (1.01, 0.01):
        point = make_box(1 + radius * np.sin(0.05), -radius * np.cos(0.05), 0.0, 0.0, 0.0)
        assert strip_to_box(path, strip, point, np.inf) == pytest.approx(distance, abs=0.002)
