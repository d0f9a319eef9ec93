"""The safety rules, against real Slurm."""

import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.cluster import Admin, numbered_nodes, wrap_slurm

ON_DRAIN = 'case "$*" in *state=drain*) {};; esac'


def test_a_hundred_races_of_a_job_against_a_sleep_kill_no_job(start_lab):
    # A routine ping that is sent while a node is off can fail when it is back, in the next round.
    lab = start_lab(numbered_nodes(25), slurm_conf={"SlurmdTimeout": 1800})
    names = [spec.name for spec in lab.nodes]
    # The drain is held back a moment, so that jobs can be fired just before, with and just after it.
    trigger = lab.dir / "draining"
    slurm = wrap_slurm(lab, scontrol=ON_DRAIN.format(f"touch {trigger}; sleep 1.5"))
    admin = Admin(lab, clues_slurm_bin_dir=slurm, clues_idle_time=0)
    chance, winners = random.Random(2), Counter()

    def submit(name, delay_s):
        time.sleep(delay_s)
        return lab.sbatch("--no-requeue", "--nodelist", name, "--wrap=sleep 600")

    while winners.total() < 100:
        trigger.unlink(missing_ok=True)
        with ThreadPoolExecutor(len(names) + 1) as pool:
            sleeping = pool.submit(admin.json, "reconcile")
            lab.wait_for(trigger.exists, "the pass to reach its drain")
            jobs = list(pool.map(submit, names, [chance.uniform(0, 2) for _ in names]))
        # On a loaded machine Slurm may have missed a ping, and such a node is rightly left out of the race.
        racing = sleeping.result()["sleep"]
        assert len(racing) > len(names) / 2
        lab.wait_for(lambda: admin.powered().isdisjoint(sleeping.result()["slept"]), "the nodes to stop")  # noqa: B023
        for name, job in zip(names, jobs, strict=True):
            stopped = name in sleeping.result()["slept"]
            if name not in racing:
                continue
            assert lab.job_state(job) == ("PENDING" if stopped else "RUNNING"), name
            assert lab.is_on(name) != stopped
            assert ("DRAIN" in lab.node_state(name)) == stopped
            winners["sleep" if stopped else "job"] += 1
        lab.run("scancel", *jobs)
        if winners.total() < 100:
            admin.clues("poweron", "--wait", ",".join(names))
            lab.wait_for(lambda: all(lab.node_state(name) == "IDLE" for name in names), "the nodes to be idle")
    assert admin.killed() == []
    assert min(winners["job"], winners["sleep"]) >= 5, f"these were no races: {winners}"


def test_nodes_that_are_not_ours_or_not_empty_are_left_alone(start_lab):
    lab = start_lab(numbered_nodes(5))
    admin = Admin(lab)
    lab.run("scontrol", "update", "nodename=n1", "state=drain", "reason=PSU swap")
    lab.run("scontrol", "update", "nodename=n2", "state=down", "reason=burnt")
    suspended = lab.sbatch("--nodelist=n3", "--wrap=sleep 600")
    lab.wait_for(lambda: lab.job_state(suspended) == "RUNNING", "the job to start")
    lab.run("scontrol", "suspend", suspended)
    admin.pass_until(lambda: admin.powered() == {"n1", "n2", "n3"}, "n4 and n5 to stop")

    lab.run("scontrol", "update", "nodename=n4", "state=drain", "reason=bad DIMM")
    jobs = [lab.sbatch("--nodelist", name, "--wrap=true") for name in ("n1", "n4", "n5")]
    admin.pass_until(lambda: admin.is_done(jobs[2]), "the job on n5")
    assert admin.powered() >= {"n1", "n2", "n3"} and not lab.is_on("n4")
    assert [lab.node_reason(name) for name in ("n1", "n2", "n4")] == ["PSU swap", "burnt", "bad DIMM"]
    assert admin.json("why", "--job", jobs[1])["not_woken"].keys() == {"n4"}
    assert "stays off" in admin.reconcile("--check").stderr

    admin.clues("poweron", "--force", "n4")
    assert lab.is_on("n4") and lab.node_reason("n4") == "bad DIMM"
    assert admin.killed() == []


def test_node_that_stops_itself_is_not_told_to_if_a_job_won_or_the_login_leads_elsewhere(start_lab):
    lab = start_lab(numbered_nodes(4))
    land = "sbatch -w n1 --wrap='sleep 600' >&2; until $real show node n1 | grep -q State=MIXED; do sleep 0.1; done"
    faults = {"n2": {"ansible_host": lab.hosts["n4"].address}}
    slurm = wrap_slurm(lab, scontrol=ON_DRAIN.format(land))
    admin = Admin(lab, host_vars=faults, clues_stop_on_node=True, clues_slurm_bin_dir=slurm, clues_idle_time=0)
    admin.inventory.write_text(re.sub(r"    n4:\n(      .*\n)+", "", admin.inventory.read_text()))
    result = admin.json("reconcile", check=False)
    assert (result["slept"], result["opened"]) == (["n3"], ["n1"])
    assert "a machine called n4, not n2" in result["errors"][0]
    lab.wait_for(lambda: admin.powered() == {"n1", "n2", "n4"}, "n3 to stop")
    assert admin.killed() == []


