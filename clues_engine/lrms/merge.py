"""One view of the site from its managers' own, in which a node that several share is one node."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from clues_engine.model.cluster import Node, Part, Snapshot
from clues_engine.model.job import Job
from clues_engine.model.nodeset import short_name
from clues_engine.model.scheduler import SLURM, title
from clues_engine.model.site import Host


def managers_of(hosts: Iterable[Host]) -> list[str]:
    """Slurm first: where managers disagree on a node's shape or a queue's name, the first one's word counts."""
    return sorted({name for each in {host.managers for host in hosts} for name in each}, key=lambda n: (n != SLURM, n))


def matches(manager: str, hosts: Iterable[Host], nodes: Iterable[Node]) -> dict[str, Host]:
    """The host behind each of a manager's nodes. One of two names may lack its domain, if that leaves no doubt."""
    wanted = {host.name_in(manager): host for host in hosts}
    listed = [node.name for node in nodes]
    found = {name: wanted[name] for name in listed if name in wanted}
    if manager == SLURM:  # its names are labels, which need not be host names
        return found
    left: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((listed, wanted)):
        for name in names:
            if name not in found:
                left[short_name(name)][side].append(name)
    for theirs, ours in left.values():
        if len(theirs) == len(ours) == 1 and (theirs[0].lower() == ours[0].lower() or _one_is_bare(*theirs, *ours)):
            found[theirs[0]] = wanted[ours[0]]
    return found


def _one_is_bare(*names: str) -> bool:
    return any("." not in name for name in names)


def merge(
    hosts: Collection[Host],
    views: Mapping[str, Snapshot],
    unread: Mapping[str, str],
    strangers: Mapping[str, str] | None = None,
) -> Snapshot:
    """``unread`` has the error of each manager that gave no view, and ``strangers`` the nodes that one once listed."""
    if list(views) == [SLURM] and not unread and not any(host.node_names for host in hosts):
        return views[SLURM]
    is_alone = len(views) + len(unread) == 1
    by_name = {host.node_name: host for host in hosts if host.scheduled}
    problems = {**unread, **{manager: view.blind for manager, view in views.items() if view.blind}}
    problems = {manager: said if is_alone else f"{title(manager)}: {said}" for manager, said in problems.items()}
    shares: dict[str, dict[str, Node]] = defaultdict(dict)
    listed_by = dict(strangers or {})
    parts = []
    for manager, view in views.items():
        names, outsiders = site_names(manager, by_name, view.nodes)
        for node in view.nodes:
            if node.name in names:
                shares[names[node.name]][manager] = node
        listed_by |= {host.node_name: manager for host in outsiders}
        parts.append(Part(snapshot=view, names=names, prefix="" if is_alone or manager == SLURM else f"{manager}:"))
    doubts = {name: f"{title(each)} lists it too; add {each} to its clues_lrms" for name, each in listed_by.items()}
    nodes = []
    for name, share in shares.items():
        managers = by_name[name].managers if name in by_name else tuple(share)
        faults = (_fault(manager, share, problems) for manager in managers)
        blind = next(filter(None, faults), doubts.get(name))
        nodes.append(_node(name, share, blind, is_whole=len(share) == len(managers)))
    return _whole(parts, nodes, problems, unread)


def site_names(manager: str, hosts: Mapping[str, Host], nodes: Sequence[Node]) -> tuple[dict[str, str], list[Host]]:
    """The site's name for each node; and the hosts that the manager lists although their clues_lrms leaves it out."""
    own = matches(manager, (host for host in hosts.values() if manager in host.managers), nodes)
    others = [node for node in nodes if node.name not in own]
    strangers = matches(manager, (host for host in hosts.values() if manager not in host.managers), others)
    unmanaged = {node.name: node.name for node in others if node.name not in strangers and node.name not in hosts}
    return {name: host.node_name for name, host in own.items()} | unmanaged, list(strangers.values())


