"""Following a schedule while tasks take other times than were planned, fail, and lose their hosts."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from heapq import heappop, heappush
from math import inf

import numpy as np

from clues_engine.placement.graphs.problem import Problem, Schedule, Vector

_MOMENT_S = 1e-3


class Dispatcher:
    def __init__(self, problem: Problem, schedule: Schedule) -> None:
        self._problem, self._plan = problem, schedule
        self._free = problem.cpus.copy()
        self._queues: dict[int, list[tuple[float, int]]] = defaultdict(list)  # of ready tasks, by host
        self._running: dict[int, tuple[int, float, float]] = {}  # each with its host, start and expected end
        self._failed_on: dict[int, set[int]] = defaultdict(set)
        self._shunned: dict[int | None, dict[int, float]] = defaultdict(dict)  # by task or for all: hosts, until when
        self._is_planned = np.isin(np.arange(len(self._free)), schedule.hosts)
        self._ahead: dict[int, list[int]] = defaultdict(list)  # by host, the last first
        for task in reversed(schedule.order()):
            self._ahead[schedule.hosts[task]].append(task)
        self._begun: set[int] = set()

    @property
    def waiting(self) -> list[int]:
        return [task for queue in self._queues.values() for _, task in queue]

    def add(self, task: int, host: int | None = None) -> None:
        """It is ready to run."""
        heappush(self._queues[self._plan.hosts[task] if host is None else host], (self._plan.starts[task], task))

    def drop_waiting(self) -> None:
        self._queues.clear()

    def ended(self, task: int, *, failed: bool) -> None:
        host, _, _ = self._running.pop(task)
        self._free[host] += self._problem.tasks[task].cpus
        if failed:
            self._failed_on[task].add(host)

    def shun(self, host: int, until: float, task: int | None = None) -> None:
        self._shunned[task][host] = until

    def starts(self, now: float, asleep: Collection[int], most: int) -> Iterator[tuple[int, int]]:
        """Tasks to start now, each with its host, until ``most`` are running."""
        self._move_the_homeless(now, asleep)
        for may_move in (False, True):
            for host, queue in sorted(self._queues.items(), key=lambda item: item[1][:1]):
                passed = []
                while queue and len(self._running) < most:
                    task = queue[0][1]
                    if (times := self._times(task, now))[host] == inf:
                        passed.append(heappop(queue))
                        continue
                    has_room = self._free[host] >= self._problem.tasks[task].cpus
                    target = host if has_room else self._sooner(task, host, times, now, asleep) if may_move else None
                    if target is None:
                        break
                    heappop(queue)
                    self._free[target] -= self._problem.tasks[task].cpus
                    self._running[task] = target, now, now + times[target]
                    self._begun.add(task)
                    yield task, target
                for entry in passed:
                    heappush(queue, entry)

    def _times(self, task: int, now: float) -> Vector:
        """Infinite where it is not to go now. It goes back to where it failed only if no other host is left."""
        times = self._problem.durations(task)
        for key in (None, task):
            times[[host for host, until in self._shunned.get(key, {}).items() if until > now]] = inf
        if failed_on := self._failed_on.get(task):
            elsewhere = times.copy()
            elsewhere[list(failed_on)] = inf
            return elsewhere if elsewhere.min() < inf else times
        return times

    def _move_the_homeless(self, now: float, asleep: Collection[int]) -> None:
        homeless = []
        for host, queue in self._queues.items():
            is_shunned = self._shunned[None].get(host, 0) > now
            for entry in [e for e in queue if is_shunned or e[1] in self._failed_on or e[1] in self._shunned]:
                if (times := self._times(entry[1], now))[host] == inf and times.min() < inf:
                    homeless.append((entry, host))
        if not homeless:
            return
        leaving, backlog_s = {entry for entry, _ in homeless}, np.zeros(len(self._free))
        for host, queue in self._queues.items():
            queue[:] = sorted(set(queue) - leaving)
            backlog_s[host] = sum(self._problem.mean_s[task] for _, task in queue)
        for host, _, end in self._running.values():
            backlog_s[host] += max(_MOMENT_S, end - now)
        for host in asleep:
            backlog_s[host] += self._problem.machines[host].power.boot_time_s * self._problem.cpus[host]
        for (_, task), _ in sorted(homeless):
            times = self._times(task, now)
            host = int((times + backlog_s / self._problem.cpus).argmin())
            backlog_s[host] += times[host]
            self.add(task, host)

    def _sooner(self, task: int, host: int, times: Vector, now: float, asleep: Collection[int]) -> int | None:
        """A free host of the plan on which it would end before it could on its own."""
        # A task that is overdue is taken to need as long again.
        wait_s = min(abs(end - now) for on, _, end in self._running.values() if on == host) + _MOMENT_S
        others = np.where(self._is_planned & (self._free >= self._problem.tasks[task].cpus), times, inf)
        others[list(asleep)] = inf
        return int(others.argmin()) if others.min() < wait_s + times[host] else None

    def next_needs(self, now: float, is_wanted: Collection[int]) -> dict[int, float]:
        """For each host that has tasks to come, in how many seconds the first is due, by the progress so far."""
        starts = self._plan.starts
        reached = [starts[task] + min(now, end) - start for task, (_, start, end) in self._running.items()]
        if (at := min((*reached, *(queue[0][0] for queue in self._queues.values() if queue)), default=None)) is None:
            return {}
        needs = {}
        for host, tasks in self._ahead.items():
            while tasks and (tasks[-1] in self._begun or tasks[-1] not in is_wanted):
                tasks.pop()
            if tasks and self._shunned[None].get(host, 0) <= now:
                needs[host] = starts[tasks[-1]] - at
        return needs
