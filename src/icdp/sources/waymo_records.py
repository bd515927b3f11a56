"""TFRecord files, and the part of Waymo's published schema that we read, without TensorFlow or generated code."""

import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from icdp.errors import IcdpError, missing_extra
from icdp.scene.kernels import kernel

LARGEST_RECORD = 256 * 2**20
_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")

_MESSAGES = {  # each field as number:name:type, with * if it repeats
    "Name": "5:id:bytes",
    "Scenario": "1:seconds:double* 2:tracks:Track* 5:id:bytes 6:ego:int32 7:steps:Step* 8:features:Feature*",
    "Track": "1:id:int32 2:type:int32 3:states:State*",
    "State": "2:x:double 3:y:double 4:z:double 5:length:float 6:width:float 8:heading:float 9:vx:float 10:vy:float "
    "11:valid:bool",
    "Step": "1:signals:Signal*",
    "Signal": "1:lane:int64 2:state:int32",
    "Feature": "1:id:int64 3:lane:Lane 5:edge:Edge 8:crosswalk:Area",
    "Lane": "1:limit_mph:double 2:type:int32 8:points:Point* 10:exits:int64*",
    "Edge": "2:points:Point*",
    "Area": "1:points:Point*",
    "Point": "1:x:double 2:y:double 3:z:double",
}


def record_offsets(path: Path) -> Iterator[int]:
    size, offset = path.stat().st_size, 0
    with path.open("rb") as file:
        while offset < size or not size:
            end = offset + _HEADER.size + _length_at(file, offset) + _FOOTER.size
            if end > size:
                raise IcdpError(f"it is cut short in the record at byte {offset:,}")
            yield offset
            offset = end


def payload_at(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        payload = file.read(_length_at(file, offset))
        if file.read(_FOOTER.size) != _FOOTER.pack(checksum(payload)):
            raise IcdpError("a record fails its checksum")
    return payload


def _length_at(file: BinaryIO, offset: int) -> int:
    file.seek(offset)
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size:
        raise IcdpError(f"it is cut short at byte {offset:,}")
    length, check = _HEADER.unpack(header)
    if check != checksum(header[:8]):
        raise IcdpError(f"it is damaged at byte {offset:,}, compressed, or not a TFRecord file")
    if length > LARGEST_RECORD:
        raise IcdpError(f"the record at byte {offset:,} is over the limit of {LARGEST_RECORD // 2**20} MiB")
    return length


def checksum(data: bytes) -> int:
    """TFRecord's masked CRC-32C."""
    crc = _crc32c(np.frombuffer(data, np.uint8))
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


@kernel
def _crc32c(data: np.ndarray) -> int:
    table = np.arange(256)
    for byte in range(256):
        for _ in range(8):
            table[byte] = table[byte] >> 1 ^ 0x82F63B78 * (table[byte] & 1)
    crc = 0xFFFFFFFF
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def parse(message: str, payload: bytes) -> Any:
    message_type = _message_types()[message]
    from google.protobuf.message import DecodeError

    try:
        return message_type.FromString(payload)
    except DecodeError as error:
        raise IcdpError(f"a record is not a Scenario: {error}") from error


@cache
def _message_types() -> dict[str, Any]:
    try:
        from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
    except ImportError as error:
        raise missing_extra("reading Waymo's records", "waymo", "protobuf") from error
    schema = descriptor_pb2.FileDescriptorProto(name="waymo.proto")
    for message, fields in _MESSAGES.items():
        described = schema.message_type.add(name=message)
        for number, name, kind in (field.split(":") for field in fields.split()):
            single = kind.removesuffix("*")
            typed = {"type_name": f".{single}"} if single in _MESSAGES else {"type": f"TYPE_{single.upper()}"}
            label = "LABEL_OPTIONAL" if single == kind else "LABEL_REPEATED"
            described.field.add(name=name, number=int(number), label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in _MESSAGES}
