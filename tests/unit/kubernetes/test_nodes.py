"""Which nodes are idle, whose they are, and what is refused."""

import json

import pytest

from clues_engine.lrms.connector import Scratch
from clues_engine.lrms.kubernetes import connect
from clues_engine.lrms.output import Garbled, Output
from clues_engine.model.reasons import Reason
from tests.contract.cluster import Cluster, Task, double_of
from tests.unit.kubernetes.samples import MARK, asking, asleep, awake, listing, plan, pod, read, running, taint


@pytest.mark.parametrize(
    ("fields", "busy"),
    [
        ({"phase": "Running", "containers": [{}]}, True),
        ({"phase": "Pending"}, True),
        ({"phase": "Unknown"}, True),
        ({"phase": "Hibernating"}, True),
        ({"phase": "Running", "metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}, True),
        ({"phase": "Succeeded"}, False),
        ({"phase": "Running", "metadata": {"ownerReferences": [{"kind": "DaemonSet"}]}}, False),
        ({"phase": "Running", "metadata": {"annotations": {"kubernetes.io/config.mirror": "1f"}}}, False),
    ],
)
def test_any_pod_that_has_not_ended_makes_a_node_busy_unless_it_comes_with_the_node(fields, busy):
    assert read([awake("n1")], [pod(nodeName="n1", **fields)]).nodes[0].busy == busy


def cordoned_by(writer):
    return {
        "annotations": MARK,
        "managedFields": [{"manager": writer, "fieldsV1": {"f:spec": {"f:unschedulable": {}}}}],
    }


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"metadata": cordoned_by("clues")}, (True, True, "clues: asleep")),
        ({"metadata": cordoned_by("kured")}, (True, False, "cordoned by kured")),
        ({"metadata": {}}, (True, False, "cordoned")),
        ({"unschedulable": False}, (False, False, "")),
        (
            {"taints": [taint("ToBeDeletedByClusterAutoscaler")]},
            (True, False, "tainted ToBeDeletedByClusterAutoscaler"),
        ),
    ],
)
def test_cordon_is_ours_only_if_we_marked_and_wrote_it(fields, expected):
    (node,) = read([asleep("n1", **fields)], []).nodes
    assert (node.closed, node.ours, node.reason) == expected


def test_boot_too_quick_to_show_as_not_ready_is_seen_by_its_id():
    same, other = (read([asleep("n1", ready="True", boot=boot)], []).nodes[0] for boot in "ab")
    assert same.daemon_started_at <= same.reason_at < other.daemon_started_at


def test_control_plane_and_a_node_that_a_pod_is_nominated_for_stay_awake():
    nodes = [awake("n1", {"node-role.kubernetes.io/control-plane": ""}), awake("n2"), awake("n3")]
    decided = plan(nodes, [pod(status={"nominatedNodeName": "n2"}, containers=[asking(cpu="9")])])
    assert [decided.fates[name].reason for name in ("n1", "n2")] == [Reason.HEAD_NODE, Reason.PLANNED]
    assert list(decided.sleep) == ["n3"]


@pytest.mark.parametrize(
    "pods",
    [[], [listing([pod()], metadata={"continue": "ey"})], [listing(None, **pod())]],
    ids=["none", "one page", "one pod"],
)
def test_nothing_sleeps_without_a_whole_list_of_pods(pods):
    assert "--all-namespaces" in read([awake("n1")], *pods).blind
    assert not plan([awake("n1")], *pods).sleep


@pytest.mark.parametrize(
    ("output", "words"),
    [
        (listing([], apiVersion="v2"), "apiVersion is 'v2'"),
        (listing([running("web", "n1") | {"apiVersion": "v2"}]), "default/web has the apiVersion 'v2'"),
        (listing([pod(containers=[asking(cpu="1e999")])]), "pod default/work has '1e999' of cpu"),
        (listing([awake("n1", offers={"memory": "lots"})]), "node n1 has 'lots' of memory"),
        (listing([pod(nodeName=7)]), r"items\[0\].spec.nodeName"),
        (listing([{"kind": "Pod"}]), "item 1 has no kind or no name"),
        (listing([{"kind": "Secret", "metadata": {"name": "key"}}]), "no nodes, pods"),
        (Output("saved.json", b'{"apiVersion": "v1", "kind": "PodList"}'), "no items"),
        (Output("saved.json", b'{"apiVersion": "v1",\n"items": [{'), "line 2"),
    ],
)
def test_listing_that_we_cannot_trust_is_refused_with_its_place(output, words):
    with pytest.raises(Garbled, match=f"saved.json.*{words}"):
        read(output)


def test_bare_list_with_nulls_and_no_kinds_is_read_and_a_pod_in_two_files_counts_once():
    items = [awake("n1") | {"kind": None}, running("web", "n1", priority=None) | {"kind": None}]
    view = read(Output("bundle.json", json.dumps(items).encode()), [running("web", "n1")])
    assert (view.nodes[0].busy, len(view.jobs)) == (True, 1)


@pytest.fixture
def live(monkeypatch, tmp_path):
    double = double_of("kubernetes", Cluster.of("n1", "n2"))
    return double, connect(double.install(monkeypatch, tmp_path), Scratch())


def test_node_that_changes_after_our_look_is_cordoned_unless_someone_else_has_done_so(live):
    double, connector = live
    connector.read()
    double.change("n1", closed=True)
    double.change("n2")
    connector.close(["n1", "n2"], "clues: asleep")
    assert [(node.closed, node.ours) for node in connector.read().nodes] == [(True, False), (True, True)]
    double.change("n2", closed=True)
    connector.open(["n1", "n2"])
    assert all(node.closed for node in connector.read().nodes)


def test_capture_holds_no_environment_argument_or_annotation_of_a_pod(live):
    double, connector = live
    double.cluster.tasks.append(Task(1, name="s3cret"))
    saved = b"".join(connector.capture().values())
    assert b"pod-1" in saved and b"s3cret" not in saved
    assert all(ok for ok, _ in connector.advice())
