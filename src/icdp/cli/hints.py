"""Commands that are suggested as the next step."""

import shlex
from pathlib import Path


def scoring_command(planner: Path, run: Path, store: Path | str, profile: str | None = None) -> str:
    """With the vehicle that the run was given, as `profile` or by the run that it started from."""
    from icdp.model.checkpoint import describe, find_checkpoint
    from icdp.scene.vehicle import BUILT_IN

    words = ["icdp", "eval", str(planner), str(store), "--out", "RESULT"]
    if given := describe(find_checkpoint(run.expanduser())).get("given_vehicle"):
        built_in = (name for name, vehicle in BUILT_IN.items() if vehicle.facts() == given)
        words += ["--vehicle", profile or next(built_in, "PROFILE.toml")]
    return shlex.join(words)
