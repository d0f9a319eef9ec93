"""Signs that a workstation's owner is there: a login, input, or load of their own."""

from __future__ import annotations

import os
import pwd
import re
import struct
import subprocess
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .processes import Processes

INPUT_DEVICES = Path("/dev/input")

_PEOPLE = range(1000, 65534), range(65536, 1 << 32)
_EVENT = struct.Struct("llHHi")
# Keys and buttons, and relative motion. Accelerometers and lid switches send other kinds, and a touch is a key too.
_BY_HAND = (1, 2)
_LOAD_SPAN_S = 60
_GLANCE_S = 1
_LOGINS_EVERY_S = 5


class Login(NamedTuple):
    user: str
    idle_s: float


def caller() -> str:
    """The account that CLUES logs in with, whose remote sessions and load are not an owner's."""
    return os.environ.get("SUDO_USER") or "root"


def logins(ignored: str) -> list[Login]:
    return [*_terminals(ignored), *_desktops()]


def _output(*argv: str) -> str:
    try:
        done = subprocess.run(argv, capture_output=True, timeout=5, env={**os.environ, "LC_ALL": "C"}, check=False)
    except FileNotFoundError:
        return ""
    return done.stdout.decode(errors="replace")


def _terminals(ignored: str) -> Iterator[Login]:
    for user, line, rest in re.findall(r"^(\S+) +(\S+) +(.*)$", _output("who"), re.MULTILINE):
        if user != ignored or not re.search(r"\([^:)]", rest):
            try:
                yield Login(user, time.time() - Path("/dev", line).stat().st_atime)
            except OSError:
                # A display. Only logind knows how long that has been idle.
                yield Login(user, float("inf"))


def _desktops() -> Iterator[Login]:
    sessions = re.findall(r"^ *(\w+) ", _output("loginctl", "list-sessions", "--no-legend"), re.MULTILINE)
    # One at a time, since loginctl stops at the first session that has just ended.
    for session in sessions:
        fields = dict(re.findall(r"^(\w+)=(.*)$", _output("loginctl", "show-session", session), re.MULTILINE))
        if fields.get("Class") == "user" and fields.get("Type") in ("x11", "wayland", "mir"):
            is_idle = fields.get("IdleHint") == "yes"
            since = int(fields.get("IdleSinceHint") or 0) / 1e6
            yield Login(fields.get("Name", "someone"), time.time() - since if is_idle else 0)


class Watch:
    """Call ``look`` every second or so."""

    def __init__(self, idle_s: float, most_load: float, ignored: str, *, even_at_the_desk: bool = False) -> None:
        self._idle_s, self._most_load, self._ignored = idle_s, most_load, ignored
        self._ignored_uid, self._even_at_the_desk = -1, even_at_the_desk
        with suppress(KeyError):
            self._ignored_uid = pwd.getpwnam(ignored).pw_uid
        self._devices: dict[Path, int] = {}
        self._cpu_s: dict[tuple[int, int], float] | None = None
        self._used: deque[tuple[float, float]] = deque()  # when, and the CPU seconds so far
        self._logins_at = float("-inf")

    def look(self, processes: Processes, load_span_s: float = _LOAD_SPAN_S) -> str | None:
        return self._input() or self._load(processes, min(load_span_s, self._idle_s)) or self._login()

    def glance(self) -> str | None:
        if found := self.look(Processes(), _GLANCE_S):
            return found
        time.sleep(_GLANCE_S)
        return self.look(Processes(), _GLANCE_S)

    def close(self) -> None:
        while self._devices:
            os.close(self._devices.popitem()[1])

    def _login(self) -> str | None:
        if time.monotonic() - self._logins_at < _LOGINS_EVERY_S:
            return None
        self._logins_at = time.monotonic()
        active = (each for each in logins(self._ignored) if each.idle_s < self._idle_s)
        others = (each for each in active if not (self._even_at_the_desk and each.user == self._ignored))
        return next((f"{each.user} is using it" for each in others), None)

    def _input(self) -> str | None:
        """Only the kind of each event is looked at, never which key it was."""
        for path in set(INPUT_DEVICES.glob("event*")) - self._devices.keys():
            with suppress(OSError):
                self._devices[path] = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_CLOEXEC)
        for path, descriptor in list(self._devices.items()):
            try:
                events = os.read(descriptor, 1024 * _EVENT.size)
            except BlockingIOError:
                continue
            except OSError:
                os.close(self._devices.pop(path))
                continue
            if any(kind in _BY_HAND for _, _, kind, _, _ in _EVENT.iter_unpack(events)):
                return "its keyboard or mouse is in use"
        return None

    def _load(self, processes: Processes, span_s: float) -> str | None:
        cpu_s = {
            (each.pid, each.started): each.cpu_s + each.waited_cpu_s
            for each in processes.by_pid.values()
            if any(each.uid in uids for uids in _PEOPLE)
            and each.uid != self._ignored_uid
            and not processes.is_of_a_job(each)
            and not processes.is_of_a_run(each)
        }
        before, self._cpu_s, now = cpu_s if self._cpu_s is None else self._cpu_s, cpu_s, time.monotonic()
        more_s = sum(max(0, seconds - before.get(key, 0)) for key, seconds in cpu_s.items())
        self._used.append((now, more_s + (self._used[-1][1] if self._used else 0)))
        while len(self._used) > 1 and now - self._used[1][0] >= span_s:
            self._used.popleft()
        (first_at, first_s), (_, last_s) = self._used[0], self._used[-1]
        if now - first_at >= span_s and (load := (last_s - first_s) / (now - first_at)) > self._most_load:
            return f"programs outside Slurm keep {load:.1f} CPUs busy"
        return None


def against_sleep(most_load: float) -> str | None:
    """Any login counts here, however long idle: its unsaved work is at stake."""
    if any(each.is_run for each in Processes().by_pid.values()):
        return "a command of `clues run` is at work on it"
    watch = Watch(float("inf"), most_load, caller())
    try:
        return next((f"{each.user} is logged in" for each in logins(caller())), None) or watch.glance()
    finally:
        watch.close()
