"""What listings say of hosts and VMs."""

import pytest

from clues_engine.lrms.connector import Scratch
from clues_engine.lrms.opennebula import understand
from clues_engine.lrms.output import Garbled, Output
from clues_engine.model.job import Gres, JobState, Wait
from tests.contract.doubles.opennebula import cdata, host_xml, tags, vm_xml

HOST = host_xml(0, "n1")


def read(*documents):
    return understand([Output("saved.xml", each.encode()) for each in documents], Scratch(), 0)


def zone(hosts, vms=(), *more):
    return read(tags(HOST_POOL="".join(hosts)), tags(VM_POOL="".join(vms)), *more)


def suitable(snapshot):
    return " ".join(sorted(snapshot.selections[snapshot.jobs[0].request.features[0].every[0]]))


@pytest.mark.parametrize(
    "sign",
    [
        {"vms": [7]},
        {"used_mb": 1},
        {"template": tags(TOTAL_WILDS=1)},
        {"template": tags(ZOMBIES="one-7")},
        {"template": tags(VM=tags(ID=-1))},
    ],
)
def test_any_sign_of_a_vm_makes_its_host_busy(sign):
    hosts = [host_xml(0, "n1", **sign), host_xml(1, "n2", template=tags(TOTAL_WILDS=0))]
    assert [node.busy for node in zone(hosts).nodes] == [True, False]


def test_vm_holds_its_host_even_if_that_was_listed_empty_or_renamed():
    holding = [n for n in range(13) if zone([HOST], [vm_xml(1, n, hosts=[(0, "old")])]).nodes[0].busy]
    assert holding == [3, 5, 8, 12]  # active, suspended, powered off and unknown


def test_migration_holds_both_hosts_and_blinds_if_the_first_is_not_shown():
    hosts, pooled = [HOST, host_xml(1, "n2")], [vm_xml(5, 3, 8, hosts=[(1, "n2")], seq=1)]
    assert "onevm show -x 5" in zone(hosts, pooled).blind
    whole = zone(hosts, pooled, vm_xml(5, 3, 8, hosts=[(0, "n1"), (1, "n2")]))
    assert not whole.blind and all(node.busy for node in whole.nodes)


def test_disabled_host_answers_until_a_probe_fails():
    nodes = zone([host_xml(n, f"n{n}", n) for n in range(9)] + [host_xml(9, "x", 4, template=tags(ERROR="ssh"))]).nodes
    assert [node.name for node in nodes if not node.responding] == ["n3", "n5", "n8", "x"]
    assert [node.name for node in nodes if node.closed] == ["n4", "n7", "n8", "x"]


def test_half_of_the_listings_is_blind():
    assert "hosts" in read("<VM_POOL/>").blind and "all VMs" in read(HOST, vm_xml(1)).blind


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (HOST.replace("<RUNNING_VMS>0</RUNNING_VMS>", ""), "HOST n1 has no HOST_SHARE/RUNNING_VMS"),
        (host_xml(0, "n1", "on"), "HOST n1 has 'on' for STATE"),
        (tags(HOST_POOL=HOST + host_xml(1, "n1")), "two IDs"),
        (tags(VM_POOL=tags(VM=tags(ID=4))), "VM 4 has no STATE"),
        (tags(VM_POOL=tags(GUEST="")), "holds <GUEST>"),
        ("<html/>", "holds <html>"),
        ('<!DOCTYPE HOST [<!ENTITY a "b">]>' + HOST, "entity"),
    ],
)
def test_unusable_listing_is_refused_with_its_place(document, words):
    with pytest.raises(Garbled, match=f"saved.xml: .*{words}"):
        read(document)


@pytest.mark.parametrize(
    ("requirement", "hosts"),
    [
        ('NAME = "n*"', "n1 n2"),
        ('ID="0" | ID="2"', "big n1"),
        ("RACK != a", "n2"),
        ("!(RACK = a)", "big n2"),
        ("!RACK = a & ID < 2", "n2"),
        ("RACK = a | RACK = b & SPEED > 2.5", "n2"),
        ("SPEED = 2", "n1 n2"),
        ("ZONE = north & FREE_CPU > 400", "big"),
        ("TAG = fast", ""),
        ('TAG @> "fa*"', "big"),
        ('"/HOST/VMS/ID" @> 9', "n2"),
        ("CURRENT_VMS != 9", "big n1"),
        ('RACK != ""', ""),
        ("RACK = a\n", "n1"),
    ],
)
def test_requirements_choose_hosts_as_the_scheduler_does(requirement, hosts):
    pool = [
        host_xml(0, "n1", template=tags(RACK="a", SPEED="2.2GHz")),
        host_xml(1, "n2", vms=[9], template=tags(RACK="b", SPEED="2.9GHz")),
        host_xml(2, "big", 4, 800, template=tags(TAG="new", ERROR="ssh") + tags(TAG="fast"), share=tags(FREE_CPU=0)),
    ]
    cluster = tags(CLUSTER=tags(ID=0, TEMPLATE=tags(ZONE="north")))
    assert suitable(zone(pool, [vm_xml(1, user=tags(SCHED_REQUIREMENTS=cdata(requirement)))], cluster)) == hosts


@pytest.mark.parametrize("text", ["A == 1", "A > b", "(A = 1", "A = 1)", "A", "(" * 999, "A = 1 | " * 999 + "A = 1"])
def test_unreadable_requirements_fit_no_host_and_hide_nothing(text):
    snapshot = zone([HOST], [vm_xml(1, user=tags(SCHED_REQUIREMENTS=cdata(text)))])
    assert not (suitable(snapshot) or snapshot.blind) and "cannot be read" in snapshot.jobs[0].reason


def test_pci_device_is_counted_and_chooses_hosts():
    card = tags(PCI_DEVICES=tags(PCI=tags(VENDOR="10de", DEVICE="100c", CLASS="0300", VMID=-1)))
    snapshot = zone([HOST, host_xml(1, "gpu", share=card)], [vm_xml(1, template=tags(PCI=tags(VENDOR="10DE")))])
    wanted = Gres("pci", "10de:100c:0300", 1)
    assert suitable(snapshot) == "gpu"
    assert wanted in snapshot.jobs[0].request.gres_per_node and wanted in snapshot.nodes[1].gres


def test_vm_that_is_to_be_moved_also_waits_for_another_host():
    running, moving = zone([HOST], [vm_xml(1, 3, 3, hosts=[(0, "n1")], resched=1)]).jobs
    assert (running.state, moving.wait, moving.request.excluded_nodes) == (JobState.RUNNING, Wait.TURN, ("n1",))
