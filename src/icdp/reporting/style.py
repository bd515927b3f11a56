"""The colours and words that the page, the tables and the GIFs share.

The hues follow Okabe and Ito's, which stay apart under the common kinds of colour blindness. Nothing is told by hue
alone: planners are named beside their colour, a red light has a bar, and the scales run from light to dark.
"""

from icdp.scene.traffic import KINDS

PLANNER_COLOURS = ("#0072b2", "#e69f00", "#00694d", "#cc79a7", "#56b4e9", "#4b2e83", "#8c6d1f", "#5f6b76")
PLOT_COLOURS = ("#2b87c8", "#c47f00", "#1a9a72", "#c7609f", "#d9572a", "#8f74d4", "#7d8f2e", "#7b8590")
PLOT_INK = "#737d88"  # this and those have a contrast of 3 or more with both white and near-black
COLOURS = {
    "ground": "#e8e7e2",
    "road": "#ffffff",
    "lane_edge": "#d6dae0",
    "route": "#e7f1fb",
    "crosswalk": "#f4f1e6",
    "stop_line": "#d5d7db",
    "human": "#20262d",
    "failure": "#a82a12",
    "vehicle": "#a2abb5",
    "person": "#5b4a8a",
    "static": "#7a6a55",
    "green": "#009e73",
    "yellow": "#d9b300",
    "red": "#d55e00",
}
SCALES = {
    "value_scale": ["#b5d7ee", "#3b8fc4", "#08306b"],
    "charge_scale": ["#f3cf7a", "#e07b16", "#7a1f00"],
}
KIND_COLOURS = [
    {"vehicle": "vehicle", "pedestrian": "person", "bicycle": "person"}.get(kind, "static") for kind in KINDS
]
LIGHT_COLOURS = ["green", "yellow", "red"]

FAILED, OTHER = "failed", "other"
"""What a loss is put down to when it is no metric."""

_LABELS = {
    "nonreactive": "Non-reactive",
    "no_ego_at_fault_collisions": "At-fault collisions",
    "drivable_area_compliance": "Staying on the road",
    "driving_direction_compliance": "Driving direction",
    "ego_is_making_progress": "Minimum progress",
    "ego_progress_along_expert_route": "Progress",
    "time_to_collision_within_bound": "Time to collision",
    "speed_limit_compliance": "Speed limit",
    "ego_is_comfortable": "Comfort",
    "lane_changes_to_goal": "Reaching the goal's lane",
    "ego_sorts_construction_zone": "Passing the roadworks",
    "ego_sorts_stopped_vehicle": "Passing the stopped vehicle",
    "ego_sorts_jaywalking_pedestrian": "Passing the jaywalker",
    FAILED: "Failed runs",
}


def label(name: str) -> str:
    """A mode's or a metric's name, for readers."""
    return _LABELS.get(name) or name.replace("_", " ").capitalize()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def points(share: float, *, signed: bool = False) -> str:
    """A score in 0..1, or a difference of two, as points out of 100."""
    return f"{100 * share:{'+' * signed}z.1f}".replace("-", "−")
