"""Small INTERACTION-format data sets on a straight two-lane road, made to order and ingested as a user would."""

import math

import numpy as np
import pyproj

import icdp

LANE_Y = (0.0, 3.5)
LIMIT = 50 / 3.6
_UTM = pyproj.Proj(proj="utm", zone=31, ellps="WGS84")


def drive(x, y=0.0, first_frame=0):
    """Rows of frame, x, y, vx, vy, heading for positions 0.1 s apart. Each row's motion looks only backwards."""
    x, y = np.broadcast_arrays(np.asarray(x, float), y)
    vx, vy = (np.diff(values, prepend=2 * values[0] - values[1]) * 10 for values in (x, y))
    return np.column_stack([first_frame + np.arange(len(x)), x, y, vx, vy, np.arctan2(vy, np.maximum(vx, 0.1))])


def steady(start, speed, y=0.0, frames=160, first_frame=0):
    return drive(start + speed * np.arange(frames) / 10, y, first_frame)


def write_site(folder, recordings, turn=0.0, shift=(0.0, 0.0)):
    """`recordings` is a list of lists of drives. The whole site may be turned and moved."""
    cos, sin = math.cos(turn), math.sin(turn)

    def placed(x, y):
        return x * cos - y * sin + shift[0], x * sin + y * cos + shift[1]

    (folder / "maps").mkdir(parents=True)
    (folder / "maps/road.osm").write_text(_lanelets(placed))
    (folder / "recorded_trackfiles/road").mkdir(parents=True)
    for number, drives in enumerate(recordings):
        lines = ["track_id,frame_id,timestamp_ms,agent_type,x,y,vx,vy,psi_rad,length,width"]
        for track, rows in enumerate(drives, start=1):
            for frame, x, y, vx, vy, heading in rows.tolist():
                motion = *placed(x, y), vx * cos - vy * sin, vx * sin + vy * cos, heading + turn
                lines.append(
                    f"{track},{frame + 1:.0f},{100 * frame + 100:.0f},car,{','.join(map(str, motion))},4.5,1.8"
                )
        (folder / f"recorded_trackfiles/road/vehicle_tracks_{number:03}.csv").write_text("\n".join(lines) + "\n")
    return folder


def ingest_site(folder, recordings, roles=None, **placing):
    roles = {f"road_{number:03}": role for number, role in enumerate(roles or ["train"] * len(recordings))}
    icdp.ingest(write_site(folder / "logs", recordings, **placing), folder / "store", workers=1, roles=roles)
    return folder / "store"


def _lanelets(placed):
    """Ten pairs of lanelets, 40 m each, from x = 0 to 400."""
    origin, parts = _UTM(0, 0), []
    for i in range(11):
        for j in range(3):
            x, y = placed(40 * i, 3.5 * j - 1.75)
            lon, lat = _UTM(x + origin[0], y + origin[1], inverse=True)
            parts.append(f'<node id="{100 + 3 * i + j}" lat="{lat!r}" lon="{lon!r}"/>')
    for way in range(30):
        parts.append(f'<way id="{200 + way}"><nd ref="{100 + way}"/><nd ref="{103 + way}"/></way>')
    for way in (3 * i + j for i in range(10) for j in range(2)):
        parts.append(
            f'<relation id="{300 + way}"><member type="way" ref="{201 + way}" role="left"/>'
            f'<member type="way" ref="{200 + way}" role="right"/>'
            '<member type="relation" ref="1" role="regulatory_element"/>'
            '<tag k="type" v="lanelet"/><tag k="subtype" v="road"/></relation>'
        )
    parts.append(
        '<relation id="1"><tag k="type" v="regulatory_element"/><tag k="subtype" v="speed_limit"/>'
        '<tag k="sign_type" v="50kmh"/></relation>'
    )
    return f"<osm>{''.join(parts)}</osm>"
