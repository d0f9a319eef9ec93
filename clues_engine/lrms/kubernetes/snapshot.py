"""One view of the cluster from listings of nodes, pods and volumes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from clues_engine.lrms.connector import Memory
from clues_engine.lrms.kubernetes import objects
from clues_engine.lrms.kubernetes.amounts import CPU, MEMORY, MIB, as_gres, taken_by
from clues_engine.lrms.kubernetes.matching import Matching
from clues_engine.lrms.kubernetes.nodes import Load, describe, is_head, is_ours, is_ready
from clues_engine.lrms.kubernetes.objects import NODE, POD, VOLUME, Item, Listing
from clues_engine.lrms.output import Output
from clues_engine.lrms.times import iso_time
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import FINISHED, MAX_JOBS, FeatureChoice, Job, JobState, Request, Wait
from clues_engine.model.nodeset import MAX_NODES

_STATES = {
    "Pending": JobState.PENDING,
    "Running": JobState.RUNNING,
    "Succeeded": JobState.COMPLETED,
    "Failed": JobState.FAILED,
}
# The scheduler says these before it has looked at any node.
_AWAITED = ("unbound immediate PersistentVolumeClaims", 'persistentvolumeclaim "', "cannot be found in ResourceClaim")
_MAX_REASON = 300


def understand(outputs: Sequence[Output], memory: Memory, now: float) -> Snapshot:
    with in_bulk():
        read = [objects.read(output) for output in outputs]
        listings = [listing for each in read for listing in each]
        # What kubectl prints for no pods at all does not say what it is a list of.
        listings += [Listing(output, POD, [], True) for output, each in zip(outputs, read, strict=True) if not each]
        return assemble(listings)


def assemble(listings: Sequence[Listing]) -> Snapshot:
    nodes, pods = {each.metadata.name: each for each in _items(listings, NODE)}, _items(listings, POD)
    if len(nodes) > MAX_NODES or len(pods) > MAX_JOBS:
        raise listings[0].output.garbled(f"the cluster has over {MAX_NODES:,} nodes or {MAX_JOBS:,} pods")
    placed = [pod for pod in pods if pod.spec.node_name and _STATES.get(pod.status.phase) not in FINISHED]
    reader = _Pods(nodes, Matching(list(nodes.values()), placed, _items(listings, VOLUME)))
    jobs, described = [], []
    try:
        for item in pods:
            if job := reader.job(item):
                jobs.append(job)
        for name, item in nodes.items():
            described.append(describe(item, reader.loads[name]))
    except ValueError as error:
        holder = next(each for each in listings if item in each.items)
        raise holder.output.garbled(f"{holder.kind.lower()} {item.full_name()} {error}") from None
    heads = [each for each in described if is_head(nodes[each.name])]
    return Snapshot(
        nodes=tuple(described),
        jobs=tuple(jobs),
        selections=reader.matching.selections,
        version=max((node.status.node_info.kubelet_version for node in nodes.values()), default=""),
        head_nodes=tuple(name for each in heads for name in (each.name, each.address) if name),
        counts_cpus=False,
        whole_cores=False,
        blind=_blind(listings),
    )


def _items(listings: Sequence[Listing], kind: str) -> list[Item]:
    """Of two listings that have the same object, the first counts."""
    items: list[Item] = []
    for listing in (each for each in listings if each.kind == kind):
        earlier = set(map(Item.full_name, items))
        items += [item for item in listing.items if item.full_name() not in earlier]
    return items


def _blind(listings: Sequence[Listing]) -> str | None:
    for kind, command in ((NODE, "nodes"), (POD, "pods --all-namespaces")):
        if not any(each.kind == kind and each.is_whole for each in listings):
            return f"there is no whole listing of {kind.lower()}s; add the output of `kubectl get {command} -o json`"
    return None


def _is_resident(pod: Item) -> bool:
    """Whether it is on its node only because the node is there: a DaemonSet's pod, or a static one."""
    metadata = pod.metadata
    is_mirror = metadata.annotations is not None and metadata.annotations.mirror is not None
    return is_mirror or any(each.kind == "DaemonSet" for each in metadata.owner_references or ())


