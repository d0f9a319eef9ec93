"""Running a program with no shell: now, with a deadline and bounded output, or later and detached."""

from __future__ import annotations

import contextlib
import os
import selectors
import shutil
import signal
import subprocess
import syslog
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

KEPT_BYTES = 65536
EXIT_POLL_S = 0.05
LATE_S = 10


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


def run_later(argv: Sequence[str], delay_s: float) -> None:
    """Run a program after `delay_s`, outliving this process and its connection. OSError means that it will not run."""
    # The boot clock keeps counting while the machine sleeps.
    latest = time.clock_gettime(time.CLOCK_BOOTTIME) + delay_s + LATE_S
    # Set before the fork, as the hang-up may come before the child has left the session.
    on_hangup = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if os.fork():
        signal.signal(signal.SIGHUP, on_hangup)
        return
    try:
        os.setsid()
        os.chdir("/")
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nowhere, descriptor)
        os.closerange(3, 1024)
        time.sleep(delay_s)
        if time.clock_gettime(time.CLOCK_BOOTTIME) > latest:
            syslog.syslog(syslog.LOG_WARNING, f"clues: dropped `{' '.join(argv)}`, which was overdue")
            return
        finished = subprocess.run(argv, capture_output=True, text=True, errors="replace")
        if finished.returncode:
            syslog.syslog(syslog.LOG_ERR, f"clues: `{' '.join(argv)}` failed: {finished.stderr.strip()}")
    finally:
        os._exit(0)
