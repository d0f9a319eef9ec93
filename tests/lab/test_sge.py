"""Real Grid Engine, alone and on the same nodes as Slurm."""

import json
import time

import pytest

from tests.lab.cluster import QUICK_SLURM, Admin, numbered_nodes
from tests.lab.rig import NodeSpec
from tests.lab.rig.sge import PROGRAMS
from tests.support import slow

BOTH = ("slurm", "sge")
UNTIL_TOLD = "touch started; until [ -e go ]; do sleep 0.5; done; touch ended"


def disabled(lab):
    return {name for name, letters in lab.queue_states().items() if "d" in letters}


def instances(*nodes):
    return {f"{queue}@{node}" for queue in ("all.q", "short.q") for node in nodes}


def made(lab, *names):
    return lambda: all((lab.dir / name).exists() for name in names)


def wait_until_missed(lab, *nodes):
    lab.wait_for(lambda: all("u" in lab.queue_states()[f"all.q@{node}"] for node in nodes), "qmaster to notice")


def test_job_in_either_manager_keeps_its_node_awake_and_a_grid_engine_job_wakes_the_idle_one(start_lab):
    lab = start_lab(numbered_nodes(3), managers=BOTH)
    admin = Admin(lab, clues_idle_time=0)
    in_slurm = lab.sbatch("--nodelist=n1", "--wrap=sleep 600")
    lab.qsub("-l", "hostname=n2", script=UNTIL_TOLD)
    lab.wait_for(lambda: lab.job_state(in_slurm) == "RUNNING" and made(lab, "started")(), "both jobs to start")

    assert admin.json("reconcile")["slept"] == ["n3"]
    lab.wait_for(lambda: admin.powered() == {"n1", "n2"}, "n3 to stop")
    assert disabled(lab) == instances("n3") and "DRAIN" in lab.node_state("n3")

    # Grid Engine has four free slots on n1 and three on n2.
    lab.qsub("-pe", "mpi", "11", script="cut -d' ' -f1 $PE_HOSTFILE | sort -u > draft; mv draft hosts")
    admin.configure(clues_idle_time="1h")
    admin.pass_until(lambda: not disabled(lab), "n3 to be opened")
    lab.wait_for(made(lab, "hosts"), "the parallel job")
    assert (lab.dir / "hosts").read_text().split() == ["n1", "n2", "n3"]
    assert "DRAIN" not in lab.node_state("n3")

    (lab.dir / "go").touch()
    lab.wait_for(made(lab, "ended"), "the first job to end")
    assert (lab.job_state(in_slurm), admin.killed()) == ("RUNNING", [])


@slow
@pytest.mark.parametrize("door", ["reconcile", "playbook"])
def test_consumable_parallel_job_and_array_each_wake_what_they_need(start_lab, door):
    lab = start_lab([*numbered_nodes(3), NodeSpec("n4", sge_values="gpu=2")], managers=["sge"])
    admin = Admin(lab)
    one_pass = getattr(admin, door)
    lab.qsub("-h")
    lab.qsub("-a", "209901010000")
    lab.qsub("-pe", "smp", "5")
    lab.qsub("-l", "gpu=3")
    rounds = [
        (["-l", "gpu=1", "-pe", "smp", "2"], ["undefined"], 1),
        (["-pe", "pa*", "3-"], ["undefined"], 2),
        (["-t", "1-12", "-tc", "3"], range(1, 13), 1),
    ]
    for number, (needs, tasks, boots) in enumerate(rounds):
        admin.configure()
        admin.pass_until(lambda: not admin.powered(), "every node to stop", one_pass)
        wait_until_missed(lab, "n1", "n2", "n3", "n4")
        one_pass()
        admin.configure(clues_idle_time="1h")
        submitted = time.time()
        lab.qsub(*needs, script=f"touch done.{number}.$SGE_TASK_ID")
        admin.pass_until(made(lab, *(f"done.{number}.{task}" for task in tasks)), "the job to run", one_pass)
        woken = admin.boots(since=submitted)
        assert len(woken) == boots and ("n4" in woken) == ("gpu=1" in needs)
    assert admin.killed() == []


