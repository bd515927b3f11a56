"""Published closed-loop scores: for reports to list, and to check our own planners against on nuPlan's real data."""

from typing import NamedTuple

GREATEST_GAP = 1.0  # points


class Published(NamedTuple):
    nonreactive: float  # points out of 100
    reactive: float
    source: str


_FLOW_PLANNER = "the README of DiffusionAD/Flow-Planner"
_PLAN_R1 = "the README of XiaolongTang23/Plan-R1"
_MOSAIC = "the README of the Mosaic planner"
_ICDP = "arXiv 2610.09763, Tables 1 and 2"

_SPLITS = ("Val14", "Test14-Hard", "Test14-Random")
_ROWS = {  # non-reactive and reactive on each split in turn; our own planners go by their names in `icdp eval`
    "log": (_FLOW_PLANNER, (93.53, 80.32), (85.96, 68.80), (94.03, 75.86)),
    "idm": (_PLAN_R1, (75.60, 77.33), (56.15, 62.26), (70.39, 72.42)),
    "pdm-closed": (_FLOW_PLANNER, (92.84, 92.12), (65.08, 75.19), (90.05, 91.63)),
    "PDM-Open": (_FLOW_PLANNER, (53.53, 54.24), (33.51, 35.83), (52.81, 57.23)),
    "GameFormer, unrefined": (_FLOW_PLANNER, (13.32, 8.69), (7.08, 6.69), (11.36, 9.31)),
    "GameFormer": (_FLOW_PLANNER, (79.94, 79.78), (68.70, 67.05), (83.88, 82.05)),
    "PlanTF": (_PLAN_R1, (84.27, 76.95), (69.70, 61.61), (85.62, 79.58)),
    "PLUTO, unrefined": (_FLOW_PLANNER, (88.89, 78.11), (70.03, 59.74), (89.90, 78.62)),
    "PLUTO": (_PLAN_R1, (92.88, 89.84), (80.08, 76.88), (92.23, 90.29)),
    "Diffusion Planner": (_FLOW_PLANNER, (89.87, 82.80), (75.99, 69.22), (89.19, 82.93)),
    "Diffusion Planner, refined": (_FLOW_PLANNER, (94.26, 92.90), (78.87, 82.00), (94.80, 91.75)),
    "Flow Planner": (_FLOW_PLANNER, (90.43, 83.31), (76.47, 70.42), (89.88, 82.93)),
    "Flow Planner, refined": (_FLOW_PLANNER, (94.31, 92.38), (78.64, 80.25), (94.79, 92.40)),
    "FlowDrive": (_MOSAIC, (91.21, 85.37), None, None),
    "FlowDrive, refined": (_MOSAIC, (94.81, 92.96), None, None),
    "Mosaic": (_MOSAIC, (95.49, 93.97), None, None),
    "Plan-R1": (_PLAN_R1, (88.98, 87.69), (77.45, 77.20), (91.23, 90.04)),
    "Plan-R1, refined": (_PLAN_R1, (94.72, 93.54), (78.46, 81.70), (94.64, 93.71)),
    "STR2-CPKS-800M": (_FLOW_PLANNER, (93.91, 92.51), (77.54, 82.02), None),
    "CarPlanner": (_PLAN_R1, None, None, (94.07, 91.10)),
    "ICDP's behaviour cloning": (_ICDP, (89.8, 82.4), (78.42, 68.21), (91.98, 82.71)),
    "ICDP": (_ICDP, (91.3, 84.3), (78.34, 72.87), (93.33, 86.34)),
}
PUBLISHED = {
    (name, split): Published(*scores, source)
    for name, (source, *row) in _ROWS.items()
    for split, scores in zip(_SPLITS, row, strict=True)
    if scores
}
