"""Lists that users keep in files: of hosts, and of commands."""

from pathlib import Path

from clues_engine.model.errors import InputError
from clues_engine.model.text import encoding_of


def lines_of(path: Path) -> list[str]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return data.decode(encoding_of(data), errors="replace").splitlines()
