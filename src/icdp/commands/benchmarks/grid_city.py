"""A made-up city in nuPlan's map format: signalled junctions on a grid, joined by roads with two lanes each way."""

import sqlite3
import struct
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import count, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyproj
import shapely

from icdp.sources.nuplan.map import AREA_LAYERS, BORDERS, CONNECTOR_AREAS

EPSG = 32619
ORIGIN = 330_000 + 4_690_000j  # points and directions are complex numbers here, so a left turn is a product with 1j
SPACING_M, JUNCTION_M, LANE_M, SPEED_LIMIT = 80.0, 12.0, 3.5, 11.2
DIRECTIONS = (1, 1j, -1, -1j)
INNER, OUTER = range(2)
LANES_FOR_TURN = {1: (INNER, OUTER), 1j: (INNER,), -1j: (OUTER,)}

COLUMNS = {name: () for layers in AREA_LAYERS.values() for name in layers} | {
    "lanes_polygons": ("lane_fid", "lane_group_fid", "lane_index", "speed_limit_mps", *BORDERS),
    "lane_connectors": (
        *("exit_lane_fid", "entry_lane_fid", "lane_group_connector_fid"),
        *("speed_limit_mps", "traffic_light_stop_line_fids"),
    ),
    CONNECTOR_AREAS: ("lane_connector_fid", *BORDERS),
    "baseline_paths": ("lane_fid", "lane_connector_fid"),
    "boundaries": (),
    "lane_groups_polygons": (),
    "lane_group_connectors": ("from_lane_group_fid", "to_lane_group_fid"),
}


class Piece(NamedTuple):
    fid: int
    block: int
    centre: np.ndarray  # complex


class MapLayers:
    """The rows of a nuPlan map's layers: fid, shape in metres, then the layer's COLUMNS."""

    def __init__(self) -> None:
        self.rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in COLUMNS}
        self._fids = count(1_000_000)

    def add(self, layer: str, shape: shapely.Geometry, *values: Any, fid: int | None = None) -> int:
        fid = next(self._fids) if fid is None else fid
        self.rows[layer].append((fid, shape, *values))
        return fid

    def add_lane(self, lines: Sequence[np.ndarray], block: int, index: int, limit: float | None) -> int:
        """`lines` are the left border, centre line and right border, each [V, 2]."""
        fid = next(self._fids)
        self.add("baseline_paths", shapely.LineString(lines[1]), fid, None)
        return self.add("lanes_polygons", area_of(lines), fid, block, index, limit, *self._borders(lines), fid=fid)

    def add_connector(self, lines: Sequence[np.ndarray], *values: Any) -> int:
        fid = self.add("lane_connectors", shapely.LineString(lines[1]), *values)
        self.add("baseline_paths", shapely.LineString(lines[1]), None, fid)
        self.add(CONNECTOR_AREAS, area_of(lines), fid, *self._borders(lines))
        return fid

    def _borders(self, lines: Sequence[np.ndarray]) -> list[int]:
        return [self.add("boundaries", shapely.LineString(line)) for line in (lines[0], lines[-1])]

    def write(self, path: Path, epsg: int) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        to_degrees = pyproj.Transformer.from_crs(epsg, 4326, always_xy=True).transform
        with closing(sqlite3.connect(path)) as database, database:
            write_table(database, "meta", "key, value", [("projectedCoordSystem", f"epsg:{epsg}")])
            systems = "srs_id, organization, organization_coordsys_id"
            write_table(database, "gpkg_spatial_ref_sys", systems, [(4326, "EPSG", 4326)])
            described = [(name, "geom", 4326) for name in COLUMNS]
            write_table(database, "gpkg_geometry_columns", "table_name, column_name, srs_id", described)
            for name, rows in self.rows.items():
                shapes = np.array([row[1] for row in rows], object)
                blobs = shapely.to_wkb(shapely.transform(shapes, lambda xy: np.column_stack(to_degrees(*xy.T))))
                header = struct.pack("<2sBBi", b"GP", 0, 1, 4326)
                table = [(fid, header + blob, *rest) for (fid, _, *rest), blob in zip(rows, blobs, strict=True)]
                write_table(database, name, ", ".join(["fid INTEGER PRIMARY KEY", "geom", *COLUMNS[name]]), table)


def write_table(database: sqlite3.Connection, name: str, columns: str, rows: Any) -> None:
    database.execute(f"CREATE TABLE {name} ({columns})")
    database.executemany(f"INSERT INTO {name} VALUES (?{', ?' * columns.count(',')})", rows)


