"""Running an outside command under a time-out that holds even when the command has children."""

import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from clues_engine.model.errors import SchedulerError
from clues_engine.model.text import printable

_GRACE_S = 0.5


class Finished(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes


def run(argv: Sequence[str], *, env: Mapping[str, str], timeout_s: float, label: str, stdin: bytes = b"") -> Finished:
    """Run a command with no shell. ``label`` names it in an error."""
    try:
        process = subprocess.Popen(
            argv,
            env=env,
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise SchedulerError(f"cannot run {argv[0]}: {error.strerror}") from None
    try:
        stdout, stderr = process.communicate(stdin or None, timeout=timeout_s)
    except subprocess.TimeoutExpired as expired:
        _kill_group(process)
        said = f": {words}" if (words := quote(expired.stderr or b"")) else ""
        raise SchedulerError(
            f"`{label}` did not finish within {timeout_s:g} s{said}; "
            "check that the scheduler is up, or raise clues_scheduler_timeout"
        ) from None
    except BaseException:
        _kill_group(process)
        raise
    return Finished(process.returncode, stdout, stderr)


def through(login: Sequence[str], argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """The command that runs ``argv`` at the other end of an ssh command, with these variables set there."""
    return [*login, shlex.join(["env", *(f"{name}={value}" for name, value in env.items()), *argv])]


def failure(label: str, done: Finished) -> str:
    said = quote(done.stderr) or quote(done.stdout.strip().rpartition(b"\n")[2], 200)
    how = f"exit status {done.status}" if done.status > 0 else f"signal {-done.status}"
    return f"`{label}` failed with {how}: {said or 'it printed no error'}"


def quote(output: bytes, limit: int = 600) -> str:
    """A command's own words, on one printable line. The end is kept, because the cause comes last."""
    text = " ".join(output[-4 * limit :].decode(errors="replace").split())
    return printable(text[-limit:])


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    # SIGTERM goes first because sudo passes it on to a command that we may not signal ourselves.
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_S)
    for pipe in (process.stdin, process.stdout, process.stderr):
        if pipe:
            with suppress(OSError):
                pipe.close()
