"""Published closed-loop scores of the planners that we also have, to check our own against on nuPlan's real data."""

from typing import NamedTuple

GREATEST_GAP = 1.0  # points


class Published(NamedTuple):
    nonreactive: float  # points out of 100
    reactive: float
    source: str


_FLOW_PLANNER = "the README of DiffusionAD/Flow-Planner"
_PLAN_R1 = "the README of XiaolongTang23/Plan-R1"

PUBLISHED = {
    ("log", "Val14"): Published(93.53, 80.32, _FLOW_PLANNER),
    ("log", "Test14-Hard"): Published(85.96, 68.80, _FLOW_PLANNER),
    ("log", "Test14-Random"): Published(94.03, 75.86, _FLOW_PLANNER),
    ("idm", "Val14"): Published(75.60, 77.33, _PLAN_R1),
    ("idm", "Test14-Hard"): Published(56.15, 62.26, _PLAN_R1),
    ("idm", "Test14-Random"): Published(70.39, 72.42, _PLAN_R1),
    ("pdm-closed", "Val14"): Published(92.84, 92.12, _FLOW_PLANNER),
    ("pdm-closed", "Test14-Hard"): Published(65.08, 75.19, _FLOW_PLANNER),
    ("pdm-closed", "Test14-Random"): Published(90.05, 91.63, _FLOW_PLANNER),
}
