"""A time limit on a module call. Ansible's own would fail the task, and the step could not record what happened."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager


class Overdue(BaseException):
    """Not an Exception, so that no retry inside a connection plugin swallows it."""


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise Overdue

    previous = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    except Overdue:
        _end_children()
        raise
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def _end_children() -> None:
    """Ansible's worker leads a process group of its own, which holds the ssh or the module that hangs."""
    if os.getpgrp() == os.getpid():
        previous = signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(os.getpid(), signal.SIGTERM)
        signal.signal(signal.SIGTERM, previous)
