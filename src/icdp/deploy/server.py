"""Our side of the devkit plug-in: `python -m icdp.deploy.server PLANNER STORE [DEVICE]`.

It answers each line of JSON on standard input with one on standard output, until the input ends. A request that holds
`mission` begins a scenario; one that holds `frames` gets the plan after the last of them. A fault gives `error`.
"""

import json
import os
import sys
from functools import cached_property
from typing import Any, TextIO

from icdp.deploy.driver import Driver, Frame
from icdp.errors import IcdpError, unknown
from icdp.planners.choose import choose_planner
from icdp.planners.refine import RefinedPlanner
from icdp.scene.vehicle import Vehicle
from icdp.sim.planner import BatchPlanner
from icdp.store.reader import Store

PROTOCOL = 1


class Server:
    """The store supplies the maps. Nothing is opened until it is needed, so that a fault can be sent as a reply."""

    def __init__(self, planner: str, store: str, device: str | None = None) -> None:
        self._planner_name, self._store_folder, self._device = planner, store, device

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        if request.get("protocol") != PROTOCOL:
            raise IcdpError(
                f"the plug-in speaks protocol {request.get('protocol')}, not {PROTOCOL}; use this icdp's own"
            )
        if "mission" in request:
            self._begin(**request["mission"])
            return {}
        for frame in request["frames"]:
            lights = [
                (self._connectors[name], state) for name, state in frame.pop("lights") if name in self._connectors
            ]
            self._driver.observe(Frame(lights=lights, **frame))
        plan = self._driver.plan()
        return {"time_us": plan.time_us.tolist(), "poses": plan.poses.tolist()}

    def _begin(
        self, map_name: str, route: list[str], goal: list[float] | None, vehicle: list[float], seed: int, refine: bool
    ) -> None:
        if map_name not in self._store.maps:
            raise unknown(f"map in {self._store_folder},", map_name, self._store.maps)
        map = self._store.map(map_name)
        # Where a roadblock and a roadblock connector share a number, the devkit means the roadblock, which is first.
        blocks = {str(name): row for row, name in reversed(list(enumerate(map.blocks["id"].tolist())))}
        self._connectors = {int(map.segments["id"][row]): row for row in map.segments["connector"].nonzero()[0]}
        rows = [blocks[name] for name in route if name in blocks]
        planner = RefinedPlanner(self._planner) if refine else self._planner
        self._driver = Driver(planner, map, rows, Vehicle(*vehicle), goal, seed)

    @cached_property
    def _store(self) -> Store:
        return Store(self._store_folder)

    @cached_property
    def _planner(self) -> BatchPlanner:
        return choose_planner(self._planner_name, self._device).make()


def serve(server: Server, requests: TextIO, replies: TextIO) -> None:
    for line in requests:
        try:
            reply = server.answer(json.loads(line))
        except Exception as error:
            reply = {"error": str(error) if isinstance(error, IcdpError) else f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a planner prints must not pass for a reply
    serve(Server(*sys.argv[1:]), sys.stdin, replies)
