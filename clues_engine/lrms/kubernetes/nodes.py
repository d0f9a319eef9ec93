"""A node's state, and whose cordon it has."""

from collections import Counter

from msgspec import Struct, field

from clues_engine.lrms.kubernetes.amounts import CPU, MEMORY, MIB, PODS, as_gres, counted
from clues_engine.lrms.kubernetes.objects import Annotations, Item, Taint
from clues_engine.lrms.times import iso_time
from clues_engine.model.cluster import MARK, Condition, Node

# The name under which the API server records what we write.
WRITER = "clues"

_ROLES = {f"node-role.kubernetes.io/{role}" for role in ("control-plane", "controlplane", "master", "etcd")}
_ROLES.add("node.kubernetes.io/microk8s-controlplane")
_GIVEN_UP = ("node.kubernetes.io/out-of-service", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted")
# What a node gets for being cordoned, off or on its way up, and loses by itself.
_PASSING = {"node.cloudprovider.kubernetes.io/shutdown", "node.cilium.io/agent-not-ready"}
_PASSING |= {
    f"node.kubernetes.io/{name}" for name in ("unschedulable", "not-ready", "unreachable", "network-unavailable")
}
_PRESSURES = {f"node.kubernetes.io/{name}-pressure" for name in ("memory", "disk", "pid")}
_READINESS = {"True": "Ready", "False": "NotReady", "Unknown": "Unreachable"}
_DEFAULT_PODS = 110


class Load(Struct):
    """What a node's pods take of it."""

    taken: Counter[str] = field(default_factory=Counter)
    working_millicpus: int = 0
    busy: bool = False
    nominated: bool = False


def is_ready(node: Item) -> bool:
    ready = node.observed("Ready")
    return ready is not None and ready.status == "True"


def is_head(node: Item) -> bool:
    marks = {*(node.metadata.labels or ()), *(taint.key for taint in node.spec.taints or ())}
    return not marks.isdisjoint(_ROLES) or (node.metadata.labels or {}).get("kubernetes.io/role") == "master"


def _cordoners(node: Item) -> list[str]:
    return [
        each.manager for each in node.metadata.managed_fields or () if each.fields_v1.spec.unschedulable is not None
    ]


def _given_up(node: Item) -> str:
    if node.metadata.deletion_timestamp:
        return "it is being deleted"
    return next((f"tainted {taint.key}" for taint in node.spec.taints or () if taint.key in _GIVEN_UP), "")


def is_ours(node: Item) -> bool:
    """`kubectl uncordon` leaves our annotation behind, so a later cordon is told from ours by who wrote it."""
    marked = node.spec.unschedulable and (node.metadata.annotations or Annotations()).reason.startswith(MARK)
    return marked and set(_cordoners(node)) <= {WRITER} and not _given_up(node)


def barriers(node: Item) -> tuple[Taint, ...]:
    """The taints that would still keep a pod off, were the node awake and open."""
    passing = _PASSING if is_ready(node) else _PASSING | _PRESSURES
    return tuple(
        each for each in node.spec.taints or () if each.key not in passing and each.effect != "PreferNoSchedule"
    )


def describe(node: Item, load: Load) -> Node:
    """Raises ValueError at a quantity that is none."""
    ready, mark, ours = node.observed("Ready"), node.metadata.annotations or Annotations(), is_ours(node)
    capacity = counted(node.status.capacity)
    offered = {PODS: _DEFAULT_PODS} | (counted(node.status.allocatable) or capacity)
    millicpus, memory = (max(capacity.get(name, 0), offered.get(name, 0)) for name in (CPU, MEMORY))
    cpus, state = -(-millicpus // 1000), _READINESS.get(ready.status) if ready else None
    addresses = {each.type: each.address for each in reversed(node.status.addresses or ())}
    closed_at = iso_time(mark.closed_at) if ours else None
    started_at = iso_time(ready.last_transition_time) if ready else None
    if started_at and closed_at and mark.boot_id != node.status.node_info.boot_id:
        # A quick reboot may never have shown as NotReady. The half second makes a time that was not seen before.
        started_at = max(started_at, closed_at) + 0.5
    return Node(
        name=node.metadata.name,
        state=(state or f"Ready={ready.status[:40] if ready else 'unset'}")
        + ",SchedulingDisabled" * node.spec.unschedulable,
        cpus=cpus,
        memory_mb=memory // MIB,
        reserved_memory_mb=memory // MIB - offered.get(MEMORY, 0) // MIB,
        gres=as_gres(offered, offered=True),
        hostname=addresses.get("Hostname", ""),
        address=addresses.get("InternalIP", ""),
        used_cpus=min(cpus, max(load.busy, -(-load.working_millicpus // 1000))),
        used_memory_mb=-(-load.taken[MEMORY] // MIB),
        used_gres=as_gres(load.taken),
        busy=load.busy,
        closed=node.spec.unschedulable or bool(_given_up(node)),
        ours=ours,
        responding=is_ready(node),
        planned=load.nominated,
        condition=None if state else Condition.UNRECOGNISED,
        reason=mark.reason if ours else _others_reason(node),
        reason_at=closed_at,
        daemon_started_at=started_at,
        undated=started_at is None,
    )


def _others_reason(node: Item) -> str:
    if _given_up(node) or not node.spec.unschedulable:
        return _given_up(node)
    return f"cordoned by {', '.join(writers)}" if (writers := _cordoners(node)) else "cordoned"
