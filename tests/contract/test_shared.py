"""Nodes that belong to two managers."""

import pytest
from msgspec.structs import replace

from clues_engine.model.reasons import Reason
from tests.contract.cluster import Machine, Task
from tests.contract.site import Stage

FIRST, SECOND = "own", "slurm"
ALL = {"n1", "n2", "n3"}


@pytest.fixture
def stage(monkeypatch, tmp_path):
    return Stage([FIRST, SECOND], monkeypatch, tmp_path)


@pytest.fixture(params=[FIRST, SECOND])
def one(request, stage):
    return stage.doubles[request.param]


def closed_in_each(stage):
    return [stage.closed(manager) for manager in stage.doubles]


def test_job_in_either_manager_keeps_a_node_awake_and_open_in_both(stage, one):
    one.cluster.tasks.append(Task(1, node="n2"))
    assert stage.settle() == []
    assert (stage.powered, closed_in_each(stage)) == ({"n2"}, [{"n1", "n3"}] * 2)


def test_job_in_either_manager_wakes_a_node_which_is_opened_in_both(stage, one):
    stage.settle()
    one.cluster.tasks.append(Task(1))
    assert stage.settle(2) == []
    assert len(stage.powered) == 1 and closed_in_each(stage) == [ALL - stage.powered] * 2


def test_job_that_lands_in_one_manager_while_the_other_closes_reopens_both(stage, one):
    other = next(each for each in stage.doubles.values() if each is not one)
    change = other.change

    def land_first(name, **fields):
        one.cluster.tasks[:] = [Task(1, node="n1")]
        change(name, **fields)

    other.change = land_first
    assert stage.settle() == []
    assert (stage.powered, closed_in_each(stage)) == ({"n1"}, [{"n2", "n3"}] * 2)


def test_close_that_one_manager_refuses_is_undone_in_the_other_in_the_same_pass(stage, one):
    one.refusal = "you are no operator"
    (error,) = stage.settle(1)
    assert "you are no operator" in error
    assert (stage.powered, closed_in_each(stage)) == (ALL, [set(), set()])
    assert stage.outlook().plan.fates["n1"].reason is Reason.BACKING_OFF


def test_pass_that_is_killed_between_the_closes_is_undone_by_the_next(stage):
    last = stage.doubles[FIRST]
    last.change = lambda *_, **__: pytest.exit("killed")
    with pytest.raises(pytest.exit.Exception):
        stage.one_pass()
    assert closed_in_each(stage) == [set(), ALL]
    assert stage.settle(1) == [] and (stage.powered, closed_in_each(stage)) == (ALL, [set(), set()])


def test_unreadable_manager_keeps_its_nodes_awake_and_no_others(monkeypatch, tmp_path):
    hosts = {"n1": {"managers": (FIRST,)}, "n2": {"managers": (SECOND,)}}
    stage = Stage([FIRST, SECOND], monkeypatch, tmp_path, hosts=hosts)
    stage.doubles[FIRST].failure = "the server is on holiday"
    done = stage.one_pass()
    assert stage.powered == {"n1", "n3"} and done.result.exit_code == 1
    assert done.result.errors == (done.outlook.snapshot.blind,) and "on holiday" in done.result.errors[0]
    assert {done.outlook.plan.fates[name].reason for name in stage.powered} == {Reason.BLIND}


def test_manager_that_fails_between_the_close_and_the_second_look_stops_nothing(stage, one):
    change = stage.doubles[FIRST].change

    def then_fail(name, **fields):
        change(name, **fields)
        one.failure = "the server is on holiday" if name == "n3" and fields["closed"] else one.failure

    stage.doubles[FIRST].change = then_fail
    assert "on holiday" in stage.settle(1)[0] and stage.powered == ALL
    one.failure = None
    stage.settle(1)
    assert (stage.powered, closed_in_each(stage)) == (ALL, [set(), set()])


