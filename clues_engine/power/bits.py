"""Sets of nodes. A set is an int, with one bit for each node in the scheduler's order."""

from collections.abc import Iterable, Iterator, Mapping
from math import log2

_LEVELS_PER_DOUBLING = 16


def lowest(nodes: int) -> int:
    return (nodes & -nodes).bit_length() - 1


def members(nodes: int) -> Iterator[int]:
    # Peeling bits off costs the set's whole width each time, so it pays only for the first few.
    for _ in range(8):
        if not nodes:
            return
        yield (index := lowest(nodes))
        nodes ^= 1 << index
    digits = bin(nodes)[:1:-1]
    index = digits.find("1")
    while index >= 0:
        yield index
        index = digits.find("1", index + 1)


def in_runs(nodes: int, length: int) -> int:
    """Those of the nodes that lie in a run of at least so many consecutive ones."""
    steps: list[int] = []
    while (reached := 1 + sum(steps)) < length:
        steps.append(min(reached, length - reached))
    for step in steps:
        nodes &= nodes >> step
    for step in steps:
        nodes |= nodes << step
    return nodes


def as_set(indexes: Iterable[int]) -> int:
    ordered = sorted(indexes)
    if not ordered:
        return 0
    data = bytearray(ordered[-1] // 8 + 1)
    for index in ordered:
        data[index >> 3] |= 1 << (index & 7)
    return int.from_bytes(data, "little")


class Stock:
    """Which nodes have about so much of one resource left. Amounts only ever shrink."""

    def __init__(self, amounts: Mapping[int, int]) -> None:
        by_level: dict[int, list[int]] = {}
        for index, amount in amounts.items():
            by_level.setdefault(_level(amount), []).append(index)
        self._at_least = [0] * (max(by_level, default=0) + 2)
        for level in reversed(range(len(self._at_least) - 1)):
            self._at_least[level] = self._at_least[level + 1] | as_set(by_level.get(level, ()))

    def having(self, amount: int) -> int:
        """Every node with this much, and some with a few per cent less."""
        return self._at_least[min(_level(amount), len(self._at_least) - 1)]

    def shrink(self, index: int, old: int, new: int) -> None:
        node = 1 << index
        for level in range(_level(new) + 1, _level(old) + 1):
            self._at_least[level] ^= node


def _level(amount: int) -> int:
    return 1 + int(_LEVELS_PER_DOUBLING * log2(amount)) if amount > 0 else 0
