"""What a graph is like, what a schedule costs, and which of two schedules is better."""

from math import inf
from typing import NamedTuple

from clues_engine.placement.graphs.problem import Machine, Problem, Schedule


class Traits(NamedTuple):
    """A row of the array of characteristics. Times are means over the hosts that can take a task."""

    tasks: int
    edges: int
    layers: int
    density: float  # edges, over those that so many tasks could have
    critical_path_s: float  # without communication
    work_s: float  # of one CPU


class Energy(NamedTuple):
    """What a schedule adds to the draw of hosts that have nothing to do."""

    busy_j: float  # above idle, by the share of a host's CPUs in use
    idle_j: float  # of hosts that would have slept, from their first task to their last
    boot_j: float  # and stop


class Goal(NamedTuple):
    """With a deadline, the least energy within it. With none, the earliest end."""

    deadline_s: float | None = None

    def score(self, problem: Problem, schedule: Schedule) -> tuple[float, float]:
        """Lower is better."""
        return max(schedule.makespan_s, self.deadline_s or 0), sum(energy(problem, schedule))


def traits(problem: Problem) -> list[Traits]:
    layers, paths = list[int](), list[float]()
    for edges, mean_s in zip(problem.parents, problem.mean_s, strict=True):
        layers.append(1 + max((layers[each.task] for each in edges), default=0))
        paths.append(mean_s + max((paths[each.task] for each in edges), default=0))
    rows, first = [], 0
    for graph in problem.graphs:
        count, links = len(graph.tasks), sum(len(task.needs) for task in graph.tasks)
        own = slice(first, first := first + count)
        work_s = sum(task.cpus * mean_s for task, mean_s in zip(graph.tasks, problem.mean_s[own], strict=True))
        rows.append(
            Traits(count, links, max(layers[own]), links and 2 * links / count / (count - 1), max(paths[own]), work_s)
        )
    return rows


def resting_watts(machine: Machine) -> float:
    return machine.power.off_watts if machine.sleeps else machine.power.idle_watts


def energy(problem: Problem, schedule: Schedule) -> Energy:
    uses: dict[int, list[float]] = {}
    for task, host, start, end in zip(problem.tasks, *schedule, strict=True):
        if (use := uses.get(host)) is None:
            use = uses[host] = [inf, 0, 0]
        if start < use[0]:
            use[0] = start
        if end > use[1]:
            use[1] = end
        use[2] += task.cpus * (end - start)
    busy_j = idle_j = boot_j = 0.0
    for host, (first, last, cpu_s) in uses.items():
        machine = problem.machines[host]
        busy_j += (machine.power.busy_watts - machine.power.idle_watts) * cpu_s / machine.cpus
        idle_j += (machine.power.idle_watts - resting_watts(machine)) * (last - first)
        boot_j += machine.power.cycle_joules() if machine.boots else 0
    return Energy(busy_j, idle_j, boot_j)
