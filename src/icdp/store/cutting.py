"""Where nuPlan's devkit cuts a scenario out of its log."""

import numpy as np

_ENDINGS = {
    "accelerating_at": "_crosswalk _stop_sign _stop_sign_no_crosswalk _traffic_light _traffic_light_with_lead "
    "_traffic_light_without_lead",
    "behind": "_bike _long_vehicle _pedestrian_on_driveable _pedestrian_on_pickup_dropoff",
    "changing": "_lane _lane_to_left _lane_to_right _lane_with_lead _lane_with_trail",
    "crossed_by": "_bike _vehicle",
    "following_lane": "_with_lead _with_slow_lead _without_lead",
    "high": "_lateral_acceleration _magnitude_jerk _magnitude_speed",
    "near": "_barrier_on_driveable _construction_zone_sign _high_speed_vehicle _long_vehicle _multiple_bikes "
    "_multiple_pedestrians _multiple_vehicles _pedestrian_at_pickup_dropoff _pedestrian_on_crosswalk "
    "_pedestrian_on_crosswalk_with_ego _trafficcone_on_driveable",
    "on": "_all_way_stop_intersection _carpark _intersection _pickup_dropoff _stopline_crosswalk _stopline_stop_sign "
    "_stopline_traffic_light _traffic_light_intersection",
    "starting": "_high_speed_turn _left_turn _low_speed_turn _protected_cross_turn _protected_noncross_turn "
    "_right_turn _straight_stop_sign_intersection_traversal _straight_traffic_light_intersection_traversal _u_turn "
    "_unprotected_cross_turn _unprotected_noncross_turn",
    "stationary": "_at_crosswalk _at_traffic_light_with_lead _at_traffic_light_without_lead _in_traffic",
    "stopping": "_at_crosswalk _at_stop_sign_no_crosswalk _at_stop_sign_with_lead _at_stop_sign_without_lead "
    "_at_traffic_light_with_lead _at_traffic_light_without_lead _with_lead",
    "traversing": "_crosswalk _intersection _narrow_lane _pickup_dropoff _traffic_light_intersection",
    "": "low_magnitude_speed medium_magnitude_speed stationary waiting_for_pedestrian_to_cross",
}
MAPPED_TYPES = frozenset(prefix + ending for prefix, endings in _ENDINGS.items() for ending in endings.split())
"""The types that the devkit cuts from 3 s before the anchor, for 15 s. Any other runs 20 s from the anchor."""


def devkit_window(time_us: np.ndarray, stride: int, anchor: int, type_name: str) -> tuple[int, int]:
    """The frame of iteration 0 and the number of iterations, from the stamps of all of a log's frames."""
    offset_us, duration_us = (-3_000_000, 15_000_000) if type_name in MAPPED_TYPES else (0, 20_000_000)
    start_us = int(time_us[anchor]) + offset_us
    first = int(np.searchsorted(time_us, start_us))
    stop = int(np.searchsorted(time_us, start_us + duration_us, side="right"))
    return first, len(range(first, stop, stride))
