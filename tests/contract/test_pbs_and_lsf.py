"""Whole passes and commands on the managers whose comments hold our mark."""

import getpass
import json
import os

import pytest
from click.testing import CliRunner

from clues_engine.cli import clues
from clues_engine.control.observe import managers_with
from clues_engine.lrms import saved
from clues_engine.lrms.connect import connect
from clues_engine.lrms.connector import Scratch
from clues_engine.model.reasons import JobReason, Reason
from tests.contract.cluster import Cluster, Refused, Task, double_of
from tests.contract.site import Stage

ALL = ["pbspro", "torque", "lsf"]


@pytest.fixture
def stage(request, monkeypatch, tmp_path):
    return Stage([request.param], monkeypatch, tmp_path)


def on(*managers):
    return pytest.mark.parametrize("stage", managers, indirect=True)


@on(*ALL)
def test_mark_that_was_left_on_an_opened_node_does_not_make_a_later_close_ours(stage):
    stage.cluster.tasks.append(Task(1, node="n1"))
    stage.double.change("n1", closed=False, reason="clues: asleep")
    stage.settle()
    stage.double.change("n1", closed=True)
    stage.cluster.tasks.clear()
    stage.settle()
    assert stage.powered == {"n1"} and stage.outlook().plan.fates["n1"].reason is Reason.NOT_OURS


@on("pbspro", "torque")
def test_comment_of_an_open_node_is_put_back_when_it_wakes(stage):
    stage.double.change("n1", reason="rack 4")
    stage.settle()
    stage.cluster.tasks += [Task(number, cpus=4) for number in (1, 2, 3)]
    stage.settle(3)
    assert [(each.closed, each.reason) for each in stage.cluster.machines.values()] == [
        (False, comment) for comment in ("rack 4", "", "")
    ]


@on(*ALL)
def test_private_queue_sleeps_nothing_and_doctor_gives_the_remedy(stage, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "clues")
    manager = stage.double.manager
    vars(stage.double).update(security_level=4, server={"query_other_jobs": "False"})
    assert stage.outlook().plan.fates["n1"].reason is Reason.BLIND
    advice = connect(manager, stage.site.managers[manager], Scratch()).advice()
    assert ["may be hidden" in words for passed, words in advice if not passed] == [False, True]

    vars(stage.double).update(admin="clues", server={"query_other_jobs": "False", "operators": "clues@*"})
    assert all(passed for passed, _ in connect(manager, stage.site.managers[manager], Scratch()).advice())
    assert stage.settle() == [] and not stage.powered


@on(*ALL)
def test_capture_holds_no_secret(stage, tmp_path):
    stage.cluster.tasks.append(Task(1))
    files = saved.save(tmp_path / "saved", managers_with(stage.site.managers, None), [stage.double.manager])
    assert files and not any(b"s3cret" in path.read_bytes() for path in files)


@on(*ALL)
def test_files_of_a_capture_are_recognised_without_its_index(stage, tmp_path):
    manager = stage.double.manager
    stage.cluster.tasks.append(Task(1))
    saved.save(tmp_path / "saved", managers_with(stage.site.managers, None), [manager])
    folder = (tmp_path / "saved" / manager).rename(tmp_path / "by-hand")
    (folder / "clues-files.json").unlink()
    view = saved.read_files(None, [folder])
    assert (len(view.nodes), len(view.jobs), len(view.partitions), view.blind) == (3, 1, 1, None)


@on("lsf")
def test_lsf_fix_pack_that_lacks_some_fields_is_still_read(stage):
    stage.double.unknown_fields = ("ngpus", "ngpus_alloc", "ask_hosts", "gpu_num")
    stage.cluster.tasks.append(Task(1, cpus=3))
    assert stage.outlook().snapshot.jobs[0].request.cpus == 3


@on("lsf")
@pytest.mark.parametrize("command", ["brsvs -w", "bmgroup -r -w", "bhosts -s"])
@pytest.mark.parametrize("reply", [None, b"Something new\n"])
def test_lsf_command_that_shows_no_work_may_fail_and_doctor_says_what_is_lost(stage, command, reply):
    def answer(argv, stdin, usual=stage.double.answer):
        if argv == command.split() and reply is None:
            raise Refused("Not in this edition")
        return reply if argv == command.split() else usual(argv, stdin)

    stage.double.answer = answer
    stage.cluster.tasks.append(Task(1, node="n1"))
    assert stage.settle() == [] and stage.powered == {"n1"}
    (finding,) = [
        words for passed, words in connect("lsf", stage.site.managers["lsf"], Scratch()).advice() if not passed
    ]
    assert command in finding


@on("lsf")
def test_lsf_host_that_is_shown_without_its_comment_while_down_is_still_ours(stage):
    stage.settle()
    for machine in stage.cluster.machines.values():
        machine.reason = ""
    stage.cluster.tasks.append(Task(1, cpus=4))
    stage.settle(1)
    assert len(stage.powered) == 1


@pytest.mark.parametrize("manager", ALL)
def test_drafted_inventory_wakes_a_node_for_a_job_and_why_explains_one_that_woke_nothing(
    manager, monkeypatch, tmp_path
):
    def run(*arguments):
        result = CliRunner().invoke(clues, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    double = double_of(manager, Cluster.of("head", "n1", "n2"))
    monkeypatch.setenv("PATH", double.install(monkeypatch, tmp_path).bin_dir + os.pathsep + os.environ["PATH"])
    for variable in ("XDG_STATE_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    inventory = tmp_path / "site.yml"
    run("init", "--lrms", manager, "-o", str(inventory))
    assert "Left out, as the scheduler runs there: head" in inventory.read_text()

    double.change("head", closed=True)
    for name in ("n1", "n2"):
        double.change(name, closed=True, up=False, reason="clues: asleep")
    double.cluster.tasks += [Task(1), Task(2, cpus=64)]
    plan = json.loads(run("plan", "-i", str(inventory), "--json"))
    assert plan["wake"] == ["n1"]
    told = json.loads(run("why", "--job", "2", "-i", str(inventory), "--json"))
    assert told["reason"] == JobReason.IMPOSSIBLE


def test_lsf_host_that_is_closed_by_hand_just_after_we_opened_it_is_not_ours(monkeypatch, tmp_path):
    double = double_of("lsf", Cluster.of("n1"))
    connector = connect("lsf", double.install(monkeypatch, tmp_path), Scratch())
    connector.read()
    connector.close(["n1"], "clues: asleep")
    double.change("n1", reason="")  # as for an account that is shown no comments
    assert connector.read().nodes[0].ours
    connector.open(["n1"])
    double.change("n1", closed=True)
    assert not connector.read().nodes[0].ours
