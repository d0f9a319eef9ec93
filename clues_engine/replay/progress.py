"""One line on a terminal that says how far a long run has got."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_S = 1
_REFRESH_S = 0.2


@contextmanager
def showing(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the share that is done. A short run, or one with no terminal, shows nothing."""
    on_terminal, next_at, shown = sys.stderr.isatty(), time.monotonic() + _QUIET_S, ""

    def show(share: float) -> None:
        nonlocal next_at, shown
        if on_terminal and (now := time.monotonic()) >= next_at:
            next_at, shown = now + _REFRESH_S, f"{label} {share:4.0%}"
            print(f"\r{shown}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if shown:
            print(f"\r{' ' * len(shown)}\r", end="", file=sys.stderr, flush=True)
