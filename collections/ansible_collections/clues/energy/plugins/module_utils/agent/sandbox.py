"""The supervisor's handle on the namespaces that a command runs in. There its PIDs are free on any node."""

from __future__ import annotations

import os
import queue
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import kernel
from .caller import Caller
from .channel import Channel, Message
from .errors import CheckpointError
from .namespace_init import Init
from .processes import Process, Processes


class Sandbox:
    """Make it before any thread, since it forks."""

    def __init__(self, caller: Caller, launch: dict[str, Any], fds: dict[int, int]) -> None:
        ours, theirs = socket.socketpair()
        self.init = kernel.fork_into_pid_namespace()
        if not self.init:
            try:
                keep = {2, theirs.fileno(), *fds.values()}
                for fd in {int(each.name) for each in Path("/proc/self/fd").iterdir()} - keep:
                    with suppress(OSError):
                        os.close(fd)
                Init(Channel(theirs), caller, launch, fds).serve()
            finally:
                os._exit(0)
        theirs.close()
        self._channel = Channel(ours)
        if not self._channel.receive():
            raise CheckpointError("cannot make the command's namespaces")
        self._answers: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._asking = threading.Lock()
        self.codes: dict[str, int] = {}  # of "command" and "criu", once they have ended
        self._ended_cpu_s = 0.0
        self.pid = 0  # the command's, inside

    def listen(self, on_exit: Callable[[], None]) -> None:
        def read() -> None:
            while message := self._channel.receive():
                if "ended" in message:
                    if message["ended"] == "command":
                        self._ended_cpu_s = message["cpu_s"]
                    self.codes[message["ended"]] = message["code"]
                    on_exit()
                else:
                    self._answers.put(message)
            for who in ("command", "criu"):
                self.codes.setdefault(who, -signal.SIGKILL)
            self._answers.put({"error": "the job ended"})
            on_exit()

        threading.Thread(target=read, daemon=True).start()

    def ask(self, do: str, fds: Sequence[int] = (), **arguments: object) -> Any:
        """Call a method of `Init`."""
        with self._asking:
            sent = self._channel.send({"do": do, "arguments": arguments}, fds)
            answer = self._answers.get() if sent else {"error": "the job ended"}
        if "error" in answer:
            raise CheckpointError(answer["error"])
        return answer["result"]

    @property
    def code(self) -> int | None:
        return self.codes.get("command")

    def start(self, continued: bool = False) -> None:
        self.clear()
        self._ended_cpu_s = 0.0
        # Our own PID, so that two jobs on a node do not both take one for a file name or a seed.
        self.pid = self.ask("start", pid=os.getpid(), continued=continued)

    def clear(self) -> None:
        self.ask("clear")
        self.codes.clear()

    def processes(self) -> list[Process]:
        return Processes().descendants(self.init)

    def cpu_s(self) -> float:
        return max(Processes().cpu_s_under(self.init), self._ended_cpu_s)

    def command(self) -> Process:
        """As the node sees it."""
        for each in self.processes():
            with suppress(OSError):
                status = Path(f"/proc/{each.pid}/status").read_bytes()
                if int(status.partition(b"\nNSpid:")[2].partition(b"\n")[0].split()[-1]) == self.pid:
                    return each
        raise CheckpointError("the job ended")

    def freeze(self) -> None:
        self.ask("signal_all", number=signal.SIGSTOP)
        until = time.monotonic() + 5
        while any(each.state not in "TtZ" for each in self.processes()) and time.monotonic() < until:
            time.sleep(0.005)
        self.ask("seize_stopped")

    def thaw(self) -> None:
        with suppress(CheckpointError):
            self.ask("thaw")

    def close(self) -> None:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(self.init, signal.SIGKILL)
            os.waitpid(self.init, 0)
