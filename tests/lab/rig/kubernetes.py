"""A real API server and scheduler on a lab's head. No kubelet runs: `report` says for each node what its own would."""

import json
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

from .spec import LAB_PATH, LabUnavailableError

PROGRAMS = Path("/opt/clues-lab/kubernetes")
SERVER = "https://127.0.0.1:6443"
TOKENS = {"admin": "lab-admin-s3cret", "clues": "lab-clues-s3cret"}


class ControlPlane:
    def __init__(self, lab):
        if not PROGRAMS.is_dir():
            raise LabUnavailableError("needs Kubernetes, which tests/lab/install-kubernetes.sh installs")
        self.lab, self._reported = lab, {}
        self.certificate, key = lab.dir / "api.crt", lab.dir / "api.key"
        lab.run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"),
            *("-subj", "/CN=api", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", self.certificate),
        )
        (lab.dir / "tokens").write_text(f"{TOKENS['admin']},admin,1,system:masters\n{TOKENS['clues']},clues,2\n")
        self.shell = {"KUBECONFIG": self.kubeconfig("admin"), "PATH": f"{PROGRAMS}:{LAB_PATH}"}
        self._start("etcd", "--data-dir=/var/spool/etcd")
        self._start(
            *("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1"),
            *("--advertise-address=10.1.0.1", f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={key}"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            *("--service-account-issuer=lab", "--service-cluster-ip-range=10.3.0.0/24"),
            *("--token-auth-file=tokens", "--authorization-mode=RBAC"),
            # Only a controller manager would make service accounts, or take the taint off a node that is ready.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        )
        lab.wait_for(
            lambda: time.sleep(0.5) or self.kubectl("get", "--raw=/readyz", check=False) == "ok", "the API", 90
        )
        self._start("kube-scheduler", "--kubeconfig=admin.conf", "--leader-elect=false", "--secure-port=0")

    def _start(self, name, *options):
        with (self.lab.layout.logs / f"{name}.log").open("a") as log:
            self.lab.popen(PROGRAMS / name, *options, stdout=log, stderr=subprocess.STDOUT)

    def kubeconfig(self, user, name=None, **cluster):
        cluster = {"server": SERVER, "certificate-authority": str(self.certificate)} | cluster
        config = {
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": TOKENS[user]}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
            "current-context": "lab",
        }
        path = self.lab.dir / f"{name or user}.conf"
        path.write_text(json.dumps(config))
        return path

    def kubectl(self, *arguments, **options):
        return self.lab.run("kubectl", *arguments, env=self.shell, **options).stdout

    def create(self, *items):
        self.kubectl("create", "--validate=false", "-f-", input=json.dumps(_listed(items)))

    def get(self, kind):
        return {each["metadata"]["name"]: each for each in json.loads(self.kubectl("get", kind, "-ojson"))["items"]}

    def node(self, spec, labels=None, **fields):
        metadata = {"name": spec.name, "labels": {"kubernetes.io/hostname": spec.name} | (labels or {})}
        size = {"cpu": str(spec.cpus), "memory": f"{spec.memory_mb}Mi", "pods": "110"}
        status = {"capacity": size, "allocatable": size} | self._status(spec.name)
        return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": fields, "status": status}

    def report(self):
        for spec in self.lab.nodes:
            before, status = self._reported[spec.name], self._status(spec.name)
            if self._reported[spec.name] != before:
                patch = json.dumps({"status": status})
                self.kubectl("patch", "node", spec.name, "--subresource=status", "--type=merge", "-p", patch)

    def _status(self, name):
        last = self._reported[name] = [event for event in self.lab.events(name) if event.kind != "on"][-1]
        boots = sum(event.kind == "boot" for event in self.lab.events(name))
        ready = {"type": "Ready", "status": "Unknown" if last.is_stop else "True"}
        ready["lastTransitionTime"] = datetime.fromtimestamp(int(last.time), UTC).isoformat()
        return {"conditions": [ready], "nodeInfo": {"bootID": f"{name}-{boots}"}}


def _listed(items):
    return {"apiVersion": "v1", "kind": "List", "items": items}


def pod(name, cpu="100m", owner=None, **spec):
    container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": cpu}}}
    container["env"] = [{"name": "TOKEN", "value": "s3cret"}]
    owners = [{"apiVersion": "apps/v1", "kind": owner, "name": "agent", "uid": "1"}] if owner else []
    metadata = {"name": name, "ownerReferences": owners}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container], **spec}}
