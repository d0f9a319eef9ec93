"""`clues checkpoint run`, as the user. It stands in for the command, and does all that touches the user's files."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from . import config, run_options
from .application import Application
from .channel import MOST_FDS, Channel, Message, write_all
from .errors import CheckpointError
from .open_files import OpenFiles
from .processes import Processes
from .streams import Streams

_NAMES = ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "URG", "XCPU", "WINCH")
FORWARDED = [signal.Signals[f"SIG{name}"] for name in _NAMES]
_MEASURE_EVERY_S = 5


def warn(text: str) -> None:
    with suppress(OSError):
        write_all(2, f"clues checkpoint: {text}\n".encode(errors="replace"))


def helper_command(verb: str) -> list[str]:
    # Asking sudo for what it has no rule for would be logged as an incident.
    if not (config.PROGRAM.exists() and config.KEY.exists()):
        raise CheckpointError("checkpoints are not set up on this node")
    if not (sudo := shutil.which("sudo", path=config.SYSTEM_PATH)):
        raise CheckpointError("this node has no sudo")
    return [sudo, "-n", str(config.PROGRAM), verb]


def main(argv: list[str]) -> int:
    options = run_options.parse(argv)
    try:
        client = Client(options)
    except (CheckpointError, OSError) as error:
        warn(f"{error}; running without checkpoints")
        return _run_plainly(options.argv)
    return _end_like(client.serve())


def _environment() -> dict[str, str]:
    """As we were given it: Python adds to its own."""
    pairs = (os.fsdecode(each).partition("=") for each in Path("/proc/self/environ").read_bytes().split(b"\0"))
    return {name: value for name, equals, value in pairs if name and equals}


def _run_plainly(argv: list[str]) -> int:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, _environment())
    except OSError as error:
        warn(f"{argv[0]}: {error.strerror}")
        return 127 if isinstance(error, FileNotFoundError) else 126


def _end_like(code: int) -> int:
    """A negative code is a signal."""
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    return code if code >= 0 else 128 - code


def _inherited_fds() -> list[int]:
    found = []
    for fd in sorted(int(each.name) for each in Path("/proc/self/fd").iterdir()):
        with suppress(OSError):
            if fd not in (1, 2) and os.get_inheritable(fd):
                found.append(fd)
    return found[:MOST_FDS]


class Client:
    def __init__(self, options: argparse.Namespace) -> None:
        command = helper_command("supervise")
        if not Processes().job_of(os.getpid()) and "SLURM_JOB_ID" not in os.environ:
            raise CheckpointError("this is not a Slurm job")
        self._options = options
        fds = _inherited_fds()
        self._streams, self._files, self._application = Streams(), OpenFiles(fds), Application(options)
        ours, theirs = socket.socketpair()
        null, pipe = subprocess.DEVNULL, subprocess.PIPE
        with theirs:
            self._helper = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=null, stderr=pipe, cwd="/", start_new_session=True
            )
        self._channel = Channel(ours)
        self._channel.send(self._request(fds), fds)
        if not (answer := self._channel.receive()):
            raise CheckpointError(self._last_words())
        self._streams.copy_from(answer["fds"])

    def _request(self, fds: list[int]) -> Message:
        options, folder = self._options, str(Path.cwd())
        umask = os.umask(0)
        os.umask(umask)
        known_by = [options.name or [options.argv, folder], options.kind, os.environ.get("SLURM_PROCID", "0")]
        ignored = {each for each in signal.valid_signals() if signal.getsignal(each) == signal.SIG_IGN}
        restarts = os.environ.get("SLURM_RESTART_COUNT", "")
        return {
            "launch": {
                "argv": options.argv,
                "environment": _environment(),
                "folder": folder,
                "umask": umask,
                "ignored": sorted(ignored - {signal.SIGPIPE, signal.SIGXFSZ}),
                "numbers": fds,
            },
            "command": hashlib.sha256(json.dumps(known_by).encode()).hexdigest()[:24],
            "name": options.name or Path(options.argv[0]).name,
            "kind": options.kind,
            "every_s": options.every,
            "exits": options.exits,
            "requeued": int(restarts) if restarts.isdecimal() else 0,
            "merged": self._streams.merged,
        }

    def _last_words(self) -> str:
        lines = self._helper.communicate()[1].decode(errors="replace").strip().splitlines()
        return lines[-1].removeprefix("clues-checkpoint: ") if lines else "the helper was killed"

    def serve(self) -> int:
        """Do the supervisor's errands until the command has ended."""
        self._forward_signals()
        if self._options.file:
            threading.Thread(target=self._report_size, daemon=True).start()
        while message := self._channel.receive():
            if "warning" in message:
                warn(message["warning"])
            elif "code" in message:
                self._streams.wait()
                self._helper.wait()
                return int(message["code"])
            else:
                threading.Thread(target=self._run_errand, args=(message,), daemon=True).start()
        warn(f"the command was lost: {self._last_words()}")
        return -signal.SIGKILL

    def _forward_signals(self) -> None:
        # Through a pipe, since a handler could interrupt a message that is half sent.
        source, sink = os.pipe()
        os.set_blocking(sink, False)
        signal.set_wakeup_fd(sink)
        for number in FORWARDED:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: None)

        def forward() -> None:
            while self._channel.send({"signal": os.read(source, 1)[0]}):
                pass

        threading.Thread(target=forward, daemon=True).start()

    def _report_size(self) -> None:
        while self._channel.send({"files_mb": self._application.size_mb()}):
            time.sleep(_MEASURE_EVERY_S)

    def _run_errand(self, message: Message) -> None:
        owner, _, name = message["errand"].partition(".")
        doer = {"streams": self._streams, "files": self._files, "application": self._application}[owner]
        try:
            answer = {"result": getattr(doer, name)(*message["fds"], **message["arguments"])}
        except Exception as error:  # noqa: BLE001 - the supervisor is waiting, and reports it
            answer = {"error": str(error)}
        for fd in message["fds"]:
            os.close(fd)
        self._channel.send({"answer": message["number"], **answer})
