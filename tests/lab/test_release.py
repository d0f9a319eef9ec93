"""Workstations with real Slurm jobs of an ordinary user, behind a link that is too slow to save them all."""

import json
import os
import re
import signal
import time
from contextlib import suppress
from datetime import datetime

import yaml
from ansible_collections.clues.energy.plugins.module_utils.agent.processes import Processes

from tests.lab import checkpoints
from tests.lab.checkpoints import output_of, solver_line, solver_output
from tests.lab.office import PARTITIONS, SLURM, Office, office_nodes
from tests.lab.rig.spec import CHECKOUT
from tests.support import slow, stretched


def lent_office(start_lab, desks, power="none", **settings):
    lab = start_lab(office_nodes(desks, power), slurm_conf=SLURM, partitions=PARTITIONS)
    office = Office(lab, **settings)
    office.reconcile()
    return lab, office


def line(lab, flavour="criu", memory_mb=5, **options):
    return solver_line(flavour, memory_mb=memory_mb, steps=10, step_s=0.3, busy=1, gate=lab.dir / "gate", **options)


def finish(lab, office, jobs):
    """Each job, by the memory that it was given, ends on the server with the output of an uninterrupted run."""
    office.send_to_server(jobs)
    (lab.dir / "gate").touch()
    lab.wait_for(lambda: all(lab.job_state(job) in ("COMPLETED", "FAILED") for job in jobs), "the jobs to end", 180)
    # One that starts again is told so, on its standard error.
    outputs = {job: re.sub(r"\Aclues checkpoint: .*from the beginning\n", "", output_of(lab, job)) for job in jobs}
    assert outputs == {job: solver_output(mb, 10) for job, mb in jobs.items()}


def test_pass_at_the_windows_end_saves_what_fits_and_frees_every_machine_and_all_jobs_finish_elsewhere(start_lab):
    # The large job alone would need 100 s of the link.
    delay = f"{min(60, stretched(40)):.0f}s"
    lab, office = lent_office(start_lab, 2, clues_release_delay=delay, clues_checkpoint_bandwidth="16Mbit/s")
    checkpoints.shape_link(lab, 16)
    counter = f"echo >> {lab.dir}/runs.$SLURM_JOB_ID; "
    by_criu, by_itself = office.start("w1", line(lab)), office.start("w2", line(lab, "application"))
    too_large = office.start("w1", line(lab, memory_mb=200))
    plain = office.start("w2", counter + line(lab).partition(" -- ")[2])
    once = office.start("w2", "sleep 999", "--no-requeue")
    # The last task of an array has the array's own id, and that of the first stays on the server.
    array = lab.sbatch("--array=0-1", "--hold", "--wrap=(sleep 998 &); sleep 999")
    for task, node in enumerate(("n1", "w1")):
        lab.run("scontrol", "update", f"JobId={array}_{task}", f"ReqNodeList={node}")
    lab.run("scontrol", "release", array)
    lab.wait_for(lambda: lab.job_state(array) == "RUNNING", "the array")
    office.wait_until_half_done([by_criu, by_itself, too_large, plain])

    office.lend_until(time.time())
    done = office.json("reconcile", timeout=180)["handover"]
    outcomes = {job["id"]: job["outcome"] for job in done["jobs"]}
    assert outcomes.pop(array) == "requeued" and lab.job_state(f"{array}_0") == "RUNNING"
    assert outcomes == {by_criu: "saved", by_itself: "saved", too_large: "requeued", plain: "requeued", once: "ended"}
    assert all(job["reason"] for job in done["jobs"] if job["outcome"] != "saved") and done["saved_cpu_s"] > 0
    for desk, host in done["hosts"].items():
        assert datetime.fromisoformat(host["free_at"]) <= datetime.fromisoformat(host["deadline"])
        assert office.job_processes(desk) == [] and "DRAIN" in lab.node_state(desk)

    images = json.loads(office.checkpoint("list", "--json").stdout)["images"]
    assert {(each["job"], each["kind"]) for each in images if each["state"] == "ok"} == {
        (by_criu, "criu"),
        (by_itself, "application"),
    }
    finish(lab, office, {by_criu: 5, by_itself: 5, too_large: 200, plain: 5})
    assert [job for job in (by_criu, by_itself, too_large) if "from the beginning" in output_of(lab, job)] == [
        too_large
    ]
    assert (lab.dir / f"runs.{plain}").read_text() == "\n\n" and lab.job_state(once) == "CANCELLED"
    assert office.node("w1")["phase"] == "released"


