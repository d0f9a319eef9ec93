"""Find nodes for one job."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from msgspec import Struct

from clues_engine.power.capacity import AWAKE_TIERS, SLEEPING_TIERS, Capacity, Tier, lowest, members
from clues_engine.power.cover import Group, cover
from clues_engine.power.eligibility import Option
from clues_engine.power.offers import Room


class Candidates(Struct):
    """Nodes with the same room, and equally near to taking a job."""

    nodes: int
    room: Room
    rank: tuple[float, ...]
    asleep: bool


# The CPUs that the queue would use of a sleeping node, given its index.
Usefulness = Callable[[int], int]


def is_simple(option: Option) -> bool:
    """Whether one node could do, and any of the allowed ones."""
    return option.ask.min_nodes == 1 and not option.counts and not option.required


def one_awake_node(capacity: Capacity, option: Option, among: int) -> int | None:
    """The fullest node that is awake, or on its way, and holds the whole job."""
    ask = option.ask
    for tier in AWAKE_TIERS:
        for room, nodes in capacity.groups(tier, among, ask.request.cpus):
            if ask.fits_alone(room):
                return lowest(nodes)
    return None


def one_sleeping_node(capacity: Capacity, option: Option, among: int, usefulness: Usefulness) -> int | None:
    """The sleeping node that holds the whole job and does the most for the queue per watt."""
    ask = option.ask
    for tier in SLEEPING_TIERS:
        groups = capacity.groups(tier, among, ask.request.cpus)
        fitting = [(lowest(nodes), room.shape) for room, nodes in groups if ask.fits_alone(room)]
        if len(fitting) == 1:
            return fitting[0][0]
        if fitting:
            return min(fitting, key=lambda each: (each[1].watts / usefulness(each[0]), each[1].cost(), each[0]))[0]
    return None


def free_now(capacity: Capacity, option: Option, among: int) -> Iterator[Candidates]:
    for tier in Tier:
        for room, nodes in capacity.groups(tier, among, option.ask.least_cpus):
            yield Candidates(nodes, room, (tier,), tier >= Tier.ASLEEP)


def when_empty(capacity: Capacity, among: int) -> Iterator[Candidates]:
    for shape, nodes in capacity.shapes.items():
        if nodes & among:
            yield Candidates(nodes & among, Room.empty(shape), (), False)


def several_nodes(option: Option, candidates: Iterable[Candidates]) -> list[int] | None:
    """Nodes that together hold the job, the best ranks first."""
    ask = option.ask
    groups, sets = [], []
    for each in candidates:
        if (offer := ask.offer(each.room)) is None:
            continue
        cost = each.room.shape.cost() if each.asleep else ()
        for nodes in _split(each.nodes, [option.required, *(nodes for nodes, _ in option.counts)]):
            gives = (1, *offer, *(bool(nodes & counted) for counted, _ in option.counts))
            groups.append(Group(nodes.bit_count(), gives, each.rank, cost, bool(nodes & option.required)))
            sets.append(nodes)
    if option.required & ~sum(sets):
        return None
    need = (ask.min_nodes, *ask.need, *(count for _, count in option.counts))
    if ask.request.contiguous:
        return _run_of_nodes(groups, sets, need, option)
    counts = cover(groups, need, ask.max_nodes)
    if counts is None:
        return None
    order = sorted((place for place, count in enumerate(counts) if count), key=lambda place: groups[place].rank)
    return [index for place in order for index in islice(members(sets[place]), counts[place])]


def _split(nodes: int, by: list[int]) -> list[int]:
    parts = [nodes]
    for other in by:
        if other:
            parts = [piece for part in parts for piece in (part & other, part & ~other) if piece]
    return parts


def _run_of_nodes(groups: list[Group], sets: list[int], need: tuple[int, ...], option: Option) -> list[int] | None:
    """The consecutive nodes that hold the job with the fewest watts woken."""
    group_of = {index: group for group, nodes in zip(groups, sets, strict=True) for index in members(nodes)}
    need = (*need, option.required.bit_count())
    # Each node's amounts, whether it is a required one, and last the watts that waking it costs.
    gives = {i: (*group.gives, group.required, group.cost[0] if group.cost else 0) for i, group in group_of.items()}
    best: tuple[float, int, int] | None = None
    total: list[float] = []
    end = 0
    for start in sorted(gives):
        if end <= start:
            end, total = start, [0] * (len(need) + 1)
        while not (met := all(have >= wanted for have, wanted in zip(total, need, strict=False))) and end in gives:
            total = [have + more for have, more in zip(total, gives[end], strict=True)]
            end += 1
        if met and end - start <= option.ask.max_nodes and (best is None or total[-1] < best[0]):
            best = (total[-1], start, end)
        total = [have - less for have, less in zip(total, gives[start], strict=True)]
    return list(range(best[1], best[2])) if best else None
