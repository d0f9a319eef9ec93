"""What holds for every connector."""

import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from clues_engine.cli import clues
from clues_engine.control.observe import managers_with
from clues_engine.lrms import saved
from clues_engine.model.errors import InputError, SchedulerError
from clues_engine.model.job import JobState
from clues_engine.model.reasons import JobReason, Reason
from clues_engine.model.scheduler import TITLES
from clues_engine.store.store import Store
from tests.contract.cluster import MANAGERS, Task
from tests.contract.site import Stage

NASTY = "a\"b'c <!ENTITY x> &amp; ]]> {{ 7*7 }} \\ caf\udce9 $(reboot)"


@pytest.fixture(params=MANAGERS)
def stage(request, monkeypatch, tmp_path):
    return Stage([request.param], monkeypatch, tmp_path)


def test_every_connector_has_a_double():
    assert set(MANAGERS) == {*TITLES, "own"}


def test_nodes_and_jobs_are_read_whatever_users_call_them(stage):
    stage.cluster.tasks += [Task(1, cpus=2, node="n2", name=NASTY), Task(2, cpus=3, name=NASTY)]
    snapshot = stage.outlook().snapshot
    assert {node.name: (node.cpus, node.used_cpus, node.busy) for node in snapshot.nodes} == {
        "n1": (4, 0, False),
        "n2": (4, 2, True),
        "n3": (4, 0, False),
    }
    jobs = {job.state: job for job in snapshot.jobs}
    assert (jobs[JobState.RUNNING].nodes, jobs[JobState.PENDING].request.cpus) == (("n2",), 3)
    assert len(snapshot.jobs) == 2 and snapshot.blind is None


def test_idle_nodes_sleep_and_a_queued_job_wakes_one_by_polling_alone(stage):
    assert stage.settle() == []
    assert (stage.powered, stage.closed()) == (set(), {"n1", "n2", "n3"})
    stage.cluster.tasks.append(Task(1, cpus=2))
    assert stage.settle(3) == []
    assert len(stage.powered) == 1 and stage.closed() == {"n1", "n2", "n3"} - stage.powered


def test_node_with_one_slot_in_use_never_sleeps(stage):
    stage.cluster.tasks.append(Task(1, node="n2"))
    assert stage.settle() == []
    assert (stage.powered, stage.closed()) == ({"n2"}, {"n1", "n3"})


def test_job_that_lands_as_the_node_is_closed_keeps_it_awake(stage):
    change = stage.double.change

    def land_first(name, **fields):
        if name == "n1" and not stage.cluster.tasks:
            stage.cluster.tasks.append(Task(1, node="n1"))
        change(name, **fields)

    stage.double.change = land_first
    assert stage.settle() == []
    assert (stage.powered, stage.closed()) == ({"n1"}, {"n2", "n3"})


def test_node_that_someone_else_closed_is_not_slept_woken_or_opened(stage):
    stage.double.change("n1", closed=True, reason="bad fan")
    stage.double.change("n2", closed=True, reason="bad disk")
    stage.double.switch("n2", False)
    stage.powered.discard("n2")
    stage.double.changes.clear()
    stage.cluster.tasks += [Task(number, cpus=4) for number in (1, 2, 3)]
    stage.settle()
    assert (stage.powered, stage.double.changes) == ({"n1", "n3"}, [])
    assert stage.outlook().plan.fates["n1"].reason is Reason.NOT_OURS


def test_node_in_an_unknown_state_is_neither_idle_nor_off(stage):
    stage.cluster.machines["n1"].odd = True
    stage.settle()
    assert (stage.powered, stage.closed()) == ({"n1"}, {"n2", "n3"})
    assert stage.outlook().plan.fates["n1"].reason is Reason.UNUSUAL_STATE


def test_held_and_impossible_jobs_wake_nothing_and_say_why(stage):
    stage.settle()
    stage.cluster.tasks += [Task(1, held=True), Task(2, cpus=64), Task(3, memory_mb=900_000)]
    plan = stage.one_pass().outlook.plan
    assert not stage.powered
    assert sorted(fate.reason for fate in plan.jobs.values()) == [JobReason.HELD, *[JobReason.IMPOSSIBLE] * 2]


def test_manager_that_fails_sleeps_nothing_and_is_quoted(stage):
    stage.double.failure = "the server is on holiday"
    with pytest.raises(SchedulerError, match="the server is on holiday"):
        stage.one_pass()
    assert len(stage.powered) == 3


def test_close_that_is_refused_stops_nothing(stage):
    stage.double.refusal = "you are no operator"
    assert "you are no operator" in stage.one_pass().result.errors[0]
    assert len(stage.powered) == 3


@pytest.mark.parametrize("share", [0, 0.3, 0.6, 0.95])
def test_listing_that_is_cut_short_never_makes_a_node_idle(stage, share):
    stage.cluster.tasks += [Task(number, node=f"n{number}") for number in (1, 2, 3)]
    stage.double.spoil = lambda listing: listing[: int(len(listing) * share)]
    with pytest.raises(SchedulerError, match=r"`.+`"):
        stage.outlook()


def test_capture_gives_the_same_plan_and_can_be_inspected(stage, tmp_path):
    stage.settle()
    stage.cluster.tasks += [Task(1, cpus=4), Task(2, cpus=4)]
    live, manager = stage.outlook().snapshot, stage.double.manager
    managers = managers_with(stage.site.managers, Store.find(stage.site.settings.state_url))
    files = saved.save(tmp_path / "saved", managers, [manager])
    again = saved.read_site(tmp_path / "saved", stage.site.hosts).snapshot
    assert [(node.name, node.ours, node.responding) for node in again.nodes] == [
        (node.name, True, False) for node in live.nodes
    ]
    assert [job.request for job in again.jobs] == [job.request for job in live.jobs] and not again.blind

    shown = json.loads(CliRunner().invoke(clues, ["inspect", "--json", str(tmp_path / "saved")]).stdout)
    assert (len(shown["nodes"]), len(shown["jobs"])) == (3, 2)

    largest = max(files, key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[: largest.stat().st_size * 3 // 5])
    with pytest.raises(InputError, match=largest.name):
        saved.read_site(tmp_path / "saved", stage.site.hosts)


@pytest.mark.parametrize(("text", "words"), [("", "is empty"), ("colour = red\n", "not the output"), ("{}", "--lrms")])
def test_file_of_no_known_manager_is_blamed_on_none(tmp_path, text, words):
    (tmp_path / "saved.txt").write_text(text)
    for path, expected in ((tmp_path / "saved.txt", words), (tmp_path, "holds no saved output")):
        with pytest.raises(InputError, match=expected) as raised:
            saved.read_files(None, [path])
        assert "Slurm" not in str(raised.value)


def test_pipe_that_is_not_slurms_asks_for_its_manager():
    reader, writer = os.pipe()
    os.write(writer, b"<Data/>")
    os.close(writer)
    with os.fdopen(reader), pytest.raises(InputError, match="--lrms"):
        saved.read_files(None, [Path(f"/dev/fd/{reader}")])
