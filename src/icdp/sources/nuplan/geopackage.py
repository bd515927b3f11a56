"""The vector layers of a nuPlan GeoPackage, projected to the metres that its logs use."""

import sqlite3
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyproj
import shapely

from icdp.errors import IcdpError

ENVELOPE_BYTES = (0, 32, 48, 48, 64)
WIDEST_SHAPE_M = 10_000  # twice a whole city's map; a wider shape has a stray vertex, and would swamp the index


@dataclass(frozen=True)
class Feature:
    fid: int
    shape: shapely.Geometry
    values: dict[str, Any]

    def __getitem__(self, column: str) -> Any:
        return self.values[column]

    @property
    def points(self) -> np.ndarray:
        return shapely.get_coordinates(self.shape)

    @property
    def rings(self) -> list[np.ndarray]:
        if isinstance(self.shape, shapely.Polygon) and not shapely.get_num_interior_rings(self.shape):
            return [self.points]
        return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(self.shape))]


class GeoPackage:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        named = database.execute("SELECT value FROM meta WHERE key = 'projectedCoordSystem'").fetchone()
        if named is None:
            raise IcdpError("its table meta has no projectedCoordSystem")
        self.projection = _system(named[0])

    def layer(self, name: str, *columns: str) -> list[Feature]:
        """The features that have a shape, by fid. The columns are numbers, but for lists, whose names end in `fids`."""
        described = self._database.execute(
            "SELECT column_name, organization || ':' || organization_coordsys_id "
            "FROM gpkg_geometry_columns JOIN gpkg_spatial_ref_sys USING (srs_id) WHERE table_name = ?",
            [name],
        ).fetchone()
        if described is None:
            raise IcdpError(f"it has no layer {name}")
        geometry = "`{}`".format(str(described[0]).replace("`", "``"))
        values = [column if column.endswith("fids") else f"CAST({column} AS NUMERIC)" for column in columns]
        query = f"SELECT {', '.join(['fid', geometry, *values])} FROM {name} WHERE {geometry} NOT NULL ORDER BY fid"
        rows = self._database.execute(query).fetchall()
        shapes = self._shapes(name, [row[1] for row in rows], str(described[1]))
        for row in np.flatnonzero(~shapely.is_empty(shapes) & ~(_widths(shapes) < WIDEST_SHAPE_M)):
            raise IcdpError(f"{name}, fid {rows[row][0]}, has a point that is not finite or is far from the rest")
        return [
            Feature(fid, shape, dict(zip(columns, rest, strict=True)))
            for (fid, _, *rest), shape in zip(rows, shapes, strict=True)
            if not shape.is_empty
        ]

    def _shapes(self, name: str, blobs: list[bytes], system: str) -> np.ndarray:
        try:
            transformer = _transformer(system, self.projection.srs)
            with np.errstate(invalid="ignore"):
                shapes = shapely.from_wkb(np.array([_wkb(blob) for blob in blobs], object))
                return shapely.transform(shapes, lambda xy: np.column_stack(transformer.transform(*xy.T)))
        except (shapely.errors.ShapelyError, RuntimeError, IndexError, TypeError) as error:
            raise IcdpError(f"{name} has a shape that cannot be read ({error})") from error


def _wkb(blob: bytes) -> bytes:
    """What follows GeoPackage's own header, whose flags give the size of an optional bounding box."""
    return blob[8 + ENVELOPE_BYTES[blob[3] >> 1 & 7] :]


def _widths(shapes: np.ndarray) -> np.ndarray:
    points, owner = shapely.get_coordinates(shapes, return_index=True)
    bounds = shapely.bounds(shapes)
    bounds[owner[~np.isfinite(points).all(axis=1)]] = np.nan
    return (bounds[:, 2:] - bounds[:, :2]).max(axis=1)


@cache
def _transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(_system(source), target, always_xy=True)


def _system(name: Any) -> pyproj.CRS:
    try:
        return pyproj.CRS(name)
    except pyproj.exceptions.CRSError as error:
        raise IcdpError(f"its coordinate system {name!r} is unknown") from error
