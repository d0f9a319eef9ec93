"""Writing our programs and their settings on a node."""

from __future__ import annotations

import base64
import os
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .agent.errors import CheckpointError


class File(NamedTuple):
    content: bytes
    mode: int


def executable(archive: str) -> File:
    return File(f"#!{sys.executable} -IS\n".encode() + base64.b64decode(archive), 0o755)


def open_to_others(path: Path) -> Path | None:
    """The first part of the way to a file, or to its target, that someone other than root can change."""
    for part in (*reversed(path.parents), path, *reversed(path.resolve().parents)):
        with suppress(FileNotFoundError):
            status = part.stat()
            if status.st_uid or status.st_mode & (stat.S_IWOTH | (stat.S_IWGRP if status.st_gid else 0)):
                return part
    return None


def refuse_if_replaceable(program: Path) -> None:
    """For a program that root is to run. It will run on the Python that runs this."""
    trusted = (program.parent, Path(sys.executable), Path(os.__file__))
    if loose := next(filter(None, map(open_to_others, trusted)), None):
        remedy = "let only root write it or, if it holds Python, set ansible_python_interpreter to the system's"
        raise CheckpointError(f"whoever can change {loose} would get root through {program.name}; {remedy}")


def differing(files: dict[Path, File | None]) -> dict[Path, File | None]:
    return {path: wanted for path, wanted in files.items() if _found(path) != wanted}


def _found(path: Path) -> File | None:
    try:
        status = path.lstat()
    except FileNotFoundError:
        return None
    if status.st_uid != 0 or not stat.S_ISREG(status.st_mode):
        return File(b"", 0)
    return File(path.read_bytes(), stat.S_IMODE(status.st_mode))


def apply(changes: dict[Path, File | None]) -> None:
    umask = os.umask(0o022)
    try:
        for path, file in changes.items():
            if file:
                _write(path, file)
            else:
                path.unlink(missing_ok=True)
    finally:
        os.umask(umask)


def _write(path: Path, file: File) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # sudo skips a file with a dot in its name.
    fd, draft = tempfile.mkstemp(prefix=".clues-", dir=path.parent)
    try:
        with os.fdopen(fd, "wb") as out:
            out.write(file.content)
            out.flush()
            os.fchmod(fd, file.mode)
            os.fsync(fd)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
