"""Running a command where it was placed."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import IO, Any, NamedTuple

from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import fold
from clues_engine.model.sharing import Member
from clues_engine.placement.choice import Ask
from clues_engine.sharing.attending import attend
from clues_engine.sharing.placer import Placed, Placer
from clues_engine.sharing.results import Finished
from clues_engine.sharing.session import Command, Session
from clues_engine.sharing.terminal import Streams, usable
from clues_engine.sharing.view import View

Word = str | bytes | os.PathLike[str]
Stream = int | IO[Any] | None


class Manner(NamedTuple):
    streams: tuple[Stream, Stream, Stream]
    input: bytes | None = None
    captures: bool = False
    terminal: bool = False
    labels: bool = False
    passes_signals: bool = False
    waits: bool = False
    timeout_s: float | None = None


def command_of(argv: Sequence[Word], cwd: Word | None, env: Mapping[str, str] | None) -> Command:
    if isinstance(argv, str | bytes) or not argv:
        raise InputError("give the command as a list of words")
    try:
        directory = os.path.abspath(os.fsencode(cwd)) if cwd else os.getcwdb()  # noqa: PTH100, PTH109
    except FileNotFoundError:
        raise InputError("the working directory is gone") from None
    variables = {os.fsencode(name): os.fsencode(value) for name, value in (os.environ if env is None else env).items()}
    words = list(map(os.fsencode, argv))
    if any(b"\0" in each for each in (*words, directory, *variables, *variables.values())) or not words[0]:
        raise InputError("no command can have an empty name, or a null byte in its words or variables")
    # The user's shell may know the directory by a link, which other hosts share where its target differs.
    logical = variables.get(b"PWD", b"")
    is_same = logical.startswith(b"/") and os.path.realpath(logical) == os.path.realpath(directory)
    return Command(words, logical if is_same else directory, variables)


class Runner:
    def __init__(
        self, view: View, manner: Manner, tell: Callable[[str], None], on_start: Callable[[str], None]
    ) -> None:
        self._view, self._manner, self._tell, self._on_start = view, manner, tell, on_start

    def place(self, ask: Ask, members: Sequence[Member], run_in: bytes | None) -> Placed:
        placer = Placer(self._view, ask, members, self._tell)
        return placer.place(run_in, waits=self._manner.waits, timeout_s=self._manner.timeout_s)

    def run(self, command: Command, ask: Ask, members: Sequence[Member]) -> list[Finished]:
        manner = self._manner
        # Now, before a file of ours takes the number of one that is closed.
        given = [usable(each) if isinstance(each, int) else each for each in manner.streams]
        holding, links = self.place(ask, members, command.directory)
        sessions, captured = list[Session](), list[list[IO[bytes]]]()
        with ExitStack() as stack:
            # A command whose host was lost may live until that host misses us, and its licence with it.
            stack.callback(lambda: holding.close(lingers=any(each.status is None for each in sessions)))
            for link in links:
                stack.callback(link.close)
            self._warn([link.member for link in links], holds_licences=any(not h.host for h in holding.claim.holds))
            for link in links:
                streams = list(given)
                captured.append([stack.enter_context(tempfile.TemporaryFile()) for _ in range(2 * manner.captures)])
                streams[1:] = captured[-1] or streams[1:]
                if manner.input is not None:
                    streams[0] = file = stack.enter_context(tempfile.TemporaryFile())
                    os.pwrite(file.fileno(), manner.input, 0)
                descriptors = (each if each is None or isinstance(each, int) else each.fileno() for each in streams)
                label = f"{link.member.name}: ".encode() if manner.labels else b""
                sessions.append(Session(link, Streams(*descriptors, forced=manner.terminal), label))
                self._on_start(link.member.name)
            attend(sessions, command, passes_signals=manner.passes_signals)
            return [_finished(session, files) for session, files in zip(sessions, captured, strict=True)]

    def _warn(self, members: list[Member], *, holds_licences: bool) -> None:
        if lent := [each.name for each in members if each.lending]:
            self._tell(f"{fold(lent)} is borrowed, and the command is ended when it goes back to its owner")
        if holds_licences and not self._view.around.desk:
            self._tell("with no controller, licences are counted among your own runs alone")
        warn_of_sleepers(self._view, members, self._tell)


def warn_of_sleepers(view: View, members: Sequence[Member], tell: Callable[[str], None]) -> None:
    if not view.around.desk and (sleepers := [each.name for each in members if each.may_sleep]):
        tell(f"no controller was found to keep {fold(sleepers)} awake; see clues_public_dir")


def _finished(session: Session, files: list[IO[bytes]]) -> Finished:
    for file in files:
        file.seek(0)
    stdout, stderr = [file.read() for file in files] or (None, None)
    status, note = session.status, session.note
    if session.lost_output and status is not None:
        status, note = status if status > 0 else 1, f"its output could not be written: {session.lost_output}"
    return Finished(host=session.link.member.name, returncode=status, note=note, stdout=stdout, stderr=stderr)
