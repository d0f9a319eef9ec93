"""One workload through the replay's drain model and through whole live passes."""

import random
import time
from collections import Counter

import pytest
from msgspec.structs import replace

from clues_engine.model.watts import TAURUS
from clues_engine.replay import setup
from clues_engine.replay.drain import Drain
from clues_engine.replay.jobs import Trace, TraceJob
from tests.builders import NOW
from tests.support import slow
from tests.world import BOOT_S, STOP_S, World

NODES = [f"n{number}" for number in range(1, 9)]
POWER = replace(TAURUS, boot_time_s=BOOT_S, stop_time_s=STOP_S)


def workload(count=14, run_minutes=(2, 12), gaps=(9, 14, 25), widest=3):
    """Never more than the cluster holds, as the simulated site's scheduler does not backfill."""
    chance, minute, jobs = random.Random(3), 0, []
    for number in range(count):
        run_s = 60 * chance.randint(*run_minutes)
        jobs.append(TraceJob(str(number), NOW + 60 * minute, run_s, chance.randint(1, widest), run_s))
        minute += chance.choice(gaps)
    return jobs


def replayed(jobs, choice):
    cluster = setup.Cluster(nodes=len(NODES), power=POWER, pass_interval_s=60)
    run = Drain(Trace(jobs=jobs), cluster, choice.build(cluster), record=True).run()
    decisions = Counter()
    for at, state, nodes in run.changes:
        if state in ("stopping", "booting"):
            decisions[round((at - NOW) / 60), state] += len(nodes)
    return decisions


def live(folder, jobs, minutes, **settings):
    world, decisions = World(folder, NODES, **settings), Counter()
    for name in NODES:
        world.change(name, last_busy_at=NOW)
    for minute in range(minutes):
        for job in jobs:
            if job.submit == world.now:
                world.submit(min_nodes=job.cpus, time_limit_s=job.run_s)
        result = world.one_pass().result
        decisions += Counter({(minute, "stopping"): len(result.slept), (minute, "booting"): len(result.woken)})
        world.wait(60)
    return decisions


@pytest.mark.parametrize("spare_nodes", [0, 1])
def test_both_sleep_and_wake_as_many_nodes_in_the_same_minutes(tmp_path, spare_nodes):
    expected = replayed(workload(), setup.timeout(210, spare_nodes))
    assert len(expected) > 15
    minutes = 1 + max(minute for minute, _ in expected)
    assert live(tmp_path, workload(), minutes, idle_time_s=210, spare_nodes=spare_nodes) == expected


@slow
def test_both_make_the_same_forecasts_with_jobs_that_no_pass_sees_running(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW)
    monkeypatch.setattr(time, "localtime", time.gmtime)
    jobs = workload(70, (1, 4), (2, 2, 3, 4, 12), 2)
    expected = replayed(jobs, setup.forecast(30))
    assert len(expected) > 30
    minutes = 1 + max(minute for minute, _ in expected)
    assert live(tmp_path, jobs, minutes, delay_budget_s=30, power_model=POWER) == expected
