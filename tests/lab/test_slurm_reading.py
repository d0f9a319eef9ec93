"""The connector against a real slurmctld, run on the lab's head."""

import shlex
import time

import msgspec

from clues_engine.lrms.slurm import read_capture, read_files
from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import FeatureChoice, Gres, Request, Wait
from tests.lab.rig import NodeSpec

BIG = {"cpus": 8, "memory_mb": 16000, "sockets": 2, "threads_per_core": 2, "gres": "gpu:a100:2", "power": "none"}
NODES = [
    NodeSpec("n1", features="small", power="none"),
    NodeSpec("n2", features="small,ib", power="none"),
    NodeSpec("n3", features="big,ib", slurm_options="TmpDisk=5000", **BIG),
    NodeSpec("n4", features="big", **BIG),
]
PARTITIONS = {"batch": "Nodes=ALL Default=YES", "secret": "Nodes=n4 Hidden=YES"}

DRIVER = """
import sys, msgspec
from pathlib import Path
from clues_engine.lrms.managers import Managers
from clues_engine.lrms.saved import save
from clues_engine.lrms.slurm import Slurm
from clues_engine.model.scheduler import SlurmAccess
slurm = Slurm(SlurmAccess(sudo={sudo}))
sys.stdout.buffer.write(msgspec.json.encode({call}))
"""


def ask(lab, call, kind=object, *, sudo=False, **options):
    return msgspec.json.decode(
        lab.run("python", "-c", DRIVER.format(call=call, sudo=sudo), **options).stdout, type=kind
    )


def drain_all(lab):
    lab.run("scontrol", "update", "nodename=n[1-4]", "state=drain", "reason=clues: asleep")


def gpus(count, kind=None):
    return (Gres("gpu", kind, count),)


def tasks(count, cpus_each=1):
    return {"tasks": count, "cpus": count * cpus_each, "cpus_per_task": cpus_each, "min_cpus_per_node": cpus_each}


def needs(*choices):
    return {"features": tuple(FeatureChoice(tuple(choice.split())) for choice in choices)}


TWO_NODES = {"min_nodes": 2, "max_nodes": 2} | tasks(2)
NO_DEFAULT_MEMORY = {"memory_per_cpu_mb": 0}
REQUESTS = {
    "": {},
    "-N2": TWO_NODES,
    "-N1-3 -n6": tasks(6) | {"max_nodes": 3},
    "-N1 -n8": tasks(8) | {"max_nodes": 1},
    "-n8": tasks(8),
    "-n12": tasks(12),
    "-c8": tasks(1, 8),
    "-n3 -c2": tasks(3, 2),
    "-N2 --ntasks-per-node=2 -c2": TWO_NODES | tasks(4, 2) | {"tasks_per_node": 2, "min_cpus_per_node": 4},
    "-n4 --ntasks-per-socket=2": tasks(4) | {"tasks_per_socket": 2},
    "-n4 --ntasks-per-core=1": tasks(4) | {"tasks_per_core": 1},
    "--mincpus=3": {"min_cpus_per_node": 3},
    "--mem=1500": NO_DEFAULT_MEMORY | {"memory_per_node_mb": 1500},
    "--mem=0": NO_DEFAULT_MEMORY | {"all_memory": True},
    "-N2 --mem=12G": TWO_NODES | NO_DEFAULT_MEMORY | {"memory_per_node_mb": 12288},
    "-n4 --mem-per-cpu=1536": tasks(4) | {"memory_per_cpu_mb": 1536},
    "--gpus=2 --mem-per-gpu=2G": NO_DEFAULT_MEMORY | {"memory_per_gpu_mb": 2048, "gres_per_job": gpus(2)},
    "--gres=gpu": {"gres_per_node": gpus(1)},
    "--gres=gpu:a100:2": {"gres_per_node": gpus(2, "a100")},
    "--gpus=a100:3": {"gres_per_job": gpus(3, "a100")},
    "-N2 --gpus-per-node=1": TWO_NODES | {"gres_per_node": gpus(1)},
    "-n3 --gpus-per-task=1": tasks(3) | {"gres_per_task": gpus(1)},
    "--gpus-per-socket=1 --sockets-per-node=2": {"gres_per_socket": gpus(1), "sockets_per_node": 2},
    "--gpus=2 --cpus-per-gpu=3": {"gres_per_job": gpus(2), "cpus_per_gpu": 3},
    "-C small,ib": needs("small ib &"),
    "-C small|big&ib": needs("small big | ib &"),
    "-C small|(big&ib)": needs("small big ib & |"),
    "-C ib&[small|big]": needs("ib small &", "ib big &"),
    "-N2 -C big*1": TWO_NODES | {"features": (FeatureChoice((), ((("big",), 1),)),)},
    "-w n[1-2]": tasks(2) | {"min_nodes": 2, "required_nodes": ("n1", "n2")},
    "-x n[1,3]": {"excluded_nodes": ("n1", "n3")},
    "-p batch,secret": {"partitions": ("batch", "secret")},
    "--exclusive": {"exclusive": True},
    "--exclusive=user": {},
    "--exclusive=mcs": {},
    "-L cad:1": {"licences": ((("cad", 1),),)},
    "--reservation=later": {"reservations": ("later",)},
    "--time-min=10": {"time_limit_s": 600},
    "-n2 --hint=nomultithread": tasks(2) | {"threads_per_core": 1},
    "--tmp=2G": {"tmp_disk_mb": 2048},
    "-N2 --contiguous": TWO_NODES | {"contiguous": True},
}
# Newer releases count the CPUs of GPUs, and print their estimate as the most nodes of a job not yet tried.
SINCE_24 = {
    "--gpus=2 --cpus-per-gpu=3": {"cpus": 6},
    "-w n[1-2]": {"max_nodes": 2},
    "--reservation=later": {"max_nodes": 1},
}


