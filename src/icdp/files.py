"""Reading files with messages that name the fault, and writing them so that a killed job leaves the old or the new."""

import json
import os
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from icdp.errors import IcdpError

WRITERS = {"store": "ingest", "run": "train", "result": "eval"}  # each kind of folder holds a JSON file of its name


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
        raise _unwritable(path, error.strerror) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        blocked = isinstance(error, FileExistsError | NotADirectoryError)
        raise _unwritable(folder, "a file stands where a folder is needed" if blocked else error.strerror) from error


def _unwritable(path: Path, cause: str | None) -> IcdpError:
    return IcdpError(f"cannot write {path}: {cause}; mend that or give another place, and run the command again")


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def what_is(path: Path) -> str:
    """In words, for a message about a path of the wrong kind."""
    if not path.is_dir():
        return "it is a file" if path.exists() else "there is no such file or folder"
    kind = next((kind for kind in WRITERS if (path / f"{kind}.json").is_file()), None)
    return f"it is a {kind}" if kind else "it is some other folder"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise IcdpError(f"cannot read {path}: {error.strerror}; give a TOML file") from error
    except ValueError as error:
        raise IcdpError(f"{path} is not valid TOML: {error}") from error


def ungrouped(content: dict[str, Any]) -> list[tuple[str, Any]]:
    """The keys and values of a TOML file whose tables only group them, and may have any name."""
    tables = (value if isinstance(value, dict) else {key: value} for key, value in content.items())
    return [pair for table in tables for pair in table.items()]


def read_manifest(path: Path, kind: str, version: int) -> dict[str, Any]:
    """The JSON file that marks a folder as one of ours. It holds `format` (such as "icdp-store") and `version`."""
    if not path.is_file():
        advice = f"; `icdp {WRITERS[kind]}` writes one" if kind in WRITERS else ""
        raise IcdpError(f"{path.parent} is not a {kind}: {what_is(path.parent)}{advice}")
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
    make_folder(folder)
    if not (folder / manifest).exists() and any(not item.name.startswith(".") for item in folder.iterdir()):
        raise IcdpError(f"{folder} holds other files and no {manifest}; give a new or empty folder")
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise IcdpError(f"another icdp command is writing to {folder}; wait for it to end") from error
    except OSError as error:
        raise _unwritable(folder, error.strerror) from error
    try:
        for leftover in folder.rglob(".*.partial"):
            leftover.unlink()
        yield
    finally:
        lock.release()
