"""Pieces of a snapshot that several connectors put together in the same way."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from clues_engine.model.cluster import Node, Partition
from clues_engine.model.job import FeatureTest, Gres


def gres_of(amounts: Mapping[str, int]) -> tuple[Gres, ...]:
    return tuple(Gres(name, None, count) for name, count in sorted(amounts.items()) if count > 0)


def all_of(features: Sequence[str]) -> FeatureTest:
    return (*features, *("&" for _ in features[1:]))


def partitions_of(nodes: Iterable[Node]) -> tuple[Partition, ...]:
    """For a manager whose nodes name their queues."""
    members = defaultdict(list)
    for node in nodes:
        for name in node.partitions:
            members[name].append(node.name)
    return tuple(Partition(name=name, nodes=tuple(names)) for name, names in members.items())


def queues_by_node(partitions: Iterable[Partition]) -> Mapping[str, tuple[str, ...]]:
    """For a manager whose queues name their nodes. Any other node is in none."""
    queues = defaultdict(list)
    for partition in partitions:
        for name in partition.nodes:
            queues[name].append(partition.name)
    return defaultdict(tuple, {name: tuple(each) for name, each in queues.items()})
