"""Running a program with no shell, a deadline and bounded output."""

from __future__ import annotations

import contextlib
import os
import selectors
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

KEPT_BYTES = 65536
EXIT_POLL_S = 0.05


@dataclass
class Finished:
    rc: int | None  # None if it ran out of time
    output: str  # the end of standard output and error, interleaved


def find_program(name: str) -> str | None:
    """Look on PATH, then where administration tools live: cron and unprivileged logins leave those out."""
    return shutil.which(name) or shutil.which(name, path="/usr/local/sbin:/usr/sbin:/sbin")


def run_program(argv: Sequence[str], environment: Mapping[str, str], deadline: float) -> Finished:
    """At `deadline` (monotonic), kill the program's process group. What a finished one left running is spared."""
    with subprocess.Popen(
        argv,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        output = bytearray()
        try:
            _collect(process, output, deadline)
            rc = process.wait(max(0.0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            rc = None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    return Finished(rc, output.decode(errors="replace"))


def _collect(process: subprocess.Popen[bytes], output: bytearray, deadline: float) -> None:
    assert process.stdout is not None
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while time.monotonic() < deadline:
            # A daemon that it started may hold the pipe open, so its exit counts as the end too.
            exited = process.poll() is not None
            if selector.select(0 if exited else EXIT_POLL_S):
                chunk = os.read(process.stdout.fileno(), KEPT_BYTES)
                if not chunk:
                    return
                output += chunk
                del output[:-KEPT_BYTES]
            if exited:
                return
