import numpy as np
import pytest
import shapely

from icdp.scene.geometry import boxes_overlap, corner, make_box
from icdp.scene.map import DRIVABLE
from icdp.scene.map_builder import Block, Segment, build_map
from icdp.scene.map_index import distance_to_kind, distance_to_polygon, inside_any, owners_at, segments_near


def rings(polygon):
    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(polygon))]


@pytest.mark.parametrize("origin", [(0, 0), (664_000, 3_998_000), (-5e6, -70)])
def test_queries_agree_with_shapely_on_polygons_with_holes(origin):
    random = np.random.default_rng(0)
    shapes = [shapely.LineString(random.uniform(-40, 40, (6, 2)) + origin).buffer(3 * i + 1) for i in range(4)]
    map = build_map([], [], {DRIVABLE: [rings(shape) for shape in shapes]})
    found = np.zeros(4, np.int32)
    for x, y in random.uniform(-50, 50, (1500, 2)) + origin:
        distances = shapely.distance(shapes, shapely.Point(x, y))
        assert found[: owners_at(map, DRIVABLE, x, y, found)].tolist() == np.flatnonzero(distances == 0).tolist()
        assert distance_to_kind(map, DRIVABLE, x, y, 5.0) == pytest.approx(min(*distances, 5.0), abs=1e-8)
        assert distance_to_polygon(map, 1, x, y) == pytest.approx(distances[1], abs=1e-8)


def test_a_point_on_the_border_or_not_a_number_is_outside():
    map = build_map([], [], {DRIVABLE: [rings(shapely.box(0, 0, 8, 4))]})
    assert inside_any(map, DRIVABLE, 4.0, 2.0)
    for x, y in [(0, 0), (4, 0), (8, 2), (4, 4), (np.nan, 2), (1e300, 2)]:
        assert not inside_any(map, DRIVABLE, float(x), float(y))


def test_every_segment_within_reach_is_found_once():
    random = np.random.default_rng(1)
    lines = [start + np.cumsum(random.normal(0, 30, (2, 2)), axis=0) for start in random.uniform(-400, 400, (200, 2))]
    segments = [Segment(id=0, centre=line, left_border=line, right_border=line, area=[], block=0) for line in lines]
    map, found = build_map(segments, [Block(id=0, area=[])], {}), np.zeros(200, np.int32)
    near = found[: segments_near(map, 10.0, -20.0, 100.0, found)].tolist()
    wanted = np.flatnonzero(shapely.distance(shapely.linestrings(lines), shapely.Point(10, -20)) <= 100)
    assert near == sorted(set(near)) and set(wanted) <= set(near) and 0 < len(wanted) <= len(near) < 60


def test_box_overlap_agrees_with_shapely():
    random = np.random.default_rng(2)
    for _ in range(500):
        a, b = (make_box(*random.uniform([-3, -3, -4, 0.2, 0.2], [3, 3, 4, 8, 3])) for _ in range(2))
        shapes = [shapely.Polygon([corner(box, i) for i in range(4)]) for box in (a, b)]
        assert boxes_overlap(a, b) == shapely.intersects(*shapes)
