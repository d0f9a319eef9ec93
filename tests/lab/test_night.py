"""Whole nights in the office, and the emptying of a node, through ordinary passes alone."""

import json
import subprocess
import sys
import time

import pytest

from tests.lab import checkpoints
from tests.lab.checkpoints import output_of, solver_line, solver_output
from tests.lab.cluster import QUICK_SLURM, Admin, numbered_nodes
from tests.lab.office import PARTITIONS, SLURM, Office, office_nodes
from tests.support import slow

pytestmark = slow

WHOLE = solver_output(5, 10)
# The `clues` command, to which no job is too young to move.
IMPATIENT = (
    "from clues_engine.power import consolidation; consolidation._LEAST_AGE_S = 0\n"
    "from clues_engine.cli import main; main()"
)


def line(lab):
    return solver_line(memory_mb=5, steps=10, step_s=0.5, busy=1, gate=lab.dir / "gate")


def lent_office(start_lab, desks, power="none", **settings):
    lab = start_lab(office_nodes(desks, power), slurm_conf=SLURM | QUICK_SLURM, partitions=PARTITIONS)
    office = Office(lab, **settings)
    office.reconcile()
    return lab, office


def assert_continues_on_the_server(lab, office, job):
    images = json.loads(office.checkpoint("list", "--json").stdout)["images"]
    assert [(each["job"], each["state"]) for each in images] == [(job, "ok")]
    office.send_to_server([job])
    (lab.dir / "gate").touch()
    lab.wait_for(lambda: office.is_done(job), "the job to end", 90)
    assert output_of(lab, job) == WHOLE


def test_nearly_idle_node_is_emptied_and_sleeps_and_its_job_finishes_elsewhere(start_lab):
    lab = start_lab(numbered_nodes(2), slurm_conf=SLURM)
    store = {"clues_checkpoint_store": checkpoints.set_up(lab), "clues_checkpoint_key": checkpoints.KEY}
    admin = Admin(lab, clues_consolidate=True, **store)
    staying = lab.sbatch("--nodelist=n2", "--cpus-per-task=2", "--wrap=sleep 999")
    job = checkpoints.submit(lab, line(lab), "--exclude=n2")
    lab.wait_for(lambda: "\n5 " in output_of(lab, job), "half of the job", 90)

    def one_pass():
        return lab.run(sys.executable, "-c", IMPATIENT, "reconcile", "-i", admin.inventory).stdout

    def where():
        return lab.run("squeue", "--noheader", "--format=%N", f"--jobs={job}").stdout.strip()

    assert job not in one_pass().split() and where() == "n1"

    # A running job's exclusions cannot be changed, so its twin has none, and finds n2 full.
    lab.run("scancel", job)
    filler = lab.sbatch("--nodelist=n2", "--cpus-per-task=2", "--wrap=sleep 999")
    lab.wait_for(lambda: lab.job_state(filler) == "RUNNING", "n2 to fill")
    job = checkpoints.submit(lab, line(lab))
    lab.wait_for(lambda: "\n5 " in output_of(lab, job), "half of the job", 90)
    assert job not in one_pass().split() and where() == "n1"
    lab.run("scancel", filler)
    admin.pass_until(lambda: not lab.is_on("n1"), "n1 to be emptied, and to sleep", one_pass)
    lab.wait_for(lambda: where() == "n2", "the job to continue")
    one_pass()
    (lab.dir / "gate").touch()
    lab.wait_for(lambda: admin.is_done(job), "the job to end", 60)
    assert output_of(lab, job) == WHOLE and lab.job_state(staying) == "RUNNING"
    assert admin.powered() == {"n2"} and admin.killed() == []


def test_reconcile_playbook_releases_a_workstation_whose_window_has_ended(start_lab):
    lab, office = lent_office(start_lab, 1, clues_release_delay="90s")
    job = office.start("w1", line(lab))
    office.wait_until_half_done([job])
    office.lend_until(ends_at := time.time())
    assert "would release w1" in office.playbook("--check").stdout and lab.job_state(job) == "RUNNING"
    assert f"saved job {job}" in office.playbook().stdout
    assert office.job_processes("w1") == [] and time.time() < ends_at + 90
    assert "nothing to do" in office.playbook().stdout
    assert office.node("w1")["phase"] == "released" and "DRAIN" in lab.node_state("w1")
    assert_continues_on_the_server(lab, office, job)


