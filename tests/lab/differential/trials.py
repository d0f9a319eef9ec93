"""Run on the lab's head, as `python -m ... SEED JOBS`. Prints one line of JSON for each trial."""

import json
import random
import re
import subprocess
import sys
import time

from clues_engine.lrms.slurm import Slurm
from clues_engine.model.plan import Moment
from clues_engine.model.reasons import JobReason
from clues_engine.model.scheduler import SlurmAccess
from clues_engine.model.state import Phase, Record, Stall, State
from clues_engine.power.decide import decide
from tests.builders import site
from tests.lab.differential import generator
from tests.lab.differential.generator import NAMES
from tests.lab.rig.spec import USER_IDS
from tests.support import stretched

JOBS_PER_SCENE = 10
ALICE = {"user": USER_IDS["alice"], "group": USER_IDS["alice"], "cwd": "/"}
# A reservation's own waking would hide a wrong fit.
SITE = site(NAMES, wake_for_reservations=False)

slurm = Slurm(SlurmAccess())


def run(command, check=True, **options):
    return subprocess.run(command.split(), capture_output=True, text=True, check=check, timeout=60, **options).stdout


def wait_for(predicate, what, timeout=60):
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.03)


def submit(options, name):
    """Whether Slurm accepts the job."""
    command = ["sbatch", f"--job-name={name}", "--output=/dev/null", *options.split(), "--wrap=exec sleep 3600"]
    return subprocess.run(command, capture_output=True, check=False, timeout=60, **ALICE).returncode == 0


def queue(name):
    """The nodes of each running job or task, and how many records wait."""
    rows = [line.split(",", 1) for line in run(f"squeue --noheader --name={name} --format=%t,%N").split()]
    return [nodes for state, nodes in rows if state == "R"], sum(state == "PD" for state, _ in rows)


def cycles():
    main, backfill = re.findall(r"Total cycles: +(\d+)", run("sdiag"))[:2]
    return int(main), int(backfill)


def settle(name, patient=False):
    """What runs once the scheduler has had its turn. Only if ``patient`` has backfill had one too, which is slow."""
    before, waiting = queue(name)
    while waiting:
        _run_scheduler()
        if patient and queue(name)[1]:
            _await_backfill(name)
        after, waiting = queue(name)
        if len(after) == len(before):
            break
        before = after
    return before


def _run_scheduler():
    """Slurm schedules once a second, and at once when an epilog ends."""
    count = cycles()[0]
    run(f"salloc --no-shell --priority=TOP --partition={generator.PACER} --job-name=pacer")
    run("scancel --name=pacer")
    wait_for(lambda: cycles()[0] > count, "the scheduler")


def _await_backfill(name):
    count = cycles()[1]
    deadline = time.monotonic() + stretched(2.5)  # a cycle with no job to try is not counted
    wait_for(lambda: cycles()[1] > count or time.monotonic() > deadline or not queue(name)[1], "backfill")


def reopen(names):
    slurm.open(names)
    wait_for(lambda: "*" not in run("sinfo --noheader --Node --format=%t"), "Slurm to ping the nodes that it opened")


def cancel(name):
    def gone():
        run(f"scancel --name={name}")
        return not run(f"squeue --noheader --name={name}") and "comp" not in run("sinfo --noheader --format=%T")

    wait_for(gone, "jobs to end")


def plan_with(asleep, stalls=()):
    snapshot = slurm.read()
    now = time.time()
    records = {
        node.name: Record(phase=Phase.ASLEEP, since=now, stopped_at=now, daemon_started_at=node.daemon_started_at)
        for node in snapshot.nodes
        if node.name in asleep
    }
    return decide(SITE, snapshot, State(records=records, stalls=dict.fromkeys(stalls, Stall(0, 0))), Moment(now))


def woken_by_a_stall(closed):
    """Backfill can blank a job's reason, so this looks a few times, each just after the scheduler has given one."""
    stalls = {}
    for _ in range(4):
        _run_scheduler()
        plan = plan_with(closed, stalls)
        if plan.wake:
            break
        stalls = plan.stalls
    return plan.wake


def stall(closed, started, patient):
    """What runs once clues_stall_time has passed again and again. Takes the nodes that it opens out of ``closed``."""
    while queue("trial")[1] and (woken := woken_by_a_stall(closed)):
        closed -= set(woken)
        reopen(woken)
        started = settle("trial", patient)
    return started


def trial(draw, count, asleep):
    """Submit jobs with these nodes closed, open what we wake until we wake no more, and then open the rest."""
    slurm.close(asleep, "clues: asleep")
    jobs = []
    while len(jobs) < count:
        if submit(options := draw(), "trial"):
            jobs.append(options)
    alone = count == 1 and "--array" not in jobs[0]
    # Only backfill shortens a job, or lets it pass another.
    patient = count > 1 or "--time-min" in jobs[0]
    rounds, closed = [], set(asleep)
    started = settle("trial")
    while queue("trial")[1]:
        if not (plan := plan_with(closed)).wake:
            patient |= any(fate.reason is JobReason.FITS for fate in plan.jobs.values())
            before, started = started, settle("trial", patient)
            if len(started) == len(before):
                break
            continue
        rounds.append(plan.wake)
        closed -= set(plan.wake)
        reopen(plan.wake)
        started = settle("trial")
    else:
        started = queue("trial")[0]
    fates = [fate.reason for fate in plan_with(closed).jobs.values()] if queue("trial")[1] else []
    after_stalls = stall(closed, started, patient) if JobReason.FITS in fates else started
    compare = alone and started and sum(map(len, rounds)) > 1
    if closed and (fates or compare):
        reopen(closed)
    all_open = settle("trial", patient)
    cancel("trial")
    own_choice = all_open
    if compare:
        submit(jobs[0], "trial")
        own_choice = settle("trial", patient)
        cancel("trial")
    return {
        "jobs": jobs,
        "alone": alone,
        "asleep": asleep,
        "rounds": rounds,
        "fates": fates,
        "started": started,
        "after_stalls": after_stalls,
        "all_open": all_open,
        "own_choice": own_choice,
    }


def scene(rng, jobs):
    """Trials under one set of reservations and running jobs."""
    reopen(NAMES)
    reserved = generator.reservations(rng)
    for name, words in reserved.items():
        run(f"scontrol create reservation reservationname={name} {words}")
    awake = rng.sample(NAMES, rng.choice([0, 1, 2, 3, 4, 5]))
    load = [options for name in awake if rng.random() < 0.8 and submit(options := generator.load(rng, name), "load")]
    settle("load", patient=True)
    run("scancel --name=load --state=pending")
    asleep = [name for name in NAMES if name not in awake]
    while jobs > 0:
        count = min(jobs, rng.choice([2, 3, 4]) if rng.random() < 0.1 else 1)
        jobs -= count
        yield trial(lambda: generator.job(rng, reserved), count, asleep) | {"load": load, "reserved": reserved}
    cancel("load")
    for name in reserved:
        run(f"scontrol delete reservationname={name}")


def main(seed, jobs):
    for first in range(0, jobs, JOBS_PER_SCENE):
        for outcome in scene(random.Random(f"{seed}/{first}"), min(JOBS_PER_SCENE, jobs - first)):
            print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
