"""kubectl 1.34. Every node has the pod of a DaemonSet."""

import json
from collections import Counter

from tests.contract.cluster import BaseDouble, Refused

CONFLICT = "Error from server (Conflict): the object has been modified; please apply your changes to the latest version"


def _pod(task):
    container = {"name": "main", "env": [{"name": "TOKEN", "value": "s3cret"}], "args": [task.name]}
    container["resources"] = {"requests": {"cpu": str(task.cpus), "memory": f"{task.memory_mb}Mi"}}
    spec, status = {"containers": [container]}, {"phase": "Running" if task.node else "Pending"}
    if task.node:
        spec["nodeName"] = task.node
    elif task.held:
        spec["schedulingGates"] = [{"name": "example.org/quota"}]
    else:
        status["conditions"] = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]
    metadata = {"name": f"pod-{task.id}", "namespace": "default", "annotations": {"note": task.name}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


def _agent(name):
    metadata = {"name": f"proxy-{name}", "namespace": "kube-system", "ownerReferences": [{"kind": "DaemonSet"}]}
    spec = {"nodeName": name, "containers": [{"name": "proxy"}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": "Running"}}


class Double(BaseDouble):
    manager = "kubernetes"
    programs = ("kubectl",)

    def __init__(self, cluster):
        super().__init__(cluster)
        self.versions, self.annotations, self.writers = Counter(), {}, {}

    def change(self, name, **fields):
        super().change(name, **fields)
        self.versions[name] += 1
        self.writers[name] = "kubectl"

    def answer(self, argv, stdin):
        machines = self.cluster.machines
        match argv[1:]:
            case ["get", "nodes", *_]:
                return self._list(map(self._node, machines.values()))
            case ["get", "node", name, *_]:
                return json.dumps(self._node(machines[name])).encode()
            case ["get", "pods", "--all-namespaces", *_]:
                return self._list([*map(_agent, machines), *map(_pod, self.cluster.tasks)])
            case ["patch", "node", name, "--type=merge", writer, patch, *_]:
                patch = json.loads(patch.removeprefix("--patch="))
                if patch["metadata"]["resourceVersion"] != str(self.versions[name]):
                    raise Refused(CONFLICT)
                self.change(name, closed=bool(patch["spec"]["unschedulable"]))
                self.annotations[name] = {key: text for key, text in patch["metadata"]["annotations"].items() if text}
                self.writers[name] = writer.removeprefix("--field-manager=")
                return f"node/{name} patched\n".encode()
            case ["auth", "can-i", *_]:
                return b"yes\n"
            case ["config", "view", *_]:
                return b'{"certificate-authority-data":"DATA+OMITTED","server":"https://head:6443"}'
        raise AssertionError(argv)

    def _list(self, items):
        return self.listing(json.dumps({"apiVersion": "v1", "items": list(items), "kind": "List"}, ensure_ascii=False))

    def _node(self, machine):
        name = machine.name
        metadata = {
            "name": name,
            "resourceVersion": str(self.versions[name]),
            "labels": {"kubernetes.io/hostname": name},
        }
        metadata["annotations"] = self.annotations.get(name, {})
        spec = {"taints": [] if machine.up else [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]}
        if machine.closed:
            spec["unschedulable"] = True
            spec["taints"].append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
            owned = {"f:spec": {"f:unschedulable": {}}}
            metadata["managedFields"] = [{"manager": self.writers.get(name, "kubectl"), "fieldsV1": owned}]
        ready = {"type": "Ready", "status": "Perhaps" if machine.odd else "True" if machine.up else "Unknown"}
        ready["lastTransitionTime"] = "2026-01-05T10:00:00Z"
        size = {"cpu": str(machine.cpus), "memory": f"{machine.memory_mb * 1024}Ki", "pods": "110"}
        status = {"capacity": size, "allocatable": size, "conditions": [ready]}
        status["nodeInfo"] = {"bootID": f"boot-{machine.boots}", "kubeletVersion": "v1.34.3"}
        return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status}
