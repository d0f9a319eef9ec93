"""Our reconstruction of Velarde Martínez's Array Method.

The arrays are those of resources (Problem), of characteristics (Traits), and of assignments and start times (Schedule).
The search that fills the last two is our own. It starts from HEFT, and keeps only what is better.
"""

from collections.abc import Collection, Iterator, Sequence
from math import inf

import numpy as np

from clues_engine.placement.chance import Chance
from clues_engine.placement.graphs.annealing import Annealer
from clues_engine.placement.graphs.lists import Confinement, by_rank, cpop, place, upward_ranks
from clues_engine.placement.graphs.measures import Goal, Traits, resting_watts, traits
from clues_engine.placement.graphs.problem import Problem, Schedule

# Effort is counted in tasks timed on a given host. To choose the host as well costs several times as much.
_USUAL_WORK, _CHOICE_COST, _EDGE_COST = 700_000, 8, 0.1
_HOSTS_FOR_A_TIMING = 400  # among which to choose
_SHARE_FOR_LISTS = 0.35
_MOST_LISTS, _MOST_STEPS = 10, 1200  # for each task
_FEWEST_STEPS = 30


def array(
    problem: Problem, *, for_energy: bool = False, deadline_s: float | None = None, seed: int = 0, effort: float = 1
) -> Schedule:
    """For energy with no deadline, it ends no later than HEFT."""
    order = by_rank(upward_ranks(problem, problem.mean_s))
    first, chance, count = place(problem, order), Chance(seed), len(problem.tasks)
    goal = Goal((deadline_s or first.makespan_s) if for_energy else None)
    timings = effort * _USUAL_WORK / (count + _EDGE_COST * problem.edges)
    choice_cost = _CHOICE_COST + len(problem.machines) // _HOSTS_FOR_A_TIMING
    lists = int(min(timings * _SHARE_FOR_LISTS / choice_cost, effort * _MOST_LISTS * count))
    search = _Search(problem, goal, order, first)
    for confinement in _homes(problem, traits(problem), both=lists > 2):
        search.consider(place(problem, order, confinement), confinement)
    if lists > 1:
        search.consider(cpop(problem), search.confinement)
    if goal.deadline_s:
        search.shrink(goal.deadline_s)
    search.reorder(lists - 3, chance)
    steps = int(min(timings * (1 - _SHARE_FOR_LISTS), effort * _MOST_STEPS * count))
    return Annealer(problem, goal, chance).improve(search.best, steps) if steps >= _FEWEST_STEPS else search.best


class _Search:
    """Whole schedules, each made as HEFT would, but in another order or on fewer hosts."""

    def __init__(self, problem: Problem, goal: Goal, order: list[int], first: Schedule) -> None:
        self._problem, self._goal, self._order = problem, goal, order
        self.best, self._score = first, goal.score(problem, first)
        self.confinement: Confinement = lambda _: None

    def consider(self, schedule: Schedule, confinement: Confinement) -> bool:
        if is_kept := (score := self._goal.score(self._problem, schedule)) <= self._score:
            self.best, self._score, self.confinement = schedule, score, confinement
        return is_kept

    def shrink(self, deadline_s: float) -> None:
        """Bisect for the fewest hosts that meet the deadline, taking first those that do the work for least."""
        problem = self._problem
        work_s = sum(task.cpus * mean_s for task, mean_s in zip(problem.tasks, problem.mean_s, strict=True))
        busy_s = min(deadline_s, work_s) or 1
        joules = [
            (each.power.busy_watts - resting_watts(each)) * busy_s + each.boots * each.power.cycle_joules()
            for each in problem.machines
        ]
        thrifty = np.lexsort((problem.clusters, np.array(joules) / (problem.cpus * problem.speeds)))
        too_few, enough = 0, len(thrifty)
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            barred = np.full(len(thrifty), inf)
            barred[thrifty[:middle]] = 0
            confinement = dict.fromkeys(self._order, barred).get
            self.consider(schedule := place(problem, self._order, confinement), confinement)
            too_few, enough = (too_few, middle) if schedule.makespan_s <= deadline_s else (middle, enough)

    def reorder(self, times: int, chance: Chance) -> None:
        """Ranks come from mean times, which no host has. Climb through others."""
        weights = self._problem.mean_s
        for _ in range(times):
            share, spread = chance.choice((0.1, 0.3, 1)), chance.choice((1.2, 2, 4))
            tried = [
                each * spread ** (2 * chance.random() - 1) if chance.random() < share else each for each in weights
            ]
            order = by_rank(upward_ranks(self._problem, tried))
            if self.consider(place(self._problem, order, self.confinement), self.confinement):
                weights = tried


def _homes(problem: Problem, rows: Sequence[Traits], *, both: bool) -> Iterator[Confinement]:
    """Each graph within one cluster; then only the denser and deeper half, which would lose most by being spread."""
    if problem.clusters.any() and problem.edges:
        graphs = sorted(range(len(rows)), key=lambda graph: -rows[graph].density * rows[graph].layers)
        yield _at_home(problem, rows, graphs)
        if both and len(graphs) > 1:
            yield _at_home(problem, rows, graphs[: len(graphs) // 2])


def _at_home(problem: Problem, rows: Sequence[Traits], graphs: Collection[int]) -> Confinement:
    """The largest graph chooses first, and takes the cluster in which it can expect to end first."""
    speeds = problem.speeds * (1 / problem.speeds).mean()  # against the host that mean times are for
    capacities = np.bincount(problem.clusters, problem.cpus * speeds)
    members = [problem.clusters == cluster for cluster in range(len(capacities))]
    fastest = np.array([speeds[each].max() for each in members])
    free_at = np.array([problem.free_at[each].min() for each in members])
    barred, loads, homes = [np.where(each, 0.0, inf) for each in members], np.zeros(len(members)), {}
    for graph in sorted(graphs, key=lambda graph: -rows[graph].work_s):
        row = rows[graph]
        alone_s = np.maximum(row.critical_path_s / fastest, row.work_s / capacities)
        home = int((free_at + loads / capacities + alone_s).argmin())
        loads[home] += row.work_s
        homes[graph] = barred[home]
    return lambda task: homes.get(problem.graph_of[task])
