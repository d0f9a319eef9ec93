"""Logins to hosts: one, and many at once until each has told its load."""

import os
import selectors
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from clues_engine.lrms.process import quote
from clues_engine.model.errors import CluesError
from clues_engine.model.sharing import Directory, Member, Reading
from clues_engine.sharing.program import command_for, program_for
from clues_engine.sharing.remote import wire

AT_ONCE = 32
# By its usual MaxStartups, sshd drops logins while ten are under way.
_AT_ONCE_TO_A_HOST = 5
_TICK_S = 0.05


class Link:
    def __init__(self, member: Member, directory: Directory, run_in: bytes | None = None) -> None:
        """With no working directory to ``run_in``, it is only a probe."""
        self.member, self.began = member, time.monotonic()
        self._frames, self._noise, self._sending = wire.Frames(), bytearray(), threading.RLock()
        self.silence_s, self._is_greeted = directory.settings.silence_timeout_s, False
        program = program_for(member, directory, run_in)
        argv = command_for(member, directory, len(program))
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # In a session of its own, keys on our terminal do not reach it. It ends when its input does.
            self._process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._complaints,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            self._complaints.close()
            raise CluesError(f"cannot run {argv[0]}: {error.strerror}") from None
        assert self._process.stdin and self._process.stdout
        self._to_host, self._from_host = self._process.stdin, self._process.stdout
        # A pipe holds all of it.
        self.send(program)

    def fileno(self) -> int:
        return self._from_host.fileno()

    def send(self, data: bytes) -> None:
        """A host that is gone shows in what ``receive`` returns."""
        with self._sending, suppress(OSError, ValueError):
            left = memoryview(data)
            while left:
                left = left[self._to_host.write(left) :]

    def receive(self) -> list[tuple[int, bytes]] | None:
        """Waits for data, and returns the frames that it completes. None means that the login has ended."""
        if not (data := os.read(self.fileno(), 4 * wire.CHUNK)):
            return None
        if not self._is_greeted:
            self._noise = self._noise[-len(wire.GREETING) :] + data
            _, greeting, rest = self._noise.partition(wire.GREETING)
            self._is_greeted, data = bool(greeting), bytes(rest)
        return self._frames.feed(data)

    def complaint(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._complaints.seek(0)
        return quote(self._complaints.read().strip().rpartition(b"\n")[2], 200) or "the login ended without a word"

    def hang_up(self) -> None:
        """The host then ends whatever it runs for us."""
        # Not under a write, which could then reach another file. One that is stuck is not waited for.
        is_alone = self._sending.acquire(timeout=_TICK_S)
        self._to_host.close()
        if is_alone:
            self._sending.release()

    def close(self) -> None:
        self.hang_up()
        self._from_host.close()
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._complaints.close()


def readings(
    next_link: Callable[[], Link | None], patience_s: Callable[[Link], float], until: float | None = None
) -> Generator[tuple[Link, Reading]]:
    """Each link as it answers, fails or outlasts its patience. The caller closes it.

    ``next_link`` is asked again after every answer. Links that are still open at ``until`` tell nothing.
    """
    with selectors.DefaultSelector() as selector:
        waiting: list[Link] = []
        try:
            while until is None or time.monotonic() < until:
                while len(waiting) < AT_ONCE and (link := next_link()):
                    waiting.append(link)
                    selector.register(link, selectors.EVENT_READ)
                if not waiting:
                    return
                ready = {key.fileobj for key, _ in selector.select(_TICK_S)}
                for link in list(waiting):
                    if reading := _answer(link) if link in ready else _silence(link, patience_s(link)):
                        waiting.remove(link)
                        selector.unregister(link)
                        yield link, replace(reading, at=time.time())
        finally:
            for link in waiting:
                link.close()


def logins(tasks: Iterable[Member], directory: Directory, run_in: bytes | None) -> Generator[tuple[Link, Reading]]:
    """One for each task, as by ``readings``."""
    left, under_way = list(tasks), Counter[str]()

    def next_link() -> Link | None:
        for place, member in enumerate(left):
            if under_way[member.name] < _AT_ONCE_TO_A_HOST:
                under_way[member.name] += 1
                return Link(left.pop(place), directory, run_in)
        return None

    for link, reading in readings(next_link, lambda _: directory.settings.probe_timeout_s):
        under_way[link.member.name] -= 1
        if reading.problem:
            left[:] = [each for each in left if each.name != link.member.name]
        yield link, reading


def _answer(link: Link) -> Reading | None:
    if (frames := link.receive()) is None:
        return Reading(problem=link.complaint())
    try:
        return msgspec.json.decode(frames[0][1], type=Reading) if frames else None
    except msgspec.DecodeError:
        return Reading(problem="its answer makes no sense")


def _silence(link: Link, patience_s: float) -> Reading | None:
    waited_s = time.monotonic() - link.began
    return Reading(problem=f"no answer in {waited_s:.1f} s", was_hurried=True) if waited_s > patience_s else None