@pytest.mark.parametrize("afterwards", ["awake", "asleep"])
def test_suspended_workstation_is_woken_for_a_job_closed_in_time_and_left_as_the_site_chose(start_lab, afterwards):
    settings = {"clues_sleep": "suspend", "clues_after_release": afterwards, "clues_release_delay": "60s"}
    lab, office = lent_office(start_lab, 2, "wol", **settings)
    office.lend_until(time.time() + 3600, clues_idle_time="1s")
    office.pass_until(lambda: office.powered() == {"n1"}, "both to suspend")
    # The job is for w1, and w2 sleeps all night.
    office.lend_until(time.time() + 3600, clues_idle_time="1h")
    job = office.start("w1", line(lab))
    office.pass_until(lambda: lab.job_state(job) == "RUNNING", "the job to wake w1", timeout=180)
    office.wait_until_half_done([job])
    assert office.powered() == {"n1", "w1"}

    office.lend_until(ends_at := int(time.time()) + 45, clues_close_ahead="30s", clues_wake_ahead="35s")
    office.pass_until(lambda: "DRAIN" in lab.node_state("w1"), "w1 to close")
    late = office.start("w1", "true")
    assert ends_at - 30 <= time.time() < ends_at and lab.job_state(job) == "RUNNING"
    office.pass_until(lambda: lab.job_state(job) != "RUNNING", "the release")
    assert office.job_processes("w1") == [] and ends_at <= time.time() < ends_at + 60

    phase, left_on = ("released", {"n1", "w1", "w2"}) if afterwards == "awake" else ("asleep", {"n1"})
    office.pass_until(lambda: {office.node(desk)["phase"] for desk in office.desks} == {phase}, "the morning")
    office.reconcile()
    assert office.powered() == left_on and lab.job_state(late) == "PENDING"
    assert all("DRAIN" in lab.node_state(desk) for desk in office.desks)
    assert {event.kind for event in lab.events() if event.is_stop} == {"suspend"} and office.killed() == []

    if afterwards == "asleep":
        lab.power_on("w1")
        office.pass_until(lambda: office.node("w1")["phase"] != "asleep" or time.time() > ends_at + 90, "its owner")
        office.reconcile()
        assert lab.is_on("w1") and "DRAIN" in lab.node_state("w1")
    assert_continues_on_the_server(lab, office, job)


def test_owner_who_logs_in_at_a_terminal_gets_the_machine_at_once_and_keeps_it(start_lab):
    lab, office = lent_office(start_lab, 1, "wol", clues_owner_idle_time="20s")
    job = office.start("w1", line(lab))
    office.wait_until_half_done([job])
    owner = office.log_in("w1", stdin=subprocess.PIPE)
    came_at = time.time()
    lab.wait_for(lambda: lab.job_state(job) != "RUNNING" and not office.job_processes("w1"), "the guard", 60)
    print(f"free {time.time() - came_at:.1f} s after the login")
    assert lab.node_reason("w1") == "clues: returned to its owner"

    def pass_while_they_type():
        print(file=owner.stdin, flush=True)
        office.reconcile()

    office.lend_until(time.time() + 3600, clues_idle_time="1s")
    office.pass_until(lambda: "bob is using it" in office.clues("why", "w1").stdout, "a look", pass_while_they_type)
    assert "DRAIN" in lab.node_state("w1")
    assert_continues_on_the_server(lab, office, job)

    office.pass_until(lambda: office.node("w1")["reason"] == "owner_present", "it to be lent under the idle login")
    assert lab.node_state("w1") == "IDLE" and not any(event.is_stop for event in lab.events())


def test_doctor_names_a_workstation_that_is_off_and_warns_of_linuxproc(start_lab):
    lab, office = lent_office(start_lab, 2, "wol")
    lab.power_off("w2")
    started_at = time.time()
    done = office.clues("doctor", check=False)
    print(f"doctor took {time.time() - started_at:.1f} s")
    assert time.time() - started_at < 40 and done.stderr.startswith("trying w[1-2]")
    (fault,) = (each for each in done.stdout.splitlines() if each.startswith("FIX"))
    assert "w2: " in fault and "switched it off" in fault and "Warning: with proctrack/linuxproc" in done.stdout
    lab.wait_for(lambda: "DOWN" in lab.node_state("w2"), "Slurm to miss w2", 90)
    assert "w2: not tried, as it is off; with no mark of ours" in office.clues("doctor").stdout
