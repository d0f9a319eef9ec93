"""When hosts have CPUs free."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from math import inf

import numpy as np

from clues_engine.placement.graphs.problem import Machine, Problem, Vector


class Timeline:
    """One host. From ``times[i]`` until the next, ``free[i]`` of its CPUs are."""

    __slots__ = ("free", "times")

    def __init__(self, machine: Machine) -> None:
        self.times, self.free = [machine.free_at_s, inf], [machine.cpus, 0]

    def earliest(self, ready_s: float, length_s: float, cpus: int) -> float:
        times, free = self.times, self.free
        start = ready_s if ready_s > times[0] else times[0]
        at = bisect_right(times, start) - 1
        while length_s:
            at += 1
            if free[at - 1] < cpus:
                start = times[at]
            elif start + length_s <= times[at]:
                break
        return start

    def book(self, start: float, end: float, cpus: int) -> range:
        """Returns the stretches that it took from."""
        times, free = self.times, self.free
        if times[first := bisect_left(times, start)] != start:
            times.insert(first, start)
            free.insert(first, free[first - 1])
        if times[last := bisect_left(times, end, first)] != end:
            times.insert(last, end)
            free.insert(last, free[last - 1])
        for at in (taken := range(first, last)):
            free[at] -= cpus
        return taken


class _Windows:
    """On all hosts, the longest stretches in which a task of one width has room. They are searched all at once."""

    def __init__(self, problem: Problem, shortest_s: float) -> None:
        count = self._count = len(problem.machines)
        self._hosts, self._begins, self._ends = np.arange(count), problem.free_at.copy(), np.full(count, inf)
        self._own = [[host] for host in range(count)]  # in order of time
        self._shortest_s = shortest_s

    def best(self, ready: Vector, durations: Vector) -> tuple[int, float]:
        hosts = self._hosts[: self._count]
        starts = np.maximum(self._begins[: self._count], ready[hosts])
        ends = starts + durations[hosts]
        ends[ends > self._ends[: self._count]] = inf
        # Among equals the first host is taken, which leaves the others asleep.
        ties = (ends == ends.min()).nonzero()[0]
        window = ties[hosts[ties].argmin()]
        return int(hosts[window]), float(starts[window])

    def cut(self, host: int, start: float, end: float) -> None:
        own = self._own[host]
        at = bisect_right(own, start, key=self._begins.__getitem__) - 1
        if at < 0 or self._ends[window := own[at]] < end:
            return
        begin, self._begins[window] = self._begins[window], end
        if start > begin and begin + self._shortest_s <= start:
            if self._count == len(self._hosts):
                self._hosts = np.tile(self._hosts, 2)
                self._begins, self._ends = np.tile(self._begins, 2), np.tile(self._ends, 2)
            self._hosts[self._count], self._begins[self._count], self._ends[self._count] = host, begin, start
            own.insert(at, self._count)
            self._count += 1


class Board:
    """All hosts."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._timelines = problem, [Timeline(each) for each in problem.machines]
        shortest_s = min(filter(None, problem.least_s), default=0)
        self._windows = {cpus: _Windows(problem, shortest_s) for cpus in {task.cpus for task in problem.tasks}}

    def best(self, ready: Vector, durations: Vector, cpus: int) -> tuple[int, float]:
        """The host on which it would end first, and its start there. A gap between other tasks will do."""
        host, start = self._windows[cpus].best(ready, durations)
        if not durations.all():
            # What takes no time needs no room.
            instants = np.where(durations == 0, np.maximum(ready, self._problem.free_at), inf)
            if instants.min() <= start + durations[host]:
                return int(instants.argmin()), float(instants.min())
        return host, start

    def book(self, host: int, start: float, end: float, cpus: int) -> None:
        line = self._timelines[host]
        for at in line.book(start, end, cpus):
            for windows in self._too_wide(line.free[at], cpus):
                windows.cut(host, line.times[at], line.times[at + 1])

    def _too_wide(self, free: int, taken: int) -> Iterable[_Windows]:
        return (windows for width, windows in self._windows.items() if free < width <= free + taken)
