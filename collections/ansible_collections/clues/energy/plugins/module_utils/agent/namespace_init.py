"""PID 1 of a command's namespaces. It starts what the supervisor asks for, and takes all with it when it ends."""

from __future__ import annotations

import os
import select
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import kernel, launch
from .caller import Caller
from .channel import Channel, Message

CLOCKS = {"monotonic": time.CLOCK_MONOTONIC, "boottime": time.CLOCK_BOOTTIME}


class Init:
    def __init__(self, channel: Channel, caller: Caller, request: dict[str, Any], fds: dict[int, int]) -> None:
        if os.getpid() != 1:
            raise RuntimeError("only PID 1 of a namespace may signal all that it sees")
        self._channel, self._caller, self._request, self._fds = channel, caller, request, fds
        self._offsets_s = dict.fromkeys(CLOCKS, 0)
        self._command = self._criu = 0
        self._seized: list[int] = []
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # PID 1 gets only the signals that it handles
        kernel.die_with_parent()
        kernel.mount_own_proc()

    def serve(self) -> None:
        ended, sink = os.pipe()
        os.set_blocking(sink, False)
        signal.set_wakeup_fd(sink)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._channel.send({"result": None})
        while True:
            if not self._channel.has_news():
                poller = select.poll()
                for fd in (ended, self._channel.link.fileno()):
                    poller.register(fd, select.POLLIN)
                if ended in dict(poller.poll()):
                    os.read(ended, 4096)
                    self._reap()
            elif message := self._channel.receive():
                self._obey(message)
            else:
                return

    def _obey(self, message: Message) -> None:
        try:
            answer = {"result": getattr(self, message["do"])(*message["fds"], **message["arguments"])}
        except OSError as error:
            answer = {"error": f"{message['do']}: {error}"}
        for fd in message["fds"]:
            os.close(fd)
        self._channel.send(answer)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                if pid in (self._command, self._criu) and not os.WIFSTOPPED(status):
                    who = "command" if pid == self._command else "criu"
                    setattr(self, f"_{who}", 0)
                    code, cpu_s = os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime
                    self._channel.send({"ended": who, "code": code, "cpu_s": cpu_s})

    def start(self, pid: int, continued: bool) -> int:
        self.next_pid(pid)
        self._command = os.fork()
        if not self._command:
            launch.command(self._caller, self._request, self._fds, continued)
        return self._command

    def expect(self, pid: int) -> None:
        """CRIU is about to bring the command back, as our child."""
        self._command = pid

    def next_pid(self, pid: int) -> None:
        with suppress(OSError):
            Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))

    def criu(self, log: int, argv: list[str], folder: str, capabilities: list[int]) -> None:
        self._criu = os.fork()
        if not self._criu:
            fds = {0: os.open(os.devnull, os.O_RDONLY), 1: log, 2: log, 3: self._fds[1], 4: self._fds[2]}
            launch.criu(self._caller, argv, folder, capabilities, fds)

    def signal_all(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(-1, number)

    def seize_stopped(self) -> None:
        """Slurm sends SIGCONT before SIGTERM, and a command that ran on could spoil the files that its image needs."""
        for thread in Path("/proc").glob("[0-9]*/task/*"):
            with suppress(OSError):
                if (thread / "stat").read_bytes().rpartition(b") ")[2].startswith(b"T"):
                    kernel.seize(int(thread.name))
                    self._seized.append(int(thread.name))

    def thaw(self) -> None:
        while self._seized:
            with suppress(OSError):
                kernel.release(self._seized.pop())
        self.signal_all(signal.SIGCONT)

    def signal_command(self, number: int) -> None:
        if self._command:
            with suppress(ProcessLookupError):
                os.kill(self._command, number)

    def clear(self) -> None:
        self._command = self._criu = 0
        self._seized.clear()
        self.signal_all(signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()

    def clocks(self) -> dict[str, float]:
        return {name: time.clock_gettime(clock) + self._offsets_s[name] for name, clock in CLOCKS.items()}

    def set_clocks(self, readings: dict[str, float]) -> None:
        """A node that booted later has smaller clocks, and a sleep until a moment by them would last for days."""
        offsets_s = {name: int(readings[name] - time.clock_gettime(clock) + 1) for name, clock in CLOCKS.items()}
        kernel.unshare(kernel.NEW_TIME)
        # Offsets count from the machine's clocks, which ours may differ from already.
        path = Path("/proc/self/timens_offsets")
        ours = {row[0]: int(row[1]) for row in map(str.split, path.read_text().splitlines())}
        path.write_text("".join(f"{name} {ours[name] + offset} 0\n" for name, offset in offsets_s.items()))
        self._offsets_s = offsets_s
