"""The fields of the API's objects that we use. No other is decoded, so no other can reach a capture."""

import json
import re
from typing import Any

import msgspec
from msgspec import Struct, field

from clues_engine.lrms.output import Output

REASON, CLOSED_AT, BOOT = (f"clues.energy/{name}" for name in ("reason", "closed-at", "boot-id"))
NODE, POD, VOLUME = "Node", "Pod", "PersistentVolume"

Amounts = dict[str, str | int | float]


class _Fields(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    pass


class Expression(_Fields, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] | None = None


class Term(_Fields, frozen=True):
    match_expressions: tuple[Expression, ...] | None = None
    match_fields: tuple[Expression, ...] | None = None


class NodeSelector(_Fields, frozen=True):
    node_selector_terms: tuple[Term, ...] | None = None


class LabelSelector(_Fields, frozen=True):
    match_labels: dict[str, str] | None = None
    match_expressions: tuple[Expression, ...] | None = None


class PodTerm(_Fields, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] | None = None
    namespace_selector: LabelSelector | None = None


class NodeAffinity(_Fields, frozen=True):
    required: NodeSelector | None = field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")


class PodAffinity(_Fields, frozen=True):
    required: tuple[PodTerm, ...] | None = field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")


class VolumeAffinity(_Fields, frozen=True):
    required: NodeSelector | None = None


class Affinity(_Fields, frozen=True):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class Taint(_Fields, frozen=True):
    """A toleration has the same fields, and the operator."""

    key: str = ""
    value: str = ""
    effect: str = ""
    operator: str = ""


class Resources(_Fields, frozen=True):
    requests: Amounts | None = None


class Port(_Fields, frozen=True):
    host_port: int = 0
    protocol: str = "TCP"


class Container(_Fields, frozen=True):
    resources: Resources | None = None
    restart_policy: str = ""
    ports: tuple[Port, ...] | None = None


class Reference(_Fields, frozen=True):
    kind: str = ""
    name: str = ""
    namespace: str = ""
    claim_name: str = ""


class Mount(_Fields, frozen=True):
    persistent_volume_claim: Reference | None = None


class Spec(_Fields, frozen=True):
    # A node's:
    unschedulable: bool = False
    taints: tuple[Taint, ...] | None = None
    # A pod's:
    node_name: str = ""
    containers: tuple[Container, ...] | None = None
    init_containers: tuple[Container, ...] | None = None
    resources: Resources | None = None
    overhead: Amounts | None = None
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: tuple[Taint, ...] | None = None
    scheduling_gates: tuple[Reference, ...] | None = None
    volumes: tuple[Mount, ...] | None = None
    priority: int = 0
    priority_class_name: str = ""
    active_deadline_seconds: int | None = None
    # A volume's:
    claim_ref: Reference | None = None
    node_affinity: VolumeAffinity | None = None


class Observation(_Fields, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None


class Address(_Fields, frozen=True):
    type: str = ""
    address: str = ""


class NodeInfo(_Fields, frozen=True):
    boot_id: str = field(default="", name="bootID")
    kubelet_version: str = ""


class Status(_Fields, frozen=True):
    conditions: tuple[Observation, ...] | None = None
    capacity: Amounts | None = None
    allocatable: Amounts | None = None
    addresses: tuple[Address, ...] | None = None
    node_info: NodeInfo = NodeInfo()
    phase: str = ""
    start_time: str | None = None
    nominated_node_name: str = ""


class Annotations(_Fields, frozen=True):
    reason: str = field(default="", name=REASON)
    closed_at: str = field(default="", name=CLOSED_AT)
    boot_id: str = field(default="", name=BOOT)
    mirror: str | None = field(default=None, name="kubernetes.io/config.mirror")


class OwnedSpec(_Fields, frozen=True):
    unschedulable: dict[str, Any] | None = field(default=None, name="f:unschedulable")


class Owned(_Fields, frozen=True):
    spec: OwnedSpec = field(default=OwnedSpec(), name="f:spec")


class Writer(_Fields, frozen=True):
    manager: str = ""
    fields_v1: Owned = Owned()


class Metadata(_Fields, frozen=True):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] | None = None
    annotations: Annotations | None = None
    owner_references: tuple[Reference, ...] | None = None
    managed_fields: tuple[Writer, ...] | None = None
    next_page: str = field(default="", name="continue")


class Item(_Fields, frozen=True):
    """A node, a pod, a volume, or a list of them."""

    api_version: str = ""
    kind: str = ""
    metadata: Metadata = Metadata()
    spec: Spec = Spec()
    status: Status = Status()
    items: "list[Item] | None" = None

    def observed(self, condition: str) -> Observation | None:
        return next((each for each in self.status.conditions or () if each.type == condition), None)

    def full_name(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}" if self.metadata.namespace else self.metadata.name


class Listing(Struct):
    output: Output
    kind: str
    items: list[Item]
    is_whole: bool  # and not one object, or one page

    def saved(self) -> bytes:
        return msgspec.json.encode(Item(api_version="v1", kind=f"{self.kind}List", items=self.items)) + b"\n"


def read(output: Output, expected: str = "") -> list[Listing]:
    """One listing for each kind in the output. kubectl does not say what an empty list is of, so ``expected`` may."""
    top = _decoded(output)
    if top.api_version != "v1":
        raise output.garbled(f"its apiVersion is {top.api_version[:40]!r}, and we know only 'v1'")
    is_list = top.kind.endswith("List")
    if is_list and top.items is None and not re.search(r'"items"\s*:\s*null', output.text()):
        raise output.garbled("the list has no items")
    usual = top.kind.removesuffix("List") or expected
    kinds: dict[str, list[Item]] = {usual: []} if usual in (NODE, POD, VOLUME) else {}
    for number, item in enumerate(top.items or () if is_list else [top], 1):
        kind = item.kind or usual or (POD if item.spec.containers else NODE if item.status.allocatable else "")
        if not kind or not item.metadata.name:
            raise output.garbled(f"item {number} has no kind or no name")
        if kind in (NODE, POD, VOLUME):
            if item.api_version not in ("", "v1"):
                raise output.garbled(f"{item.full_name()} has the apiVersion {item.api_version[:40]!r}, not 'v1'")
            kinds.setdefault(kind, []).append(item)
    if not kinds and (top.items or not is_list):
        raise output.garbled("it holds no nodes, pods or persistent volumes")
    if expected and list(kinds) != [expected]:
        raise output.garbled(f"it holds something other than a {expected}")
    is_whole = is_list and not top.metadata.next_page
    return [Listing(output, kind, items, is_whole) for kind, items in kinds.items()]


def _decoded(output: Output) -> Item:
    try:
        try:
            return msgspec.json.decode(output.data, type=Item)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            # The slower way bears with nulls and other encodings, and tells the line at which the text breaks off.
            found = _without_nulls(output.json())
            if isinstance(found, list):  # as some support bundles keep them
                found = {"apiVersion": "v1", "kind": "List", "items": found}
            return msgspec.convert(found, type=Item)
    except (msgspec.ValidationError, RecursionError) as error:
        raise output.garbled(f"it is not a Kubernetes object: {error}") from None


def _without_nulls(found: Any) -> Any:
    if isinstance(found, dict):
        return {key: _without_nulls(value) for key, value in found.items() if value is not None}
    return list(map(_without_nulls, found)) if isinstance(found, list) else found


def patch(node: Item, annotations: dict[str, str | None], *, cordoned: bool) -> str:
    """A change that the API server makes whole, and only if the node is still as we saw it."""
    metadata = {"resourceVersion": node.metadata.resource_version, "annotations": annotations}
    return json.dumps({"metadata": metadata, "spec": {"unschedulable": cordoned or None}})