@slow
def test_job_that_races_the_close_is_never_killed(start_lab):
    lab = start_lab([NodeSpec("n1")], managers=["sge"])
    folder = lab.dir / "bin"
    folder.mkdir()
    for name in ("qconf", "qhost", "qrstat", "qstat"):
        (folder / name).symlink_to(PROGRAMS / name)
    admin = Admin(lab, clues_idle_time=0, clues_sge_bin_dir=folder)
    winners = set()
    # The scheduler runs about a second after a submission.
    for trial, head_start_s in enumerate((3, 0, 0.3, 0.6, 0.8, 0.9, 1, 1.1, 1.3, 1.6, 2)):
        job = f"until [ -e go{trial} ]; do sleep 0.2; done"
        submit = f"echo '{job}' | qsub -wd {lab.dir} >/dev/null; sleep {head_start_s}"
        (folder / "qmod").write_text(f'#!/bin/sh\nif [ "$1" = -d ]; then {submit}; fi\nexec {PROGRAMS}/qmod "$@"\n')
        (folder / "qmod").chmod(0o755)
        admin.configure(clues_idle_time=0, clues_sge_bin_dir=folder)
        admin.pass_until(lambda: lab.run("qstat", "-u", "*").stdout, "a close")
        time.sleep(1)
        winners.add("job" if lab.run("qstat", "-u", "*", "-s", "r").stdout and lab.is_on("n1") else "close")
        (lab.dir / f"go{trial}").touch()
        admin.configure(clues_idle_time="1h", clues_sge_bin_dir=folder)
        admin.pass_until(lambda: not lab.run("qstat", "-u", "*").stdout, "the job to end")
        assert admin.killed() == []
    assert "job" in winners


@slow
def test_only_the_instances_that_we_disabled_are_enabled_again(start_lab):
    lab = start_lab(numbered_nodes(2), managers=["sge"])
    admin = Admin(lab, clues_idle_time=0)
    lab.run("qmod", "-d", "*@n1", "short.q@n2")
    assert admin.json("reconcile")["slept"] == ["n2"]
    assert admin.node("n1")["reason"] == "not_ours"
    wait_until_missed(lab, "n2")

    admin.configure(clues_idle_time="1h")
    lab.qsub("-q", "short.q")
    admin.reconcile()
    assert admin.powered() == {"n1"}
    lab.qsub(script="touch done")
    admin.pass_until(made(lab, "done"), "the job to run")
    assert disabled(lab) == instances("n1") | {"short.q@n2"}


@slow
def test_nothing_sleeps_without_qmaster_and_slurm_jobs_still_wake_nodes(start_lab):
    lab = start_lab(numbered_nodes(2), managers=BOTH, slurm_conf=QUICK_SLURM)
    admin = Admin(lab, clues_idle_time="1h")
    admin.reconcile()
    admin.clues("poweroff", "--wait", "n2")
    lab.stop_qmaster()
    admin.configure(clues_idle_time=0)
    failed = admin.reconcile(check=False)
    assert failed.returncode == 1 and "Grid Engine" in failed.stderr and "commlib error" in failed.stderr
    assert lab.node_state("n1") == "IDLE"

    job = lab.sbatch("--nodelist=n2", "--wrap=true")
    admin.pass_until(lambda: admin.is_done(job), "the Slurm job", lambda: admin.reconcile(check=False))
    admin.reconcile(check=False)
    assert admin.powered() == {"n1", "n2"}

    lab.start_qmaster()
    admin.configure(clues_idle_time="1h")
    lab.qsub("-l", "hostname=n2", script="touch done")
    admin.pass_until(made(lab, "done"), "the Grid Engine job")
    assert admin.killed() == []


