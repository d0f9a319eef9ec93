"""How the children of make and of the shell come by their parent's site, and how they end."""

import os
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import msgspec

from clues_engine.model.errors import CluesError
from clues_engine.model.scheduler import Access
from clues_engine.model.sharing import Directory
from clues_engine.model.text import printable
from clues_engine.sharing.results import Finished, HostLostError
from clues_engine.sharing.surroundings import Surroundings
from clues_engine.store.desk import Desk


class _Site(msgspec.Struct, frozen=True):
    """It holds no secret, so the inventory and its vault are not needed again."""

    directory: Directory
    desk: bytes | None
    is_published: bool  # at the desk, where a later pass may publish a newer one
    own_folder: bytes
    managers: dict[str, Access]
    is_shut_out: bool


def leave(folder: Path, around: Surroundings) -> None:
    desk = around.desk
    is_published = desk is not None and desk.directory() == around.directory
    where = bytes(desk.path.absolute()) if desk else None
    own_folder = bytes(around.own_folder.absolute())
    site = _Site(around.directory, where, is_published, own_folder, around.managers, around.is_shut_out)
    (folder / "site").write_bytes(msgspec.msgpack.encode(site))


def take(folder: Path) -> Surroundings:
    site = msgspec.msgpack.decode((folder / "site").read_bytes(), type=_Site)
    desk = Desk(Path(os.fsdecode(site.desk))) if site.desk else None
    directory = (desk.directory() if desk and site.is_published else None) or site.directory
    own_folder = Path(os.fsdecode(site.own_folder))
    return Surroundings(directory, desk, own_folder, site.managers | directory.managers, site.is_shut_out)


def tell(text: str) -> None:
    with suppress(OSError, AttributeError):  # there is none, if it was closed
        os.write(sys.stderr.fileno(), os.fsencode(f"clues: {printable(text)}\n"))


def end_as(run: Callable[[], Finished], subject: str = "") -> NoReturn:
    """End as the command did: make and bash tell a death by signal from an exit."""
    try:
        finished = run()
        if (status := finished.returncode) is None:
            raise HostLostError(finished)
        if finished.note:
            tell(f"error: {subject}{finished.host}: {finished.note}")
    except KeyboardInterrupt:
        status = -signal.SIGINT
    except (CluesError, OSError) as error:
        tell(f"error: {subject}{error}")
        status = getattr(error, "exit_code", 1)
    sys.exit(die_if_signal(status))


def die_if_signal(status: int) -> int:
    """A negative status is a signal, by which this process then dies. Any other is returned."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return status if status >= 0 else 128 - status
