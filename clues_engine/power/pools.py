"""Pools of interchangeable nodes, and the spares that each keeps awake."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable

from clues_engine.power.capacity import Capacity, Tier
from clues_engine.power.survey import View


def pools_of(views: Iterable[View]) -> dict[str, list[View]]:
    """Hosts with no pool of their own go with those of the same queues, shape and policy, named after the first."""
    named: dict[str, list[View]] = defaultdict(list)
    alike: dict[Hashable, list[View]] = defaultdict(list)
    for view in views:
        host, node = view.host, view.node
        if host.pool:
            named[host.pool].append(view)
        else:
            shape = (node.cpus, node.memory_mb, node.gres, node.features)
            alike[frozenset(node.partitions), shape, host.pool_settings].append(view)
    for members in alike.values():
        named[f"like-{members[0].host.name}"].extend(members)
    return named


def spares(
    pool: list[View], capacity: Capacity, reserved: int, claimed: Collection[int], due: Collection[str]
) -> list[int]:
    """The nodes that make up a pool's spares, once jobs have had theirs. ``due`` nodes would otherwise sleep now."""
    settings = pool[0].host.pool_settings
    nodes_short, cpus_short = settings.spare_nodes, settings.spare_cpus
    if not nodes_short and not cpus_short:
        return []
    candidates = []
    for view in pool:
        index = capacity.index[view.node.name]
        tier, room = capacity.tiers[index], capacity.rooms[index]
        if tier is not None and room.cpus and not reserved >> index & 1:
            idle = room.unused and not view.node.busy and index not in claimed
            # Free CPUs on nodes that are up anyway cost nothing, so they count first.
            candidates.append(((idle, tier, view.host.name in due, room.shape.cost()), index, idle))
    chosen = []
    for (_, tier, *_), index, idle in sorted(candidates):
        if cpus_short > 0 or (idle and nodes_short > 0):
            cpus_short -= capacity.rooms[index].cpus
            nodes_short -= idle
            if idle or tier >= Tier.ASLEEP:
                chosen.append(index)
    return chosen
