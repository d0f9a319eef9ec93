"""Commands that a run lost sight of, with their host or by its own death."""

import threading
import time

from msgspec.structs import replace

from clues_engine.model.units import format_duration
from clues_engine.sharing.graphs.journal import Attempt
from clues_engine.sharing.graphs.progress import Progress

_POLL_S = 0.25
# A host ends a command within 2 s of knowing that it should, and a run shows that it is alive every second.
_ENDING_S, _BEAT_S = 3, 2


class Strays:
    """No task is run again while its earlier command may be alive."""

    def __init__(self, progress: Progress, silence_s: float) -> None:
        self._progress, self._silence_s, self.attempts = progress, silence_s, dict[str, Attempt]()

    def lost(self, attempt: Attempt, at: float) -> Attempt:
        return replace(attempt, quiet_at=min(at, time.time()) + self._silence_s + _ENDING_S + _BEAT_S)

    def add(self, attempt: Attempt) -> None:
        journal = self._progress.journal
        journal.write(attempt)
        self.attempts[attempt.task] = attempt
        if (wait_s := attempt.quiet_at - time.time()) > 0 and not journal.trace(attempt).ended:
            most = format_duration(wait_s)
            self._progress.tell(f"{attempt.task} may still be alive on {attempt.host}; waiting up to {most}")

    def settled(self) -> list[str]:
        """Those that are now known to be over. One that turns out to have succeeded is done."""
        progress, now, over = self._progress, time.time(), []
        for task, attempt in list(self.attempts.items()):
            trace = progress.journal.trace(attempt)
            if trace.status == 0 and progress.is_current(attempt) and task in progress.left:
                progress.succeed(attempt)
            elif now >= attempt.quiet_at:
                progress.withdraw(attempt)
            else:
                if trace.ended:
                    self.attempts[task] = replace(attempt, quiet_at=min(attempt.quiet_at, now + _ENDING_S))
                continue
            over.append(self.attempts.pop(task).task)
        return over

    def outwait(self, stop: threading.Event) -> None:
        """Those of earlier runs."""
        for attempt in self._progress.open_attempts():
            if not attempt.in_slurm:
                self.add(attempt if attempt.quiet_at else self.lost(attempt, self._progress.journal.alive_at))
        while self.attempts and not stop.is_set():
            if not self.settled():
                stop.wait(_POLL_S)
