"""The least energy for a queue, within the slowdown limit.

A second of turnaround is given a price in joules, and each task in turn takes the way that costs least at that price.
The price is searched for, and where the queue is short the best schedule is then annealed.
"""

from collections.abc import Sequence
from math import inf, sqrt

from msgspec.structs import replace

from clues_engine.model.energy import Steps
from clues_engine.placement.energy.annealing import anneal
from clues_engine.placement.energy.builder import AWAKE_ONLY, Builder, Way, ways_of
from clues_engine.placement.energy.order import turn
from clues_engine.placement.energy.problem import Advice, Problem, Task
from clues_engine.placement.energy.trial import Move, Trial, schedule_of

_AS_USUAL = Steps(order=False, mapping=False, frequency=False)
# Prices, as multiples of a mean task's watts. At the dearest, time is all that counts.
_CHEAPEST, _DEAREST = 1e-4, 1e3
_HALVINGS = 7
# The price of a longer queue is found on its head.
_SAMPLE = 400
_ANNEALED_UP_TO = 200


def advise(problem: Problem) -> Advice:
    usual = replace(problem, steps=_AS_USUAL)
    ways = {task.id: ways_of(problem, task) for task in problem.tasks}
    tasks = [task for task in problem.tasks if ways[task.id]]
    full_speed = {task.id: ways_of(usual, task) or ways[task.id] for task in tasks}
    reference = _greedy(usual, tasks, full_speed, inf)
    best = _search(problem, tasks, ways, full_speed, reference)
    if 0 < len(tasks) <= _ANNEALED_UP_TO and problem.steps.mapping:
        best = anneal(problem, best, reference, ways)
    return Advice(
        schedule=schedule_of(problem, best),
        reference=schedule_of(problem, reference),
        unplaceable=tuple(task.id for task in problem.tasks if not ways[task.id]),
    )


def _search(
    problem: Problem,
    tasks: Sequence[Task],
    ways: dict[str, tuple[Way, ...]],
    full_speed: dict[str, tuple[Way, ...]],
    reference: Trial,
) -> Trial:
    if not tasks:
        return reference
    allowed = 1 + problem.settings.slowdown_limit
    head = tasks[:_SAMPLE]
    head_limit_s = (
        allowed * (reference if len(head) == len(tasks) else _greedy(problem, head, full_speed, inf)).turnaround_s
    )
    usual_watts = sum(ways[task.id][0].watts for task in head) / len(head)
    low, high, ordered = _CHEAPEST * usual_watts, _DEAREST * usual_watts, _in_order(problem, head)
    trials = {}
    for _ in range(_HALVINGS):
        price = sqrt(low * high)
        trials[price] = _greedy(problem, ordered, ways, price)
        low, high = (low, price) if trials[price].turnaround_s <= head_limit_s else (price, high)
    limit_s, found = allowed * reference.turnaround_s, list(trials.values())
    if len(head) < len(tasks):
        price, ordered = min(trials, key=lambda each: trials[each].rank(head_limit_s)), _in_order(problem, tasks)
        # More tasks wait behind each than did in the sample, and each of them pays the price.
        found = [_greedy(problem, ordered, ways, price := price * len(head) / len(tasks))]
        while found[-1].turnaround_s > limit_s and price < _DEAREST * usual_watts:
            found.append(_greedy(problem, ordered, ways, price := 10 * price))
    return min([reference, *found], key=lambda trial: trial.rank(limit_s))


def _in_order(problem: Problem, tasks: Sequence[Task]) -> Sequence[Task]:
    if not problem.steps.order:
        return tasks
    kinds, most_s = [room.kind for room in problem.rooms], problem.settings.max_overtake_s
    cpus = sum(kind.nodes * kind.cpus for kind in kinds) / sum(kind.nodes for kind in kinds)

    def place(task: Task) -> tuple[int, float]:
        node_s = task.length_s * max(task.nodes * task.is_exclusive, task.cpus / cpus)
        return -task.tier, turn(task.submit_at, node_s, kinds, task.deadline - task.length_s, most_s)

    return sorted(tasks, key=place)


def _greedy(problem: Problem, tasks: Sequence[Task], ways: dict[str, tuple[Way, ...]], price: float) -> Trial:
    builder, moves, starts, ends = Builder(problem), [], [], []
    may_spare_boots = price != inf and problem.steps.mapping and any(room.asleep for room in problem.rooms)
    skips = (0, AWAKE_ONLY) if may_spare_boots else (0,)
    is_capped, nodes = problem.settings.power_cap is not None, sum(room.kind.nodes for room in problem.rooms)
    for behind, task in zip(range(len(tasks) - 1, -1, -1), tasks, strict=True):
        options = []
        for skip in skips:
            rooms, start, waste = None, 0.0, 0.0
            for way in ways[task.id]:
                if is_capped or way.parts[0][0] != rooms:
                    rooms, start = way.parts[0][0], builder.start_of(way, skip)
                    waste = builder.waste(way, skip, start) if price != inf and start != inf else 0
                if start != inf:
                    options.append((start, start + task.length_s * way.pace, waste, way, skip))
        if price == inf or not problem.steps.mapping:
            soonest = min(options, key=lambda each: each[1])
            options = [soonest] if price == inf else [e for e in options if e[3].parts[0][0] == soonest[3].parts[0][0]]
        # It waits for thriftier nodes no longer than others may pass it.
        latest = max(min(each[0] for each in options), task.submit_at + problem.settings.max_overtake_s)
        # Each second that it holds its nodes also keeps those behind it waiting.
        crowding = price * behind * max(1, task.nodes) / nodes if price != inf else 0
        best, least = options[0], (inf, inf)
        for option in options if len(options) > 1 else ():
            start, end, waste, way, _ = option
            cost = (max(0, end - task.deadline), waste + (way.watts + crowding) * (end - start) + price * end)
            if start <= latest and cost < least:
                best, least = option, cost
        start, _, _, way, skip = best
        moves.append(Move(task, way, skip))
        starts.append(start)
        ends.append(builder.lay(way, skip, start, task.length_s))
    return Trial.of(moves, starts, ends, builder.joules)
