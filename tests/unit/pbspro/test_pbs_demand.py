"""Which nodes PBS's jobs wake."""

import time

import pytest

from clues_engine.model.reasons import JobReason
from tests.builders import NOW
from tests.unit.texts import plan_of, read_texts, stanza


def vnode(name, host=None, ncpus=4, more=(), **resources):
    """By default it is asleep under our mark."""
    offers = {"host": host or name, "ncpus": ncpus, "mem": "8gb"} | resources
    attributes = {"Mom": host or name, "state": "down,offline", "comment": "clues: asleep", **dict(more)}
    return stanza(name, attributes | {f"resources_available.{key}": value for key, value in offers.items()})


def job(select="1:ncpus=1", place=None, name="1.head", **attributes):
    asked = {"Resource_List.select": select, "Resource_List.place": place}
    return stanza(f"Job Id: {name}", {"job_state": "Q", "queue": "workq"} | asked | attributes)


FOUR = [vnode(f"n{number}") for number in (1, 2, 3, 4)]


def plan(vnodes, *texts):
    return plan_of("pbspro", read_texts("pbspro", "".join(vnodes), *texts))


@pytest.mark.parametrize(
    ("select", "place", "nodes"),
    [
        ("4:ncpus=1", None, 1),
        ("4:ncpus=1:mpiprocs=1", "scatter", 4),
        ("3:ncpus=1", "vscatter:excl", 3),
        ("3:ncpus=3", "free", 3),
        ("4:ncpus=1:mem=4gb", "free", 2),
        ("2:ncpus=1+1:ncpus=2", "pack", 1),
        ("2:ncpus=4", "pack", 0),
        ("1:ncpus=1+1:ncpus=2", "scatter", 2),
        ("1:ncpus=1+2:ncpus=4", "free", 3),
        ("5:ncpus=1", "scatter", 0),
        ("1:ncpus=1:mem=8gb", None, 1),
        ("1:ncpus=1:mem=9gb", None, 0),
        ("1:ngpus=1", None, 0),
    ],
)
def test_chunks_wake_as_many_nodes_as_their_place_takes(select, place, nodes):
    assert len(plan(FOUR, job(select, place)).wake) == nodes


@pytest.mark.parametrize(
    ("select", "woken"),
    [
        ("1:ngpus=2", ["g"]),
        ("1:fast=true", ["f"]),
        ("1:fast=False:qlist=b", ["g"]),
        ('1:qlist="z,b":scratch=2gb', ["g"]),
        ("1:host=f.cluster+1:vnode=plain", ["f", "plain"]),
        ("1:host=elsewhere", []),
        ("1:qlist=c", []),
    ],
)
def test_chunks_wake_the_nodes_that_have_their_resources(select, woken):
    nodes = [vnode("plain"), vnode("f", fast="True", qlist="b"), vnode("g", ngpus=2, qlist="a,b", scratch="3gb")]
    assert sorted(plan(nodes, job(select)).wake) == woken


def test_chunk_may_take_from_several_vnodes_of_one_host():
    nodes = [vnode("big", ncpus=0), vnode("big[0]", "big"), vnode("big[1]", "big"), *FOUR]
    assert list(plan(nodes, job("1:ncpus=8")).wake) == ["big"]


def test_chunks_of_a_group_share_one_value():
    nodes = [vnode("a1", rack="a"), vnode("b1", rack="b"), vnode("b2", rack="b")]
    assert sorted(plan(nodes, job("2:ncpus=4", "scatter:group=rack")).wake) == ["b1", "b2"]


def test_queue_fills_in_what_a_chunk_leaves_out():
    queue = stanza("Queue: workq", {"default_chunk.ncpus": 4})
    assert len(plan(FOUR, job("1:mem=1gb+1:mem=2gb"), queue).wake) == 2


def test_queue_with_nodes_of_its_own_uses_no_others_and_shares_them_with_none():
    nodes = [vnode("own", more={"queue": "special"}), vnode("common")]
    assert list(plan(nodes, job(queue="special")).wake) == ["own"]
    assert list(plan(nodes, job()).wake) == ["common"]


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"job_state": "H", "Hold_Types": "u", "depend": "afterok:7.head"}, JobReason.HELD),
        ({"job_state": "H", "Hold_Types": "s", "depend": "afterok:7.head"}, JobReason.DEPENDENCY),
        ({"job_state": "W", "Execution_Time": time.ctime(NOW + 86400)}, JobReason.FUTURE),
        ({"job_state": "W", "Execution_Time": time.ctime(NOW + 10)}, JobReason.WAKES),
        ({"comment": "Not Running: User has reached queue workq running job limit."}, JobReason.LIMIT),
        ({"comment": "Not Running: would exceed overall limit on resource ncpus in complex"}, JobReason.LIMIT),
        ({"comment": "Not Running: Insufficient amount of server resource: cad (R: 1 A: 0)"}, JobReason.LICENCES),
        ({"comment": "Not Running: Node has reached job run limit"}, JobReason.WAKES),
        ({"comment": "Can Never Run: Not enough total nodes available"}, JobReason.WAKES),
        ({"comment": "Not Running: something new"}, JobReason.WAKES),
    ],
)
def test_job_wakes_a_node_only_if_that_is_what_it_waits_for(attributes, reason):
    assert plan(FOUR, job(**attributes)).jobs["1.head"].reason is reason


def test_stopped_queue_wakes_nothing():
    assert plan(FOUR, job(), stanza("Queue: workq", {"started": False})).jobs["1.head"].reason is JobReason.PARTITION


def test_servers_resources_bound_what_is_woken():
    server = stanza("Server: head", {"resources_available.cad": 3, "resources_assigned.cad": 1})
    jobs = "".join(job("1:ncpus=4", name=f"{number}.head", Resource_List__cad=1) for number in range(4))
    assert len(plan(FOUR, jobs, server).wake) == 2


@pytest.mark.parametrize("is_spelt_out", [False, True])
def test_array_wakes_nodes_for_as_many_tasks_as_may_run(is_spelt_out):
    jobs = job("1:ncpus=4", name="1[].head", array_indices_remaining="1-9:2", max_run_subjobs=3)
    jobs += "".join(job("1:ncpus=4", name=f"1[{task}].head") for task in range(1, 10, 2) if is_spelt_out)
    assert len(plan(FOUR, jobs).wake) == 3


def test_tasks_of_a_held_array_are_held():
    assert not plan(FOUR, job(name="1[].head", job_state="H") + job(name="1[1].head")).wake


@pytest.mark.parametrize(("starts_in_s", "woken"), [(10, ["n3"]), (86400, [])])
def test_reservation_and_its_job_wake_its_node_when_it_is_near(starts_in_s, woken):
    times = {"reserve_start": time.ctime(NOW + starts_in_s), "reserve_end": time.ctime(NOW + 90000)}
    booking = stanza("Resv ID: R5.head", {"queue": "R5", "resv_nodes": "(n3:ncpus=4)"} | times, indent="")
    assert list(plan(FOUR, job(queue="R5"), booking).wake) == woken
