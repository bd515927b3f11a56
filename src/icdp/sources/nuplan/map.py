"""A city's `map.gpkg` as a `Map`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import shapely

from icdp.errors import IcdpError
from icdp.scene.map import CARPARK, CROSSWALK, DRIVABLE, INTERSECTION, STOP_LINE, Map
from icdp.scene.map_builder import Block, Segment, build_map
from icdp.sources.nuplan.database import opened
from icdp.sources.nuplan.geopackage import Feature, GeoPackage

VERSIONS = {
    "sg-one-north": "9.17.1964",
    "us-ma-boston": "9.12.1817",
    "us-nv-las-vegas-strip": "9.15.1915",
    "us-pa-pittsburgh-hazelwood": "9.17.1937",
}
EPSG = dict(zip(VERSIONS, (32648, 32619, 32611, 32617), strict=True))
AREA_LAYERS = {
    DRIVABLE: ("road_segments", "intersections", "generic_drivable_areas", "carpark_areas"),
    INTERSECTION: ("intersections",),
    STOP_LINE: ("stop_polygons",),
    CROSSWALK: ("crosswalks",),
    CARPARK: ("carpark_areas",),
}
CONNECTOR_AREAS = "gen_lane_connectors_scaled_width_polygons"
BORDERS = ("left_boundary_fid", "right_boundary_fid")


def read_map(path: Path) -> Map:
    with opened(path, "nuPlan map") as database:
        package = GeoPackage(database)
        blocks = _blocks(package)
        segments = _segments(package, {(block.connector, block.id): row for row, block in enumerate(blocks)})
        areas = {
            kind: [area.rings for name in layers for area in package.layer(name)]
            for kind, layers in AREA_LAYERS.items()
        }
    return build_map(segments, blocks, areas)


def check_map(path: Path, map: Map) -> dict[str, bool]:
    """What the devkit takes for granted about a map, and whether it holds for this one."""
    with opened(path, "nuPlan map") as database:
        package = GeoPackage(database)

        def count(source: str) -> int:
            return database.execute(f"SELECT count(*) FROM {source}").fetchone()[0]

        epsg = package.projection.to_epsg()
        return {
            "its projection is the city's UTM zone": epsg == EPSG.get(path.parents[1].name, epsg),
            "its layers are in longitude and latitude": not count(
                "gpkg_geometry_columns JOIN gpkg_spatial_ref_sys USING (srs_id) "
                "WHERE table_name IN ('lanes_polygons', 'baseline_paths') AND organization_coordsys_id != 4326"
            ),
            "no lane shares its id with a connector": not count("lanes_polygons JOIN lane_connectors USING (fid)"),
            "each lane's lane_fid is its fid": not count("lanes_polygons WHERE lane_fid != fid"),
            "each lane and connector has a centre line, an area and a roadblock": (
                count("lanes_polygons") + count("lane_connectors") == len(map.segments)
            ),
        }


def _blocks(package: GeoPackage) -> list[Block]:
    roadblocks = package.layer("lane_groups_polygons")
    connectors = package.layer("lane_group_connectors", "from_lane_group_fid", "to_lane_group_fid")
    blocks = [Block(id=block.fid, area=block.rings) for block in roadblocks]
    blocks += [Block(id=block.fid, area=block.rings, connector=True) for block in connectors]
    _connect(blocks, {block.fid: (block["from_lane_group_fid"], block["to_lane_group_fid"]) for block in connectors})
    return blocks


def _connect(nodes: Sequence[Block | Segment], ends: dict[int, tuple[int, int]]) -> None:
    """Link each connector to the two lanes or roadblocks that `ends` gives for its id."""
    row_of = {node.id: row for row, node in enumerate(nodes) if not node.connector}
    for row, node in enumerate(nodes):
        if node.connector:
            before, after = (row_of.get(fid) for fid in ends[node.id])
            if before is not None:
                nodes[before].successors = [*nodes[before].successors, row]
            if after is not None:
                node.successors = [after]


def _segments(package: GeoPackage, block_rows: dict[tuple[bool, int], int]) -> list[Segment]:
    """Lanes, then connectors. One with no centre line, area or block is left out, which `check_map` reports."""
    lanes = package.layer("lanes_polygons", "lane_group_fid", "lane_index", "speed_limit_mps", *BORDERS)
    connectors = package.layer(
        "lane_connectors",
        *("exit_lane_fid", "entry_lane_fid", "lane_group_connector_fid"),
        *("speed_limit_mps", "traffic_light_stop_line_fids"),
    )
    # Reversed, so that the first of several wins.
    paths = package.layer("baseline_paths", "lane_fid", "lane_connector_fid")[::-1]
    centres = {(False, path["lane_fid"]): path for path in paths}
    centres |= {(True, path["lane_connector_fid"]): path for path in paths}
    areas = {a["lane_connector_fid"]: a for a in package.layer(CONNECTOR_AREAS, "lane_connector_fid", *BORDERS)[::-1]}
    borders = {border.fid: border for border in package.layer("boundaries") if border.shape.length > 0}
    stops = {stop.fid: (row, stop.shape) for row, stop in enumerate(package.layer("stop_polygons"))}

    segments = []
    sources = chain(
        ((False, lane, lane, lane["lane_group_fid"]) for lane in lanes),
        ((True, link, areas.get(link.fid), link["lane_group_connector_fid"]) for link in connectors),
    )
    for connector, feature, area, block_fid in sources:
        centre, block = centres.get((connector, feature.fid)), block_rows.get((connector, block_fid))
        if centre is None or area is None or block is None or centre.shape.length == 0:
            continue
        left, right = (borders.get(area[side], centre).points for side in BORDERS)
        signals = str(feature["traffic_light_stop_line_fids"] or "") if connector else ""
        segment = Segment(
            id=feature.fid,
            centre=centre.points,
            left_border=left,
            right_border=right,
            area=area.rings,
            area_order=area.fid,
            block=block,
            connector=connector,
            speed_limit=_speed_limit(feature),
            signalled=bool(signals),
            stop_lines=_stop_lines(signals, centre, stops),
        )
        segments.append(segment)
    if not segments:
        raise IcdpError("it has no lane with a centre line, an area and a roadblock")
    # `exit_lane_fid` is the lane that a connector leaves.
    _connect(segments, {link.fid: (link["exit_lane_fid"], link["entry_lane_fid"]) for link in connectors})
    _set_neighbours(segments, {lane.fid: lane["lane_index"] for lane in lanes})
    return segments


def _speed_limit(feature: Feature) -> float:
    """Everything in the devkit that reads a limit takes zero for none."""
    limit = feature["speed_limit_mps"]
    return limit if limit is not None and 0 < limit < np.inf else np.nan


def _stop_lines(listed: str, centre: Feature, stops: dict[int, tuple[int, shapely.Geometry]]) -> list[int]:
    """Those of the listed stop lines that the connector crosses, else the one nearest its start."""
    candidates = [stops[fid] for fid in map(int, re.findall(r"[0-9]{1,18}", listed)) if fid in stops]
    crossed = [row for row, shape in candidates if shape.intersects(centre.shape)]
    if crossed or not candidates:
        return crossed
    start = shapely.Point(centre.points[0])
    return [min(candidates, key=lambda stop: stop[1].distance(start))[0]]


def _set_neighbours(segments: list[Segment], lane_index: dict[int, int | None]) -> None:
    rows: dict[int, dict[int, int]] = defaultdict(dict)
    for row, segment in enumerate(segments):
        if not segment.connector and (index := lane_index[segment.id]) is not None:
            rows[segment.block].setdefault(index, row)
    for block in rows.values():
        for index, row in block.items():
            segments[row].left, segments[row].right = block.get(index - 1, -1), block.get(index + 1, -1)
