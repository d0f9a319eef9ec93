"""The reply to `read`. Its keys are public. An unknown key is refused, since a misspelt one could hide work."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from clues_engine.lrms.connector import Memory
from clues_engine.lrms.output import Output
from clues_engine.lrms.pieces import all_of, gres_of, partitions_of
from clues_engine.model.cluster import MARK, Condition, Node, Snapshot
from clues_engine.model.job import MAX_JOBS, FeatureChoice, Job, JobState, Request, Wait
from clues_engine.model.nodeset import MAX_NODES

PROTOCOL = 1

_Count = Annotated[int, Meta(ge=0, le=1 << 48)]
_Some = Annotated[int, Meta(ge=1, le=MAX_JOBS)]
_Name = Annotated[str, Meta(min_length=1)]
_Feature = Annotated[str, Meta(pattern=r"^[^&|(]")]

_NODE_STATES = ("idle", "busy", "down")
_JOB_STATES = {
    "pending": (JobState.PENDING, Wait.NODES),
    "held": (JobState.PENDING, Wait.HELD),
    "running": (JobState.RUNNING, None),
    "finished": (JobState.COMPLETED, None),
}


class _Node(Struct, kw_only=True, forbid_unknown_fields=True):
    name: _Name
    state: str
    closed: bool
    cpus: _Count
    reason: str = ""
    memory_mb: _Count = 0
    resources: dict[str, _Count] = {}
    features: list[_Feature] = []
    queues: list[str] = []
    booted_at: float | None = None


class _Job(Struct, kw_only=True, forbid_unknown_fields=True, gc=False):
    id: _Name | int
    state: str
    runs_on: tuple[str, ...] = ()
    nodes: _Some = 1
    cpus: _Some = 1
    memory_mb: _Count = 0
    resources: dict[str, _Count] = {}
    features: tuple[_Feature, ...] = ()
    queues: tuple[str, ...] = ()
    count: _Some = 1
    priority: int = 0
    user: str = ""
    reason: str = ""
    submit_at: float | None = None
    start_at: float | None = None


class _Reply(Struct, kw_only=True, forbid_unknown_fields=True):
    protocol: int
    nodes: Annotated[list[_Node], Meta(max_length=MAX_NODES)]
    jobs: Annotated[list[_Job], Meta(max_length=MAX_JOBS)]
    head_nodes: tuple[str, ...] = ()
    notice_seconds: Annotated[float, Meta(gt=0)] = 300


def understand(outputs: Sequence[Output], memory: Memory, now: float) -> Snapshot:
    reply = _decoded(outputs[-1])
    jobs = tuple(map(_job, reply.jobs))
    held: dict[str, list[_Job]] = defaultdict(list)
    for job in reply.jobs:
        for name in job.runs_on if job.state != "finished" else ():
            held[name].append(job)
    marks = memory.recall()
    nodes = tuple(_node(each, held.get(each.name, []), marks) for each in reply.nodes)
    return Snapshot(
        nodes=nodes,
        jobs=jobs,
        partitions=partitions_of(nodes),
        version=str(reply.protocol),
        head_nodes=reply.head_nodes,
        counts_memory=any(node.memory_mb for node in nodes),
        whole_cores=False,
        notice_s=reply.notice_seconds,
    )


def _decoded(output: Output) -> _Reply:
    document = output.json()
    if isinstance(document, dict) and document.get("protocol", PROTOCOL) != PROTOCOL:
        raise output.garbled(f"it speaks protocol {document['protocol']!r:.20}, and this release knows {PROTOCOL}")
    try:
        reply = msgspec.convert(document, _Reply)
    except msgspec.ValidationError as error:
        raise output.garbled(str(error)) from None
    for kind, names in (("node", [node.name for node in reply.nodes]), ("job", [str(job.id) for job in reply.jobs])):
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise output.garbled(f"it lists the {kind} {twice[0]!r} twice")
    if lost := [job.id for job in reply.jobs if job.state == "running" and not job.runs_on]:
        raise output.garbled(f"the job {lost[0]!r} is running, but has no runs_on")
    if unlisted := {name for job in reply.jobs if job.state != "finished" for name in job.runs_on} - {
        node.name for node in reply.nodes
    }:
        raise output.garbled(f"a job runs on {min(unlisted)!r}, which is not among its nodes")
    return reply


def _node(node: _Node, jobs: list[_Job], marks: Mapping[str, str]) -> Node:
    reason = (node.reason or marks.get(node.name, "")) if node.closed else node.reason
    return Node(
        name=node.name,
        state=node.state + (",closed" if node.closed else ""),
        cpus=node.cpus,
        memory_mb=node.memory_mb,
        gres=gres_of(node.resources),
        features=frozenset(node.features),
        partitions=tuple(node.queues),
        # Work that is not listed is taken to fill the node.
        used_cpus=min(node.cpus, sum(job.cpus for job in jobs)) if jobs else node.cpus * (node.state == "busy"),
        used_memory_mb=sum(job.memory_mb for job in jobs),
        used_gres=gres_of(sum((Counter(job.resources) for job in jobs if job.resources), Counter[str]())),
        busy=bool(jobs) or node.state == "busy",
        closed=node.closed,
        ours=node.closed and reason.startswith(MARK),
        responding=node.state != "down",
        condition=None if node.state in _NODE_STATES else Condition.UNRECOGNISED,
        reason=reason,
        daemon_started_at=node.booted_at,
    )


def _job(job: _Job) -> Job:
    state, wait = _JOB_STATES.get(job.state, (JobState.UNKNOWN, None))
    request = Request(
        partitions=job.queues,
        min_nodes=job.nodes,
        max_nodes=job.nodes,
        tasks=job.nodes,
        tasks_per_node=1 if job.nodes > 1 else None,
        cpus=job.nodes * job.cpus,
        cpus_per_task=job.cpus,
        memory_per_node_mb=job.memory_mb,
        gres_per_node=gres_of(job.resources),
        features=(FeatureChoice(all_of(job.features)),),
    )
    return Job(
        id=str(job.id),
        state=state,
        request=request,
        wait=wait,
        reason=job.reason,
        priority=job.priority,
        count=job.count,
        nodes=job.runs_on,
        user=job.user,
        submit_at=job.submit_at,
        start_at=job.start_at,
    )
