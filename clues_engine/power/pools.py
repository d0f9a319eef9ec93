"""Pools of interchangeable nodes, and the spares that each keeps awake."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping

from msgspec import Struct

from clues_engine.power.capacity import Capacity, Tier
from clues_engine.power.rooms import Room
from clues_engine.power.view import View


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
            alike[frozenset(node.partitions), shape, host.pool_settings, host.lending].append(view)
    for members in alike.values():
        named[f"like-{members[0].host.name}"].extend(members)
    return named


class Standing(Struct, frozen=True):
    """Where a node that can take jobs stands, once the queue has had its share."""

    view: View
    index: int
    tier: Tier
    room: Room
    idle: bool


def standings(pool: list[View], capacity: Capacity, reserved: int, claimed: Collection[int]) -> list[Standing]:
    found = []
    for view in pool:
        index = capacity.index[view.node.name]
        tier, room = capacity.tiers[index], capacity.rooms[index]
        if tier is not None and not reserved >> index & 1:
            found.append(Standing(view, index, tier, room, room.unused and not view.node.busy and index not in claimed))
    return found


def spares(pool: list[Standing], nodes: int, cpus: int, due: Collection[str], boots: Mapping[str, int]) -> list[View]:
    """The nodes that make up so many idle nodes and free CPUs. ``due`` ones would otherwise sleep now."""

    def order(each: Standing) -> tuple[object, ...]:
        # To spread power cycles, a node that has had many is kept awake, and one that has had few is woken.
        name = each.view.host.name
        cycles = boots.get(name, 0) * (1 if each.tier >= Tier.ASLEEP else -1)
        # Free CPUs on nodes that are up anyway cost nothing, so they count first.
        return each.idle, each.tier, name in due, each.room.shape.cost(), cycles

    chosen = []
    for each in sorted(pool, key=order):
        if each.room.cpus and (cpus > 0 or (each.idle and nodes > 0)):
            cpus -= each.room.cpus
            nodes -= each.idle
            if each.idle:
                chosen.append(each.view)
    return chosen
