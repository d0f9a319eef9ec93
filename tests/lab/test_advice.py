"""Advice, carried out on real Slurm."""

import pytest

from tests.lab.cluster import Admin
from tests.lab.rig.spec import NodeSpec
from tests.support import slow
from tests.sysfs import limits, make_cpus

FREQUENCIES = {2300: 171, 1900: 151.3, 1500: 135.4}
PROFILES = [{"name": "stream*", "cpu_bound": 0.02}]
MULTIFACTOR = {"PriorityType": "priority/multifactor", "PriorityWeightPartition": 1000}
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


@pytest.mark.parametrize("priority", [{}, pytest.param(MULTIFACTOR, marks=slow)], ids=["default", "multifactor"])
def test_jobs_run_in_the_advised_order_on_the_advised_nodes_and_undo_restores_every_field(start_lab, priority):
    partitions = {"batch": "Nodes=ALL Default=YES PriorityJobFactor=1", "gate": "Nodes=ALL"}
    lab = start_lab(NODES, slurm_conf={"Prolog": "/bin/true"} | priority, partitions=partitions)
    settings = {"clues_job_profiles": PROFILES, "clues_idle_time": "1h", "clues_slowdown_limit": "20%"}
    admin = Admin(lab, host_vars=WATTS, **settings)
    admin.reconcile()
    gate = lab.sbatch("--partition=gate", "--nodes=3", "--exclusive", "--time=5", "--wrap=sleep 600")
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


@slow
def test_job_that_is_held_after_advice_stays_held(start_lab):
    lab = start_lab(NODES, slurm_conf={"Prolog": "/bin/true", "PriorityType": "priority/basic"})
    admin = Admin(lab, host_vars=WATTS, clues_job_profiles=PROFILES, clues_idle_time="1h", clues_slowdown_limit="20%")
    admin.reconcile()
    gate = lab.sbatch("--nodes=3", "--exclusive", "--time=5", "--wrap=sleep 600")
    lab.wait_for(lambda: lab.job_state(gate) == "RUNNING", "the job that holds the others back")
    options = ("--exclusive", "--nodelist=n3", "--job-name=stream", "--wrap=true")
    *_, held = (str(lab.sbatch(f"--time={minutes}", *options)) for minutes in (900, 90, 9))
    before = fields(lab)
    assert {"Nice", "TimeLimit"} <= admin.json("advise", "--apply")["changed"][held].keys()
    lab.run("scontrol", "hold", held)

    admin.clues("advise", "--apply")
    assert f"job {held} is held" in admin.clues("advise", "--undo", check=False).stderr
    priority, _, *others = fields(lab)[held]
    assert (priority, others) == ("0", before[held][2:])

    lab.run("scontrol", "release", held)
    admin.clues("advise", "--undo")
    assert fields(lab)[held][1:] == before[held][1:]

    # What makes this care necessary.
    lab.run("scontrol", "hold", held)
    lab.run("scontrol", "update", f"JobId={held}", "Nice=5")
    assert fields(lab)[held][0] != "0"


@slow
def test_prolog_slows_only_the_advised_job_and_never_drains_the_node(start_lab):
    program = "/usr/local/sbin/clues-frequency"
    lab = start_lab([NodeSpec("n1")], slurm_conf={"Prolog": program, "Epilog": program})
    root = make_cpus(lab.dir / "sysfs")
    settings = {"clues_job_profiles": PROFILES, "clues_sysfs_root": str(root), "clues_idle_time": "1h"}
    admin = Admin(lab, clues_frequencies={2300: 171, 1700: 143}, **settings)

    def doctor():
        findings = admin.json("doctor", check=False)["findings"]
        return [(each["ok"], each["message"]) for each in findings if each["subject"] == "frequency"]

    def set_up(**options):
        return lab.run("clues", "frequency", "setup", "-i", admin.inventory, **options)

    assert "n1: this node has no frequency of 1700 MHz; it has 2300, 1900, 1500" in set_up(check=False).stderr
    assert doctor() == [
        (False, "this node has no frequency of 1700 MHz; it has 2300, 1900, 1500; mend clues_frequencies")
    ]
    admin.configure(clues_frequencies=FREQUENCIES, **settings | {"clues_sysfs_root": str(lab.dir / "nothing")})
    assert "n1: this node has no cpufreq, so it runs at full speed" in set_up().stderr
    assert doctor() == [(True, "Warning: this node has no cpufreq, so it runs at full speed")]
    admin.configure(clues_frequencies=FREQUENCIES, **settings)
    assert f"Prolog={program}" in set_up().stdout
    assert doctor() == [(True, "it has each of its clues_frequencies, and the prolog")]
    admin.reconcile()

    def started(*options, advised=True, note=None):
        lab.run("scontrol", "update", "partition=batch", "state=down")
        job = str(lab.sbatch("--time=60", *options, f"--wrap=touch {lab.dir}/$SLURM_JOB_ID; sleep 600"))
        if note:
            lab.run("scontrol", "update", f"jobid={job}", f"admincomment={note}")
        lab.run("scontrol", "update", "nodename=n1", "state=drain", "reason=clues: asleep")
        lab.run("scontrol", "update", "partition=batch", "state=up")
        if advised:
            admin.clues("advise", "--apply")
        lab.run("scontrol", "update", "nodename=n1", "state=resume")
        lab.wait_for((lab.dir / job).exists, "the job's script")
        return job

    def end(job, command="scancel"):
        lab.run(*command.split(), job)
        lab.wait_for(lambda: lab.node_state("n1") == "IDLE", "the epilog")
        assert limits(root) == {2300}

    job = started("--exclusive", "--job-name=stream")
    assert limits(root) == {1500}
    assert admin.json("advise", "--undo")["running"] == [job]
    assert lab.run("squeue", "--noheader", f"--jobs={job}", "--format=%l").stdout.strip() == "1:32:00"
    end(job, "scontrol requeuehold")
    assert "put back the fields of 1 job" in admin.clues("restore").stdout
    assert fields(lab)[job][1:] == ["0", "1:00:00", "", "", ""]

    note = "clues:mhz=1500/2300:minutes=60"
    for options, given in ((["--exclusive", f"--comment={note}"], None), (["--ntasks=1"], note)):
        job = started(*options, advised=False, note=given)
        assert limits(root) == {2300}
        end(job)

    lab.run("rm", "-r", "/usr/local/lib/clues-frequency")
    end(started("--exclusive", advised=False, note=note))