def area_of(lines: Sequence[np.ndarray]) -> shapely.Polygon:
    return shapely.Polygon(np.vstack([lines[0], lines[-1][::-1]]))


class City:
    """Junctions are named column + row·1j. Each has about 24 segments, and 100 m around one holds over a hundred."""

    def __init__(self, columns: int, rows: int) -> None:
        self.layers = MapLayers()
        self.lanes: dict[tuple[complex, complex, int], Piece] = {}  # by the junction left, direction and lane
        self.connectors: dict[tuple[complex, complex, complex, int], Piece] = {}  # junction, direction, turn, lane
        junctions = dict.fromkeys(complex(*place) for place in product(range(columns), range(rows)))
        for junction, direction in product(junctions, DIRECTIONS):
            if junction + direction in junctions:
                self._add_road(junction, direction)
        for junction in junctions:
            self.layers.add("intersections", _rectangle(junction, 1, (-JUNCTION_M, JUNCTION_M), JUNCTION_M, JUNCTION_M))
            for direction in DIRECTIONS:
                if junction - direction in junctions:
                    self._add_approach(junction, direction)

    def loop(self, corner: complex, sides: Mapping[complex, int], lane: int) -> list[Piece]:
        """Lanes and connectors in turn, from a junction back to it, going so many roads in each direction."""
        steps, pieces = [direction for direction, roads in sides.items() for _ in range(roads)], []
        for direction, onward in zip(steps, [*steps[1:], steps[0]], strict=True):
            pieces.append(self.lanes[corner, direction, lane])
            corner += direction
            pieces.append(self.connectors[corner, direction, onward / direction, lane])
        return pieces

    def _add_road(self, junction: complex, direction: complex) -> None:
        area = _rectangle(junction, direction, (JUNCTION_M, SPACING_M - JUNCTION_M), 0, 2 * LANE_M)
        block = self.layers.add("lane_groups_polygons", area)
        self.layers.add("road_segments", area)
        along = np.linspace(JUNCTION_M, SPACING_M - JUNCTION_M, 57)
        for lane in (INNER, OUTER):
            lines = [position(junction) + direction * (along - 1j * right) for right in _offsets(lane)]
            fid = self.layers.add_lane([_xy(line) for line in lines], block, lane, SPEED_LIMIT)
            self.lanes[junction, direction, lane] = Piece(fid, block, lines[1])

    def _add_approach(self, junction: complex, direction: complex) -> None:
        stop_line = _rectangle(junction, direction, (-JUNCTION_M - 1, 0.1 - JUNCTION_M), 0, 2 * LANE_M)
        stop = self.layers.add("stop_polygons", stop_line)
        self.layers.add("crosswalks", _rectangle(junction, direction, (-11, -8), 2 * LANE_M, 2 * LANE_M))
        for turn, lanes in LANES_FOR_TURN.items():
            if (junction, direction * turn, INNER) not in self.lanes:
                continue
            lines = {
                lane: [position(junction) + direction * _curve(turn, right) for right in _offsets(lane)]
                for lane in lanes
            }
            ends = {
                lane: (self.lanes[junction - direction, direction, lane], self.lanes[junction, direction * turn, lane])
                for lane in lanes
            }
            area = area_of([_xy(lines[lanes[0]][0]), _xy(lines[lanes[-1]][-1])])
            block = self.layers.add("lane_group_connectors", area, *(end.block for end in ends[lanes[0]]))
            for lane in lanes:
                values = (*(end.fid for end in ends[lane]), block, SPEED_LIMIT, str(stop))
                fid = self.layers.add_connector([_xy(line) for line in lines[lane]], *values)
                self.connectors[junction, direction, turn, lane] = Piece(fid, block, lines[lane][1])


def position(junction: complex) -> complex:
    return ORIGIN + SPACING_M * junction


def _offsets(lane: int) -> np.ndarray:
    """How far right of the road's middle a lane's left border, centre line and right border are."""
    return LANE_M * (lane + np.array([0, 0.5, 1]))


def _curve(turn: complex, right: float) -> np.ndarray:
    """A line across a junction, for traffic that arrives along +x."""
    along = np.linspace(0, 1, 41)
    if turn == 1:
        return JUNCTION_M * (2 * along - 1) - 1j * right
    pivot = JUNCTION_M * (turn - 1)
    return pivot + (-JUNCTION_M - 1j * right - pivot) * turn**along


def _rectangle(junction: complex, direction: complex, along: Sequence[float], left: float, right: float) -> Any:
    corners = np.array([along[0], along[1], along[1], along[0]]) + 1j * np.array([-right, -right, left, left])
    return shapely.Polygon(_xy(position(junction) + direction * corners))


def _xy(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])
