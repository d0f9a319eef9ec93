"""Choose nodes for a job that spans several: as few sleeping ones as will do, the most efficient first.

The exact problem is a covering integer program. This is greedy choice followed by exchanges, on groups of equal nodes.
"""

from collections.abc import Callable, Sequence
from itertools import groupby

from msgspec import Struct

Amounts = tuple[int, ...]


class Group(Struct):
    """Interchangeable nodes."""

    size: int
    gives: Amounts  # each of them; the first amount is 1, the node itself
    rank: tuple[float, ...]  # a lower rank is used up before the next is touched
    cost: tuple[float, ...]  # watts, then tie-breakers; empty for a node that is awake anyway
    required: bool = False


def cover(groups: Sequence[Group], need: Amounts, max_nodes: int) -> list[int] | None:
    """How many to take of each group, or None if the need cannot be met."""
    if any(sum(group.size * group.gives[part] for group in groups) < amount for part, amount in enumerate(need)):
        return None
    choice = _Choice(groups, need)
    by_rank = sorted(range(len(groups)), key=lambda index: groups[index].rank)
    for _, indexes in groupby(by_rank, key=lambda index: groups[index].rank):
        choice.fill(list(indexes), lambda group: group.cost[0] if group.cost else 1)
    choice.drop_surplus()
    if sum(choice.counts) > max_nodes:
        # Too many small nodes: start from the biggest, whatever their rank, and exchange towards better ranks.
        choice = _Choice(groups, need)
        choice.fill(by_rank, lambda _: 1)
        choice.drop_surplus()
        if sum(choice.counts) > max_nodes:
            return None
    choice.exchange()
    return choice.counts


class _Choice:
    def __init__(self, groups: Sequence[Group], need: Amounts) -> None:
        self.counts = [0] * len(groups)
        self._groups = groups
        self._need = need
        self._short = list(need)  # negative where there is more than enough
        for index, group in enumerate(groups):
            if group.required:
                self._take(index, group.size)

    def _take(self, index: int, count: int) -> None:
        self.counts[index] += count
        self._short = [
            short - count * gives for short, gives in zip(self._short, self._groups[index].gives, strict=True)
        ]

    def _gain(self, group: Group) -> float:
        parts = zip(group.gives, self._short, self._need, strict=True)
        return sum(min(gives, short) / need for gives, short, need in parts if short > 0)

    def fill(self, indexes: list[int], price: Callable[[Group], float]) -> None:
        groups = self._groups
        while max(self._short) > 0:
            indexes = [i for i in indexes if self.counts[i] < groups[i].size and self._gain(groups[i])]
            if not indexes:
                return
            best = min(indexes, key=lambda i: (price(groups[i]) / self._gain(groups[i]), self._order(i)))
            parts = zip(groups[best].gives, self._short, strict=True)
            fully_used = min(short // gives for gives, short in parts if gives and short > 0)
            self._take(best, min(max(1, fully_used), groups[best].size - self.counts[best]))

    def _order(self, index: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
        return self._groups[index].rank, self._groups[index].cost

    def _worst_first(self) -> list[int]:
        chosen = (index for index, count in enumerate(self.counts) if count and not self._groups[index].required)
        return sorted(chosen, key=self._order, reverse=True)

    def _can_lose(self, index: int, loss: Sequence[int]) -> int:
        """How many nodes of a group can each cost us ``loss`` with the need still met."""
        limits = (-short // lost for short, lost in zip(self._short, loss, strict=True) if lost > 0)
        return min([self.counts[index], *limits])

    def drop_surplus(self) -> None:
        for index in self._worst_first():
            self._take(index, -self._can_lose(index, self._groups[index].gives))

    def exchange(self) -> None:
        groups = self._groups
        best_first = sorted(range(len(groups)), key=self._order)
        for worse in self._worst_first():
            for better in best_first:
                if not self.counts[worse] or self._order(better) >= self._order(worse):
                    break
                if left := groups[better].size - self.counts[better]:
                    loss = [old - new for old, new in zip(groups[worse].gives, groups[better].gives, strict=True)]
                    count = min(left, self._can_lose(worse, loss))
                    self._take(worse, -count)
                    self._take(better, count)
        self.drop_surplus()
