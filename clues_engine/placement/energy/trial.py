"""A schedule while it is searched for."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple, Self

from clues_engine.placement.energy.builder import Builder, Way
from clues_engine.placement.energy.problem import Placement, Problem, Schedule, Seat, Task

_SLACK = 1e-9


class Move(NamedTuple):
    task: Task
    way: Way
    skip: int


class Trial(NamedTuple):
    moves: Sequence[Move]
    starts: Sequence[float]
    ends: Sequence[float]
    joules: float
    turnaround_s: float
    lateness_s: float

    @classmethod
    def of(cls, moves: Sequence[Move], starts: Sequence[float], ends: Sequence[float], joules: float) -> Self:
        lateness_s = sum(
            [end - move.task.deadline for move, end in zip(moves, ends, strict=True) if end > move.task.deadline]
        )
        return cls(moves, starts, ends, joules, sum(ends), lateness_s)

    def rank(self, limit_s: float) -> tuple[float, float, float]:
        """Deadlines come first, then the slowdown limit, then energy."""
        return self.lateness_s, max(0, self.turnaround_s - limit_s * (1 + _SLACK)), self.joules


def tried(problem: Problem, moves: Sequence[Move]) -> Trial | None:
    """None if a move passes over nodes that it cannot do without."""
    builder, starts, ends = Builder(problem), [], []
    for task, way, skip in moves:
        if (start := builder.start_of(way, skip)) == inf:
            return None
        starts.append(start)
        ends.append(builder.lay(way, skip, start, task.length_s))
    return Trial.of(moves, starts, ends, builder.joules)


def schedule_of(problem: Problem, trial: Trial) -> Schedule:
    names = [room.kind.name for room in problem.rooms]
    placements = tuple(
        Placement(
            task, tuple([Seat(names[room], cpus, gear.mhz) for room, cpus, gear in way.parts]), start, end, way.stretch
        )
        for (task, way, _), start, end in zip(trial.moves, trial.starts, trial.ends, strict=True)
    )
    late = tuple(each.task.id for each in placements if each.end > each.task.deadline)
    return Schedule(placements=placements, joules=trial.joules, turnaround_s=trial.turnaround_s, late=late)
