"""One map as one file, for a vehicle that has no store and no GIS library."""

import hashlib
import json
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from icdp.errors import IcdpError
from icdp.files import check_format, write_atomically
from icdp.scene.map import Map
from icdp.store.records import decode_map, encode_map

VERSION = 1


def save_map(map: Map, path: Path | str) -> None:
    record = encode_map(map)
    header = {"format": "icdp-map", "version": VERSION, "sha256": hashlib.sha256(record).hexdigest()}
    content = safetensors.numpy.save({"record": np.frombuffer(record, np.uint8)}, {"icdp": json.dumps(header)})
    write_atomically(Path(path), content)


def load_map(path: Path | str) -> Map:
    """Kernels do not check bounds, so a map that changed on its way to the vehicle must not get as far as them."""
    try:
        with safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {}).get("icdp", "null"))
            check_format(Path(path), header, "map", VERSION)
            record = np.array(file.get_tensor("record")).data
    except (OSError, SafetensorError, ValueError) as error:
        raise IcdpError(f"{path} is not a map written by save_map: {error}") from error
    if hashlib.sha256(record).hexdigest() != header.get("sha256"):
        raise IcdpError(f"{path} is damaged: its checksum is wrong; copy it again")
    return decode_map(record)
