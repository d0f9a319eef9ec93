"""Spare nodes are weighed in bands: the 1st, 2nd, 3rd, 4th, the 5th and 6th, the 7th and 8th, the 9th to 12th..."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# The spans that are forecast end after so many boot times. Nodes woken now serve only the last.
SPAN_ENDS = (0.3, 1.0, 3.0)
SPANS = len(SPAN_ENDS)


class Bands:
    """Each band ends at a power of two, or half way to the next, since jobs favour those widths."""

    def __init__(self, size: int) -> None:
        ends = sorted({factor << shift for factor in (1, 3) for shift in range(size.bit_length() + 1)})
        self.highs = ends[: next(place for place, end in enumerate(ends) if end >= size) + 1]
        self.lows = [0, *self.highs[:-1]]
        self.count = len(self.highs)
        self.high, self.low = np.array(self.highs, np.float32), np.array(self.lows, np.float32)
        # The inputs that never change, with room for five that do.
        self.shapes = np.zeros((9, self.count), np.float32)
        self.shapes[:3] = np.ones(self.count), np.log(self.high) / 2 - 1, np.log(self.high - self.low) / 2 - 0.5
        self.shapes[3] = [high.bit_count() == 1 for high in self.highs]


bands_for = lru_cache(maxsize=64)(Bands)
