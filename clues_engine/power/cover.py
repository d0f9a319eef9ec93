"""Choose nodes for a job that spans several: as few sleeping ones as will do, the most efficient first.

This is a covering integer program, on groups of equal nodes. A greedy choice comes first, a bounded search then looks
for one that wakes fewer, and last each node is exchanged for a cheaper one where that will do.
"""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from itertools import groupby

from msgspec import Struct

# Amounts that one search may add up. It is exact on the few kinds of node that clusters have, and gives up beyond.
_SEARCH_BUDGET = 20_000

Amounts = tuple[int, ...]


class Group(Struct):
    """Interchangeable nodes."""

    size: int
    gives: Amounts  # each of them; the first amount is 1, the node itself
    rank: tuple[float, ...]  # a rank is touched only if the lower ones will not do
    cost: tuple[float, ...]  # watts, then tie-breakers; empty for a node that is awake anyway
    required: bool = False


def cover(groups: Sequence[Group], need: Amounts, max_nodes: int) -> list[int] | None:
    """How many to take of each group, or None if the need cannot be met."""
    optional = sorted((index for index, group in enumerate(groups) if not group.required), key=lambda i: groups[i].rank)
    choice = _Choice(groups, need)
    room = max_nodes - sum(choice.counts)
    if room < 0 or max(choice.short) <= 0:
        return choice.counts if room >= 0 else None
    lacking, short = tuple(choice.short), choice.short
    pool: list[int] = []
    for _, same_rank in groupby(optional, key=lambda index: groups[index].rank):
        for index in same_rank:
            pool.append(index)
            short = _less(short, groups[index].gives, groups[index].size)
        if max(short) <= 0 and (found := _best(groups, pool, need, lacking, room)):
            found.exchange(pool)
            return found.counts
    return None


def _less(short: Sequence[int], gives: Amounts, count: int) -> list[int]:
    return [amount - count * each for amount, each in zip(short, gives, strict=True)]


def _best(groups: Sequence[Group], pool: list[int], need: Amounts, lacking: Amounts, room: int) -> "_Choice | None":
    """The choice from a pool that adds at most ``room`` nodes, and the fewest sleeping ones."""
    best = None
    # Should the lower ranks hold too many small nodes, start again from the biggest of any rank.
    for stages in ([list(same) for _, same in groupby(pool, key=lambda index: groups[index].rank)], [pool]):
        choice = _Choice(groups, need)
        for stage in stages:
            choice.fill(stage)
        choice.drop_surplus()
        if sum(choice.counts[index] for index in pool) <= room:
            best = choice
            break
    if best and not best.woken():
        return best
    search = _Search(groups, pool)
    while (counts := search.run(lacking, room, best.woken() - 1 if best else room)) is not None:
        best = _Choice(groups, need)
        for index, count in counts.items():
            best.take(index, count)
        best.drop_surplus()
    return best


