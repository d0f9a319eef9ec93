"""The folder where users hand in requests and claims, and read what a pass publishes.

A file's owner says whose it is. Nothing that users can write is trusted: no link is followed, and sizes and numbers
are bounded.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from clues_engine.model.errors import CluesError
from clues_engine.model.sharing import Directory, Notice
from clues_engine.model.wish import Answer, Need, Wish
from clues_engine.store.claims import Claims
from clues_engine.store.files import opened_plainly, user_name, write

USUAL_FOLDER = Path("/var/lib/clues/public")
MAX_FOR_EACH_USER = 20
_MAX_WISHES, _MAX_FILES, _MAX_BYTES = 500, 20_000, 32_768


class Board(Struct, frozen=True, kw_only=True):
    """What the last pass published. It holds no secret."""

    at: float = 0
    wishes: dict[str, Wish] = {}
    answers: dict[str, Answer] = {}


class Desk:
    def __init__(self, path: Path) -> None:
        self.path, self._tray, self._board = path, path / "requests", path / "answers.json"
        self._directory, self._notice, self.claims = path / "site.json", path / "hosts.json", Claims(path / "claims")

    def exists(self) -> bool:
        return self._tray.is_dir()

    def set_up(self, *, public: bool) -> None:
        """Folders that are there already keep the rights that the site gave them."""
        for folder, mode in ((self.path, 0o755 if public else 0o700), (self._tray, 0o1777), (self.claims.path, 0o1777)):
            with self._blaming("create"), suppress(FileExistsError):
                folder.mkdir(parents=True)
                folder.chmod(mode)

    def hand_in(self, need: Need) -> None:
        with self._blaming("write to"):
            write(self._tray / need.id, need)

    def withdraw(self, wish_id: str) -> None:
        with self._blaming("take a request from"):
            (self._tray / wish_id).unlink(missing_ok=True)

    def wishes(self) -> tuple[list[Wish], list[str]]:
        """The requests, the oldest first; and the names of what else lies there, or is beyond the limits."""
        found, rest, counts = list[Wish](), [], Counter[str]()
        with self._blaming("read"), os.scandir(self._tray) as entries:
            operators = (0, self.path.stat().st_uid)
            read = {entry.name: _wish(entry, operators) for entry in islice(entries, _MAX_FILES)}
        for wish in sorted(filter(None, read.values()), key=lambda wish: wish.made_at):
            counts[wish.user] += 1
            if counts[wish.user] <= MAX_FOR_EACH_USER and len(found) < _MAX_WISHES:
                found.append(wish)
            else:
                rest.append(wish.need.id)
        return found, [*rest, *(name for name, wish in read.items() if wish is None)]

    def clear(self, names: Collection[str], drafts_before: float) -> None:
        """A file whose name starts with a dot may be a request that is being written."""
        for name in names:
            with suppress(OSError):
                if not name.startswith(".") or (self._tray / name).lstat().st_ctime < drafts_before:
                    (self._tray / name).unlink()

    def publish(self, board: Board) -> None:
        with self._blaming("write to"):
            write(self._board, board)

    def board(self) -> Board:
        with self._blaming("read"), suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(self._board.read_bytes(), type=Board)
        return Board()

    def takes_claims(self) -> bool:
        with self._blaming("read"):
            return self.claims.path.is_dir()

    def post(self, directory: Directory, notice: Notice) -> None:
        with self._blaming("write to"):
            write(self._notice, notice)
            if not self._directory.exists() or self._directory.read_bytes() != msgspec.json.encode(directory):
                write(self._directory, directory)

    def notice(self) -> Notice:
        with self._blaming("read"), suppress(FileNotFoundError):
            return msgspec.json.decode(self._notice.read_bytes(), type=Notice)
        return Notice()

    def directory(self) -> Directory | None:
        with self._blaming("read"), suppress(FileNotFoundError):
            return msgspec.json.decode(self._directory.read_bytes(), type=Directory)
        return None

    @contextmanager
    def _blaming(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CluesError(f"cannot {verb} {self.path}, the folder for requests: {error.strerror}") from None
        except msgspec.DecodeError as error:
            raise CluesError(f"cannot {verb} {self.path}: {error}; the next pass writes it anew") from None


def _wish(entry: os.DirEntry[str], operators: Collection[int]) -> Wish | None:
    if not (entry.name.isascii() and entry.name.isalnum()):
        return None
    with suppress(OSError, ValueError, RecursionError, msgspec.DecodeError), opened_plainly(Path(entry)) as found:
        # Under another name it is a link that someone made to it. Unlike the other times, ctime cannot be set.
        if found and (need := msgspec.json.decode(found[0].read(_MAX_BYTES), type=Need)).id == entry.name:
            uid, made_at = found[1].st_uid, found[1].st_ctime
            return Wish(need=need, user=user_name(uid), made_at=made_at, is_operators=uid in operators)
    return None