@slow
def test_machine_is_free_on_time_and_no_job_is_dropped_although_the_controller_slurm_and_the_link_all_die(start_lab):
    lab, office = lent_office(start_lab, 1, clues_release_delay="20s")
    job = office.start("w1", line(lab, memory_mb=50))
    office.wait_until_half_done([job])
    office.lend_until(ends_at := int(time.time()) + 25)
    office.reconcile()
    lab.run("tc", "qdisc", "replace", "dev", "to-store", "root", "tbf", "rate", "8bit", "burst", "2kb", "limit", "1")
    lab.run("scontrol", "shutdown", "slurmctld")
    assert office.job_processes("w1")
    time.sleep(ends_at + 20 - time.time())
    assert office.job_processes("w1") == []

    checkpoints.shape_link(lab, None)
    lab.popen("slurmctld", "-D")
    lab.wait_for(
        lambda: "DRAIN" in lab.run("sinfo", "-ho%T", "-nw1", check=False).stdout.upper(), "the guard's drain", 90
    )
    finish(lab, office, {job: 50})


@slow
def test_job_that_is_cancelled_as_it_is_saved_is_not_brought_back(start_lab):
    lab, office = lent_office(start_lab, 1)
    checkpoints.shape_link(lab, 16)
    job = office.start("w1", line(lab, memory_mb=30))
    office.wait_until_half_done([job])
    release = lab.popen("clues", "release", "-i", office.inventory, "--json")
    lab.wait_for(lambda: any(checkpoints.store_folder(lab).iterdir()), "the transfer to begin", 60)
    lab.run("scancel", job)
    assert [each["outcome"] for each in json.loads(release.communicate(timeout=60)[0])["jobs"]] == ["finished"]
    assert lab.job_state(job) == "CANCELLED"


@slow
def test_jobs_that_span_nodes_are_saved_whole_or_reported_and_an_idle_allocation_is_ended(start_lab):
    lab, office = lent_office(start_lab, 3, clues_release_delay="30s")
    checkpoints.shape_link(lab, 80)
    head = (
        f"#!/bin/sh\n#SBATCH --exclude=w2,w3,n1 --output={lab.dir}/%j.out\n#SBATCH hetjob\n#SBATCH --exclude=w1,w3,n1"
    )
    other = f"srun --het-group=1 --output={lab.dir}/other.out {line(lab, memory_mb=30)}"
    (lab.dir / "script").write_text(f"{head}\n{other} &\n{line(lab)}\nwait\n")
    leader = lab.sbatch("script")
    component = str(int(leader) + 1)
    wide = checkpoints.submit(lab, f"srun {line(lab)}", "--nodes=2", "--nodelist=w1,n1")
    idle = lab.run("salloc", "--no-shell", "--nodelist=w3", user="alice").stderr.split()[-1]
    office.wait_until_half_done([leader, "other", wide])
    assert "heterogeneous" in office.clues("migrate", leader, check=False).stderr
    assert "cannot be requeued" in office.clues("migrate", idle, "--check", check=False).stderr

    jobs = {job["id"]: (job["outcome"], job["reason"]) for job in office.json("release")["jobs"]}
    assert jobs == {
        leader: ("saved", None),
        component: ("saved", None),
        wide: ("requeued", "what it ran on n1 was not saved"),
        idle: ("ended", "it is interactive, or was submitted with --no-requeue"),
    }
    assert json.loads(office.checkpoint("prune", "--json").stdout)["removed"] == []
    lab.run("scontrol", "update", "nodename=w[1-2]", "state=resume")
    lab.run("scontrol", "update", f"JobId={leader},{wide}", "StartTime=now")
    (lab.dir / "gate").touch()
    lab.wait_for(lambda: office.is_done(leader) and office.is_done(wide), "the jobs to end", 180)
    assert (output_of(lab, leader), output_of(lab, "other")) == (solver_output(5, 10), solver_output(30, 10))
    assert output_of(lab, wide).count("result") == 2 and output_of(lab, wide).count("from the beginning") == 1


