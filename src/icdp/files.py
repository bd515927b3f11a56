"""Writing files so that a killed job leaves either the old one or the new one."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from icdp.errors import IcdpError


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """An open file that takes the place of `path` once the block ends without an error."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise IcdpError(f"cannot write {path}: {error.strerror}") from error
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def read_manifest(path: Path, kind: str, version: int) -> dict[str, Any]:
    """The JSON file that marks a folder as one of ours. It holds `format` (such as "icdp-store") and `version`."""
    if not path.is_file():
        cause = f"it has no {path.name}" if path.parent.is_dir() else "there is no such folder"
        raise IcdpError(f"{path.parent} is not a {kind}: {cause}")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise IcdpError(f"{path} is damaged: {error}") from error
    check_format(path, manifest, kind, version)
    return manifest


def check_format(path: Path, manifest: Any, kind: str, version: int) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != f"icdp-{kind}":
        raise IcdpError(f"{path} does not describe an icdp {kind}")
    if manifest.get("version") != version:
        raise IcdpError(
            f"{path}: version is {manifest.get('version')!r}, and this icdp reads {kind} version {version}; "
            "use the icdp that wrote it, or a later one"
        )


@contextmanager
def claim_folder(folder: Path, manifest: str) -> Iterator[None]:
    """Become the only writer of `folder`, which must be new, empty, or ours already (it holds `manifest`).

    The operating system holds the lock, so a killed job leaves nothing to remove.
    """
    if folder.exists() and not folder.is_dir():
        raise IcdpError(f"{folder} is a file; give a folder to write to")
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / manifest).exists() and any(not item.name.startswith(".") for item in folder.iterdir()):
        raise IcdpError(f"{folder} holds other files and no {manifest}; give a new or empty folder")
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise IcdpError(f"another icdp command is writing to {folder}; wait for it to end") from error
    try:
        for leftover in folder.rglob(".*.partial"):
            leftover.unlink()
        yield
    finally:
        lock.release()