class _Choice:
    def __init__(self, groups: Sequence[Group], need: Amounts) -> None:
        self.counts = [0] * len(groups)
        self.short = list(need)  # negative where there is more than enough
        self._groups = groups
        self._need = need
        for index, group in enumerate(groups):
            if group.required:
                self.take(index, group.size)

    def take(self, index: int, count: int) -> None:
        if count:
            self.counts[index] += count
            self.short = _less(self.short, self._groups[index].gives, count)

    def woken(self) -> int:
        """Sleeping nodes that we had a choice about."""
        return sum(n for n, group in zip(self.counts, self._groups, strict=True) if group.cost and not group.required)

    def _gain(self, index: int) -> float:
        parts = zip(self._groups[index].gives, self.short, self._need, strict=True)
        return sum(min(gives, short) / need for gives, short, need in parts if short > 0)

    def fill(self, indexes: list[int]) -> None:
        """Take the nodes that bring the need nearest. Gains only fall, so a stale one is renewed when it comes up."""
        groups = self._groups
        heap = [(-self._gain(index), self._order(index), index) for index in indexes]
        heapify(heap)
        while heap and max(self.short) > 0:
            stale, order, index = heappop(heap)
            if (gain := self._gain(index)) == -stale > 0:
                parts = zip(groups[index].gives, self.short, strict=True)
                fully_used = min(short // gives for gives, short in parts if gives and short > 0)
                self.take(index, min(max(1, fully_used), groups[index].size - self.counts[index]))
            if gain and self.counts[index] < groups[index].size:
                heappush(heap, (-gain, order, index))

    def _order(self, index: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
        return self._groups[index].rank, self._groups[index].cost

    def _worst_first(self) -> list[int]:
        chosen = (index for index, count in enumerate(self.counts) if count and not self._groups[index].required)
        return sorted(chosen, key=self._order, reverse=True)

    def _can_lose(self, index: int, loss: Sequence[int]) -> int:
        """How many nodes of a group can each cost us ``loss`` with the need still met."""
        limits = (-short // lost for short, lost in zip(self.short, loss, strict=True) if lost > 0)
        return min([self.counts[index], *limits])

    def drop_surplus(self) -> None:
        for index in self._worst_first():
            self.take(index, -self._can_lose(index, self._groups[index].gives))

    def exchange(self, pool: list[int]) -> None:
        groups = self._groups
        best_first = sorted((index for index in pool if self.counts[index] < groups[index].size), key=self._order)
        for worse in self._worst_first():
            for better in best_first:
                if not self.counts[worse] or self._order(better) >= self._order(worse):
                    break
                loss = _less(groups[worse].gives, groups[better].gives, 1)
                count = min(groups[better].size - self.counts[better], self._can_lose(worse, loss))
                self.take(worse, -count)
                self.take(better, count)
        self.drop_surplus()


class _Search:
    """Depth first, over how many to take of each group. The sleeping groups are settled first."""

    def __init__(self, groups: Sequence[Group], pool: list[int]) -> None:
        self._indexes = sorted(pool, key=lambda index: (not groups[index].cost, -sum(groups[index].gives)))
        self._groups = ordered = [groups[index] for index in self._indexes]
        places = range(len(ordered))
        self._richest = [
            sorted(places, key=lambda at: -ordered[at].gives[part]) for part in range(len(ordered[0].gives))
        ]
        self._budget = _SEARCH_BUDGET

    def run(self, short: Sequence[int], nodes: int, sleepers: int, start: int = 0) -> dict[int, int] | None:
        """Counts that make up ``short`` from the groups after ``start``, with no more nodes and sleeping nodes."""
        if sleepers < 0:
            return None
        if max(short) <= 0:
            return {}
        for place in range(start, len(self._groups)):
            if not self._may_reach(short, nodes, sleepers, place):
                return None
            group = self._groups[place]
            useful = max(-(-amount // gives) for amount, gives in zip(short, group.gives, strict=True) if gives)
            for count in range(min(useful, group.size, nodes, sleepers if group.cost else nodes), 0, -1):
                woken = count if group.cost else 0
                found = self.run(_less(short, group.gives, count), nodes - count, sleepers - woken, place + 1)
                if found is not None:
                    return found | {self._indexes[place]: count}
                if self._budget < 0:
                    return None
        return None

    def _may_reach(self, short: Sequence[int], nodes: int, sleepers: int, start: int) -> bool:
        """Whether each amount could be made up if it were the only one."""
        self._budget -= len(short) * len(self._groups)
        for part, amount in enumerate(short):
            nodes_left, sleepers_left = nodes, sleepers
            for place in self._richest[part]:
                if amount <= 0 or not nodes_left:
                    break
                if place >= start:
                    group = self._groups[place]
                    count = min(group.size, nodes_left, sleepers_left if group.cost else nodes_left)
                    amount -= count * group.gives[part]
                    nodes_left -= count
                    sleepers_left -= count if group.cost else 0
            if amount > 0:
                return False
        return self._budget >= 0