def test_scheduler_that_hangs_fails_or_stops_halfway_sleeps_nothing(start_lab):
    lab = start_lab(numbered_nodes(3))
    settings = {"clues_slurm_bin_dir": wrap_slurm(lab), "clues_idle_time": 0}
    admin = Admin(lab, clues_scheduler_timeout="2s", **settings)
    faults = [
        ({"squeue": "exec sleep 600"}, "did not finish"),
        ({"squeue": "echo 'slurm_load_jobs error: Socket timed out' >&2; exit 1"}, "Socket timed out"),
        ({"squeue": "exit 0"}, "squeue"),
        ({"scontrol": 'case "$*" in *nodes) $real "$@" | head -n 2; exit;; esac'}, "n3"),
        ({"scontrol": 'case "$*" in *nodes) $real "$@" | head -c 1500; exit;; esac'}, "scontrol"),
    ]
    for scripts, words in faults:
        wrap_slurm(lab, **scripts)
        finished = admin.reconcile(check=False)
        assert finished.returncode == 1
        assert words in finished.stderr and len(finished.stderr.splitlines()) == 1
        # Only the first, which hangs, needs a short time-out.
        if scripts is faults[0][0]:
            admin.configure(**settings)
    wrap_slurm(lab, **faults[1][0])
    finished = admin.playbook(check=False)
    assert finished.returncode != 0 and "Socket timed out" in finished.stdout
    assert {lab.node_state(spec.name) for spec in lab.nodes} == {"IDLE"}

    # The scheduler fails between the close and the second look.
    wrap_slurm(lab, scontrol=ON_DRAIN.format("touch broken"), squeue="[ -e broken ] && echo gone >&2 && exit 1")
    finished = admin.reconcile(check=False)
    assert finished.returncode == 1 and "gone" in finished.stderr
    assert not [event for event in lab.events() if event.is_stop]
    wrap_slurm(lab)
    assert admin.json("reconcile")["opened"] == ["n1", "n2", "n3"]


@pytest.mark.parametrize("door", ["reconcile", "playbook"])
def test_pass_that_is_killed_after_closing_is_undone_by_the_next(start_lab, door):
    lab = start_lab(numbered_nodes(2))
    hold = '$real "$@"; touch drained; until [ -e go ]; do sleep 0.2; done; exit'
    slurm = wrap_slurm(lab, scontrol=ON_DRAIN.format(hold))
    admin = Admin(lab, clues_slurm_bin_dir=slurm, clues_idle_time=0, clues_scheduler_timeout="5m")
    victim = lab.popen(*admin.argv(door))
    lab.wait_for((lab.dir / "drained").exists, "the drain")
    assert "another pass is running" in admin.reconcile().stderr
    victim.kill()
    victim.wait()

    wrap_slurm(lab)
    admin.configure(clues_idle_time="1h")
    assert admin.json("reconcile")["opened"] == ["n1", "n2"]
    job = lab.sbatch("--nodes=2", "--wrap=sleep 10")
    (lab.dir / "go").touch()
    # Ansible's worker may outlive the kill, and go on while the job runs. It must find that its lease is gone.
    lab.wait_for(lambda: admin.is_done(job), "the job to complete")
    assert not [event for event in lab.events() if event.is_stop]


def test_marks_are_enough_to_carry_on_when_the_store_is_lost(start_lab):
    lab = start_lab(numbered_nodes(2))
    store = lab.dir / "state.db"
    admin = Admin(lab, clues_state_url=store)
    admin.pass_until(lambda: not admin.powered(), "the nodes to stop")
    store.unlink()
    # Slurm has not missed the nodes yet, so opening them now would send the job to a dead machine.
    job = lab.sbatch("--no-requeue", "--wrap=true")
    assert admin.json("reconcile")["opened"] == []
    store.unlink()
    admin.pass_until(lambda: admin.is_done(job), "the job to complete")
    assert len(admin.boots()) == 3


def test_queue_that_is_private_is_blind_and_not_empty(start_lab):
    lab = start_lab(numbered_nodes(1), slurm_conf={"PrivateData": "jobs"})
    finished = Admin(lab, user="clues", clues_idle_time=0).reconcile(check=False)
    assert finished.returncode == 1 and "PrivateData" in finished.stderr
    assert lab.node_state("n1") == "IDLE"