@slow
def test_node_that_is_woken_before_qmaster_misses_it_is_not_opened_until_it_is_up(start_lab):
    lab = start_lab([NodeSpec("n1")], managers=["sge"])
    admin = Admin(lab, clues_idle_time=0)
    lab.run("sh", "-c", "qconf -sconf | sed 's/^max_unheard.*/max_unheard 00:00:45/' >global && qconf -Mconf global")
    lab.set_faults("n1", boot_seconds=5)
    admin.pass_until(lambda: not admin.powered(), "the node to stop")
    stopped = time.time()
    admin.configure(clues_idle_time="1h")
    lab.qsub(script="touch done")
    admin.pass_until(admin.powered, "the node to be woken")
    assert "u" not in lab.queue_states()["all.q@n1"], "qmaster was quicker, so this proved nothing"
    admin.pass_until(lambda: not disabled(lab), "the node to be opened")
    assert [event.kind for event in lab.events() if event.time > stopped] == ["on", "boot"]
    lab.wait_for(made(lab, "done"), "the job to run")


@slow
def test_drafted_inventory_doctor_capture_and_why_work_on_a_live_cell(start_lab):
    lab = start_lab([NodeSpec("n1"), NodeSpec("n2", sge_values="gpu=1")], managers=BOTH)
    admin = Admin(lab, clues_idle_time="1h")
    assert all(each["ok"] for each in admin.json("doctor")["findings"])
    refused = Admin(lab, user="alice", clues_idle_time="1h").clues("doctor", check=False)
    assert "qconf -ao alice" in refused.stdout

    admin.reconcile()
    admin.clues("poweroff", "--wait", "n2")
    job = lab.qsub("-l", "gpu=1", "-N", "a<b>&", "-v", "TOKEN=s3cret")
    lab.run("qrsub", "-a", "209901010000", "-d", "600", "-N", "r<a&b", user="alice")
    assert admin.json("why", "--job", f"sge:{job}")["reason"] == "wakes"
    assert "it is held" in admin.clues("why", "--job", lab.qsub("-h")).stdout

    admin.clues("capture", "saved")
    assert not any(b"s3cret" in path.read_bytes() for path in (lab.dir / "saved/sge").iterdir())
    assert admin.json("plan", "--from", "saved")["wake"] == ["n2"]
    seen = json.loads(lab.run("clues", "inspect", "--json", "saved/sge").stdout)
    assert [(each["name"], each["nodes"]) for each in seen["reservations"]] == [("1", ["n1"])]

    lab.run("clues", "init", "--output", "draft.yml")
    plan = json.loads(lab.run("clues", "plan", "-i", "draft.yml", "--json", env={"SGE_ROOT": None}).stdout)
    assert (plan["wake"], len(plan["nodes"])) == (["n2"], 2)


@slow
def test_both_managers_are_reached_on_the_head_node_over_ssh(start_lab):
    lab = start_lab([NodeSpec("n1")], managers=BOTH)
    lab.start_head_sshd()
    remote = {"clues_sge_host": "head", "clues_slurm_host": "head", "clues_slurm_sudo": True}
    # Grid Engine lets alice disable nothing, so it must be the login on the head that does.
    lab.run("install", "--owner=alice", "--mode=600", lab.layout.ssh_key, lab.dir / "key")
    admin = Admin(lab, user="alice")

    def configure(**settings):
        admin.configure(**remote, **settings)
        admin.inventory.write_text(admin.inventory.read_text().replace(str(lab.layout.ssh_key), str(lab.dir / "key")))

    configure(clues_idle_time=0)
    assert "clues may disable queues" in admin.clues("doctor").stdout
    admin.pass_until(lambda: not admin.powered(), "the node to stop")
    configure(clues_idle_time="1h")
    lab.qsub(script="touch done")
    admin.pass_until(made(lab, "done"), "the job to run", admin.playbook)
    assert admin.killed() == []
