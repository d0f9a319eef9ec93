"""Native mode on real Slurm, which calls our programs as an account that is neither root nor cron's."""

import json
import time

from tests.lab.cluster import Admin, numbered_nodes
from tests.lab.rig import NodeSpec
from tests.support import slow

NATIVE = {"clues_slurm_mode": "native", "clues_slurm_sudo": True, "clues_dry_run": True}


def set_up(lab, **settings):
    """As the manual has it."""
    admin = Admin(lab, "clues", **NATIVE | settings)
    assert "clues native setup" in admin.clues("doctor", check=False).stdout
    done = json.loads(
        lab.run("clues", "native", "setup", "-i", admin.inventory, "--json", "hooks", user="clues").stdout
    )
    # The lab's /etc is its own.
    lab.run("tee", "-a", "/etc/sudoers", input="\n".join([*done["sudoers"], ""]))
    with lab.layout.slurm_conf.open("a") as conf:
        conf.write("\n".join([*done["slurm_conf"], ""]))
    lab.restart_slurmctld()
    lab.wait_for(lambda: all(lab.node_state(each.name) == "IDLE" for each in lab.nodes), "the nodes to register")
    admin.configure(**NATIVE | settings | {"clues_dry_run": False})
    return admin


@slow
def test_forecast_runs_real_jobs_through_slurms_power_saving_and_a_failed_boot_loses_none(start_lab):
    lab = start_lab(numbered_nodes(3), slurm_conf={"SlurmUser": "slurm"})
    admin = set_up(lab, clues_idle_time=None, clues_delay_budget="2m", clues_boot_timeout="25s")
    assert "set up for native mode" in admin.clues("doctor").stdout
    admin.reconcile()
    admin.prime_with_a_quiet_past()
    assert admin.json("reconcile")["slept"] == ["n1", "n2", "n3"]
    # No pass runs from here on: Slurm calls the programs.
    lab.wait_for(lambda: {lab.node_state(each.name) for each in lab.nodes} == {"IDLE+POWERED_DOWN"}, "sleep", 90)
    assert not admin.powered()

    lab.set_faults("n1", boots=False)
    started = time.time()
    job = lab.sbatch("--wrap=true")
    lab.wait_for(lambda: "ResumeTimeout" in lab.node_reason("n1"), "Slurm to give n1 up", 90)
    assert admin.boots(started) == ["n1"]
    # A requeued job waits for two minutes unless it is told not to.
    lab.wait_for(lambda: lab.job_state(job) == "PENDING", "the requeue", 60)
    lab.run("scontrol", "update", f"jobid={job}", "starttime=now")
    lab.wait_for(lambda: admin.is_done(job), "the job to complete", 120)
    admin.reconcile()
    assert admin.boots(started) == ["n1", "n2"] and admin.node("n1")["failures"] == 1 and admin.killed() == []
    told = admin.node("n3")["explanation"]
    assert "the forecast finds" in told and "waited 0s" not in told

    lab.set_faults("n1", boots=True)
    lab.power_off("n1")
    admin.clues("resetstate", "n1")
    admin.clues("restore")
    assert {lab.node_state(each.name) for each in lab.nodes} == {"IDLE"}


@slow
def test_node_without_a_bmc_sleeps_and_wakes_as_a_spare_through_the_playbook(start_lab):
    lab = start_lab([NodeSpec("n1", power="wol")], slurm_conf={"SlurmUser": "slurm"})
    admin = set_up(lab, clues_stop_timeout="25s")
    admin.pass_until(lambda: lab.node_state("n1") != "IDLE", "the request", admin.playbook)
    lab.wait_for(lambda: lab.node_state("n1") == "IDLE+POWERED_DOWN", "SuspendTimeout", 60)
    assert not admin.powered()
    admin.configure(**NATIVE | {"clues_dry_run": False, "clues_spare_nodes": 1})
    admin.playbook()
    lab.wait_for(lambda: lab.node_state("n1") == "IDLE", "the spare", 60)
    assert admin.node("n1")["reason"] == "spare" and admin.killed() == []


@slow
def test_reboot_for_a_job_works_and_a_boot_that_a_restarted_slurm_forgets_is_given_up(start_lab):
    lab = start_lab(numbered_nodes(2), slurm_conf={"SlurmUser": "slurm"})
    admin = set_up(lab, clues_idle_time="1h", clues_boot_timeout="60s")
    admin.reconcile()
    started, job = time.time(), lab.sbatch("--reboot", "--nodelist=n2", "--wrap=true", user="root")
    lab.wait_for(lambda: admin.is_done(job), "the job after its reboot", 150)
    assert admin.boots(started) == ["n2"]

    admin.clues("poweroff", "--wait", "n1")
    lab.wait_for(lambda: lab.node_state("n1") == "IDLE+POWERED_DOWN", "sleep", 60)
    lab.set_faults("n1", boots=False)
    job = lab.sbatch("--nodelist=n1", "--wrap=true")
    lab.wait_for(lambda: lab.is_on("n1"), "the wake")
    lab.restart_slurmctld()
    admin.pass_until(lambda: lab.job_state(job) == "PENDING", "the requeue", lambda: admin.reconcile(check=False), 200)
    lab.set_faults("n1", boots=True)
    lab.power_off("n1")
    admin.clues("resetstate", "n1")
    lab.run("scontrol", "update", f"jobid={job}", "starttime=now")
    admin.pass_until(lambda: admin.is_done(job), "the job to complete", lambda: admin.reconcile(check=False))
    assert admin.killed() == []