def _wait(pod: Item) -> tuple[Wait, str]:
    if gates := pod.spec.scheduling_gates:
        return Wait.HELD, f"SchedulingGated: {', '.join(each.name for each in gates)}"
    said = pod.observed("PodScheduled")
    if said is None or said.status != "False":
        return Wait.TURN, ""
    words = ": ".join(filter(None, (said.reason, said.message)))[:_MAX_REASON]
    if any(each in said.message for each in _AWAITED):
        return Wait.DEPENDENCY, words
    return Wait.NODES if said.reason == "Unschedulable" else Wait.TURN, words


class _Pods:
    def __init__(self, nodes: Mapping[str, Item], matching: Matching) -> None:
        self.matching = matching
        self.loads: dict[str, Load] = defaultdict(Load)
        self._nodes = nodes
        self._asleep = {name for name, node in nodes.items() if is_ours(node) and not is_ready(node)}
        self._requests: dict[object, Request] = {}

    def job(self, pod: Item) -> Job | None:
        """Charge a pod to its node. One that comes with a listed node is part of that node, and no job."""
        taken, host = taken_by(pod.spec), pod.spec.node_name
        state = _STATES.get(pod.status.phase, JobState.UNKNOWN if host or pod.status.phase else JobState.PENDING)
        is_resident = _is_resident(pod) and bool(self._nodes)
        # A pod that names its node bypasses the scheduler and the cordon, and waits for that node to wake.
        is_starting = state is JobState.PENDING and host in self._nodes and (is_resident or host not in self._asleep)
        if pod.metadata.deletion_timestamp and state not in FINISHED:
            state = JobState.COMPLETING
        elif is_starting:
            state = JobState.RUNNING
        if host and state is not JobState.PENDING and state not in FINISHED:
            load = self.loads[host]
            load.taken.update(taken)
            if not is_resident:
                load.busy = True
                load.working_millicpus += taken[CPU]
        if is_resident:
            return None
        started_at, limit_s = iso_time(pod.status.start_time), pod.spec.active_deadline_seconds
        job = Job(
            id=pod.full_name(),
            state=state,
            request=self._request(taken),
            priority=pod.spec.priority,
            nodes=(host,) if host and state is not JobState.PENDING else (),
            account=pod.metadata.namespace,
            qos=pod.spec.priority_class_name,
            submit_at=iso_time(pod.metadata.creation_timestamp),
            start_at=started_at,
            end_at=started_at + limit_s if started_at and limit_s and state is JobState.RUNNING else None,
        )
        return self._waiting(job, pod) if state is JobState.PENDING else job

    def _waiting(self, job: Job, pod: Item) -> Job:
        if host := pod.spec.node_name:
            request = replace(job.request, required_nodes=(host,))
            return replace(job, request=request, wait=Wait.NODES, reason=f"bound to {host}")
        if nominee := pod.status.nominated_node_name:
            self.loads[nominee].nominated = True
        test, excluded = self.matching.test(pod), self.matching.excluded(pod)
        if (key := (id(job.request), test, id(excluded))) not in self._requests:
            self._requests[key] = replace(job.request, features=(FeatureChoice(every=test),), excluded_nodes=excluded)
        wait, reason = _wait(pod)
        return replace(job, request=self._requests[key], wait=wait, reason=reason)

    def _request(self, taken: Counter[str]) -> Request:
        if (key := frozenset(taken.items())) not in self._requests:
            cpus = max(1, -(-taken[CPU] // 1000))
            self._requests[key] = Request(
                max_nodes=1,
                cpus=cpus,
                cpus_per_task=cpus,
                memory_per_node_mb=-(-taken[MEMORY] // MIB),
                gres_per_node=as_gres(taken),
            )
        return self._requests[key]
