"""The resource matrix: the latest reading of each host. A user keeps their own, and draws on the controller's."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from clues_engine.model.sharing import Member, Reading, Standing
from clues_engine.store.files import write

_NAME = "matrix.json"


class _File(Struct, omit_defaults=True):
    readings: dict[str, Reading] = {}
    stopped_at: str | None = None  # the host at which the last search did
    managers_read_at: float = 0
    standings: dict[str, tuple[Standing, str]] = {}  # as the managers told them, where no pass does


def _key(member: Member) -> str:
    """A name that comes to mean another machine has no readings."""
    return f"{member.name} {member.address} {member.share.port or ''}"


def _read(path: Path | None) -> _File:
    with suppress(OSError, msgspec.DecodeError, UnicodeError):
        if path:
            return msgspec.json.decode(path.read_bytes(), type=_File)
    return _File()


class Matrix:
    def __init__(self, own_folder: Path, public_folder: Path | None) -> None:
        self._own, self._public = own_folder / _NAME, public_folder / _NAME if public_folder else None
        self.kept = _File()

    def load(self, now: float) -> None:
        """Take in what other processes have learned meanwhile."""
        own, readings = _read(self._own), self.kept.readings
        for key, reading in (*own.readings.items(), *_read(self._public).readings.items()):
            if reading.at <= now + 1 and (key not in readings or reading.at > readings[key].at):
                readings[key] = reading
        self.kept.stopped_at = self.kept.stopped_at or own.stopped_at
        if self.kept.managers_read_at < own.managers_read_at <= now + 1:
            self.kept.managers_read_at, self.kept.standings = own.managers_read_at, own.standings

    def get(self, member: Member) -> Reading | None:
        return self.kept.readings.get(_key(member))

    def put(self, member: Member, reading: Reading) -> None:
        earlier = self.get(member)
        values = {**(earlier.values if earlier else {}), **reading.values}
        self.kept.readings[_key(member)] = replace(reading, values=values, refusal=None)

    def save(self, now: float) -> None:
        """A matrix that cannot be written only costs probes."""
        self.load(now)
        with suppress(OSError):
            write(self._own, self.kept)

    def publish(self) -> bool:
        """A login that failed may have been this account's fault, so users are told only of the others."""
        answered = {key: reading for key, reading in self.kept.readings.items() if not reading.problem}
        with suppress(OSError):
            if self._public:
                write(self._public, _File(answered))
                return True
        return False