def _fault(manager: str, share: Mapping[str, Node], problems: Mapping[str, str]) -> str | None:
    if manager in problems:
        return problems[manager]
    if manager in share:
        return share[manager].blind
    return f"{title(manager)} has no node of this name; see clues_node_names"


def _node(name: str, share: Mapping[str, Node], blind: str | None, *, is_whole: bool) -> Node:
    nodes = list(share.values())
    first, dates = nodes[0], [node.daemon_started_at for node in nodes]
    # A start time proves a boot only beside an earlier one from the same manager.
    started_at = dates[0] if is_whole else None
    undated = started_at is None and (SLURM not in share or dates[0] is not None)
    fields: dict[str, Any] = {"name": name, "blind": blind, "daemon_started_at": started_at, "undated": undated}
    if len(nodes) == 1:
        return replace(first, **fields)
    closer = next((node for node in nodes if node.closed and not node.ours), None)
    ours = closer is None and any(node.ours for node in nodes)
    closer = closer or next((node for node in nodes if node.closed), first)
    last_busy = [node.last_busy_at for node in nodes if node.last_busy_at is not None]
    return replace(
        first,
        state="; ".join(f"{manager}: {node.state}" for manager, node in share.items()),
        features=frozenset().union(*(node.features for node in nodes)),
        partitions=tuple(dict.fromkeys(each for node in nodes for each in node.partitions)),
        used_cpus=min(first.cpus, sum(node.used_cpus for node in nodes)),
        used_memory_mb=min(first.memory_mb, sum(node.used_memory_mb for node in nodes)),
        busy=any(node.busy for node in nodes),
        closed=any(node.closed for node in nodes),
        ours=ours,
        half_open=ours and any(node.half_open or not node.closed for node in nodes),
        responding=all(node.responding for node in nodes),
        maintenance=any(node.maintenance for node in nodes),
        planned=any(node.planned for node in nodes),
        condition=next((node.condition for node in nodes if node.condition), None),
        reason=closer.reason,
        reason_at=closer.reason_at,
        last_busy_at=max(last_busy) if len(last_busy) == len(nodes) else None,
        **fields,
    )


def _whole(parts: list[Part], nodes: list[Node], problems: Mapping[str, str], unread: Collection[str]) -> Snapshot:
    """Each job is placed in its own part. The whole has the first one's queues and rules, for moving jobs."""
    notices = [part.snapshot.notice_s for part in parts]
    first = parts[0]
    return replace(
        first.snapshot,
        nodes=tuple(nodes),
        jobs=tuple(_job(job, part) for part in parts for job in part.snapshot.jobs),
        ended=tuple(_job(job, part) for part in parts for job in part.snapshot.ended),
        partitions=tuple(replace(each, nodes=_renamed(each.nodes, first)) for each in first.snapshot.partitions),
        reservations=tuple(
            replace(each, nodes=_renamed(each.nodes, part)) for part in parts for each in part.snapshot.reservations
        ),
        selections={},
        head_nodes=tuple(dict.fromkeys(name for part in parts for name in _heads(part))),
        notice_s=None if None in notices else max(each or 0 for each in notices),
        blind="; ".join(problems.values()) or None,
        parts=tuple(parts),
        unread={manager: problems[manager] for manager in unread},
    )


def _heads(part: Part) -> tuple[str, ...]:
    """Also by the site's names, as merging drops what the manager calls them."""
    view = part.snapshot
    heads = {short_name(name) for name in view.head_nodes}
    nodes = (each for each in view.nodes if heads & {*map(short_name, (each.name, each.hostname, each.address))} - {""})
    return (*view.head_nodes, *_renamed((each.name for each in nodes), part))


def _renamed(names: Iterable[str], part: Part) -> tuple[str, ...]:
    return tuple([part.names[name] for name in names if name in part.names])


def _job(job: Job, part: Part) -> Job:
    if not (part.prefix or job.nodes):
        return job
    array_id = job.array_id and part.prefix + job.array_id
    return replace(job, id=part.prefix + job.id, array_id=array_id, nodes=_renamed(job.nodes, part))
