"""A real Kubernetes API server and scheduler, over nodes that are really switched."""

import json

import pytest

from tests.lab.cluster import Admin, numbered_nodes
from tests.lab.rig import LabUnavailableError
from tests.lab.rig.kubernetes import PROGRAMS, ControlPlane, pod
from tests.support import slow, unavailable

FAST_DISK = {"disk": "fast"}


@pytest.fixture
def start(start_lab):
    def start(count):
        lab = start_lab(numbered_nodes(count), managers=["kubernetes"])
        try:
            return lab, ControlPlane(lab)
        except LabUnavailableError as error:
            return unavailable(str(error))

    return start


def access(kubeconfig):
    return {"clues_kubernetes_bin_dir": PROGRAMS, "clues_kubernetes_environment": {"KUBECONFIG": str(kubeconfig)}}


def cordoned(plane):
    return {name for name, node in plane.get("nodes").items() if node["spec"].get("unschedulable")}


def test_scheduler_places_a_pod_on_the_node_that_we_woke_and_uncordoned(start):
    lab, plane = start(3)
    n1, n2, n3 = lab.nodes
    plane.create(
        *(plane.node(n1), plane.node(n2, FAST_DISK), plane.node(n3, FAST_DISK, unschedulable=True)),
        pod("web", nodeName="n1"),
        pod("agent", owner="DaemonSet", nodeName="n2"),
    )
    reach = access(plane.shell["KUBECONFIG"])
    admin = Admin(lab, clues_idle_time=0, **reach)
    assert admin.json("reconcile")["slept"] == ["n2"]
    lab.wait_for(lambda: admin.powered() == {"n1", "n3"}, "n2 to stop")
    plane.report()

    plane.create(pod("work", cpu="3500m", nodeSelector=FAST_DISK))
    lab.wait_for(lambda: "Unschedulable" in json.dumps(plane.get("pods")["work"]["status"]), "the scheduler's no")
    admin.configure(clues_idle_time="1h", **reach)
    admin.pass_until(lambda: plane.report() or cordoned(plane) == {"n3"}, "n2 to be woken and uncordoned")
    assert lab.wait_for(lambda: plane.get("pods")["work"]["spec"].get("nodeName"), "the pod's place") == "n2"
    assert "annotations" not in plane.get("nodes")["n2"]["metadata"]
    assert [event.kind for event in lab.events("n2")] == ["on", "boot", "shutdown", "on", "boot"]


@slow
def test_cordon_that_is_made_by_hand_over_our_old_annotation_is_not_ours(start):
    lab, plane = start(1)
    plane.create(plane.node(lab.nodes[0]))
    admin = Admin(lab, clues_idle_time=0, **access(plane.shell["KUBECONFIG"]))
    admin.pass_until(lambda: not admin.powered(), "the node to stop")
    plane.report()
    plane.kubectl("uncordon", "n1")
    plane.kubectl("cordon", "n1")
    plane.create(pod("work"))
    admin.reconcile(check=False)
    assert (admin.node("n1")["reason"], admin.powered()) == ("not_ours", set())


@slow
@pytest.mark.parametrize(("rival", "slept"), [("cordon n1", []), ("label node n1 rack=2", ["n1"])])
def test_patch_that_comes_too_late_is_sent_again_unless_someone_has_cordoned_the_node(start, rival, slept):
    lab, plane = start(1)
    plane.create(plane.node(lab.nodes[0]))
    (folder := lab.dir / "bin").mkdir()
    real = PROGRAMS / "kubectl"
    (folder / "kubectl").write_text(f'#!/bin/sh\n[ "$1" != patch ] || {real} {rival} >/dev/null\nexec {real} "$@"\n')
    (folder / "kubectl").chmod(0o755)
    reach = access(plane.shell["KUBECONFIG"]) | {"clues_kubernetes_bin_dir": folder}
    assert Admin(lab, clues_idle_time=0, **reach).json("reconcile")["slept"] == slept
    assert ("annotations" in plane.get("nodes")["n1"]["metadata"]) == bool(slept)


@slow
def test_drafted_inventory_doctor_capture_and_why_work_with_the_least_rights_and_verified_tls(start):
    lab, plane = start(2)
    head = plane.node(lab.nodes[0], {"node-role.kubernetes.io/control-plane": ""})
    plane.create(head, plane.node(lab.nodes[1], FAST_DISK))
    reach = access(plane.kubeconfig("clues"))
    admin = Admin(lab, clues_idle_time=0, **reach)
    assert "orbidden" in admin.reconcile(check=False).stderr
    plane.kubectl("create", "clusterrole", "see", "--verb=list", "--resource=nodes,pods")
    plane.kubectl("create", "clusterrolebinding", "see", "--clusterrole=see", "--user=clues")
    assert "may not get nodes, patch nodes" in admin.clues("doctor", check=False).stdout
    plane.kubectl("create", "clusterrole", "cordon", "--verb=get,patch", "--resource=nodes")
    plane.kubectl("create", "clusterrolebinding", "cordon", "--clusterrole=cordon", "--user=clues")
    assert "may cordon nodes" in admin.clues("doctor", check=False).stdout
    admin.pass_until(lambda: admin.powered() == {"n1"}, "the worker to stop")
    plane.report()
    admin.reconcile()
    assert admin.node("n1")["reason"] == "head_node"

    plane.create(pod("work", nodeSelector=FAST_DISK), pod("gated", schedulingGates=[{"name": "example.org/x"}]))
    assert admin.json("why", "--job", "work")["reason"] == "wakes"
    assert admin.json("why", "--job", "default/gated")["reason"] == "held"
    admin.clues("capture", "saved")
    assert not any(b"s3cret" in path.read_bytes() for path in (lab.dir / "saved/kubernetes").iterdir())
    assert admin.json("plan", "--from", "saved")["wake"] == ["n2"]
    lab.run("clues", "init", "--lrms", "kubernetes", "--output", "draft.yml", env=plane.shell)
    assert list(json.loads(lab.run("clues", "plan", "-i", "draft.yml", "--json").stdout)["nodes"]) == ["n2"]

    doubting = access(plane.kubeconfig("clues", "doubting", **{"certificate-authority": ""}))
    admin.configure(**doubting)
    assert "certificate" in admin.clues("plan", check=False).stderr
    admin.configure(**doubting, clues_kubernetes_validate_certs=False, clues_kubernetes_context="lab")
    assert admin.json("plan")["wake"] == ["n2"]
    admin.configure(
        **access(
            plane.kubeconfig("clues", "careless", **{"certificate-authority": "", "insecure-skip-tls-verify": True})
        )
    )
    assert "does not verify" in admin.clues("doctor", check=False).stdout
