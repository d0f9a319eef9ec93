"""What a pod needs, and which sleeping nodes it wakes."""

import pytest

from clues_engine.model.job import Wait
from tests.unit.kubernetes.samples import asking, asleep, awake, pod, read, running, taint, woken

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
HOST = "kubernetes.io/hostname"
THREE = [asleep("n1", {"zone": "a", "gen": "3"}), asleep("n2", {"zone": "b", "gen": "5"}), asleep("n3")]
AGENT = {"ownerReferences": [{"kind": "DaemonSet"}]}


def rule(key, operator, *values):
    return {"key": key, "operator": operator, "values": values}


def term(*rules):
    return {"matchExpressions": rules}


def big(count, **spec):
    """Pods that need a node each."""
    return [pod(f"p{number}", containers=[asking(cpu="3")], **spec) for number in range(count)]


def sidecar(cpu):
    return asking(cpu=cpu) | {"restartPolicy": "Always"}


@pytest.mark.parametrize(
    ("spec", "millicpus"),
    [
        ({"containers": [asking(cpu="0.25"), asking(cpu="1e0"), {}]}, 1250),
        ({"initContainers": [asking(cpu="2"), asking(cpu="1")]}, 2000),
        ({"initContainers": [sidecar("1"), asking(cpu="2")]}, 3000),
        ({"initContainers": [asking(cpu="2"), sidecar("1")]}, 2000),
        ({"initContainers": [sidecar("1"), sidecar("1")]}, 2100),
        ({"initContainers": [asking(cpu="2")], "overhead": {"cpu": "250m"}}, 2250),
        (asking(cpu="3") | {"overhead": {"cpu": "1m"}}, 3001),
    ],
)
def test_pod_needs_what_the_scheduler_adds_up(spec, millicpus):
    (job,) = read([pod(**spec)]).jobs
    assert {each.name: each.count for each in job.request.gres_per_node} == {"millicpu": millicpus, "pods": 1}


@pytest.mark.parametrize(("text", "mb"), [("1Gi", 1024), ("1G", 954), ("1.5Mi", 2), ("129e6", 124), ("100m", 1)])
def test_memory_is_rounded_up(text, mb):
    assert read([pod(containers=[asking(memory=text)])]).jobs[0].request.memory_per_node_mb == mb


def test_fractions_of_cpus_are_packed_up_to_the_limit_of_pods():
    pods = [pod(f"p{number}") for number in range(41)]
    assert (len(woken(THREE, pods[:40])), len(woken(THREE, pods))) == (1, 2)
    assert len(woken([asleep(name, offers={"pods": "2"}) for name in "abc"], pods[:3])) == 2


def test_extended_resource_wakes_a_node_that_has_it():
    nodes = [*THREE, asleep("n4", offers={"nvidia.com/gpu": "2"})]
    assert [woken(nodes, [pod(containers=[asking(**{"nvidia.com/gpu": n})])]) for n in "23"] == [["n4"], []]


def test_room_of_daemon_sets_is_not_free_even_on_a_sleeping_node():
    agents = [running(name, name, metadata=AGENT, containers=[asking(cpu="1500m")]) for name in ("n1", "n3")]
    assert woken(THREE, [*agents, *big(3)]) == ["n2"]


def test_pod_of_a_daemon_set_wakes_nothing_and_one_that_names_its_node_wakes_that():
    assert woken(THREE, [pod(metadata=AGENT), pod("bound", metadata=AGENT, nodeName="n1")]) == []
    assert woken(THREE, [pod(nodeName="n2")]) == ["n2"]


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ([term(rule("zone", "In", "a", "b"))], ["n1", "n2"]),
        ([term(rule("zone", "NotIn", "a"))], ["n2", "n3"]),
        ([term(rule("zone", "Exists"), rule("gen", "Gt", "3"))], ["n2"]),
        ([term(rule("zone", "DoesNotExist")), term(rule("gen", "Lt", "4"))], ["n1", "n3"]),
        ([{"matchFields": [rule("metadata.name", "In", "n3")]}], ["n3"]),
        ([{}], []),
    ],
)
def test_node_affinity_wakes_the_nodes_that_meet_any_term(terms, names):
    assert woken(THREE, big(3, affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})) == names


def test_node_selector_must_hold_in_full():
    assert [woken(THREE, big(2, nodeSelector={"zone": "b", "gen": gen})) for gen in "53"] == [["n2"], []]


@pytest.mark.parametrize(
    ("tolerations", "names"),
    [
        ([], ["n3"]),
        ([{"key": "team", "value": "red"}], ["n1", "n3"]),
        ([{"key": "team", "operator": "Exists", "effect": "NoExecute"}], ["n2", "n3"]),
        ([{"operator": "Exists"}], ["n1", "n2", "n3"]),
    ],
)
def test_only_taints_that_outlast_sleep_rule_a_node_out(tolerations, names):
    nodes = [
        asleep("n1", taints=[taint("team", "red")]),
        asleep("n2", taints=[taint("team", "blue", "NoExecute")]),
        asleep("n3", taints=[taint("team", "red", "PreferNoSchedule"), taint("node.kubernetes.io/disk-pressure")]),
    ]
    assert woken(nodes, big(3, tolerations=tolerations)) == names


@pytest.mark.parametrize(
    ("kind", "key", "namespace", "names"),
    [
        ("podAntiAffinity", HOST, "default", ["n1", "n2"]),
        ("podAntiAffinity", "zone", "default", ["n2"]),
        ("podAntiAffinity", "zone", "other", ["n1", "n2"]),
        ("podAffinity", "zone", "default", ["n1"]),
        ("podAffinity", "zone", "other", []),
    ],
)
def test_pods_keep_to_or_away_from_those_that_run(kind, key, namespace, names):
    web = running("web", "n0", metadata={"labels": {"app": "web"}, "namespace": namespace})
    affinity = {kind: {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": "web"}}}]}}
    assert woken([awake("n0", {"zone": "a"}), *THREE[:2]], [web, *big(3, affinity=affinity)]) == names


def test_host_port_that_is_taken_wakes_another_node():
    serving = {"containers": [{"ports": [{"hostPort": 80}]}]}
    assert woken([awake("n0"), asleep("n1")], [running("web", "n0", **serving), pod(**serving)]) == ["n1"]


def test_local_volume_wakes_the_node_that_holds_it():
    spec = {"claimRef": {"namespace": "default", "name": "data"}}
    spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term(rule(HOST, "In", "n3"))]}}
    volume = {"kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": spec}
    assert woken(THREE, [pod(volumes=[{"persistentVolumeClaim": {"claimName": "data"}}])], [volume]) == ["n3"]


def refused(message):
    return {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}]}


@pytest.mark.parametrize(
    ("fields", "wait", "count"),
    [
        ({}, Wait.TURN, 1),
        ({"status": refused("0/3 nodes are available: 3 node(s) were unschedulable.")}, Wait.NODES, 1),
        ({"status": refused("pod has unbound immediate PersistentVolumeClaims")}, Wait.DEPENDENCY, 0),
        ({"schedulingGates": [{"name": "example.org/quota"}]}, Wait.HELD, 0),
        ({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}, None, 0),
    ],
)
def test_pod_wakes_a_node_only_if_that_is_what_it_waits_for(fields, wait, count):
    assert (read([pod(**fields)]).jobs[0].wait, len(woken(THREE, [pod(**fields)]))) == (wait, count)
