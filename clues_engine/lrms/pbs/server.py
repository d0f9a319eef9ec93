"""Queues, and whether the server shows us everything."""

import re
from collections.abc import Callable, Container

from clues_engine.lrms.pbs.listing import JOBS, NODES, SERVER, Listings, Record
from clues_engine.lrms.pbs.values import count, truth
from clues_engine.model.cluster import Partition
from clues_engine.model.nodeset import short_name


def partitions(listings: Listings, members: Callable[[str, Record], tuple[str, ...]]) -> tuple[Partition, ...]:
    """Without a listing of queues, those that jobs name are taken to be running."""
    named: dict[str, Record] = {job["queue"]: {} for job in listings.jobs.values() if listings.nodes and "queue" in job}
    found = []
    for name, queue in (listings.queues or named).items():
        routes = queue.get("queue_type", "").lower().startswith("r")
        is_stopped = truth(queue.get("started")) is False
        partition = Partition(
            name=name,
            state="route" if routes else "stopped" if is_stopped else "started",
            schedules=not (routes or is_stopped),
            nodes=() if routes else members(name, queue),
            tier=1 + count(queue.get("Priority")),
        )
        found.append(partition)
    return tuple(found)


def is_staff(listings: Listings) -> bool:
    """Whether the account that asked is a manager or an operator, as root on the server's host always is."""
    user, _, host = listings.account.partition("@")
    entries = f"{listings.server.get('managers', '')},{listings.server.get('operators', '')}".split(",")
    entries += [f"root@{head}" for head in listings.heads()]
    places = [place for name, _, place in (each.strip().partition("@") for each in entries) if user and name == user]
    return any(
        host.lower().endswith(place[1:].lower()) if place.startswith("*") else short_name(host) == short_name(place)
        for place in places
    )


def hidden_jobs(listings: Listings) -> str | None:
    if SERVER not in listings.by_kind or truth(listings.server.get("query_other_jobs")) or is_staff(listings):
        return None
    remedy = f"run `qmgr -c 'set server operators += {listings.account or 'USER@HOST'}'`"
    return f"query_other_jobs is off, so other users' jobs may be hidden; {remedy}"


def blind(listings: Listings, releases: Container[int], commands: tuple[str, str]) -> str | None:
    """``releases`` are the first numbers of the versions that we know. ``commands`` list nodes and jobs."""
    for kind, command in zip((NODES, JOBS), commands, strict=True):
        if kind not in listings.by_kind:
            return f"there is no listing of {kind}s; add the output of `{command}`"
        if doubt := listings.by_kind[kind].doubt:
            return doubt
    release = re.match(r"(?:PBSPro_)?(\d{1,4})\.", listings.version)
    if listings.version and not (release and int(release[1]) in releases):
        return f"the server is of version {listings.version[:40]}, which this release of CLUES does not know"
    return hidden_jobs(listings)
