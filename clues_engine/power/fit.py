"""Find nodes for one job."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from msgspec import Struct

from clues_engine.power.bits import in_runs, lowest, members
from clues_engine.power.capacity import AWAKE_TIERS, SLEEPING_TIERS, Capacity, Tier
from clues_engine.power.cover import Group, cover
from clues_engine.power.eligibility import Option
from clues_engine.power.rooms import Room

# Nodes, in the scheduler's order, that are weighed at first for a job that needs consecutive ones.
_FIRST_STRETCH = 128
# Of partly used nodes the emptiest are weighed: as many kinds as the job may have nodes, and so many more.
_SPARE_CHOICES = 16


class Candidates(Struct):
    """Nodes with the same room, and equally near to taking a job."""

    nodes: int
    room: Room
    rank: tuple[float, ...]
    asleep: bool
    by_wear: Sequence[int] = ()


# The CPUs that the queue would use of a sleeping node, given its index.
Usefulness = Callable[[int], int]


def now(capacity: Capacity, option: Option, among: int, usefulness: Usefulness) -> list[int] | None:
    """Nodes on which the job could start as soon as they are awake."""
    ask = option.ask
    # What the largest nodes cannot bring falls to each of the others.
    least_cpus = max(ask.least_cpus, ask.need[1] - (ask.max_nodes - 1) * capacity.most_cpus)
    among &= capacity.stocked(ask.least_memory_mb(least_cpus), ask.least_gres())
    if ask.exclusive:
        among &= capacity.unused
    if ask.request.contiguous:
        among = in_runs(among, ask.min_nodes)
    if not among:
        return None
    if option.is_simple:
        if (index := _one_awake_node(capacity, option, among)) is not None:
            return [index]
        if ask.max_nodes == 1:
            index = _one_sleeping_node(capacity, option, among, usefulness)
            return None if index is None else [index]
    if option.required & ~among or capacity.free_cpus(among, least_cpus) < max(ask.need[1], ask.min_nodes * least_cpus):
        return None

    def free(tiers: Iterable[Tier], among: int) -> Iterator[Candidates]:
        for tier in tiers:
            groups = capacity.groups(tier, among, least_cpus, fullest_first=False)
            any_will_do = tier < Tier.ASLEEP and not (option.required or option.counts or ask.request.contiguous)
            most = min(_SPARE_CHOICES + ask.max_nodes, len(capacity.names)) if any_will_do else None
            for room, nodes in islice((each for each in groups if ask.offer(each[0])), most):
                yield Candidates(
                    nodes, room, (tier,), tier >= Tier.ASLEEP, capacity.by_wear if tier >= Tier.ASLEEP else ()
                )

    if ask.request.contiguous:
        return _consecutive(option, among, among & capacity.in_tiers(AWAKE_TIERS), free)
    nodes = _from_the_first_that_do(option, free(AWAKE_TIERS, among), free(SLEEPING_TIERS, among))
    if nodes and len(nodes) == 1 and option.is_simple:
        index = _one_sleeping_node(capacity, option, among, usefulness)
        return nodes if index is None else [index]
    return nodes


def is_possible(capacity: Capacity, option: Option, among: int) -> bool:
    """Whether ``ever`` would find nodes. Most jobs that wait can do with one kind, which is far quicker to see."""
    ask = option.ask
    for room, nodes in () if option.counts or option.required else capacity.when_empty:
        if (nodes := nodes & among) and (offer := ask.offer(room)):
            count = max(ask.min_nodes, *[-(-need // gives) for need, gives in zip(ask.need, offer, strict=True)])
            if (
                count <= ask.max_nodes
                and (in_runs(nodes, count) if ask.request.contiguous else nodes).bit_count() >= count
            ):
                return True
    return ever(capacity, option, among) is not None


def ever(capacity: Capacity, option: Option, among: int) -> list[int] | None:
    """Nodes that would hold the job if they were empty."""
    shapes = ((nodes & among, room) for room, nodes in capacity.when_empty if nodes & among)
    return _from_the_first_that_do(option, (Candidates(nodes, room, (), False) for nodes, room in shapes), ())


def _one_awake_node(capacity: Capacity, option: Option, among: int) -> int | None:
    """The fullest node that is awake, or on its way, and holds the whole job."""
    ask = option.ask
    least_cpus = max(ask.least_cpus, ask.need[1])
    if ask.max_nodes > 1:
        among &= capacity.stocked(ask.least_memory_mb(least_cpus), ())
    for tier in AWAKE_TIERS:
        for room, nodes in capacity.groups(tier, among, least_cpus):
            if ask.fits_alone(room):
                return lowest(nodes)
    return None


def _one_sleeping_node(capacity: Capacity, option: Option, among: int, usefulness: Usefulness) -> int | None:
    """The sleeping node that holds the whole job and does the most for the queue per watt."""
    ask = option.ask
    for tier in SLEEPING_TIERS:
        groups = capacity.groups(tier, among, ask.need[1])
        fitting = [
            (room.shape.cost(), next(_in_order(nodes, capacity.by_wear)))
            for room, nodes in groups
            if ask.fits_alone(room)
        ]
        # Of nodes that differ only in their watts, the thriftiest stands for all.
        kinds = {cost[1:]: (cost, index) for cost, index in sorted(fitting, reverse=True)}.values()
        if len(kinds) == 1:
            return min(kinds)[1]
        if kinds:
            return min((cost[0] / usefulness(index), cost, index) for cost, index in kinds)[2]
    return None


def _consecutive(
    option: Option, among: int, awake: int, free: Callable[[Iterable[Tier], int], Iterator[Candidates]]
) -> list[int] | None:
    """A run of awake nodes if there is one, or else the best in the first stretch of the cluster that has any."""
    for nodes in (in_runs(awake, option.ask.min_nodes), among):
        width = _FIRST_STRETCH
        while nodes:
            stretch = nodes & ((1 << lowest(nodes) + width) - 1)
            if found := several_nodes(option, free(Tier, stretch)):
                return found
            if stretch == nodes:
                break
            width *= 4
    return None


def _from_the_first_that_do(
    option: Option, costless: Iterator[Candidates], costly: Iterable[Candidates]
) -> list[int] | None:
    """Any nodes that cost nothing are as good as any others, so a job need not weigh thousands of them."""
    seen: list[Candidates] = []
    wanted = 4
    while len(more := list(islice(costless, wanted))) == wanted:
        seen += more
        if nodes := several_nodes(option, seen):
            return nodes
        wanted *= 4
    return several_nodes(option, chain(seen, more, costly))


def several_nodes(option: Option, candidates: Iterable[Candidates]) -> list[int] | None:
    """Nodes that together hold the job, the best ranks first."""
    ask = option.ask
    groups, sets, orders = [], [], []
    special = [nodes for nodes in (option.required, *(nodes for nodes, _ in option.counts)) if nodes]
    for each in candidates:
        if (offer := ask.offer(each.room)) is None:
            continue
        cost = each.room.shape.cost() if each.asleep else ()
        for nodes in _split(each.nodes, special):
            gives = (1, *offer, *[bool(nodes & counted) for counted, _ in option.counts])
            groups.append(Group(nodes.bit_count(), gives, each.rank, cost, bool(nodes & option.required)))
            sets.append(nodes)
            orders.append(each.by_wear)
    if not groups or (option.required and option.required & ~sum(sets)):
        return None
    need = (ask.min_nodes, *ask.need, *[count for _, count in option.counts])
    if ask.request.contiguous:
        return _run_of_nodes(groups, sets, need, option)
    counts = cover(groups, need, ask.max_nodes)
    if counts is None:
        return None
    order = sorted((place for place, count in enumerate(counts) if count), key=lambda place: groups[place].rank)
    return [index for place in order for index in islice(_in_order(sets[place], orders[place]), counts[place])]


def _in_order(nodes: int, by_wear: Sequence[int]) -> Iterator[int]:
    return chain.from_iterable(members(nodes & each) for each in by_wear) if len(by_wear) > 1 else members(nodes)


def _split(nodes: int, by: list[int]) -> list[int]:
    parts = [nodes]
    for other in by:
        parts = [piece for part in parts for piece in (part & other, part & ~other) if piece]
    return parts


def _run_of_nodes(groups: list[Group], sets: list[int], need: tuple[int, ...], option: Option) -> list[int] | None:
    """The consecutive nodes that hold the job: the fewest of the worst rank, and so on, then the fewest watts."""
    need = (*need, option.required.bit_count())
    ranks = sorted({group.rank for group in groups}, reverse=True)[:-1]
    # Each node's amounts and whether it is a required one, followed by what it costs.
    gives: dict[int, tuple[float, ...]] = {}
    for group, nodes in zip(groups, sets, strict=True):
        price = (*(group.rank == rank for rank in ranks), bool(group.cost), group.cost[0] if group.cost else 0)
        gives.update(dict.fromkeys(members(nodes), (*group.gives, group.required, *price)))
    best: tuple[list[float], int, int] | None = None
    total: list[float] = []
    end = 0
    for start in sorted(gives):
        if end <= start:
            end, total = start, [0] * len(gives[start])
        while not (met := all(have >= wanted for have, wanted in zip(total, need, strict=False))) and end in gives:
            total = [have + more for have, more in zip(total, gives[end], strict=True)]
            end += 1
        if met and end - start <= option.ask.max_nodes and (best is None or total[len(need) :] < best[0]):
            best = (total[len(need) :], start, end)
            if not any(best[0]):
                break
        total = [have - less for have, less in zip(total, gives[start], strict=True)]
    return list(range(best[1], best[2])) if best else None