def test_job_in_the_readable_manager_wakes_a_node_which_is_opened_in_the_other_later(stage, one):
    other = next(each for each in stage.doubles.values() if each is not one)
    stage.settle()
    other.failure = "the server is on holiday"
    one.cluster.tasks.append(Task(1))
    stage.settle(3)
    (woken,) = stage.powered
    assert not one.cluster.machines[woken].closed
    other.failure, one.cluster.tasks[0].node = None, woken
    assert stage.settle(1) == [] and closed_in_each(stage) == [ALL - {woken}] * 2


def test_node_that_someone_closed_in_one_manager_is_left_alone_in_both(stage, one):
    one.change("n1", closed=True, reason="bad fan")
    stage.settle()
    assert stage.powered == {"n1"} and sum("n1" in closed for closed in closed_in_each(stage)) == 1


def test_node_that_a_manager_lists_against_the_inventory_or_lacks_never_sleeps(monkeypatch, tmp_path):
    stage = Stage([FIRST, SECOND], monkeypatch, tmp_path, hosts={"n1": {"managers": (SECOND,)}})
    machines = stage.doubles[FIRST].cluster.machines
    machines["n1"] = Machine("n1")
    del machines["n2"]
    warnings = stage.one_pass().outlook.plan.warnings
    assert stage.powered == {"n1", "n2"}
    assert "add own to its clues_lrms" in warnings[0] and "clues_node_names" in warnings[1]


def test_node_that_a_manager_listed_against_the_inventory_stays_awake_while_that_one_is_down(monkeypatch, tmp_path):
    stage = Stage([FIRST, SECOND], monkeypatch, tmp_path, hosts={"n1": {"managers": (SECOND,)}})
    first = stage.doubles[FIRST]
    first.cluster.machines["n1"], first.cluster.tasks = Machine("n1"), [Task(1, node="n1")]
    stage.settle()
    first.failure = "the server is on holiday"
    stage.settle()
    assert stage.powered == {"n1"}
    first.failure, first.cluster.tasks = None, []
    del first.cluster.machines["n1"]
    assert stage.settle() == [] and not stage.powered


def test_manager_may_have_a_domain_or_another_name_for_a_node(stage):
    names = {"n1": "n1.example.org", "n2": "worker", "n3": "n3"}
    stage.doubles[FIRST].cluster.machines = {name: Machine(name) for name in names.values()}
    hosts = (replace(h, node_names=((FIRST, "worker"),)) if h.name == "n2" else h for h in stage.site.hosts)
    stage.site = replace(stage.site, hosts=tuple(hosts))
    stage.doubles[FIRST].cluster.tasks.append(Task(7, node="worker"))
    done = stage.one_pass()
    assert (stage.powered, stage.closed(FIRST)) == ({"n2"}, {"n1.example.org", "n3"})
    assert [(job.id, job.nodes) for job in done.outlook.snapshot.jobs] == [("own:7", ("n2",))]


def test_node_woken_before_its_manager_missed_it_is_opened_only_once_the_answer_cannot_be_stale(monkeypatch, tmp_path):
    stage = Stage([FIRST], monkeypatch, tmp_path, names=["n1"], boot_timeout_s=200)
    stage.noticed = False
    stage.settle()
    stage.cluster.tasks.append(Task(1))
    stage.settle(1)
    stage.offset_s += 270
    assert stage.settle(1) == [] and stage.closed() == {"n1"}
    stage.offset_s += 60
    assert stage.settle(1) == [] and stage.closed() == set()


@pytest.mark.parametrize("managers", [["lsf"], ["slurm", "lsf"]])
def test_head_node_that_its_manager_knows_by_another_name_never_sleeps(monkeypatch, tmp_path, managers):
    stage = Stage(managers, monkeypatch, tmp_path, hosts={"n1": {"node_names": (("lsf", "head"),)}})
    stage.doubles["lsf"].cluster.machines = {name: Machine(name) for name in ("head", "n2", "n3")}
    assert stage.one_pass().outlook.plan.fates["n1"].reason is Reason.HEAD_NODE
    assert stage.powered == {"n1"}
