"""JSON from squeue, sinfo, scontrol and slurmrestd, in every schema from v0.0.36 on.

Schemas differ in how they wrap a value far more than in what they call it, so values are unwrapped by shape.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from clues_engine.lrms.output import Garbled
from clues_engine.lrms.slurm import records
from clues_engine.lrms.slurm.listing import Listing
from clues_engine.lrms.slurm.request import Asked, request_of
from clues_engine.lrms.slurm.values import Times, hosts, number, words
from clues_engine.model.cluster import Node, Partition, Reservation
from clues_engine.model.job import Job
from clues_engine.model.nodeset import MAX_NODES

Record = dict[str, Any]

# Our name for a field, and its keys in the schemas, newest first. Dots go down into objects.
_NODE = {
    "NodeName": "name",
    "CPUTot": "cpus",
    "CPUEfctv": "effective_cpus",
    "CPUAlloc": "alloc_cpus",
    "CoresPerSocket": "cores",
    "CoreSpecCount": "specialized_cores",
    "RealMemory": "real_memory",
    "AllocMem": "alloc_memory",
    "MemSpecLimit": "specialized_memory",
    "Sockets": "sockets",
    "ThreadsPerCore": "threads",
    "TmpDisk": "temporary_disk",
    "Weight": "weight",
    "Gres": "gres",
    "GresUsed": "gres_used",
    "AllocTRES": "tres_used",
    "AvailableFeatures": "features",
    "Partitions": "partitions",
    "NodeHostName": "hostname",
    "NodeAddr": "address",
    "Reason": "reason",
    "ReasonTime": "reason_changed_at",
    "LastBusyTime": "last_busy",
    "SlurmdStartTime": "slurmd_start_time",
}
_NODE_GROUP = {
    "CPUTot": "cpus.minimum",
    "CPUAlloc": "cpus.allocated",
    "RealMemory": "memory.minimum",
    "AllocMem": "memory.allocated",
    "MemSpecLimit": "resource_spec.memory",
    "Sockets": "sockets.minimum",
    "ThreadsPerCore": "threads.minimum",
    "TmpDisk": "disk.minimum",
    "Weight": "weight.minimum",
    "Gres": "gres.total",
    "GresUsed": "gres.used",
    "AvailableFeatures": "features.total",
    "Reason": "reason.description",
    "ReasonTime": "reason.time",
}
_PARTITION = {
    "PartitionName": "name",
    "State": "partition.state state",
    "Nodes": "nodes.configured nodes",
    "PriorityTier": "priority.tier priority_tier",
    "MinNodes": "minimums.nodes min_nodes_per_job",
    "MaxNodes": "maximums.nodes maximum_nodes_per_job",
    "MaxCPUsPerNode": "maximums.cpus_per_node maximum_cpus_per_node",
    "MaxTime": "maximums.time max_time_limit",
    "Exclusive": "partition.exclusive",
    "Shares": "maximums.shares maximums.oversubscribe.jobs",
}
_RESERVATION = {
    "ReservationName": "name",
    "StartTime": "start_time",
    "EndTime": "end_time",
    "Nodes": "node_list",
    "Flags": "flags",
    "Licenses": "licenses",
}
_LICENCE = {key: key for key in ("LicenseName", "Total", "Used", "Reserved", "LastDeficit")}
_ASKED = {
    "partition": "partition",
    "nodes": "node_count",
    "max_nodes": "max_nodes",
    "cpus": "cpus",
    "tasks": "tasks",
    "cpus_per_task": "cpus_per_task",
    "min_cpus": "minimum_cpus_per_node",
    "tasks_per_node": "tasks_per_node",
    "tasks_per_socket": "tasks_per_socket",
    "tasks_per_core": "tasks_per_core",
    "tasks_per_gpu": "tasks_per_tres",
    "sockets": "sockets_per_node",
    "cores": "cores_per_socket",
    "threads": "threads_per_core",
    "tmp_disk": "minimum_tmp_disk_per_node",
    "tres": "tres_req_str",
    "per_job": "tres_per_job",
    "per_node": "tres_per_node",
    "per_socket": "tres_per_socket",
    "per_task": "tres_per_task",
    "cpus_per_tres": "cpus_per_tres",
    "memory_per_tres": "memory_per_tres",
    "contiguous": "contiguous",
    "features": "features",
    "required": "required_nodes",
    "excluded": "excluded_nodes",
    "licences": "licenses",
    "reservation": "resv_name",
}
_SHARING = {"none": "NO", "topo": "TOPO"}


class _Reply(msgspec.Struct):
    """Records stay undecoded until their turn, so that a long queue takes little memory."""

    meta: Any = None
    errors: Any = None
    jobs: list[msgspec.Raw] | None = None
    nodes: list[msgspec.Raw] | None = None
    sinfo: list[msgspec.Raw] | None = None
    partitions: list[msgspec.Raw] | None = None
    reservations: list[msgspec.Raw] | None = None
    licenses: list[msgspec.Raw] | None = None


def read_reply(text: str, times: Times) -> Listing:
    try:
        reply = msgspec.json.decode(text, type=_Reply)
        if reply.errors:
            errors = reply.errors if isinstance(reply.errors, list) else [reply.errors]
            said = [_find(error, key) for error in errors for key in ("description", "error")]
            raise Garbled(f"Slurm reported: {'; '.join(filter(None, said)) or errors}")
        return _listing(reply, times)
    except (msgspec.DecodeError, RecursionError) as error:
        place = " at its end" if "truncated" in str(error) else ""
        raise Garbled(f"it is not a whole JSON reply{place}: {error}") from None


def _listing(reply: _Reply, times: Times) -> Listing:
    found = Listing(version=_find(reply.meta, "slurm.release Slurm.release"))
    if reply.jobs is not None:
        records.check_job_count(len(reply.jobs))
        found.jobs = [_job(job, times) for job in _each(reply.jobs, "job", "job_id", "job_state")]
    if reply.sinfo is not None:
        found.nodes, found.partitions = _groups(reply.sinfo, times)
        found.grouped = True
    if reply.nodes is not None:
        found.nodes = [_node(node, times) for node in _each(reply.nodes, "node", "name", "state")]
    if reply.partitions is not None:
        found.partitions = [_partition(partition) for partition in _each(reply.partitions, "partition", "name")]
    if reply.reservations is not None:
        found.reservations = [_reservation(item, times) for item in _each(reply.reservations, "reservation", "name")]
    if reply.licenses is not None:
        listed = _each(reply.licenses, "licence", "LicenseName")
        found.licences = [records.make_licence(_fields(licence, _LICENCE)) for licence in listed]
    if all(part is None for part in (found.jobs, found.nodes, found.partitions, found.reservations, found.licences)):
        raise Garbled("it is JSON, but lists no Slurm nodes, jobs, partitions, reservations or licences")
    return found


def _each(raw: list[msgspec.Raw], kind: str, *required: str) -> Iterator[Record]:
    for place, item in enumerate(raw, 1):
        record = msgspec.json.decode(item)
        for key in required:
            if not isinstance(record, dict) or not record.get(key):
                raise Garbled(f"{kind} {place} of its list has no {key}")
        yield record


def as_text(value: Any) -> str:
    """A value as scontrol would print it; empty if it is unset or infinite."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        value = value.get("number") if value.get("set") and not value.get("infinite") else None
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    return str(int(value)) if isinstance(value, int | float) else ""


