"""One SSH session with each node's `clues-checkpoint`. A module call would take seconds, and tell no progress."""

import json
import os
import resource
import selectors
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Self

Message = dict[str, Any]
# The arguments that log in to a host, and run a command there as root.
Login = Callable[[str, list[str]], list[str]]

_COMMAND = ["/usr/local/bin/clues-checkpoint", "session"]
_VERSION = 1
_HEARTBEAT_S = 3
_MAX_LINE = 1 << 26


class Links:
    """Every host's last message is an ``error``, if its line ends before we close it."""

    def __init__(self, login: Login) -> None:
        self._login = login
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._unread: dict[str, bytes] = {}
        self._unsent: dict[str, bytes] = {}
        self._noise: dict[str, str] = {}
        self._failed: list[tuple[str, Message]] = []
        self._selector = selectors.DefaultSelector()
        self._beat_at = time.monotonic()
        with suppress(ValueError, OSError):
            most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # The end of its input lets a node resume what it holds, so ssh gets a moment to pass that on.
        for process in self._processes.values():
            with suppress(OSError):
                process.stdin.close()  # type: ignore[union-attr]
        patience = time.monotonic() + 2
        for host, process in list(self._processes.items()):
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, patience - time.monotonic()))
            self.close(host)
        self._selector.close()

    def open(self, host: str, **first: object) -> None:
        try:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            process = subprocess.Popen(self._login(host, _COMMAND), bufsize=0, start_new_session=True, **pipes)
        except OSError as error:
            self._failed.append((host, {"event": "error", "message": f"ssh cannot be started: {error}"}))
            return
        assert process.stdin and process.stdout
        os.set_blocking(process.stdin.fileno(), False)
        self._processes[host], self._unread[host], self._unsent[host] = process, b"", b""
        self._selector.register(process.stdout, selectors.EVENT_READ, host)
        self.send(host, version=_VERSION, **first)

    def close(self, host: str) -> None:
        if process := self._processes.pop(host, None):
            assert process.stdin and process.stdout
            self._selector.unregister(process.stdout)
            process.kill()
            process.wait()
            process.stdin.close()
            process.stdout.close()

    def send(self, host: str, **message: object) -> None:
        if host in self._processes:
            self._unsent[host] += json.dumps(message).encode() + b"\n"
            self._flush(host)

    def _flush(self, host: str) -> None:
        with suppress(OSError):
            written = os.write(self._processes[host].stdin.fileno(), self._unsent[host])  # type: ignore[union-attr]
            self._unsent[host] = self._unsent[host][written:]

    def poll(self, timeout_s: float) -> list[tuple[str, Message]]:
        if is_due := time.monotonic() - self._beat_at >= _HEARTBEAT_S:
            self._beat_at = time.monotonic()
        for host in self._processes:
            if self._unsent[host]:
                self._flush(host)
            elif is_due:
                self.send(host, do="nothing")
        messages, self._failed = self._failed, []
        for key, _ in self._selector.select(0 if messages else timeout_s):
            messages += ((key.data, message) for message in self._read(key.data, key.fd))
        return messages

    def _read(self, host: str, descriptor: int) -> Iterator[Message]:
        data = os.read(descriptor, 1 << 20)
        *lines, self._unread[host] = (self._unread[host] + (data or b"\n")).split(b"\n")
        for line in filter(None, map(bytes.strip, lines)):
            try:
                message = json.loads(line)
            except ValueError:
                message = None
            if isinstance(message, dict) and "event" in message:
                yield message
            else:
                self._noise[host] = line.decode(errors="replace")[:300]
        if not data or len(self._unread[host]) > _MAX_LINE:
            self.close(host)
            said = self._noise.get(host, "its session ended")
            remedy = (
                "; run the node role, or `clues checkpoint setup`"
                if "clues-checkpoint" in said and "not found" in said
                else ""
            )
            if said.startswith("sudo:") and "password" in said:
                remedy = "; run the node role again, or let the login use sudo with no password"
            yield {"event": "error", "message": said + remedy}

    def ask(self, hosts: list[str], event: str, timeout_s: float, **message: object) -> dict[str, Message]:
        """Send each host a message, if one is given, and wait for its answer or its error."""
        for host in hosts if message else ():
            self.send(host, **message)
        answers: dict[str, Message] = {}
        give_up_at = time.monotonic() + timeout_s
        while len(answers) < len(hosts) and time.monotonic() < give_up_at:
            for host, answer in self.poll(0.25):
                if host in hosts and answer["event"] in (event, "error"):
                    answers.setdefault(host, answer)
        silent = {"event": "error", "message": f"no answer within {timeout_s:.0f} s"}
        return {host: answers.get(host, silent) for host in hosts}
