"""Torque's nodes, and which of them its jobs wake."""

import pytest

from clues_engine.lrms.output import Garbled
from clues_engine.model.cluster import Condition
from tests.unit.texts import plan_of, read_texts, stanza

NO_JOBS = "<Data></Data>"


def node(name, **attributes):
    asleep = {"state": "down,offline", "np": 4, "note": "clues: asleep", "status": "physmem=8388608kb"}
    return stanza(name, asleep | attributes, "     ")


def job(name="1.head", more=(), **asked):
    resources = {f"Resource_List.{key}": value for key, value in asked.items()}
    return stanza(f"Job Id: {name}", {"job_state": "Q", "queue": "batch", **resources, **dict(more)})


NODES = node("a") + node("b", properties="fast") + node("c", properties="fast,ib") + node("d", np=8, gpus=2)


def read(*texts):
    return read_texts("torque", *texts)


def woken(*texts, nodes=NODES):
    return "".join(sorted(plan_of("torque", read(nodes, *texts)).wake))


@pytest.mark.parametrize(
    ("asked", "nodes"),
    [
        ({"nodes": "2:ppn=1:fast"}, "bc"),
        ({"nodes": "1:fast:ib"}, "c"),
        ({"nodes": "ib"}, "c"),
        ({"nodes": "2#fast"}, "bc"),
        ({"nodes": "1:ppn=8+1:ppn=1:ib"}, "cd"),
        ({"nodes": "a:ppn=2+c.cluster"}, "ac"),
        ({"nodes": "1:gpus=2:exclusive_process"}, "d"),
        ({"nodes": "2:ppn=5"}, ""),
        ({"nodes": "1:&:fast"}, ""),
        ({"nodes": "20"}, "abcd"),
        ({"procs": 20}, "abcd"),
        ({"procs": 21}, ""),
        ({"ncpus": 6}, "d"),
        ({"feature": "slow|ib"}, "c"),
        ({"nodes": "2:fast", "mem": "16gb"}, "bc"),
        ({"nodes": "1:ppn=4", "pmem": "3gb"}, ""),
    ],
)
def test_request_wakes_the_nodes_that_meet_it(asked, nodes):
    assert woken(job(**asked)) == nodes


def test_tasks_of_the_newer_syntax_are_read():
    assert woken(job(more={"req_information.task_count.0": 1, "req_information.lprocs.0": 7})) == "d"


def test_tasks_that_only_restate_nodes_do_not_count():
    assert woken(job(nodes="1:ib", more={"req_information.task_count.0": 1})) == "c"


def test_queue_keeps_to_the_nodes_that_it_needs():
    assert woken(job(nodes=1), stanza("Queue: batch", {"resources_default.neednodes": "ib"})) == "c"


def test_array_wakes_nodes_for_as_many_tasks_as_may_run():
    assert len(woken(job("1[].head", {"job_array_request": "1-100%2"}, nodes="1:ppn=4:fast"))) == 2


def test_memory_that_no_one_remembers_does_not_keep_a_node_asleep():
    assert woken(job(mem="1gb"), nodes=node("a", status=None)) == "a"


@pytest.mark.parametrize(("jobs", "used"), [("0/1.head, 1/1.head", 2), ("0,2-3/1.head", 3), ("0/1[4].head", 1)])
def test_slots_in_use_are_counted_in_either_notation(jobs, used):
    (found,) = read(node("a", state="free", jobs=jobs)).nodes
    assert (found.used_cpus, found.busy) == (used, True)


def test_job_that_only_the_mom_knows_of_keeps_its_node_busy():
    assert read(node("a", state="free", status="state=free,jobs=7.head,ncpus=4"), NO_JOBS).nodes[0].busy


def test_running_job_holds_memory_and_gpus():
    running = {"job_state": "R", "exec_host": "d/0-1", "exec_gpus": "d-gpu/0+d-gpu/1"}
    found = read(NODES, job(more=running, nodes="1:ppn=2", mem="2gb")).nodes[3]
    assert (found.busy, found.used_memory_mb, found.used_gres[0].count) == (True, 2048, 2)


def test_node_that_torque_itself_has_suspended_is_left_to_it():
    assert read(node("a", power_state="Suspend")).nodes[0].condition is Condition.POWER_SAVING


def test_boards_of_one_machine_are_never_slept():
    boards = "".join(node(f"uv-{board}", state="free", status="uname=Linux uv 3.0") for board in (0, 1))
    assert all("uv" in each.blind for each in read(boards, NO_JOBS).nodes)


def test_several_documents_and_the_old_form_of_an_id_are_read():
    text = "".join(f'<?xml version="1.0"?>\n<Data><Job>{n}.h<job_state>Q</job_state></Job></Data>\n' for n in (1, 2))
    assert [each.id for each in read(text).jobs] == ["1.h", "2.h"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('<!DOCTYPE Data [<!ENTITY a "free">]><Data><Node><state>&a;</state></Node></Data>', "entity"),
        ("<Data><Node><name>a</name></Node></Data>", "'a' has no state"),
        ("<Data><Node><name>a</name><state>fr", "line 1"),
        ("a\n     state = free\n     np = 4\n     jo?bs = 0/1.head\n\n", "line 4"),
        ("<html></html>", "neither nodes nor jobs"),
        ("pbsnodes: Server has no node list\n", "line 1"),
        ("\n", "empty"),
    ],
)
def test_what_is_no_listing_is_refused_with_its_place(text, words):
    with pytest.raises(Garbled, match=f"file 1.*{words}"):
        read(text)
