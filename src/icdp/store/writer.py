"""Adding logs and maps to a store."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from icdp.files import claim_folder, write_json
from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.store.reader import INDEX, MANIFEST, VERSION
from icdp.store.records import encode_log, encode_map


class Writer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add_map(self, name: str, map: Map) -> None:
        self._append(encode_map(map), record="map", name=name)

    def add_log(self, log: Log, role: str) -> None:
        time_us = log.traffic.frames["time_us"]
        self._append(
            encode_log(log),
            record="log",
            name=log.name,
            drive=log.drive,
            role=role,
            source=log.source,
            map_name=log.map_name,
            seconds=int(time_us[-1] - time_us[0]) / 1e6,
            boxes=len(log.traffic.boxes),
            scenarios=len(log.windows),
        )

    def _append(self, content: bytes, **fields: Any) -> None:
        with (self.folder / "data-0000.bin").open("ab") as file:
            file.write(bytes(-file.tell() % 64))
            fields |= {"file": "data-0000.bin", "offset": file.tell(), "size": len(content)}
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with (self.folder / INDEX).open("a") as index:
            index.write(json.dumps(fields | {"digest": hashlib.sha256(content).hexdigest()[:32]}) + "\n")


@contextmanager
def writing(folder: Path) -> Iterator[Writer]:
    with claim_folder(folder, MANIFEST):
        if not (folder / MANIFEST).exists():
            write_json(folder / MANIFEST, {"format": "icdp-store", "version": VERSION})
        yield Writer(folder)
