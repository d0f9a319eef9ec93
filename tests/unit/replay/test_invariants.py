"""What holds for every model, on seeded random workloads."""

from collections import Counter, defaultdict
from itertools import accumulate
from math import inf

import pytest
from msgspec.structs import replace

from clues_engine.power.policy import Timeout
from tests.unit.replay.workloads import ROUND, Restless, changes, random_jobs, replay

NODES = 8
MODELS = {
    "native": {},
    "drain": {"pass_interval_s": 60},
    "shared": {"share_nodes": True, "cores_per_node": 4},
    "shared-drain": {"share_nodes": True, "cores_per_node": 4, "pass_interval_s": 45},
    "limited": {"max_cycles_per_day": 3},
    "slow-drain": {"pass_interval_s": 7.5, "power": replace(ROUND, stop_time_s=200)},
}
NEXT_STATE = {"on": "stopping", "stopping": "off", "off": "booting", "booting": "on"}

each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def workload(seed, model, **others):
    return random_jobs(seed, widest=NODES * model.get("cores_per_node", 1), **others)


def runs(model):
    for seed in range(12):
        yield replay(workload(seed, model), NODES, Restless() if seed % 2 else Timeout(40 * seed, seed % 3), **model)


@each_model
def test_nodes_go_round_their_states_and_the_totals_match_the_record(model):
    for run in runs(model):
        power, seconds = run.cluster.power, Counter()
        last = dict.fromkeys(range(NODES), (run.start, "on"))
        for at, node, state in changes(run):
            since, was = last[node]
            assert state == NEXT_STATE[was]
            assert at - since == {"booting": power.boot_time_s, "stopping": power.stop_time_s}.get(was, at - since)
            seconds[was] += at - since
            last[node] = at, state
        for since, was in last.values():
            seconds[was] += run.end - since
        recorded = seconds["booting"], seconds["stopping"], seconds["off"]
        assert (run.booting_s, run.stopping_s, run.off_s) == pytest.approx(recorded)
        assert run.work_s <= run.busy_s <= seconds["on"]
        assert len(run.boots) == NODES


@each_model
def test_every_job_runs_in_its_time_and_on_nodes_that_are_up(model):
    cores = model.get("cores_per_node", 1)
    for run in runs(model):
        steps = defaultdict(int, {run.start: NODES * cores})
        for at, _, state in changes(run):
            steps[at] += {"on": cores, "stopping": -cores}.get(state, 0)
        for job, allocated, start in zip(run.jobs, run.allocated, run.starts, strict=True):
            assert job.submit <= allocated <= start <= run.end - job.run_s
            steps[start] -= job.cpus
            steps[start + job.run_s] += job.cpus
        assert min(accumulate(steps[at] for at in sorted(steps))) >= 0


@each_model
def test_policy_is_told_of_each_job_once_in_order_of_time_and_only_its_own_limit(model):
    for seed in range(6):
        policy = Restless()
        run = replay(workload(seed, model), NODES, policy, **model)
        times = [each[1] for each in policy.heard]
        assert times == sorted(times)
        assert {len(policy.told(kind)) for kind in ("submitted", "placed", "delayed", "ended")} == {len(run.jobs)}
        assert all(limit_s == run.jobs[int(job)].limit_s for _, job, _, _, limit_s in policy.told("placed"))
        assert sum(delay for _, delay in policy.told("delayed")) == sum(run.starts) - sum(run.allocated)
        assert all(0 <= load.used <= load.used + load.idle_awake <= NODES for _, load in policy.told("asked"))


@each_model
def test_changing_the_future_changes_no_earlier_decision(model):
    for seed in range(8):
        jobs = [replace(job, limit_s=20_000) for job in workload(seed, model)]
        first, second = Restless(), Restless()
        run = replay(jobs, NODES, first, **model)
        cut = jobs[80].submit
        # Jobs not yet submitted are others, and those not yet ended run for longer.
        other_jobs = [
            replace(job, run_s=job.run_s + 777) if start + job.run_s >= cut else job
            for job, start in zip(jobs, run.starts, strict=True)
            if job.submit < cut
        ] + workload(seed + 100, model, start=cut)
        other = replay(other_jobs, NODES, second, **model)
        assert first.heard != second.heard
        assert [each for each in first.heard if each[1] < cut] == [each for each in second.heard if each[1] < cut]
        assert [row for row in changes(run) if row[0] < cut] == [row for row in changes(other) if row[0] < cut]


def test_no_node_boots_more_often_in_a_day_than_its_limit():
    for run in runs(MODELS["limited"]):
        for node in range(NODES):
            boots = [at for at, each, state in changes(run) if (each, state) == (node, "booting")]
            assert all(later - earlier >= 86400 for earlier, later in zip(boots, boots[3:], strict=False))


def plain_backfill(jobs, nodes):
    """Each job's start with every node on, by looking at the whole queue each time."""
    starts, limits = {}, [max(job.limit_s or 86400, job.run_s) for job in jobs]
    moments = {job.submit for job in jobs}
    while moments:
        moments.remove(now := min(moments))
        promise = None
        for number, job in enumerate(jobs):
            if number in starts or job.submit > now:
                continue
            running = sorted((at + limits[k], jobs[k].cpus) for k, at in starts.items() if at + jobs[k].run_s > now)
            free = nodes - sum(cpus for _, cpus in running)
            if job.cpus > free and not promise:
                left = accumulate((cpus for _, cpus in running), initial=free - job.cpus)
                promise = next([running[k - 1][0], spare] for k, spare in enumerate(left) if spare >= 0)
            in_time = not promise or now + limits[number] <= promise[0]
            if job.cpus <= free and (in_time or job.cpus <= promise[1]):
                if not in_time:
                    promise[1] -= job.cpus
                starts[number] = now
                moments.add(now + job.run_s)
    return [starts[number] for number in range(len(jobs))]


@pytest.mark.parametrize("model", [{}, {"pass_interval_s": 60}, {"share_nodes": True}], ids=str)
def test_indexed_backfill_starts_the_same_jobs_as_a_plain_scan(model):
    for seed in range(6):
        jobs = [replace(job, submit=job.submit // 6) for job in random_jobs(seed, 90)]
        assert replay(jobs, NODES, Timeout(inf), **model).starts == plain_backfill(jobs, NODES)
