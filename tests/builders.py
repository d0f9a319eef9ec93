"""Small builders for nodes, jobs and sites, and `plan`, which decides from them."""

import itertools

from msgspec.structs import replace

from clues_engine.model.cluster import Node, Partition, Snapshot
from clues_engine.model.job import Job, JobState, Request, Wait
from clues_engine.model.plan import Moment, Orders
from clues_engine.model.site import Host, PoolSettings, Power, Site, SiteSettings
from clues_engine.model.state import State
from clues_engine.power.decide import decide

NOW = 1_800_000_000.0  # a Friday, 08:00 UTC
MINUTE, HOUR = 60, 3600

# Of one length, and above any that a test writes out, however many jobs earlier tests have made.
_job_ids = itertools.count(1_000_001)


def idle(name, idle_s=2 * HOUR, **fields):
    usual = {
        "state": "IDLE",
        "cpus": 4,
        "memory_mb": 4000,
        "partitions": ("batch",),
        "daemon_started_at": NOW - 9 * HOUR,
    }
    return Node(name=name, **{**usual, "last_busy_at": NOW - idle_s, **fields})


def busy(name, used_cpus=4, **fields):
    return idle(name, **{"state": "ALLOCATED", "busy": True, "used_cpus": used_cpus, **fields})


def closed(name, **fields):
    """Drained by us an hour ago, and answering."""
    usual = {"state": "IDLE+DRAIN", "closed": True, "ours": True, "reason": "clues: asleep", "reason_at": NOW - HOUR}
    return idle(name, **usual | fields)


def asleep(name, **fields):
    return closed(name, **{"state": "DOWN+DRAIN+NOT_RESPONDING", "responding": False, **fields})


def booted(name, **fields):
    """Back up, and still closed."""
    return closed(name, **{"daemon_started_at": NOW - 10, **fields})


def drained(name, reason="PSU swap", **fields):
    return idle(name, **{"state": "IDLE+DRAIN", "closed": True, "reason": reason, **fields})


def pending(**fields):
    """Takes the fields of both Job and Request."""
    asked = {name: fields.pop(name) for name in list(fields) if name in Request.__struct_fields__}
    tasks = asked.get("tasks", asked.get("min_nodes", 1))
    usual = {
        "partitions": ("batch",),
        "time_limit_s": HOUR,
        "tasks": tasks,
        "cpus": tasks * asked.get("cpus_per_task", 1),
    }
    job = {"id": str(next(_job_ids)), "state": JobState.PENDING, "wait": Wait.NODES, "priority": 100}
    job |= {"submit_at": NOW - MINUTE, "eligible_at": NOW - MINUTE}
    return Job(request=Request(**usual | asked), **job | fields)


def running(*nodes, **fields):
    usual = {"state": JobState.RUNNING, "wait": None, "start_at": NOW - HOUR, "end_at": NOW + 5 * HOUR}
    return pending(nodes=nodes, **usual | {"submit_at": NOW - HOUR, "eligible_at": NOW - HOUR} | fields)


def host(name, **fields):
    """Takes the fields of both Host and PoolSettings. It has a BMC unless told otherwise."""
    pool = {key: fields.pop(key) for key in list(fields) if key in PoolSettings.__struct_fields__}
    usual = {"node_name": name, "power": Power.IPMI, "reads_power": True, "pool_settings": PoolSettings(**pool)}
    return Host(name=name, **usual | fields)


def site(names, hosts=None, **fields):
    """`fields` are those of SiteSettings, or of every host; `hosts` maps a name to its own."""
    settings = {key: fields.pop(key) for key in list(fields) if key in SiteSettings.__struct_fields__}
    every = tuple(host(name, **fields | (hosts or {}).get(name, {})) for name in names)
    return Site(hosts=every, settings=SiteSettings(**settings))


def snapshot(nodes, jobs=(), **fields):
    """Partitions are made from the nodes' own lists, unless given."""
    names = dict.fromkeys(name for node in nodes for name in node.partitions)
    partitions = tuple(
        Partition(name=name, nodes=tuple(n.name for n in nodes if name in n.partitions)) for name in names
    )
    return replace(Snapshot(nodes=tuple(nodes), jobs=tuple(jobs), partitions=partitions), **fields)


def plan(nodes, jobs=(), *, state=None, orders=None, at=NOW, **fields):
    """Decide for a site that manages all these nodes. `fields` go to `snapshot` or to `site`."""
    seen = {key: fields.pop(key) for key in list(fields) if key in Snapshot.__struct_fields__}
    managed = site([node.name for node in nodes], **fields)
    return decide(managed, snapshot(nodes, jobs, **seen), state or State(), Moment(at), orders or Orders())
