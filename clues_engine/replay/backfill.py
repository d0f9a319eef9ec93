"""The queue of a scheduler that does EASY backfill. Sizes are in nodes, or in cores where jobs share nodes."""

from bisect import bisect_left, bisect_right, insort
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator, Sequence
from heapq import heapify, heappop, heapreplace
from math import inf


class Queue:
    """Waiting jobs by their numbers, which rise in order of submission.

    Jobs of one size and limit start in order, so a backfill looks at the first of each kind and not at every job.
    """

    def __init__(self, sizes: Sequence[int], limits_s: Sequence[float]) -> None:
        self._size_of, self._limit_of = sizes, limits_s
        self.jobs: OrderedDict[int, None] = OrderedDict()
        self._sizes: list[int] = []
        self._limits: dict[int, list[float]] = {}
        self._alike: dict[tuple[int, float], deque[int]] = {}

    def add(self, job: int) -> None:
        self.jobs[job] = None
        kind = size, limit_s = self._size_of[job], self._limit_of[job]
        if kind not in self._alike:
            self._alike[kind] = deque()
            if size not in self._limits:
                self._limits[size] = []
                insort(self._sizes, size)
            insort(self._limits[size], limit_s)
        self._alike[kind].append(job)

    def remove(self, job: int) -> None:
        del self.jobs[job]
        kind = size, limit_s = self._size_of[job], self._limit_of[job]
        alike = self._alike[kind]
        alike.remove(job)
        if not alike:
            del self._alike[kind]
            limits = self._limits[size]
            del limits[bisect_left(limits, limit_s)]
            if not limits:
                del self._limits[size]
                self._sizes.remove(size)

    def any_fits(self, free: int) -> bool:
        return bool(self._sizes) and self._sizes[0] <= free

    def promise(self, head: int, free: int, releases: Iterable[tuple[float, int]]) -> tuple[float, int]:
        """When a job that does not fit now is sure to, and what it will leave over.

        ``releases`` says when each running job must end and what it then frees, the earliest first.
        """
        surplus = free - self._size_of[head]
        for at, size in releases:
            surplus += size
            if surplus >= 0:
                return at, surplus
        return inf, 0

    def backfill(self, now: float, head: int, free: int, releases: Iterable[tuple[float, int]]) -> list[int]:
        """The jobs behind ``head`` that can start now without delaying it, in order. They stay in the queue."""
        promised_at, surplus = self.promise(head, free, releases)
        window_s = promised_at - now
        firsts = self._firsts(head, free, surplus, window_s)
        chosen = []
        while firsts and free:
            job, size, in_time, rest = firsts[0]
            if size > free or not (in_time or size <= surplus):
                heappop(firsts)
                continue
            chosen.append(job)
            free -= size
            surplus -= 0 if in_time else size
            if (following := next(rest, None)) is None:
                heappop(firsts)
            else:
                heapreplace(firsts, (following, size, in_time, rest))
        return chosen

    def _firsts(
        self, head: int, free: int, surplus: int, window_s: float
    ) -> list[tuple[int, int, bool, Iterator[int]]]:
        firsts = []
        for size in self._sizes:
            if size > free:
                break
            limits = self._limits[size]
            for limit_s in limits if size <= surplus else limits[: bisect_right(limits, window_s)]:
                rest = iter(self._alike[size, limit_s])
                for job in rest:
                    if job > head:
                        firsts.append((job, size, limit_s <= window_s, rest))
                        break
        heapify(firsts)
        return firsts
