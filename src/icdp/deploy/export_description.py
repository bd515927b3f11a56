"""What an exported file says of itself, so that it can be used without this package."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from icdp.features.arrays import Capacity
from icdp.planners.exported import NOISE, PLAN, VERSION
from icdp.scene.traffic import KINDS, STEP_S

FRAME = "the ego's at present: origin at the middle of its rear axle, x forwards, y to the left, angles anticlockwise"
GROUPS = {
    "agents": "the nearest vehicles, pedestrians and bicycles, at steps of 0.1 s that end with the present",
    "statics": "the nearest static objects, at present",
    "lanes": "the lanes whose centre lines come nearest",
    "route": "the route's lanes in driving order, starting level with the ego",
}
FIELDS = {
    "states": "x and y of the box's centre (m), cosine and sine of its heading, vx and vy over the ground (m/s)",
    "valid": "false where unobserved or padded; other values there are ignored",
    "size": "length and width (m)",
    "kind": ", ".join(f"{code} {kind}" for code, kind in enumerate(KINDS)),
    "points": "x and y (m), cosine and sine of the direction, distance to the left and to the right border (m)",
    "speed_limit": "m/s, or 0 if unknown",
    "light": "0 green, 1 yellow, 2 red, 3 unknown or none",
    "on_route": "whether the lane, or one beside it that runs the same way, is on the route",
}
MEANINGS = {f"{group}_{field}": f"{whose}: {what}" for group, whose in GROUPS.items() for field, what in FIELDS.items()}
MEANINGS |= {
    "ego": "signed speed (m/s), length and width (m)",
    NOISE: "independent draws from the unit normal distribution; the same noise gives the same plan",
    PLAN: "x and y of the rear axle (m) and heading (rad), at 0.1 s, 0.2 s and so on from the present",
}
NON_COMMERCIAL = {
    "nuplan": "CC BY-NC-SA 4.0, with Motional's terms",
    "argoverse": "CC BY-NC-SA 4.0",
    "interaction": "the INTERACTION dataset's terms of use",
    "waymo": "the Waymo Dataset License Agreement",
}


def description(
    facts: Mapping[str, Any], capacity: Capacity, inputs: Mapping[str, np.ndarray], plan: np.ndarray
) -> dict[str, Any]:
    """`facts` are a checkpoint's."""
    return {
        "format": "icdp-export",
        "version": VERSION,
        "frame": FRAME,
        "step_s": STEP_S,
        "inputs": {name: _array(name, array) for name, array in inputs.items()},
        "outputs": {PLAN: _array(PLAN, plan)},
        "capacity": capacity._asdict(),
        "vehicle": facts["vehicle"],
        "run": {key: facts[key] for key in ("weights_hash", "method", "preset", "seed", "update", "settings")},
        "training_data": {
            "sources": facts["sources"],
            "non_commercial": {
                source: terms
                for source in facts["sources"]
                for family, terms in NON_COMMERCIAL.items()
                if source.startswith(family)
            },
            "drives": facts["drives"],
            "recordings": facts.get("recordings", []),
        },
    }


def _array(name: str, example: np.ndarray) -> dict[str, Any]:
    return {"shape": ["batch", *example.shape[1:]], "type": example.dtype.name, "meaning": MEANINGS[name]}