@slow
def test_full_store_and_a_host_that_vanishes_cost_only_their_own_jobs_progress(start_lab):
    lab, office = lent_office(start_lab, 2, "ipmi", clues_release_delay="50s", clues_checkpoint_bandwidth="40Mbit/s")
    folder = checkpoints.store_folder(lab)
    lab.run("mount", "-t", "tmpfs", "-o", "size=40m,mode=700", "tmpfs", folder)
    checkpoints.shape_link(lab, 40)
    lost = office.start("w1", line(lab))
    small, large = office.start("w2", line(lab, memory_mb=8)), office.start("w2", line(lab, memory_mb=45))
    office.wait_until_half_done([lost, small, large])
    release = lab.popen("clues", "release", "-i", office.inventory, "--json")
    lab.wait_for(lambda: f"-{lost}-" in lab.run("ls", folder).stdout, "the transfer to begin", 60)
    lab.power_off("w1")

    done = json.loads(release.communicate(timeout=90)[0])
    jobs = {job["id"]: job for job in done["jobs"]}
    assert [jobs[job]["outcome"] for job in (lost, small, large)] == ["requeued", "saved", "requeued"]
    assert "is full" in jobs[large]["reason"] and jobs[lost]["reason"].startswith("w1: ")
    assert release.returncode == 1 and len(done["errors"]) == 1 and done["hosts"]["w2"]["free_at"]
    finish(lab, office, {small: 8, large: 45})
    lab.power_on("w1")
    finish(lab, office, {lost: 5})


@slow
def test_job_is_not_moved_to_where_it_would_start_again_and_a_release_that_is_late_still_requeues_it(start_lab):
    lab, office = lent_office(start_lab, 1)
    lab.run("scontrol", "update", "nodename=n1", "state=drain", "reason=for now")
    job = checkpoints.submit(lab, line(lab))
    office.wait_until_half_done([job])
    lab.run("scontrol", "update", "nodename=n1", "state=resume")
    inventory = yaml.safe_load(office.inventory.read_text())
    inventory["all"] = {"hosts": {"n1": {"clues_checkpoint_store": None}}}
    office.inventory.write_text(yaml.safe_dump(inventory))
    assert "could land on a node that has no store" in office.clues("migrate", job, check=False).stderr

    assert [each["outcome"] for each in office.json("release", "--delay=1s")["jobs"]] == ["requeued"]
    assert office.job_processes("w1") == []
    finish(lab, office, {job: 5})


@slow
def test_guard_saves_the_job_when_the_release_is_killed(start_lab):
    lab, office = lent_office(start_lab, 1)
    checkpoints.shape_link(lab, 40)
    job = office.start("w1", line(lab, memory_mb=30))
    office.wait_until_half_done([job])
    release = lab.popen("clues", "release", "-i", office.inventory, "--delay=60s")
    lab.wait_for(lambda: any(checkpoints.store_folder(lab).iterdir()), "the transfer to begin", 60)
    for pid in (release.pid, *(each.pid for each in Processes().descendants(release.pid))):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    lab.wait_for(lambda: lab.job_state(job) == "PENDING", "the requeue", 70)
    images = json.loads(office.checkpoint("list", "--json").stdout)["images"]
    assert (job, "ok") in {(each["job"], each["state"]) for each in images}
    finish(lab, office, {job: 30})


