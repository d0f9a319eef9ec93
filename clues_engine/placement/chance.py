"""Seeded chance that is the same in every release of Python, for searches whose results must repeat."""

from collections.abc import Sequence
from typing import TypeVar

_T = TypeVar("_T")
_MASK = (1 << 64) - 1


class Chance:
    """A linear congruential generator, with Knuth's constants for 64 bits."""

    def __init__(self, seed: int = 0) -> None:
        self._state = seed & _MASK

    def random(self) -> float:
        self._state = (self._state * 6364136223846793005 + 1442695040888963407) & _MASK
        return (self._state >> 11) / (1 << 53)

    def below(self, count: int) -> int:
        return int(self.random() * count)

    def choice(self, items: Sequence[_T]) -> _T:
        return items[self.below(len(items))]
