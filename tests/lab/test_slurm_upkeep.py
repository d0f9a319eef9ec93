"""What administrators do to Slurm while nodes sleep."""

from tests.lab.cluster import QUICK_SLURM, Admin, numbered_nodes
from tests.support import slow


@slow
def test_nodes_sleep_through_a_restart_of_slurmctld_and_still_wake(start_lab):
    lab = start_lab(numbered_nodes(2), slurm_conf=QUICK_SLURM)
    admin = Admin(lab, clues_idle_time="1h")
    # After the restart, Slurm shows the first node as down but responding, and the second as unknown.
    admin.clues("poweroff", "--wait", "n1")
    lab.wait_for(lambda: "DOWN" in lab.node_state("n1"), "Slurm to give the node up", timeout=90)
    admin.clues("poweroff", "--wait", "n2")
    for disturb in (lab.restart_slurmctld, lambda: lab.run("scontrol", "reconfigure")):
        disturb()
        assert admin.json("reconcile")["opened"] == []
    assert all("DRAIN" in lab.node_state(name) for name in ("n1", "n2"))
    job = lab.sbatch("--nodes=2", "--wrap=true")
    admin.pass_until(lambda: admin.is_done(job), "the job to complete")


@slow
def test_sleeping_node_that_was_told_to_reboot_still_wakes(start_lab):
    lab = start_lab(numbered_nodes(2), slurm_conf=QUICK_SLURM | {"RebootProgram": "/bin/true", "ResumeTimeout": 20})
    admin = Admin(lab, clues_idle_time="1h")
    admin.clues("poweroff", "--wait", "n[1-2]")
    lab.run("scontrol", "reboot", "ALL")
    lab.wait_for(lambda: "REBOOT" in lab.node_state("n1"), "the request")
    early = lab.sbatch("--nodelist=n1", "--wrap=true")
    admin.pass_until(lambda: admin.is_done(early), "the job on n1")
    lab.wait_for(lambda: "timed out" in lab.node_reason("n2"), "Slurm to give up on the reboot", timeout=90)
    late = lab.sbatch("--nodelist=n2", "--wrap=true")
    admin.pass_until(lambda: admin.is_done(late), "the job on n2")


RESUME_AT_ONCE = """
import pathlib
from clues_engine.lrms.slurm import Slurm
from clues_engine.model.scheduler import SlurmAccess
slurm = Slurm(SlurmAccess())
def started_at():
    return slurm.read().nodes[0].daemon_started_at
before = started_at()
pathlib.Path("watching").touch()
while started_at() == before:
    pass
slurm.open(["n1"])
"""


@slow
def test_node_that_is_opened_the_moment_it_registers_is_not_taken_to_have_rebooted_again(start_lab):
    lab = start_lab(numbered_nodes(1))
    # Without the wait, Slurm downs about one in three.
    for _ in range(10):
        lab.run("scontrol", "update", "nodename=n1", "state=drain", "reason=clues: asleep")
        lab.power_off("n1")
        with lab.popen("python", "-c", RESUME_AT_ONCE) as opening:
            lab.wait_for((lab.dir / "watching").exists, "the connector to look")
            (lab.dir / "watching").unlink()
            lab.power_on("n1")
            assert opening.wait(60) == 0
        lab.wait_for(lambda: "NOT_RESPONDING" not in lab.node_state("n1"), "slurmd to register again")
        assert lab.node_state("n1") == "IDLE"
