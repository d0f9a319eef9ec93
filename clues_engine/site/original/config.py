"""The original's files, found and read as it did."""

import configparser
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from clues_engine.model.errors import InputError
from clues_engine.model.text import encoding_of

MAIN_FILE = "clues2.cfg"
_USUAL_FOLDERS = ("etc", "~/clues2/etc", "/etc/clues2")
_MAX_BYTES = 64 << 20


class Entry(NamedTuple):
    section: str
    key: str
    value: str
    file: Path

    def __str__(self) -> str:
        return f"[{self.section}] {self.key}"


class Note(NamedTuple):
    """Never holds a password."""

    about: str
    text: str


class Config:
    def __init__(self, paths: Sequence[Path]) -> None:
        """``paths`` are folders or main files. Later ones win."""
        self.notes: list[Note] = []  # what to check
        self.lost: list[Note] = []  # what was not carried over
        self._entries: dict[tuple[str, str], Entry] = {}
        self._taken: set[tuple[str, str]] = set()
        places = paths or [Path(each).expanduser() for each in _USUAL_FOLDERS]
        mains = [path / MAIN_FILE if path.is_dir() or not paths else path for path in places]
        if not any(path.is_file() for path in mains):
            raise InputError(f"there is no {MAIN_FILE} in {', '.join(map(str, places))}; name its folder, or the file")
        self.folders = [path.parent for path in mains]
        for path in filter(Path.is_file, mains):
            self._entries |= _entries(path)
        self._read_more(self.take("general", "CONFIG_DIR"))

    def _read_more(self, name: str) -> None:
        for folder in dict.fromkeys(self.folders):
            more: dict[tuple[str, str], Entry] = {}
            found = _within(folder, name or "conf.d")
            files = sorted(found.glob("*.cfg")) if found else []
            if files and not name:
                self.lost.append(Note(str(found), "the original did not read it, as CONFIG_DIR is not set"))
                continue
            for place, entry in (each for file in files for each in _entries(file).items()):
                if place in more and more[place].value != entry.value:
                    both = f"{more[place].file.name} and {entry.file.name}"
                    self.notes.append(Note(str(entry), f"{both} disagree, and had no fixed order; the second is used"))
                more[place] = entry
            self._entries |= more

    def take(self, section: str, key: str, default: str = "") -> str:
        self._taken.add((section, key))
        entry = self._entries.get((section, key))
        return entry.value if entry else default

    def number(self, section: str, key: str) -> int | None:
        if not (text := self.take(section, key)):
            return None
        if not re.fullmatch(r"-?\d{1,9}(\.\d*)?", text, re.ASCII):
            entry = self._entries[section, key]
            raise InputError(f"{entry.file}: {entry} cannot be {text[:40]!r}; the original takes a plain number")
        return max(0, round(float(text)))

    def file(self, name: str) -> Path | None:
        """In the first folder that has it."""
        return next(filter(None, (_within(folder, name) for folder in self.folders)), None) if name else None

    def left(self) -> Iterator[Entry]:
        return (entry for place, entry in self._entries.items() if place not in self._taken and entry.value)


def _within(folder: Path, name: str) -> Path | None:
    """The folder may be a copy from another machine, so an absolute path is looked for in it first."""
    path = Path(name)
    return next(
        (each for each in (folder / (path.name if path.is_absolute() else path), path) if _is(each, folder)), None
    )


def _is(path: Path, folder: Path) -> bool:
    try:
        return (path.is_absolute() or path.is_relative_to(folder)) and path.exists()
    except OSError:  # too long for a name, or in a folder that we may not enter
        return False


def text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _MAX_BYTES:
        raise InputError(f"{path} is larger than {_MAX_BYTES >> 20} MB, so it is no configuration file")
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    return re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")


def _entries(path: Path) -> dict[tuple[str, str], Entry]:
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    try:
        parser.read_string(text_of(path))
    except configparser.Error as error:
        # Its own message quotes the line, which may hold a password.
        line = getattr(error, "lineno", None) or getattr(error, "errors", [("?",)])[0][0]
        raise InputError(f"{path}, line {line}: expected a [section], or KEY=value below one") from None
    return {
        (section, key.upper()): Entry(section, key.upper(), value.partition("#")[0].strip(), path)
        for section in parser.sections()
        for key, value in parser.items(section)
    }
