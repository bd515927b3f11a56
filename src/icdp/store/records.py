"""A log or a map as one safetensors record, which opens without being copied."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy

from icdp.scene.log import DRIVER, LEG, TAG, WINDOW, Log
from icdp.scene.map import BLOCK_ROW, POLYGON, SEGMENT, Map
from icdp.scene.traffic import BOX, FRAME, LIGHT, Traffic

TABLES = {
    "frames": FRAME,
    "boxes": BOX,
    "lights": LIGHT,
    "drivers": DRIVER,
    "legs": LEG,
    "tags": TAG,
    "windows": WINDOW,
    "segments": SEGMENT,
    "blocks": BLOCK_ROW,
    "polygons": POLYGON,
}
"""Arrays of records, which safetensors holds as 8-byte words. Changing one changes the store's format."""

_LOG_ARRAYS = ("track_names", "drivers", "states", "legs", "routes", "tags", "windows", "tokens")
_LOG_FACTS = ("name", "drive", "source", "map_name", "stride", "types", "notes")
_DTYPES = {"F64": "<f8", "I64": "<i8", "U64": "<u8", "I32": "<i4", "U8": "u1"}


def encode_log(log: Log) -> bytes:
    arrays = log.traffic._asdict() | {name: getattr(log, name) for name in _LOG_ARRAYS}
    names = np.ascontiguousarray(log.track_names, dtype="S")
    arrays["track_names"] = names.view(np.uint8).reshape(len(names), names.itemsize)
    return _encode(arrays, {name: getattr(log, name) for name in _LOG_FACTS})


def decode_log(record: memoryview) -> Log:
    arrays, facts = _decode(record)
    traffic = Traffic(*(arrays.pop(name) for name in Traffic._fields))
    arrays["track_names"] = arrays["track_names"].view(f"S{arrays['track_names'].shape[1]}")[:, 0]
    facts["types"] = tuple(facts["types"])
    return Log(traffic=traffic, **arrays, **facts)


def encode_map(map: Map) -> bytes:
    return _encode(map._asdict(), {})


def decode_map(record: memoryview) -> Map:
    return Map(**_decode(record)[0])


def record_digest(record: bytes | memoryview) -> str:
    return hashlib.sha256(record).hexdigest()[:32]


def _encode(arrays: Mapping[str, np.ndarray], facts: Mapping[str, Any]) -> bytes:
    tensors = {
        name: _words(array, TABLES[name]) if name in TABLES else np.ascontiguousarray(array)
        for name, array in arrays.items()
    }
    return safetensors.numpy.save(tensors, {"facts": json.dumps(facts, sort_keys=True)})


def _words(table: np.ndarray, dtype: np.dtype) -> np.ndarray:
    # Field by field into zeros, so that the padding between fields is the same in every run.
    clean = np.zeros(len(table), dtype)
    for name in dtype.names or ():
        clean[name] = table[name]
    return clean.view(np.uint64)


def _decode(record: memoryview) -> tuple[dict[str, Any], dict[str, Any]]:
    """The library's own loader would copy every array out of the mapped file."""
    body = 8 + int.from_bytes(record[:8], "little")
    header = json.loads(bytes(record[8:body]))
    facts = json.loads(header.pop("__metadata__")["facts"])
    arrays = {}
    for name, tensor in header.items():
        start, stop = tensor["data_offsets"]
        flat = np.frombuffer(record[body + start : body + stop], TABLES.get(name) or _DTYPES[tensor["dtype"]])
        arrays[name] = flat if name in TABLES else flat.reshape(tensor["shape"])
    return arrays, facts
