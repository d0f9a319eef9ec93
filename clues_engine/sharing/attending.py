"""Standing in for commands that run on hosts: our signals are theirs, and we stop when they do."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from queue import Empty, SimpleQueue

from clues_engine.sharing.remote import wire
from clues_engine.sharing.session import PASSED_ON, Command, Session
from clues_engine.sharing.terminal import Streams

# A whole pipeline gets these when one of it wants the terminal. Stopped without the host's knowing, we would be missed.
_STOPS = ("SIGTTIN", "SIGTTOU")
# How soon it notices that it was brought to the foreground.
_LOOK_S = 2


def _pass_on(sessions: Sequence[Session], name: str) -> None:
    for session in sessions:
        if name == "SIGWINCH":
            session.link.send(wire.frame(wire.RESIZE, session.streams.size()))
        else:
            session.signal("SIGTSTP" if name in _STOPS else name)


def attend(sessions: Sequence[Session], command: Command, *, passes_signals: bool) -> None:
    """Start them, and return when all are over."""
    events: SimpleQueue[str] = SimpleQueue()
    streams = sessions[0].streams

    with _catching(events, (*PASSED_ON, *_STOPS) if passes_signals else ()):
        try:
            for session in sessions:
                session.start(command, events)
            streams.take()
            while not all(session.is_over for session in sessions):
                try:
                    event = events.get(timeout=_LOOK_S)
                except Empty:
                    event = ""
                if event in (*PASSED_ON, *_STOPS):
                    _pass_on(sessions, event)
                if _is_time_to_stop(sessions, event):
                    if passes_signals:
                        # A host that was not told would take our silence for our end.
                        _pass_on(sessions, "SIGTSTP")
                        _stop_too(streams, events)
                        _pass_on(sessions, "SIGWINCH")
                    _pass_on(sessions, "SIGCONT")
                streams.take()
        finally:
            streams.give_back()
            for session in sessions:
                session.close()


def _is_time_to_stop(sessions: Sequence[Session], event: str) -> bool:
    if event == "stopped":
        return any(session.is_stopped for session in sessions)
    only_output_is_left = all(session.status is not None for session in sessions)
    return only_output_is_left and event in ("SIGTSTP", *_STOPS)


def _stop_too(streams: Streams, events: "SimpleQueue[str]") -> None:
    """Our shell then shows a stopped job. This returns when that is continued."""
    streams.give_back()
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGTSTP)
    signal.signal(signal.SIGTSTP, handler)
    kept = [event for _ in range(events.qsize()) if (event := events.get()) not in _STOPS]
    for event in kept:
        events.put(event)


@contextmanager
def _catching(events: "SimpleQueue[str]", names: Sequence[str]) -> Iterator[None]:
    numbers = [number for name in names if signal.getsignal(number := signal.Signals[name]) != signal.SIG_IGN]
    before = {each: signal.signal(each, lambda got, _: events.put(signal.Signals(got).name)) for each in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
