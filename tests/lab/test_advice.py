"""Advice, carried out on real Slurm."""

from tests.lab.cluster import Admin
from tests.lab.rig.spec import NodeSpec

FREQUENCIES = {2300: 171, 1900: 151.3, 1500: 135.4}
PROFILES = [{"name": "stream*", "cpu_bound": 0.02}]
# Slurm would take n1 first.
NODES = [NodeSpec("n1", features="old,ib"), NodeSpec("n2", features="new,ib"), NodeSpec("n3", features="new")]
WATTS = {"n1": {"clues_busy_watts": 600}} | {name: {"clues_frequencies": FREQUENCIES} for name in ("n2", "n3")}
FIELDS = ",".join(
    f"{name}:0;" for name in ("jobid", "prioritylong", "nice", "timelimit", "feature", "prefer", "admin_comment")
)


def fields(lab):
    """Slurm can empty a comment, but not unset it."""
    rows = lab.run("squeue", "--noheader", "--states=PD", f"--Format={FIELDS}").stdout.replace("(null)", "").split()
    return {row.split(";")[0]: row.split(";")[1:-1] for row in rows}


def node_of(lab, job):
    return lab.run("squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%N").stdout.strip()


def test_jobs_run_in_the_advised_order_on_the_advised_nodes_and_undo_restores_every_field(start_lab):
    partitions = {"batch": "Nodes=ALL Default=YES", "gate": "Nodes=ALL"}
    lab = start_lab(NODES, slurm_conf={"Prolog": "/bin/true"}, partitions=partitions)
    settings = {"clues_job_profiles": PROFILES, "clues_idle_time": "1h", "clues_slowdown_limit": "20%"}
    admin = Admin(lab, host_vars=WATTS, **settings)
    admin.reconcile()
    gate = lab.sbatch("--partition=gate", "--nodes=3", "--exclusive", "--time=1", "--wrap=sleep 600")
    lab.wait_for(lambda: lab.job_state(gate) == "RUNNING", "the job that holds the others back")
    log = lab.dir / "order"

    def submit(minutes, *options):
        return str(lab.sbatch("--exclusive", f"--time={minutes}", *options, f"--wrap=echo $SLURM_JOB_ID >>{log}"))

    queued = [submit(minutes, "--nodelist=n3", f"--nice={nice}") for minutes, nice in ((900, 0), (90, 5), (9, 7))]
    steered = submit(600, "--job-name=stream-triad", "--constraint=ib|old")
    before = fields(lab)

    advice = admin.json("advise", "--apply")
    applied, jobs = fields(lab), {job["id"]: job for job in advice["jobs"]}
    assert advice["saving"] > 0.1
    assert [job for job in jobs if job in queued] == queued[::-1]
    assert jobs[steered]["seats"] == [{"class": "like-n2", "cpus": 4, "mhz": 1500}]
    assert applied[steered][2:] == ["15:20:00", "ib|old", "(ib|old)&new", "clues:mhz=1500/2300:minutes=920"]
    assert admin.json("advise", "--apply")["changed"] == {}

    admin.clues("advise", "--undo")
    assert fields(lab) == before != applied

    admin.configure(WATTS, clues_apply_advice=True, **settings)
    admin.reconcile()
    assert fields(lab) == applied
    lab.run("scancel", gate)
    lab.wait_for(lambda: all(map(admin.is_done, jobs)), "the jobs")
    assert [job for job in log.read_text().split() if job in queued] == queued[::-1]
    assert node_of(lab, steered) == "n2"
