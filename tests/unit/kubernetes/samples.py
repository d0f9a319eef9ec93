"""Small builders for what kubectl prints."""

import json

from clues_engine.lrms.connector import Scratch
from clues_engine.lrms.kubernetes import understand
from clues_engine.lrms.merge import merge
from clues_engine.lrms.output import Output
from clues_engine.model.plan import Orders
from clues_engine.model.state import State
from clues_engine.power.decide import Moment, decide
from tests import builders
from tests.builders import NOW

LONG_AGO = "2020-01-01T00:00:00Z"
MARK = {"clues.energy/reason": "clues: asleep", "clues.energy/closed-at": LONG_AGO, "clues.energy/boot-id": "a"}


def awake(name, labels=None, *, ready="True", offers=None, metadata=None, boot="a", **spec):
    size = {"cpu": "4", "memory": "4000Mi", "pods": "110"}
    status = {"capacity": size, "allocatable": size | (offers or {}), "nodeInfo": {"bootID": boot}}
    status["conditions"] = [{"type": "Ready", "status": ready, "lastTransitionTime": LONG_AGO}]
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name} | (labels or {})} | (metadata or {})
    return {"kind": "Node", "metadata": metadata, "spec": spec, "status": status}


def asleep(name, labels=None, taints=(), **fields):
    usual = [taint(f"node.kubernetes.io/{key}") for key in ("unschedulable", "unreachable")]
    fields = {"ready": "Unknown", "unschedulable": True, "metadata": {"annotations": MARK}} | fields
    return awake(name, labels, taints=[*usual, *taints], **fields)


def taint(key, value="", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def asking(**requests):
    return {"resources": {"requests": requests}}


def pod(name="work", *, phase="Pending", metadata=None, status=None, **spec):
    metadata = {"name": name, "namespace": "default"} | (metadata or {})
    spec = {"containers": [asking(cpu="100m")]} | spec
    return {"kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": phase} | (status or {})}


def running(name, node, **fields):
    return pod(name, phase="Running", nodeName=node, **fields)


def listing(items, source="saved.json", **fields):
    return Output(source, json.dumps({"apiVersion": "v1", "kind": "List", "items": items} | fields).encode())


def read(*lists):
    return understand([each if isinstance(each, Output) else listing(each) for each in lists], Scratch(), NOW)


def plan(*lists):
    view = read(*lists)
    site = builders.site([node.name for node in view.nodes], managers=("kubernetes",), idle_time_s=0)
    return decide(site, merge(site.hosts, {"kubernetes": view}, {}), State(), Moment(NOW), Orders())


def woken(*lists):
    return sorted(plan(*lists).wake)
