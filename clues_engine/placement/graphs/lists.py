"""List scheduling: HEFT and CPOP (Topcuoglu, Hariri and Wu, 2002)."""

from collections.abc import Callable, Iterable, Sequence
from heapq import heapify, heappop, heappush
from math import inf

import numpy as np

from clues_engine.placement.graphs.problem import Problem, Schedule, Vector
from clues_engine.placement.graphs.timeline import Board

# For a task: 0 on the hosts that it is to keep to, and infinite on the others. It leaves them only if it fits on none.
Confinement = Callable[[int], Vector | None]
# Ranks that differ only by rounding are equal.
_DIGITS = 9


def upward_ranks(problem: Problem, weights: Sequence[float]) -> list[float]:
    """The longest way from each task's start to its graph's end."""
    ranks = list(weights)
    for task in reversed(range(len(ranks))):
        ranks[task] += max((problem.mean_transfer_s(e) + ranks[e.task] for e in problem.children[task]), default=0)
    return ranks


def by_rank(ranks: Sequence[float]) -> list[int]:
    return sorted(range(len(ranks)), key=lambda task: -round(ranks[task], _DIGITS))


def place(problem: Problem, order: Iterable[int], confinement: Confinement = lambda _: None) -> Schedule:
    """Each task in turn goes where it ends first."""
    count, board = len(problem.tasks), Board(problem)
    hosts, starts, ends = [0] * count, [0.0] * count, [0.0] * count
    for task in order:
        ready = np.zeros(len(problem.machines))
        for parent, within_s, between_s in problem.parents[task]:
            source, sent = hosts[parent], ends[parent]
            arrivals = np.where(problem.clusters == problem.cluster_of[source], sent + within_s, sent + between_s)
            arrivals[source] = sent
            np.maximum(ready, arrivals, out=ready)
        durations, cpus = problem.durations(task), problem.tasks[task].cpus
        if (barred := confinement(task)) is not None and (confined := durations + barred).min() < inf:
            durations = confined
        host, start = board.best(ready, durations, cpus)
        hosts[task], starts[task], ends[task] = host, start, start + float(durations[host])
        board.book(host, start, ends[task], cpus)
    return Schedule(hosts, starts, ends)


def heft(problem: Problem) -> Schedule:
    return place(problem, by_rank(upward_ranks(problem, problem.mean_s)))


def cpop(problem: Problem) -> Schedule:
    """The critical path stays on the one host that runs it fastest."""
    down: list[float] = []
    for edges in problem.parents:
        down.append(max((down[e.task] + problem.mean_s[e.task] + problem.mean_transfer_s(e) for e in edges), default=0))
    up = upward_ranks(problem, problem.mean_s)
    priorities = [round(a + b, _DIGITS) for a, b in zip(up, down, strict=True)]
    path = [max((task for task, edges in enumerate(problem.parents) if not edges), key=priorities.__getitem__)]
    while edges := problem.children[path[-1]]:
        path.append(max(edges, key=lambda edge: problem.mean_transfer_s(edge) + up[edge.task]).task)
    misfits, total_s = np.zeros(len(problem.machines)), problem.free_at.copy()
    for durations in map(problem.durations, path):
        misfits += durations == inf
        total_s += np.where(durations == inf, 0, durations)
    barred = np.full(len(problem.machines), inf)
    barred[np.lexsort((total_s, misfits))[0]] = 0
    return place(problem, _by_priority(problem, priorities), dict.fromkeys(path, barred).get)


def _by_priority(problem: Problem, priorities: Sequence[float]) -> Iterable[int]:
    waits_for = list(map(len, problem.parents))
    ready = [(-priorities[task], task) for task, count in enumerate(waits_for) if not count]
    heapify(ready)
    while ready:
        yield (task := heappop(ready)[1])
        for child, _, _ in problem.children[task]:
            waits_for[child] -= 1
            if not waits_for[child]:
                heappush(ready, (-priorities[child], child))
