"""Slurm's nodes, sorted into classes."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from math import inf, log1p

from clues_engine.model.cluster import Node, Saving, Snapshot
from clues_engine.model.energy import Frequencies, NodeClass
from clues_engine.model.job import FINISHED
from clues_engine.model.scheduler import SLURM
from clues_engine.model.site import Host, Power, Site
from clues_engine.model.watts import PowerModel
from clues_engine.placement.energy.problem import Room
from clues_engine.power.capacity import Capacity, Tier

# What a job with no time limit and no profile is taken to need.
USUAL_LENGTH_S = 86400
# Each class multiplies the planner's work, so where every node was measured, watts are compared ever more coarsely.
_MOST_CLASSES = 16
_TOLERANCES = (1e-6, 0.02, 0.05, 0.15, 0.5)
_UNMANAGED = Host(name="", node_name="")


class Fleet:
    """Nodes that can take no job, and cannot be woken to, are left out."""

    def __init__(self, site: Site, snapshot: Snapshot, now: float) -> None:
        hosts = {host.name_in(SLURM): host for host in site.hosts if SLURM in host.managers}
        pairs = [(node, hosts.get(node.name, _UNMANAGED)) for node in snapshot.nodes]
        tiers = {node.name: tier for node, host in pairs if (tier := _tier(node, host)) is not None}
        self.capacity = Capacity(snapshot, tiers, {}, (), {})
        ends: dict[str, float] = defaultdict(float)
        for job in snapshot.jobs:
            for name in job.nodes if job.state not in FINISHED else ():
                ends[name] = max(ends[name], job.end_at - now if job.end_at else USUAL_LENGTH_S)
        self.members: dict[str, list[Node]] = {}
        self.rooms: dict[str, Room] = {}
        for group in _alike([each for each in pairs if each[0].name in tiers]):
            nodes = [node for node, _ in group]
            kind = _kind(*group[0], len(group))
            held: Counter[float] = Counter()
            awake = [node for node in nodes if tiers[node.name] is Tier.OPEN]
            for node in awake:
                held[ends[node.name]] += min(node.used_cpus, kind.cpus)
            self.members[kind.name] = nodes
            self.rooms[kind.name] = Room(kind=kind, asleep=len(nodes) - len(awake), held=tuple((+held).items()))
        self.sets = {name: self.capacity.named([node.name for node in nodes]) for name, nodes in self.members.items()}


def _tier(node: Node, host: Host) -> Tier | None:
    if node.ours:
        return None if host.lending or host.power is Power.NONE else Tier.ASLEEP
    if node.closed or node.cpus <= node.reserved_cpus:
        return None
    if node.saving in (Saving.OFF, Saving.STOPPING) and not node.busy:
        return Tier.ASLEEP
    return Tier.OPEN if node.saving or (node.responding and not node.condition) else None


def _alike(pairs: Sequence[tuple[Node, Host]]) -> list[list[tuple[Node, Host]]]:
    for tolerance in _TOLERANCES:
        groups = defaultdict(list)
        for node, host in pairs:
            shape = (node.cpus - node.reserved_cpus, node.memory_mb, node.gres)
            figures = _figures(host.power_model, host.frequencies, tolerance)
            groups[shape, host.share.cpu_factor, figures, host.power is Power.NONE].append((node, host))
        if len(groups) <= _MOST_CLASSES:
            break
    return list(groups.values())


@lru_cache(maxsize=256)
def _figures(power: PowerModel, frequencies: Frequencies, tolerance: float) -> Hashable:
    watts = (power.busy_watts, power.idle_watts, *(each for _, each in frequencies))
    return tuple(round(log1p(each) / tolerance) for each in watts), tuple(mhz for mhz, _ in frequencies)


def _kind(node: Node, host: Host, count: int) -> NodeClass:
    return NodeClass(
        name=f"like-{node.name}",
        nodes=count,
        cpus=node.cpus - node.reserved_cpus,
        speed=host.share.cpu_factor,
        power=host.power_model,
        frequencies=host.frequencies,
        idle_time_s=inf if host.power is Power.NONE else host.pool_settings.idle_time_s,
    )
