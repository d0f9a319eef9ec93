"""Improving a short schedule by simulated annealing over its order, nodes and frequencies."""

from collections.abc import Mapping, Sequence
from math import exp

from clues_engine.placement.chance import Chance
from clues_engine.placement.energy.builder import AWAKE_ONLY, Way
from clues_engine.placement.energy.problem import Problem
from clues_engine.placement.energy.trial import Move, Trial, tried

# Tasks laid, over the whole search: about a CPU second.
_EFFORT = 120_000
_STEPS_FOR_EACH = 3000
_ROUND = 1000
# Temperatures, as shares of a mean task's energy.
_HOT, _COLD = 0.3, 0.005
_SKIPS = (0, 0, 0, AWAKE_ONLY, 1, 2)


def anneal(problem: Problem, start: Trial, reference: Trial, ways: Mapping[str, Sequence[Way]]) -> Trial:
    count, chance, best = len(start.moves), Chance(), start
    limit_s = (1 + problem.settings.slowdown_limit) * reference.turnaround_s
    latest = {move.task.id: move.task.submit_at + problem.settings.max_overtake_s for move in start.moves}
    for known in (start, reference):
        latest |= {m.task.id: max(at, latest[m.task.id]) for m, at in zip(known.moves, known.starts, strict=True)}

    def cost(trial: Trial, strictness: float) -> float:
        """A schedule beyond the limits may be passed through."""
        lateness_s, excess_s, joules = trial.rank(limit_s)
        return joules + strictness * reference.joules * (3 * lateness_s + excess_s) / limit_s

    steps = min(_EFFORT // count, _STEPS_FOR_EACH * count)
    for done in range(0, steps, _ROUND):
        current, length = best if done % (2 * _ROUND) else start, min(_ROUND, steps - done)
        strictness = (0.5, 2, 8)[done // _ROUND % 3]
        for step in range(length):
            trial = tried(problem, _neighbour(current.moves, ways, chance, may_reorder=problem.steps.order))
            if not trial or any(at > latest[m.task.id] for m, at in zip(trial.moves, trial.starts, strict=True)):
                continue
            heat = reference.joules / count**2 * 4 * _HOT * (_COLD / _HOT) ** (step / length)
            rise = cost(trial, strictness) - cost(current, strictness)
            if rise <= 0 or (heat and chance.random() < exp(-rise / heat)):
                current = trial
            if trial.rank(limit_s) < best.rank(limit_s):
                best = trial
    return best


def _neighbour(
    moves: Sequence[Move], ways: Mapping[str, Sequence[Way]], chance: Chance, *, may_reorder: bool
) -> list[Move]:
    changed = list(moves)
    for _ in range(1 + (chance.random() < 0.4)):
        here, there = chance.below(len(changed)), chance.below(len(changed))
        task, way, skip = changed[here]
        kind = chance.random()
        if kind < 0.35 and may_reorder:
            if all(each.task.tier == task.tier for each in changed[min(here, there) : max(here, there) + 1]):
                changed.insert(there, changed.pop(here))
        elif kind < 0.85:
            changed[here] = Move(task, chance.choice(ways[task.id]), skip if chance.random() < 0.5 else 0)
        else:
            changed[here] = Move(task, way, chance.choice(_SKIPS))
    return changed
