"""Past inputs with what then happened. Demand hardly depends on what sleeps, so every band's answer is known."""

from bisect import bisect_left
from collections import deque

import numpy as np
from msgspec import Struct, field

from clues_engine.power.forecast.bands import SPAN_ENDS, SPANS, Bands, Floats
from clues_engine.power.forecast.network import OUTPUTS
from clues_engine.power.forecast.signals import INPUTS

# The newest lessons are kept, a row for each band, in pages, so that a pass stores only the page that it wrote to.
PAGES, PAGE_ROWS = 128, 1024
ROW = np.dtype([("inputs", np.int8, INPUTS), ("outcomes", "<f2", OUTPUTS)])
_STEPS_PER_UNIT = 24
_GOLDEN = 0.6180339887498949
_BATCH_ROWS = 256
_SPREAD = np.arange(_BATCH_ROWS) * 2**0.5 % 1


class Question(Struct, array_like=True):
    """A forecast whose spans have yet to pass."""

    at: float
    used: int
    free: int
    inputs: np.ndarray
    used_forecast: list[float]  # by band, the share that is used by the end of the last span


class Questions(Struct):
    open: list[Question] = field(default_factory=list)
    placements: list[tuple[float, int]] = field(default_factory=list)  # when, and the nodes then in use

    def answer_oldest(self, bands: Bands, boot_s: float) -> tuple[Question, Floats | None]:
        """By band: the jobs in each span that would have waited without it; then the share used by each one's end."""
        question = self.open.pop(0)
        del self.placements[: bisect_left(self.placements, (question.at, 1 << 62))]
        ends = [question.at + boots * boot_s for boots in SPAN_ENDS]
        outcomes, peaks = None, [0] * SPANS
        booting: deque[tuple[float, int]] = deque()
        booted = 0
        for at, used in self.placements:
            if at > ends[-1]:
                break
            # Nodes that an earlier job had to boot are up by now, whatever we chose.
            while booting and booting[0][0] <= at - boot_s:
                booted = max(booted, booting.popleft()[1])
            if (need := min(used - question.used, question.free)) > booted:
                if outcomes is None:
                    outcomes = np.zeros((len(question.inputs), OUTPUTS), np.float32)
                span = bisect_left(ends, at)
                outcomes[min(bisect_left(bands.highs, need), len(outcomes) - 1), span] += 1
                peaks[span] = max(peaks[span], need)
                booting.append((at, need))
        if outcomes is not None:
            low, high = bands.low[: len(outcomes), None], bands.high[: len(outcomes), None]
            outcomes[:, SPANS:] = np.clip(
                (np.maximum.accumulate(peaks) - low) / (np.minimum(high, question.free) - low), 0, 1
            )
        return question, outcomes


class Lessons:
    def __init__(self, written: int = 0) -> None:
        self.written = written
        self.rows = np.zeros(PAGES * PAGE_ROWS, ROW)
        self.changed_pages: set[int] = set()
        self._inputs, self._outcomes = self.rows["inputs"], self.rows["outcomes"]

    def add(self, inputs: Floats, outcomes: Floats | None) -> None:
        size = len(self.rows)
        if self.written % size + len(inputs) > size:
            self.written += size - self.written % size
        start = self.written % size
        end = start + len(inputs)
        self._inputs[start:end] = np.rint(np.minimum(np.maximum(inputs * _STEPS_PER_UNIT, -127), 127))
        self._outcomes[start:end] = 0 if outcomes is None else np.minimum(outcomes, 1e4)
        self.written += len(inputs)
        self.changed_pages.update((start // PAGE_ROWS, (end - 1) // PAGE_ROWS))

    def held(self) -> int:
        return min(self.written, len(self.rows))

    def batch(self, step: int, newest: int) -> tuple[Floats, Floats]:
        """The newest rows, and older ones spread evenly over the rest. No chance is involved."""
        held = self.held()
        back = np.concatenate([np.arange(min(newest, held)), ((_SPREAD + step * _GOLDEN) % 1 * held).astype(int)])
        rows = self.rows.take((self.written - 1 - back) % len(self.rows))
        return np.divide(rows["inputs"], _STEPS_PER_UNIT, dtype=np.float32), rows["outcomes"].astype(np.float32)
