"""A queue of graphs and the hosts for it, as arrays. Tasks and hosts go by their numbers."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from clues_engine.model.errors import InputError
from clues_engine.model.watts import TAURUS, PowerModel
from clues_engine.placement.graphs.graph import USUAL_TIME_S, Graph, Task, refuse_beyond_limits

Vector = NDArray[np.float64]
# For a requirement string, whether each host meets it. It raises InputError if none does.
Admits = Callable[[str], Sequence[bool]]


class Machine(Struct, frozen=True, kw_only=True):
    name: str
    cluster: str = ""
    cpus: int = 1
    speed: float = 1
    power: PowerModel = TAURUS
    sleeps: bool = False  # when nothing needs it
    boots: bool = False  # for this plan
    free_at_s: float = 0


class Link(NamedTuple):
    mb_s: float
    latency_s: float


class Edge(NamedTuple):
    task: int  # at its other end
    within_s: float  # between two hosts of a cluster
    between_s: float


class Schedule(NamedTuple):
    """The arrays of assignments and of start times, by task."""

    hosts: list[int]
    starts: list[float]
    ends: list[float]

    @property
    def makespan_s(self) -> float:
        return max(self.ends)

    def order(self) -> list[int]:
        """By start, and each task after its parents."""
        return sorted(range(len(self.hosts)), key=self.starts.__getitem__)


class Problem:
    def __init__(
        self,
        graphs: Sequence[Graph],
        machines: Sequence[Machine],
        within: Link,
        between: Link,
        admits: Admits | None = None,
    ) -> None:
        self.graphs, self.machines, self._admits = graphs, machines, admits
        self.tasks = [task for graph in graphs for task in graph.tasks]
        self.edges = sum(len(task.needs) for task in self.tasks)
        refuse_beyond_limits("the queue", len(self.tasks), self.edges)
        self.graph_of = [number for number, graph in enumerate(graphs) for _ in graph.tasks]
        clusters = {name: number for number, name in enumerate(dict.fromkeys(each.cluster for each in machines))}
        self.cluster_of = [clusters[each.cluster] for each in machines]
        self.clusters = np.array(self.cluster_of)
        self.cpus = np.array([each.cpus for each in machines])
        self.speeds = np.array([each.speed for each in machines], dtype=float)
        self.free_at = np.array([each.free_at_s for each in machines], dtype=float)
        self._named: dict[str, list[int]] = {}
        for number, machine in enumerate(machines):
            self._named.setdefault(machine.cluster, []).append(number)
        self._hosts = {each.name: [number] for number, each in enumerate(machines)}
        self._barred: dict[tuple[str, int], Vector] = {}
        self.parents: list[list[Edge]] = []
        self.children: list[list[Edge]] = [[] for _ in self.tasks]
        for graph in graphs:
            self._connect(graph, within, between)
        self.mean_s, self.least_s = self._summaries()
        pairs = len(machines) * (len(machines) - 1)
        near = sum(size * (size - 1) for size in Counter(self.cluster_of).values())
        self._shares = (near / pairs, 1 - near / pairs) if pairs else (0, 0)

    def _connect(self, graph: Graph, within: Link, between: Link) -> None:
        numbers = {task.id: number for number, task in enumerate(graph.tasks, len(self.parents))}
        for task in graph.tasks:
            self.parents.append([])
            for parent, size_mb in task.needs.items():
                costs = within.latency_s + size_mb / within.mb_s, between.latency_s + size_mb / between.mb_s
                self.parents[-1].append(Edge(numbers[parent], *costs))
                self.children[numbers[parent]].append(Edge(numbers[task.id], *costs))

    def _summaries(self) -> tuple[list[float], list[float]]:
        means, least = [], []
        for number, task in enumerate(self.tasks):
            try:
                times = self.durations(number)
                if not len(times := times[times < inf]):
                    raise InputError(self._why_not(task))
            except InputError as error:
                name = self.graphs[self.graph_of[number]].name
                refusal = InputError(f"{name}: task {task.id!r} fits nowhere: {error}")
                refusal.excerpt = error.excerpt
                raise refusal from None
            means.append(float(times.sum()) / len(times))
            least.append(float(times.min()))
        return means, least

    def _why_not(self, task: Task) -> str:
        if (most := self.cpus[self._barred_for(task.requirement, 1) == 0].max()) < task.cpus:
            which = "that meets its requirement " if task.requirement else ""
            return f"it needs {task.cpus} CPUs, and no host {which}has more than {most}; see clues_cpus"
        return "none of the hosts in its `times` can take it; give it a `time` for the others"

    def _barred_for(self, requirement: str, cpus: int) -> Vector:
        if (barred := self._barred.get((requirement, cpus))) is None:
            admitted = np.array(self._admits(requirement)) if self._admits and requirement else True
            barred = self._barred[requirement, cpus] = np.where(admitted & (self.cpus >= cpus), 0.0, inf)
        return barred

    def durations(self, number: int) -> Vector:
        """On each host; infinite where it cannot run."""
        task = self.tasks[number]
        usual = task.time_s if task.time_s is not None else inf if task.times_s else USUAL_TIME_S
        times: Vector = usual / self.speeds
        for names in (self._named, self._hosts) if task.times_s else ():
            for name, seconds in task.times_s.items():
                times[names.get(name, [])] = seconds
        return times + self._barred_for(task.requirement, task.cpus)

    def mean_transfer_s(self, edge: Edge) -> float:
        """Over all pairs of different hosts."""
        return edge.within_s * self._shares[0] + edge.between_s * self._shares[1]

    def transfer_s(self, edge: Edge, source: int, target: int) -> float:
        if source == target:
            return 0
        return edge.within_s if self.cluster_of[source] == self.cluster_of[target] else edge.between_s