def test_live_json_and_text_readers_all_see_what_was_asked_for(start_lab):
    lab = start_lab(NODES, partitions=PARTITIONS)
    drain_all(lab)
    reserve = "create reservation reservationname=later nodes=n4 users=alice starttime=now+3days duration=60"
    lab.run("scontrol", *reserve.split())

    def submit(options):
        return lab.sbatch("--time=30", *shlex.split(options), "--wrap=true")

    ids = {options: submit(options) for options in REQUESTS}
    array, later, held = submit("--array=0-98:2%3"), submit("--begin=now+1hour"), submit("--hold")
    dependent, mixed, by_gpu = submit(f"-d afterok:{held}"), submit("-n1 : -n2"), submit("-n4 --ntasks-per-gpu=2")
    per_gpu = submit("--gpus=2 --ntasks-per-gpu=2")

    zone = {"TZ": "XXX-5:30", "SQUEUE_USERS": "root", "SLURM_TIME_FORMAT": "relative"}
    live, _ = ask(
        lab,
        "(slurm.read(), len(save(Path('saved'), Managers({'slurm': SlurmAccess()}), ['slurm'])))",
        tuple[Snapshot, int],
        env=zone,
    )
    saved = read_capture(lab.dir / "saved")
    text = read_files([lab.dir / "saved/scontrol-jobs.txt"])
    assert (saved.utc_offset_s, saved.snapshot.blind) == (19800, None)
    assert (saved.snapshot.nodes, saved.snapshot.reservations) == (live.nodes, live.reservations)

    usual = {"partitions": ("batch",), "memory_per_cpu_mb": 100, "time_limit_s": 1800}
    for snapshot in (live, saved.snapshot, text):
        jobs = {job.id: job for job in snapshot.jobs}
        for options, differences in REQUESTS.items():
            newer = SINCE_24.get(options, {}) if live.version >= "24" else {}
            assert jobs[ids[options]].request == Request(**usual | differences | newer), options
        assert (jobs[array].count, jobs[array].array_limit) == (50, 3)
        assert (jobs[held].wait, jobs[dependent].wait) == (Wait.HELD, Wait.DEPENDENCY)
        # Its reason can be Resources until the scheduler's next run, so only this time says that it must wait.
        assert round((jobs[later].eligible_at - jobs[later].submit_at) / 600) == 6
        assert jobs[later].submit_at == next(job.submit_at for job in live.jobs if job.id == later)
        assert [
            job.request.tasks for job in sorted(jobs.values(), key=lambda job: int(job.id)) if job.together_id == mixed
        ] == [1, 2]
        if snapshot is not saved.snapshot:  # JSON has this only from 23.02
            for job in (by_gpu, per_gpu):
                assert jobs[job].request == Request(**usual | tasks(4), gres_per_job=gpus(2), cpus_per_gpu=2)


