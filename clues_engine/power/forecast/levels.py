"""How often jobs have lately raised the pool's use to each number of nodes."""

from math import exp

import numpy as np
from msgspec import Struct, field

from clues_engine.power.forecast.bands import Floats
from clues_engine.power.policy import PoolLoad

_MEMORY_S, _FADE_EVERY_S = 7200, 600


class Levels(Struct):
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    faded_at: float = 0

    def note(self, now: float, used: int) -> None:
        self._update(now, used)
        self.counts[used] += 1

    def by_band(self, now: float, load: PoolLoad, lows: list[int]) -> Floats:
        """For the levels that each band now stands at. The last takes all that are left."""
        self._update(now, load.size)
        sums: Floats = np.add.reduceat(self.counts[load.used + 1 : load.size + 1], lows)
        return sums

    def _update(self, now: float, highest: int) -> None:
        if highest >= len(self.counts):
            self.counts = np.pad(self.counts, (0, highest + 1 - len(self.counts)))
        if abs(now - self.faded_at) > _FADE_EVERY_S:
            self.counts *= exp(-abs(now - self.faded_at) / _MEMORY_S)
            self.faded_at = now
