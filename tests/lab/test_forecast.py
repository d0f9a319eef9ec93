"""The forecast policy in drain mode, on real Slurm."""

from tests.lab.cluster import Admin, numbered_nodes
from tests.support import slow


@slow
def test_primed_forecast_runs_real_jobs_and_a_failed_boot_loses_none(start_lab):
    lab = start_lab(numbered_nodes(3))
    forecast = {"clues_idle_time": None, "clues_delay_budget": "2m", "clues_boot_timeout": "8s"}
    admin = Admin(lab, **forecast)
    assert admin.json("reconcile")["sleep"] == []
    admin.prime_with_a_quiet_past()
    admin.pass_until(lambda: not admin.powered(), "the forecast to sleep every node")

    lab.set_faults("n1", boots=False)
    job = lab.sbatch("--no-requeue", "--wrap=sleep 5")
    admin.pass_until(lambda: admin.is_done(job), "the job to complete", lambda: admin.reconcile(check=False))
    assert admin.node("n1")["failures"] == 1 and admin.killed() == []
    told = admin.node("n3")["explanation"]
    assert "the forecast finds" in told and "waited 0s" not in told
