"""The folder in which runs claim hosts and licences. A claim is a file that its holder keeps locked, and never changes.

Safety rests on an order, and on no lock that a user could keep: whoever wants something first writes that down, and
then reads what the others have written. Of two who race, at least one sees the other.
"""

import fcntl
import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Self

import msgspec

from clues_engine.model.errors import CluesError
from clues_engine.model.sharing import Aim, Claim, Claimed
from clues_engine.store.files import opened_plainly, user_name, write_locked

_MAX_FILES, _MAX_BYTES, _MAX_BYTES_FOR_EACH_USER = 20_000, 1 << 20, 16 << 20
_BEAT_S = 1
# A host ends the command of a holder that has died, and its licence is in use until then.
_GRACE_S = 5
# A waiter that has been stopped for so long lets others pass, until it is continued.
_STOPPED_AFTER_S = 30
_RUBBISH_AFTER_S = 120
_TURN_WAIT_S = 2


class Holding:
    """A claim of this process."""

    def __init__(self, path: Path, claim: Claim) -> None:
        self.id, self.claim, self._path = path.name, claim, path
        self._descriptor = write_locked(path, claim)
        self.made_at = os.fstat(self._descriptor).st_mtime
        self._over = threading.Event()
        self._beating = threading.Thread(target=self._beat, daemon=True)
        self._beating.start()

    def _beat(self) -> None:
        while not self._over.wait(_BEAT_S):
            with suppress(OSError):
                os.fchmod(self._descriptor, 0o644)  # renews its ctime

    def close(self, *, lingers: bool = False) -> None:
        """``lingers`` leaves it as a holder that died would."""
        if self._over.is_set():
            return
        self._over.set()
        self._beating.join()
        if not lingers:
            with suppress(OSError):
                self._path.unlink()
        os.close(self._descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Claims:
    def __init__(self, path: Path) -> None:
        self.path = path

    def hold(self, claim: Claim) -> Holding:
        if len(msgspec.json.encode(claim)) > _MAX_BYTES:
            raise CluesError(f"{len(claim.hosts):,} tasks are too many for one run to claim their hosts")
        try:
            return Holding(self.path / os.urandom(8).hex(), claim)
        except OSError as error:
            raise CluesError(f"cannot write to {self.path}, where runs claim their hosts: {error.strerror}") from None

    def read(self, now: float) -> list[Claimed]:
        """Those that stand, the oldest first. It raises rather than leave one out."""
        try:
            operators = (0, self.path.stat().st_uid)
            with os.scandir(self.path) as entries:
                names = [entry.name for entry in islice(entries, _MAX_FILES + 1)]
            if len(names) > _MAX_FILES:
                raise CluesError(f"{self.path} holds more than {_MAX_FILES:,} files; see who made them")
            spent = Counter[int]()
            found = [self._claimed(name, operators, now, spent) for name in names if name.isascii() and name.isalnum()]
        except OSError as error:
            raise CluesError(f"cannot read {self.path}, where runs claim their hosts: {error.strerror}") from None
        return sorted(filter(None, found), key=lambda each: (each.made_at, each.id))

    def _claimed(self, name: str, operators: tuple[int, int], now: float, spent: Counter[int]) -> Claimed | None:
        """``spent`` is the bytes that were read for each user."""
        with opened_plainly(self.path / name) as found:
            if not found or not _stands(found[0].fileno(), now) or found[1].st_size > _MAX_BYTES:
                return None
            file, status = found
            spent[status.st_uid] += status.st_size
            if spent[status.st_uid] > _MAX_BYTES_FOR_EACH_USER:
                return None
            try:
                claim = msgspec.json.decode(file.read(status.st_size), type=Claim)
            except (msgspec.DecodeError, ValueError, RecursionError):
                return None
        if claim.aim is Aim.WAIT and now - status.st_ctime > _STOPPED_AFTER_S:
            return None
        return Claimed(
            id=name,
            claim=claim,
            user=user_name(status.st_uid),
            made_at=min(status.st_mtime, status.st_ctime),
            is_operators=status.st_uid in operators,
        )

    def sweep(self, now: float) -> None:
        """Remove what dead holders left, as far as this account may."""
        with suppress(OSError):
            for path in self.path.iterdir():
                with suppress(OSError):
                    if now - path.lstat().st_ctime > _RUBBISH_AFTER_S:
                        with opened_plainly(path) as found:
                            if not (found and _stands(found[0].fileno(), now)):
                                path.unlink()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Lets runs choose one after another, so that they spread out. One that cannot have its turn goes on."""
        try:
            descriptor = os.open(self.path, os.O_RDONLY | os.O_CLOEXEC)
        except OSError:
            yield
            return
        try:
            deadline = time.monotonic() + _TURN_WAIT_S
            with suppress(OSError):
                while not _try_lock(descriptor, fcntl.LOCK_EX) and time.monotonic() < deadline:
                    time.sleep(0.005)
            yield
        finally:
            os.close(descriptor)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _stands(descriptor: int, now: float) -> bool:
    """Whether its holder lives, or did a moment ago."""
    return not _try_lock(descriptor, fcntl.LOCK_SH) or now - os.fstat(descriptor).st_ctime <= _GRACE_S
