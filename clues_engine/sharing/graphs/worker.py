"""One attempt at a task on a host, through load sharing, in a thread of its own."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

from clues_engine.model.sharing import Member
from clues_engine.sharing.placer import NoHostError, Placer
from clues_engine.sharing.remote import wire
from clues_engine.sharing.running import command_of
from clues_engine.sharing.session import Session
from clues_engine.sharing.surroundings import Surroundings
from clues_engine.sharing.terminal import Streams
from clues_engine.sharing.view import View

_BEAT_S = 0.25


class Ending(NamedTuple):
    began: bool
    status: int | None = None  # None if it began, and its end was not seen
    note: str = ""
    is_hosts_fault: bool = False  # no task could have begun there


class _Stopped(Exception):
    pass


class _StoppableView(View):
    """A placer refreshes its view whenever it has waited."""

    def __init__(self, around: Surroundings, stop: threading.Event) -> None:
        super().__init__(around)
        self._stop = stop

    def refresh(self) -> None:
        if self._stop.is_set():
            raise _Stopped
        super().refresh()


class Worker(NamedTuple):
    around: Surroundings
    environment: Mapping[str, str]
    stop: threading.Event

    def attempt(
        self,
        argv: Sequence[str],
        requirement: str,
        member: Member,
        log: Path,
        door: AbstractContextManager[object],
        tell: Callable[[str], None],
    ) -> Ending:
        """The ``door`` is held until it has logged in."""
        view, command = _StoppableView(self.around, self.stop), command_of(argv, None, self.environment)
        try:
            with door:
                placer = Placer(view, view.ask(requirement), [member], tell)
                holding, (link,) = placer.place(command.directory, waits=False, timeout_s=None)
        except _Stopped:
            return Ending(began=False)
        except NoHostError as error:
            return Ending(False, None, str(error), not requirement or bool(view.seen(member).obstacle()))
        with ExitStack() as stack:
            # The claim outlives a command whose end we did not see.
            is_unseen = False
            stack.callback(lambda: holding.close(lingers=is_unseen))
            stack.callback(link.close)
            output = stack.enter_context(log.open("ab", buffering=0))
            output.write(f"--- clues: {time.strftime('%F %T')} on {member.name}\n".encode())
            session, events = Session(link, Streams(None, output.fileno(), output.fileno())), SimpleQueue[str]()
            stack.callback(session.close)
            is_unseen = True
            session.start(command, events)
            tell(f"started on {member.name}")
            self._attend(session, events)
            is_unseen = session.status is None
        if session.lost_output:
            tell(f"its log could not be written: {session.lost_output}")
        return Ending(True, session.status, session.note)

    def _attend(self, session: Session, events: "SimpleQueue[str]") -> None:
        while not (session.is_over or self.stop.is_set()):
            try:
                is_stopped = events.get(timeout=_BEAT_S) == "stopped"
            except Empty:
                is_stopped = False
            session.link.send(wire.frame(wire.SIGNAL, b"SIGCONT") if is_stopped else wire.frame(wire.BEAT))