def _find(record: Any, paths: str) -> str:
    for path in paths.split():
        value = record
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if text := as_text(value):
            return text
    return ""


def _fields(record: Record, keys: dict[str, str]) -> dict[str, str]:
    return {name: text for name, paths in keys.items() if (text := _find(record, paths))}


def _minutes(text: str) -> str:
    return f"{minutes}:00" if (minutes := number(text)) else ""


def _state(*parts: Any) -> str:
    return "+".join(name for part in parts for name in words(as_text(part))).upper()


def _node(record: Record, times: Times) -> Node:
    state = _state(record["state"], record.get("state_flags"))
    return records.make_node({"NodeName": ""} | _fields(record, _NODE) | {"State": state}, times)


def _groups(raw: list[msgspec.Raw], times: Times) -> tuple[list[Node], list[Partition]]:
    """From 23.02 sinfo lists nodes in groups, once for each partition, with their allocated CPUs summed.

    A group can mix shapes, and then shows its smallest with one member's features. A node's smallest group says most.
    """
    best: dict[str, tuple[int, dict[str, str]]] = {}
    member_of: dict[str, dict[str, None]] = {}
    partitions: dict[str, Partition] = {}
    for group in _each(raw, "group", "nodes"):
        names = hosts(_find(group, "nodes.nodes"))
        fields = _fields(group, _NODE_GROUP) | {"State": _state(_find(group, "node.state"))}
        fields["CPUAlloc"] = str(-(-number(fields.get("CPUAlloc", "")) // (len(names) or 1)))
        mixed = any(_find(group, f"{key}.minimum") != _find(group, f"{key}.maximum") for key in ("cpus", "memory"))
        vagueness = len(names) + mixed * MAX_NODES
        partition = _find(group, "partition.name")
        if partition and partition not in partitions:
            partitions[partition] = _partition(group["partition"])
        for name in names:
            member_of.setdefault(name, {})[partition] = None
            if name not in best or vagueness < best[name][0]:
                best[name] = (vagueness, fields)
    nodes = [
        records.make_node(fields | {"NodeName": name, "Partitions": ",".join(member_of[name])}, times)
        for name, (_, fields) in best.items()
    ]
    return nodes, list(partitions.values())


def _partition(record: Record) -> Partition:
    fields = {"PartitionName": ""} | _fields(record, _PARTITION)
    fields["MaxTime"] = _minutes(fields.get("MaxTime", ""))
    if fields.get("Shares") == "0":
        fields["OverSubscribe"] = "EXCLUSIVE"
    return records.make_partition(fields)


def _reservation(record: Record, times: Times) -> Reservation:
    fields = {"ReservationName": ""} | _fields(record, _RESERVATION)
    if record.get("core_specializations") or record.get("core_spec_cnt"):
        fields["CoreIDs"] = ""
    return records.make_reservation(fields, times)


def _job(record: Record, times: Times) -> Job:
    def get(key: str) -> str:
        return as_text(record.get(key))

    per_cpu, per_node = get("memory_per_cpu"), get("memory_per_node")
    asked = Asked(
        **{name: as_text(record.get(key)) for name, key in _ASKED.items()},
        memory=per_cpu or per_node,
        memory_per="CPU" if per_cpu else "Node",
        oversubscribe=_SHARING.get(get("shared"), ""),
        # Before 26.05 this key held a list that repeated "shared".
        exclusive=record["exclusive"].upper() if isinstance(record.get("exclusive"), str) else "",
        time_limit=_minutes(get("time_limit")),
        time_min=_minutes(get("time_minimum")),
    )
    base, *flags = words(get("job_state")) or [""]
    # A job that has ended or been requeued holds its nodes until they are cleaned up.
    state = next((flag for flag in flags if flag in ("COMPLETING", "STAGE_OUT")), base)
    return records.make_job(
        times,
        request_of(asked),
        job_id=get("job_id"),
        state=state,
        reason=get("state_description") or get("state_reason"),
        priority=get("priority"),
        dependency=get("dependency"),
        array_id=get("array_job_id").lstrip("0"),
        array_tasks=get("array_task_string"),
        array_limit=get("array_max_tasks"),
        het_id=get("het_job_id").lstrip("0"),
        nodes=get("nodes"),
        user=get("user_name") or get("user_id"),
        account=get("account"),
        qos=get("qos"),
        submit=get("submit_time"),
        eligible=get("eligible_time"),
        start=get("start_time"),
        end=get("end_time"),
    )
