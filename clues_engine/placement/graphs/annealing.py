"""Improving a schedule by small changes to its assignments and its order."""

from functools import lru_cache
from math import inf, log

from clues_engine.placement.chance import Chance
from clues_engine.placement.graphs.measures import Goal, energy
from clues_engine.placement.graphs.problem import Problem, Schedule
from clues_engine.placement.graphs.timeline import Timeline

# Of the cost, over the number of tasks: how much worse a change may be at first, and still be kept.
_HEAT = 0.4
_ROUNDS = 3
_LATENESS_WEIGHT, _CROWD_WEIGHT = 5, 0.1
_SLACK_S = 1e-9
_KEPT_TIMES = 20_000_000


class Annealer:
    def __init__(self, problem: Problem, goal: Goal, chance: Chance) -> None:
        self._problem, self._goal, self._chance = problem, goal, chance
        self._durations = lru_cache(_KEPT_TIMES // len(problem.machines))(lambda task: problem.durations(task).data)
        self._cpus = [task.cpus for task in problem.tasks]

    def improve(self, best: Schedule, steps: int) -> Schedule:
        """Each round starts from the best so far, and cooler than the last."""
        best_score = self._goal.score(self._problem, best)
        for heat in (_HEAT / 4**each / len(best.hosts) for each in range(_ROUNDS)):
            now, order, cost = best, best.order(), self._cost(best)
            critical = self._critical(now)
            for left in range(steps // _ROUNDS, 0, -1):
                new_order, hosts = self._changed(order, now.hosts, critical)
                new = self._timed(new_order, hosts)
                allowed = -heat * left * _ROUNDS / steps * log(1 - self._chance.random())
                if (new_cost := self._cost(new)) <= cost * (1 + allowed):
                    now, order, cost, critical = new, new_order, new_cost, self._critical(new)
                    if new.makespan_s <= best_score[0] and (score := self._goal.score(self._problem, new)) < best_score:
                        best, best_score = new, score
        return best

    def _cost(self, schedule: Schedule) -> float:
        """Unlike the score it has slopes: most changes leave the last end where it was."""
        if deadline_s := self._goal.deadline_s:
            late = max(0, schedule.makespan_s / deadline_s - 1)
            return (1 + sum(energy(self._problem, schedule))) * (1 + _LATENESS_WEIGHT * late)
        return schedule.makespan_s + _CROWD_WEIGHT * sum(schedule.ends) / len(schedule.ends)

    def _timed(self, order: list[int], hosts: list[int]) -> Schedule:
        problem, lines = self._problem, dict[int, Timeline]()
        cluster_of, starts, ends = problem.cluster_of, [0.0] * len(hosts), [0.0] * len(hosts)
        for task in order:
            host, ready = hosts[task], 0.0
            for parent, within_s, between_s in problem.parents[task]:
                arrival, source = ends[parent], hosts[parent]
                if source != host:
                    arrival += within_s if cluster_of[source] == cluster_of[host] else between_s
                if arrival > ready:
                    ready = arrival
            line = lines.get(host) or lines.setdefault(host, Timeline(problem.machines[host]))
            length_s, cpus = self._durations(task)[host], self._cpus[task]
            start = starts[task] = line.earliest(ready, length_s, cpus)
            end = ends[task] = start + length_s
            line.book(start, end, cpus)
        return Schedule(hosts, starts, ends)

    def _critical(self, schedule: Schedule) -> list[int]:
        """The last task to end, what that waited for, and so on back."""
        hosts, starts, ends = schedule
        ending = {(hosts[task], end): task for task, end in enumerate(ends) if end > starts[task]}
        chain, task = [], ends.index(max(ends))
        while True:
            chain.append(task)
            for edge in self._problem.parents[task]:
                transfer_s = self._problem.transfer_s(edge, hosts[edge.task], hosts[task])
                if ends[edge.task] + transfer_s >= starts[task] - _SLACK_S:
                    task = edge.task
                    break
            else:
                if (before := ending.get((hosts[task], starts[task]))) is None:
                    return chain
                task = before

    def _changed(self, order: list[int], hosts: list[int], critical: list[int]) -> tuple[list[int], list[int]]:
        chance, problem, hosts = self._chance, self._problem, hosts.copy()
        task, kind = chance.choice(critical if chance.random() < 0.5 else order), chance.random()
        source, target = hosts[task], chance.below(len(problem.machines))
        near = [each.task for each in (*problem.parents[task], *problem.children[task])] or order
        if kind < 0.2:
            return self._shifted(order, task), hosts
        if kind < 0.45:
            other = order[(order.index(task) + chance.below(21) - 10) % len(order)]
            moves = {task: hosts[other], other: source}
        elif kind < 0.6:
            moves = {task: hosts[chance.choice(near)]}
        elif kind < 0.7:
            moves = dict.fromkeys((task, chance.choice(near)), target)
        elif kind < 0.75:
            # Two hosts change places. For energy, one may be emptied into the other.
            back = target if self._goal.deadline_s and chance.random() < 0.5 else source
            moves = {t: target if h == source else back for t, h in enumerate(hosts) if h in (source, target)}
        else:
            moves = {task: target}
        for moved, host in moves.items():
            if self._durations(moved)[host] < inf:
                hosts[moved] = host
        return (self._shifted(order, task) if chance.random() < 0.3 else order), hosts

    def _shifted(self, order: list[int], task: int) -> list[int]:
        """With the task somewhere else between its last parent and its first child."""
        others = [each for each in order if each != task]
        places = {each: place for place, each in enumerate(others)}
        first = max((places[each.task] + 1 for each in self._problem.parents[task]), default=0)
        last = min((places[each.task] for each in self._problem.children[task]), default=len(others))
        others.insert(first + self._chance.below(last - first + 1), task)
        return others
