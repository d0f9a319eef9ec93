"""What a second of a job's turnaround is worth in joules, steered so that the slowdown limit is kept."""

from collections.abc import Callable
from math import exp

# Of the limit, this much is aimed at. The rest is for what is under way when the price rises.
_AIM = 0.3
# The price changes by e for a slowdown of this much of the limit, off the aim.
_SENSITIVITY = 0.2
_WALL = 0.9  # of the limit
_CHEAPEST, _DEAREST = -4, 12  # natural logarithms of the price over a mean node's watts


class Price:
    def __init__(self, reference_by: Callable[[float], float], limit: float, usual_watts: float) -> None:
        """``reference_by`` is the turnaround so far of the same jobs at full speed, on the fastest nodes, in order."""
        self._reference_by, self._limit, self._usual_watts = reference_by, limit, usual_watts

    def at(self, now: float, turnaround_s: float) -> float:
        reference_s = self._reference_by(now)
        slowdown = turnaround_s / reference_s - 1 if reference_s else self._limit
        excess = (slowdown - _AIM * self._limit) / (_SENSITIVITY * max(self._limit, 0.01))
        # A wide job saves so much in each second that only a wall stops it short of the limit.
        if excess > 0:
            excess /= max(1e-9, 1 - slowdown / (_WALL * self._limit or 1e-9))
        return self._usual_watts * exp(max(_CHEAPEST, min(_DEAREST, excess)))
