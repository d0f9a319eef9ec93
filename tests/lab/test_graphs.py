"""Task graphs with real files, over real SSH and through real Slurm, as a user who has only the published site."""

import json
import signal

import pytest

from tests.lab.cluster import numbered_nodes
from tests.lab.sharing import Users
from tests.support import slow, stretched

GRAPH = """
defaults: {time: 1}
tasks:
  - {id: make, command: "echo make >>ran; seq 100 >numbers", outputs: numbers}
  - id: odd
    command: hostname >>where; until [ -e go ]; do sleep 0.2; done; echo odd >>ran; sed -n 1~2p numbers >odd
    inputs: numbers
    outputs: odd
  - {id: even, command: "echo even >>ran; sed -n 2~2p numbers >even", inputs: numbers, outputs: even, cpus: 2}
  - {id: sum 100%j, command: [awk, '{ s += $1 } END { print s }', odd, even], inputs: [odd, even]}
"""
RUN = ("graph", "run", "g.yml", "--json", "--algorithm", "heft")


def lines(lab, name):
    return (lab.dir / name).read_text().split() if (lab.dir / name).exists() else []


def begun(start_lab, *options, **slurm_conf):
    """A run whose one slow task has started."""
    lab = start_lab(numbered_nodes(2), slurm_conf=slurm_conf)
    users = Users(lab, clues_idle_time="1h", clues_silence_timeout=f"{stretched(3):.0f}s", clues_probe_timeout="10s")
    (lab.dir / "g.yml").write_text(GRAPH)
    run = users.start(*RUN, *options)
    lab.wait_for(lambda: lines(lab, "where") or run.poll() is not None, "the slow task")
    assert run.poll() is None, run.stderr.read()
    return users, lab, run


def finished(lab, run):
    # Slurm holds back a job that it has requeued for two minutes.
    out, err = run.communicate(timeout=300)
    assert run.returncode == 0, err
    assert lines(lab, "g.yml.run/logs/sum%20100%25j.log")[-1] == "5050"
    assert sorted(lines(lab, "ran")) == ["even", "make", "odd"]
    return {each["id"]: each for each in json.loads(out)["tasks"]}


def is_done(lab, task):
    attempts = map(json.loads, (lab.dir / "g.yml.run/journal").read_text().split("\n")[1:-1])
    return any((each["task"], each.get("state")) == (task, "done") for each in attempts)


def queue(lab):
    return lab.run("squeue", "--noheader", "--format=%i").stdout.split()


@pytest.mark.parametrize(
    ("options", "slurm_conf"),
    [
        pytest.param((), {}, id="hosts"),
        pytest.param(("--slurm",), {"SlurmdTimeout": 10}, id="slurm-requeues", marks=slow),
        pytest.param(("--slurm",), {"SlurmdTimeout": 10, "JobRequeue": 0}, id="slurm-does-not", marks=slow),
    ],
)
def test_graph_survives_the_loss_of_a_host(start_lab, options, slurm_conf):
    _, lab, run = begun(start_lab, *options, **slurm_conf)
    lab.wait_for((lab.dir / "even").exists if options else lambda: is_done(lab, "even"), "the other branch")
    lab.power_off(lost := lines(lab, "where")[0])
    (lab.dir / "go").touch()
    assert finished(lab, run)["odd"]["host"] == lines(lab, "where")[1] != lost


@slow
def test_killed_run_takes_up_its_jobs_and_knows_of_those_that_slurm_has_forgotten(start_lab):
    users, lab, run = begun(start_lab, "--slurm", MinJobAge=2)
    lab.wait_for(lambda: (lab.dir / "g.yml.run/journal").read_text().count('"job"') >= 4, "all to be submitted")
    run.kill()
    run.wait()
    assert "continue with --slurm" in users.clues(*RUN, check=False).stderr
    again = users.start(*RUN, "--slurm")
    next(line for line in again.stderr if "taking up" in line)
    again.kill()
    (lab.dir / "go").touch()
    lab.wait_for(lambda: not lab.run("squeue", "--noheader", "--states=all").stdout, "Slurm to forget them", 150)
    assert all(each["earlier"] for each in finished(lab, users.start(*RUN, "--slurm")).values())
    assert len(lines(lab, "where")) == 1


@slow
def test_interrupt_cancels_the_jobs_and_the_run_can_continue_on_hosts(start_lab):
    users, lab, run = begun(start_lab, "--slurm")
    lab.wait_for((lab.dir / "even").exists, "the other branch")
    run.send_signal(signal.SIGTERM)
    assert (run.wait(60), queue(lab)) == (143, [])
    (lab.dir / "go").touch()
    finished(lab, users.start(*RUN))


@slow
def test_job_that_fails_is_tried_on_another_node_and_its_descendants_never_run(start_lab):
    users = Users(start_lab(numbered_nodes(2)), clues_idle_time="1h")
    tasks = [
        {"id": "bad", "command": "hostname >>where; exit 3"},
        {"id": "child", "command": "echo child >>ran", "needs": "bad"},
        {"id": "wide", "command": "echo wide >>ran", "cpus": 999},
        {"id": "other", "command": "echo other >>ran"},
    ]
    (users.lab.dir / "g.yml").write_text(json.dumps({"tasks": tasks}))
    done = users.clues(*RUN, "--slurm", "--retries", "1", check=False)
    assert [each["state"] for each in json.loads(done.stdout)["tasks"]] == ["failed", "skipped", "failed", "done"]
    assert (sorted(lines(users.lab, "where")), lines(users.lab, "ran"), queue(users.lab)) == (
        ["n1", "n2"],
        ["other"],
        [],
    )
    assert done.returncode == 1 and "exit status 3" in done.stderr


@slow
def test_sleeping_host_is_woken_while_the_task_before_its_own_still_runs(start_lab):
    users = Users(start_lab(numbered_nodes(2)), clues_idle_time=0)
    lab, admin = users.lab, users.admin
    admin.clues("poweroff", "--wait", "n[1-2]")
    tasks = [
        {"id": "a", "command": "hostname >>where; until [ -e go ]; do sleep 0.2; done", "times": {"n1": 30}},
        {"id": "b", "command": "hostname >>where", "times": {"n2": 1}, "needs": "a"},
    ]
    (lab.dir / "g.yml").write_text(json.dumps({"tasks": tasks}))
    run = users.start(*RUN)
    admin.pass_until(lambda: lines(lab, "where") and lab.is_on("n2"), "both to wake")
    for _ in range(4):
        admin.reconcile()
    assert (admin.powered(), lines(lab, "where")) == ({"n1", "n2"}, ["n1"])
    (lab.dir / "go").touch()
    admin.pass_until(lambda: run.poll() is not None, "the run to end")
    assert (run.returncode, lines(lab, "where")) == (0, ["n1", "n2"])


@slow
def test_job_is_retried_where_it_failed_if_the_other_node_is_out_of_service(start_lab):
    users = Users(start_lab(numbered_nodes(2)), clues_idle_time="1h")
    users.lab.run("scontrol", "update", "nodename=n2", "state=drain", "reason=repair")
    (users.lab.dir / "g.yml").write_text("tasks: [{id: a, command: 'hostname >>where; ! mkdir once'}]")
    users.clues(*RUN, "--slurm")
    assert lines(users.lab, "where") == ["n1", "n1"]
