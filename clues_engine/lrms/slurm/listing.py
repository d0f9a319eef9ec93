"""Putting separate replies together as one Snapshot, and noticing where they disagree."""

from collections import Counter, defaultdict

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.lrms.output import Garbled
from clues_engine.lrms.slurm.config import Config
from clues_engine.model.cluster import Licence, Node, Partition, Reservation, Snapshot
from clues_engine.model.job import FINISHED, Gres, Job
from clues_engine.model.nodeset import MAX_NODES


class Listing(Struct, kw_only=True):
    """What has been read so far. None is a list that we have not seen, which is not an empty one."""

    nodes: list[Node] | None = None
    jobs: list[Job] | None = None
    partitions: list[Partition] | None = None
    reservations: list[Reservation] | None = None
    licences: list[Licence] | None = None
    config: Config | None = None
    version: str = ""
    grouped: bool = False  # from sinfo's groups, which say less about each node

    def snapshot(self, blind: str | None = None) -> Snapshot:
        nodes, config = self.nodes or [], self.config or Config()
        if len(nodes) > MAX_NODES:
            raise Garbled(f"it lists {len(nodes):,} nodes; the limit is {MAX_NODES:,}")
        held = self._jobs_by_node()
        return Snapshot(
            nodes=tuple(_with_jobs(node, held[node.name]) if node.name in held else node for node in nodes),
            jobs=tuple(self.jobs or ()),
            partitions=self._partitions(),
            reservations=tuple(self.reservations or ()),
            licences=tuple(self.licences or ()),
            version=config.version or self.version,
            head_nodes=config.head_nodes,
            counts_memory=config.counts_memory,
            whole_cores=config.whole_cores,
            whole_nodes=config.whole_nodes,
            notice_s=config.notice_s,
            blind=blind,
        )

    def unexplained_nodes(self) -> list[Node]:
        """Nodes with CPUs in use by no job that we can see."""
        held = self._jobs_by_node()
        return [node for node in self.nodes or () if node.used_cpus and node.name not in held]

    def unlisted_nodes(self) -> set[str]:
        """Nodes that a partition has and the node list has not."""
        named = {name for partition in self.partitions or () for name in partition.nodes}
        return named - {node.name for node in self.nodes or ()}

    def unlisted_partitions(self) -> set[str]:
        named = {name for node in self.nodes or () for name in node.partitions}
        return named - {partition.name for partition in self.partitions or ()}

    def _jobs_by_node(self) -> dict[str, list[Job]]:
        held = defaultdict(list)
        for job in self.jobs or ():
            if job.nodes and job.state not in FINISHED:
                for name in job.nodes:
                    held[name].append(job)
        return held

    def _partitions(self) -> tuple[Partition, ...]:
        members = defaultdict(list)
        for node in self.nodes or ():
            for name in node.partitions:
                members[name].append(node.name)
        listed = {partition.name: partition for partition in self.partitions or ()}
        for name, nodes in members.items():
            if not (partition := listed.get(name, Partition(name=name))).nodes:
                listed[name] = replace(partition, nodes=tuple(nodes))
        return tuple(listed.values())


def _with_jobs(node: Node, jobs: list[Job]) -> Node:
    """A node with only a suspended job shows IDLE, and its GRES in use may be printed nowhere."""
    if node.saving and "COMPLETING" not in node.state and all(job.configuring for job in jobs):
        node = replace(node, only_configuring=True)
    if not node.gres:
        return node if node.busy else replace(node, busy=True)
    unreported = {gres.name for gres in node.gres} - {gres.name for gres in node.used_gres} - node.shared_gres
    asked = [gres for job in jobs for gres in _share(job, node) if gres.name in unreported]
    used: Counter[tuple[str, str | None]] = Counter()
    for gres in (*node.used_gres, *asked):
        types = [own.type for own in node.gres if own.name == gres.name]
        used[gres.name, types[0] if len(types) == 1 else gres.type] += gres.count
    return replace(node, busy=True, used_gres=tuple(Gres(*key, count) for key, count in used.items()))


def _share(job: Job, node: Node) -> list[Gres]:
    """One node's part of a job's GRES, taking them to be spread evenly."""
    request, width = job.request, len(job.nodes)
    parts = [
        (request.gres_per_node, width),
        (request.gres_per_socket, width * min(request.sockets_per_node, node.sockets)),
        (request.gres_per_task, request.tasks),
        (request.gres_per_job, 1),
    ]
    most: dict[tuple[str, str | None], int] = {}
    for listed, times in parts:
        for gres in listed:
            key = (gres.name, gres.type)
            most[key] = max(most.get(key, 0), -(-gres.count * times // width))
    return [Gres(*key, count) for key, count in most.items()]
