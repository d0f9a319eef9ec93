"""A task graph, checked and in an order in which it can run."""

from collections.abc import Sequence

from msgspec import Struct

from clues_engine.model.errors import InputError

MAX_TASKS, MAX_EDGES = 100_000, 2_000_000
USUAL_TIME_S = 60
_NAMED_IN_A_CYCLE = 20


class Task(Struct, frozen=True, kw_only=True):
    id: str
    command: tuple[str, ...] = ()
    needs: dict[str, float] = {}  # its parents, each with the MB that it sends
    time_s: float | None = None  # on a host whose factor is 1
    times_s: dict[str, float] = {}  # by host or cluster, as they are; with no time_s, it runs on these alone
    cpus: int = 1
    requirement: str = ""


class Graph(Struct, frozen=True):
    name: str
    tasks: tuple[Task, ...]  # each after its parents


def refuse_beyond_limits(name: str, tasks: int, edges: int = 0) -> None:
    for count, most, what in ((tasks, MAX_TASKS, "tasks"), (edges, MAX_EDGES, "dependencies")):
        if count > most:
            raise InputError(f"{name} has more than {most:,} {what}, which is the limit; split it")


def graph_of(name: str, tasks: Sequence[Task]) -> Graph:
    if not tasks:
        raise InputError(f"{name} has no tasks")
    refuse_beyond_limits(name, len(tasks), sum(len(each.needs) for each in tasks))
    places: dict[str, int] = {}
    for place, task in enumerate(tasks):
        if places.setdefault(task.id, place) != place:
            raise InputError(f"{name}: two tasks have the id {task.id!r}; give each its own")
    for task in tasks:
        for parent in task.needs:
            if parent not in places:
                raise InputError(f"{name}: task {task.id!r} needs {parent!r}, and there is no such task")
    edges = [(places[parent], place) for place, task in enumerate(tasks) for parent in task.needs]
    if all(parent < child for parent, child in edges):
        return Graph(name, tuple(tasks))
    return Graph(name, tuple(tasks[place] for place in _sorted(name, tasks, edges)))


def _sorted(name: str, tasks: Sequence[Task], edges: list[tuple[int, int]]) -> list[int]:
    import networkx

    net = networkx.DiGraph()
    net.add_nodes_from(range(len(tasks)))
    net.add_edges_from(edges)
    try:
        return list(networkx.lexicographical_topological_sort(net))
    except networkx.NetworkXUnfeasible:
        # A search of the whole graph for a cycle can take quadratic time. Within a knot, any walk finds one.
        knots = (each for each in networkx.strongly_connected_components(net) if len(each) > 1)
        knot = next(knots, None) or {next(networkx.nodes_with_selfloops(net))}
    walk, at = dict[int, int](), min(knot)
    while at not in walk:
        walk[at] = len(walk)
        at = next(each for each in net.predecessors(at) if each in knot)
    ids = [tasks[each].id for each in list(walk)[walk[at] :]]
    rest = [f"{len(ids) - _NAMED_IN_A_CYCLE:,} more"] if len(ids) > _NAMED_IN_A_CYCLE else []
    chain = ", which needs ".join([*ids[1:_NAMED_IN_A_CYCLE], *rest, ids[0]])
    raise InputError(f"{name} has a cycle: {ids[0]} needs {chain}; remove one of these dependencies")