def test_whole_record_in_a_name_or_comment_forges_nothing_live(start_lab):
    lab = start_lab(NODES, partitions=PARTITIONS)
    drain_all(lab)
    victim = lab.sbatch("-N1", "-n2", "--exclude=n1", "--wrap=true")
    record = lab.run("scontrol", "-o", "show", "job", victim).stdout.partition(" Command=")[0]
    forged = record.replace("ExcNodeList=n1", "ExcNodeList=n[2-4]")
    lab.sbatch(f"--job-name=x{forged.partition('JobName=wrap')[2]}\nJobId=999 JobName=y", "--wrap=true")
    lab.sbatch(f"--comment=x\n{forged}", "--wrap=true")
    lab.sbatch("--job-name=caf\udce9|\n|", "--exclude=n3", "--wrap=true")

    jobs = ask(lab, "slurm.read()", Snapshot).jobs
    assert [(job.request.excluded_nodes, job.request.max_nodes) for job in jobs] == [
        (("n1",), 1),
        ((), None),
        ((), None),
        (("n3",), None),
    ]


def test_service_account_closes_reads_and_opens_through_sudo(start_lab):
    lab = start_lab(NODES, partitions=PARTITIONS, slurm_conf={"PrivateData": "jobs"})
    job = lab.sbatch("--partition=secret", "--gpus=1", "--wrap=sleep 600")
    lab.wait_for(lambda: lab.job_state(job) == "RUNNING", "the job to start")
    lab.run("scontrol", "suspend", job)

    snapshot, advice = ask(lab, "(slurm.read(), slurm.advice())", tuple[Snapshot, list[tuple[bool, str]]], user="clues")
    assert "PrivateData hides jobs" in snapshot.blind
    assert [ok for ok, _ in advice] == [True, False, False, True, True]
    code = DRIVER.format(call="slurm.close(['n4'], 'clues: x')", sudo=False)
    assert "Invalid user id" in lab.run("python", "-c", code, user="clues", check=False).stderr

    started = time.time()
    call = """(slurm.close(['n1', 'n4'], 'clues: "idle"'), slurm.read(['n1', 'n4']), slurm.advice())"""
    _, snapshot, advice = ask(lab, call, tuple[None, Snapshot, list[tuple[bool, str]]], sudo=True, user="clues")
    nodes = {node.name: node for node in snapshot.nodes if node.closed}
    assert [(node.ours, node.busy, node.reason) for node in nodes.values()] == [
        (True, False, 'clues: "idle"'),
        (True, True, 'clues: "idle"'),
    ]
    assert int(started) <= nodes["n1"].reason_at <= time.time()
    assert nodes["n4"].used_gres == gpus(1, "a100")
    assert all(ok for ok, _ in advice)

    # n2 is open already, which Slurm reports as an error.
    ask(lab, "slurm.open(['n1', 'n2', 'n4'])", sudo=True, user="clues")
    assert not any("DRAIN" in lab.node_state(name) for name in ("n1", "n2", "n4"))


def test_requeued_array_task_that_squeue_folds_away_is_still_counted(start_lab):
    lab = start_lab(NODES[:1])
    array = lab.sbatch("--array=1-5%1", "--wrap=sleep 600")
    lab.wait_for(lambda: "RUNNING" in lab.job_state(array), "a task to start")
    lab.run("scontrol", "update", "nodename=n1", "state=drain", "reason=clues: idle")
    lab.run("scontrol", "requeue", f"{array}_1")
    lab.wait_for(lambda: lab.job_state(array) == "PENDING", "the task to be requeued")

    jobs = ask(lab, "slurm.read()", Snapshot).jobs
    assert (sum(job.count for job in jobs), {job.array_limit for job in jobs}) == (5, {1})