@slow
def test_owner_who_comes_back_gets_the_machine_and_it_is_neither_lent_nor_slept_under_them(start_lab):
    lab, office = lent_office(start_lab, 1, "wol", clues_owner_idle_time="5s", clues_release_delay="40s")
    job = office.start("w1", line(lab))
    office.wait_until_half_done([job])
    burner = f"echo $$ > {lab.dir}/owner; while :; do :; done"
    owner = lab.popen("ssh", "w1", f"setpriv --reuid=bob --regid=bob --clear-groups sh -c '{burner}'")
    lab.wait_for(lambda: lab.job_state(job) == "PENDING", "the guard to requeue the job", 60)
    assert lab.node_reason("w1") == "clues: returned to its owner" and office.job_processes("w1") == []

    office.lend_until(time.time() + 3600, clues_idle_time="1s")
    for _ in range(3):
        office.reconcile()
        time.sleep(3)
    told = office.clues("why", "w1").stdout
    assert "DRAIN" in lab.node_state("w1") and lab.is_on("w1") and f"job {job}: saved" in told and "CPUs busy" in told

    lab.run("ssh", "w1", f"kill $(cat {lab.dir}/owner)")
    owner.wait(30)
    lab.run("scontrol", "hold", job)
    office.pass_until(lambda: not lab.is_on("w1"), "it to be lent, and then to sleep")
    lab.run("scontrol", "release", job)
    lab.run("scontrol", "update", f"JobId={job}", "StartTime=now")
    (lab.dir / "gate").touch()
    office.pass_until(lambda: office.is_done(job), "the job to wake it, and continue")
    assert output_of(lab, job) == solver_output(5, 10) and office.killed() == []


@slow
def test_operator_calibrates_migrates_releases_by_playbook_and_prunes(start_lab):
    lab, office = lent_office(start_lab, 2)
    assert "w[1-2]: the login works\n" in office.clues("doctor").stdout
    assert "up to date" in office.checkpoint("setup", "--check").stdout
    checkpoints.shape_link(lab, 80)
    measured = json.loads(office.checkpoint("calibrate", "--json", "--size=10M", "--writers=2").stdout)
    assert len(measured["aggregate_mb_s"]) == 2 and max(measured["aggregate_mb_s"]) <= 10

    moved, plain = office.start("w1", line(lab), "--exclude=n1,w2"), office.start("w2", "sleep 999")
    office.wait_until_half_done([moved])
    assert "could not run on any other node" in office.clues("migrate", moved, check=False).stderr
    assert "does not run under" in office.clues("migrate", plain, "--to=n1", check=False).stderr
    assert f"saved job {moved}" in office.clues("migrate", moved, "--to=w2").stdout
    lab.wait_for(lambda: lab.run("squeue", "-ho%T %N", "-j", moved).stdout == "RUNNING w2\n", "the job to move", 60)
    office.wait_until_half_done([moved])
    assert lab.job_state(plain) == "RUNNING"

    playbook = ("ansible-playbook", "-i", office.inventory, CHECKOUT / "playbooks" / "release.yml")
    assert "would release w2" in lab.run(*playbook, "--check").stdout and "DRAIN" not in lab.node_state("w2")
    told = lab.run(*playbook, "--limit=w2", "-e", "release_delay=60s").stdout
    assert (
        f"saved job {moved}" in told and f"requeued unsaved job {plain}" in told and "DRAIN" not in lab.node_state("w1")
    )
    assert json.loads(office.checkpoint("prune", "--json").stdout)["removed"] == []
    lab.run("scancel", plain)
    lab.run("scontrol", "update", f"JobId={moved}", "ReqNodeList=")
    finish(lab, office, {moved: 5})
    time.sleep(61)
    assert [each["job"] for each in json.loads(office.checkpoint("prune", "--json").stdout)["removed"]] == [moved]
    assert not any(checkpoints.store_folder(lab).iterdir())
