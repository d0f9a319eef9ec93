"""How a scheduler's output was understood, for `clues inspect`. The JSON keys are public, so each is named here."""

from collections.abc import Iterable
from typing import Any

from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import Job, Request
from clues_engine.model.nodeset import fold

_NODE = (
    *("name", "state", "cpus", "memory_mb", "gres", "features", "partitions"),
    *("used_cpus", "used_memory_mb", "used_gres"),
    *("busy", "closed", "ours", "responding", "condition", "reason", "last_busy_at", "units"),
)
_JOB = (
    *("id", "state", "wait", "reason", "priority", "count", "array_id", "array_limit"),
    *("nodes", "user", "eligible_at", "end_at"),
)
_REQUEST = (
    *("partitions", "min_nodes", "max_nodes", "cpus", "tasks", "cpus_per_task", "tasks_per_node"),
    *("memory_per_node_mb", "memory_per_cpu_mb", "gres_per_node", "gres_per_socket", "gres_per_task", "gres_per_job"),
    *("exclusive", "features", "required_nodes", "excluded_nodes", "licences", "reservations", "time_limit_s"),
)
_PARTITION = ("name", "state", "nodes", "min_nodes", "max_nodes", "max_time_s")
_RESERVATION = ("name", "state", "start_at", "end_at", "nodes", "maintenance", "licences")
_LICENCE = ("name", "total", "used", "reserved")


def _pick(item: object, keys: Iterable[str]) -> dict[str, Any]:
    return {key: getattr(item, key) for key in keys}


def snapshot_json(snapshot: Snapshot) -> dict[str, Any]:
    return {
        "nodes": [_pick(node, _NODE) for node in snapshot.nodes],
        "jobs": [
            _pick(job, _JOB) | _pick(job.request, _REQUEST) | {"more": [_pick(each, _REQUEST) for each in job.more]}
            for job in snapshot.jobs
        ],
        "partitions": [_pick(partition, _PARTITION) for partition in snapshot.partitions],
        "reservations": [_pick(reservation, _RESERVATION) for reservation in snapshot.reservations],
        "licences": [_pick(licence, _LICENCE) for licence in snapshot.licences],
    }


def snapshot_tables(snapshot: Snapshot) -> list[tuple[tuple[str, ...], list[tuple[str, ...]]]]:
    """Headers and rows for each kind of thing that is there."""
    tables: dict[tuple[str, ...], list[tuple[str, ...]]] = {
        ("NODE", "STATE", "CPUS", "MB", "REASON"): [
            (each.name, each.state, f"{each.used_cpus}/{each.cpus}", str(each.memory_mb), each.reason)
            for each in snapshot.nodes
        ],
        ("JOB", "STATE", "WAITS FOR", "ASKS FOR", "RUNS ON"): [
            (each.id, each.state, each.wait or "", _asks_for(each), fold(each.nodes)) for each in snapshot.jobs
        ],
        ("PARTITION", "STATE", "NODES"): [(each.name, each.state, fold(each.nodes)) for each in snapshot.partitions],
        ("RESERVATION", "STATE", "NODES"): [
            (each.name, each.state, fold(each.nodes)) for each in snapshot.reservations
        ],
        ("LICENCE", "USED", "TOTAL"): [(each.name, str(each.used), str(each.total)) for each in snapshot.licences],
    }
    return [(headers, rows) for headers, rows in tables.items() if rows]


def _asks_for(job: Job) -> str:
    return (f"{job.count} x " if job.count > 1 else "") + " + ".join(map(_chunk, (job.request, *job.more)))


def _chunk(request: Request) -> str:
    gres = (*request.gres_per_node, *request.gres_per_socket, *request.gres_per_task, *request.gres_per_job)
    parts = [f"nodes={request.min_nodes}", f"cpus={request.cpus}", *(f"{each.name}={each.count}" for each in gres)]
    return " ".join(parts)
