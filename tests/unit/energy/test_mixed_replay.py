"""Replays on mixed nodes, audited from what they export."""

import csv
import json
from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from clues_engine.cli import main
from clues_engine.model.energy import EnergySettings, Profile, Steps
from clues_engine.model.watts import TAURUS
from clues_engine.replay import setup
from clues_engine.replay.export import export
from clues_engine.replay.jobs import Trace, TraceJob
from clues_engine.replay.mixed.rules import Rules, Scheduler
from clues_engine.replay.mixed.trial import Trial
from clues_engine.replay.outcome import figures
from clues_engine.replay.scenario import Pool, Scenario

TIMEOUT = setup.timeout(600)
WATTS = ((2300, 171), (1900, 151.3), (1500, 135.4))
POOLS = [
    Pool(
        name="old",
        choice=TIMEOUT,
        cluster=setup.Cluster(nodes=6, power=replace(TAURUS, busy_watts=171), frequencies=WATTS),
    ),
    Pool(name="hot", choice=TIMEOUT, cluster=setup.Cluster(nodes=4, power=replace(TAURUS, busy_watts=400), speed=1.1)),
]
MIX = ((0.08, 0.5), (1, 0.2))


def workload(seed, count=150, gap_s=900):
    chance, at, jobs = Random(seed), 0, []
    for number in range(count):
        at += round(chance.expovariate(1 / gap_s))
        run_s = chance.choice([60, 600, 4000]) + chance.randrange(1000) / 16
        jobs.append(TraceJob(str(number), at, run_s, chance.choice([1, 1, 1, 2, 4, 9]), run_s * chance.choice([1, 3])))
    return Trace(jobs=jobs)


def replayed(trace, pools=POOLS, record=False, **rules):
    trial = Trial(trace, pools, Rules(**{"mix": MIX} | rules), record=record)
    return trial, trial.run()


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_on_one_class_the_fastest_baseline_is_the_ordinary_replay():
    # Only ours counts a boot when it backfills.
    pools = [
        Pool(
            name="all",
            choice=TIMEOUT,
            cluster=setup.Cluster(nodes=10, power=replace(TAURUS, boot_time_s=0, stop_time_s=0)),
        )
    ]
    trace = workload(1, gap_s=500)
    assert figures(replayed(trace, pools, scheduler=Scheduler.FASTEST)[0].runs) == figures(Scenario(trace, pools).run())


@pytest.mark.parametrize("cap", [None, 1900])
@pytest.mark.parametrize("scheduler", Scheduler)
def test_exported_schedule_fits_the_nodes_and_the_cap_and_adds_up_to_the_energy(tmp_path, scheduler, cap):
    trace = workload(2)
    trial, compared = replayed(trace, record=True, scheduler=scheduler, settings=EnergySettings(power_cap=cap))
    export(tmp_path, trial.runs, [[f"{pool.name}{n}" for n in range(pool.cluster.nodes)] for pool in POOLS])
    trial.export(tmp_path)
    jobs, lengths = (
        {row["job"]: row for row in rows(tmp_path / "jobs.csv")},
        {job.name: job.run_s for job in trace.jobs},
    )
    assert len(jobs) + compared.over_cap_jobs == 150 and (compared.over_cap_jobs > 0) == bool(cap)
    events, slowest, states = [], {}, {}
    for row in rows(tmp_path / "placements.csv"):
        job, nodes = jobs[row["job"]], int(row["nodes"])
        slowest[row["job"]] = min(slowest.get(row["job"], 9), 1.1 if row["pool"] == "hot" else 1)
        for moment, sign in (("start", 1), ("end", -1)):
            events.append((float(job[moment]), sign * nodes * (float(row["watts"]) - 95), row["pool"], sign * nodes))
    for name, job in jobs.items():
        assert 0.9999 < (float(job["end"]) - float(job["start"])) / (lengths[name] / slowest[name]) < 1.0501
    draws = {"on": 95, "off": TAURUS.off_watts, "booting": TAURUS.boot_watts, "stopping": TAURUS.stop_watts}
    for row in rows(tmp_path / "power.csv"):
        events.append((float(row["time"]), draws[row["state"]] - states.get(row["node"], 0), "", 0))
        states[row["node"]] = draws[row["state"]]
    watts, joules, last, busy = 0, 0, 0, Counter()
    for at, change, pool, nodes in sorted(events):
        if at > last:
            assert busy["old"] <= 6 and busy["hot"] <= 4 and watts <= (cap or 1e9)
        joules, last, watts = joules + watts * (at - last), at, watts + change
        busy[pool] += nodes
    assert joules / 3.6e6 == pytest.approx(figures(trial.runs).energy_kwh, rel=1e-4)


def test_each_step_does_only_its_own_and_together_they_save_most():
    trace, none = workload(3, gap_s=2000), Steps(order=False, mapping=False, frequency=False)
    found = {name: replayed(trace, steps=replace(none, **{name: True})) for name in ("mapping", "frequency")}
    found |= {"none": replayed(trace, steps=none), "all": replayed(trace)}
    kwh = {name: figures(trial.runs).energy_kwh for name, (trial, _) in found.items()}
    assert kwh["all"] < min(kwh["mapping"], kwh["frequency"]) and max(kwh["mapping"], kwh["frequency"]) < kwh["none"]
    assert kwh["none"] == found["all"][1].reference_energy_kwh and found["all"][1].slowdown <= 0.05
    assert (found["mapping"][1].slowed_jobs, found["frequency"][1].slowed_jobs > 0) == (0, True)


def test_stream_of_small_jobs_starves_a_big_one_under_min_min_and_not_under_ours():
    small = [TraceJob(str(number), 100.0 * number, 900, 2, 900) for number in range(1, 300)]
    trace = Trace(jobs=[small[0], TraceJob("big", 101, 5000, 10, 5000), *small[1:]])
    settings = EnergySettings(max_overtake_s=3600)

    def big_waits_s(scheduler):
        runs = replayed(trace, scheduler=scheduler, settings=settings)[0].runs
        return next(start for run in runs for job, start in zip(run.jobs, run.starts, strict=True) if job.name == "big")

    assert big_waits_s(Scheduler.ENERGY) < 12000 < 29000 < big_waits_s(Scheduler.MIN_MIN)


def test_job_with_a_deadline_goes_first():
    jobs = [TraceJob(str(n), n, 3000, 10, 3000, labels=("urgent" if n == 5 else "", "", "")) for n in range(6)]
    settings = EnergySettings(job_profiles=(Profile(name="urg*", deadline_s=7000),))
    late = {each: replayed(Trace(jobs=jobs), scheduler=each, settings=settings)[1].late_jobs for each in Scheduler}
    assert (late[Scheduler.ENERGY], late[Scheduler.FASTEST]) == (0, 1)


def test_command_replays_an_inventorys_classes_with_its_profiles(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    old = {"clues_frequencies": {"2.3GHz": 171, 1500: "135.4W"}, "clues_idle_watts": 95}
    hosts = {"old1": old, "old2": old, "hot1": {"clues_busy_watts": 400, "clues_cpu_factor": 1.02}}
    profiles = [{"name": "vasp*", "account": "chem", "runs": {"2300": "100s", "1500": "104s"}}]
    site = {
        "hosts": hosts,
        "vars": {"clues_job_profiles": profiles, "clues_idle_time": "5m", "clues_slowdown_limit": "50%"},
    }
    (tmp_path / "site.json").write_text(json.dumps({"clues_nodes": site}))
    lines = [f"{n}|{n * 9000}|8000|1|vasp|std|{'chem' if n % 2 else 'bio'}" for n in range(1, 11)]
    (tmp_path / "jobs.txt").write_text("\n".join(["JobID|Submit|ElapsedRaw|NNodes|JobName|Account", *lines]))
    argv = ["replay", str(tmp_path / "jobs.txt"), "-i", str(tmp_path / "site.json"), "--scheduler", "energy"]
    assert main([*argv, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["jobs"], [pool["nodes"] for pool in found["pools"]]) == (10, [2, 1])
    assert 4 <= found["slowed_jobs"] <= 5 and found["max_stretch"] == pytest.approx(1.04)
    assert found["energy_kwh"] < 0.6 * found["reference_energy_kwh"]
    assert main(argv) == 0 and "within the limit of 50%" in capsys.readouterr().out
    for bad, words in (
        ("--steps=speed", "the steps are"),
        ("--power-cap=100", "at rest"),
        ("--job-mix=2=1", "--job-mix"),
    ):
        assert main([*argv, bad]) == 2 and words in capsys.readouterr().err


@pytest.mark.parametrize("small_speed", [0.5, 2])
@pytest.mark.parametrize("scheduler", list(Scheduler))
def test_job_that_fits_under_the_cap_only_on_a_small_node_runs_there(scheduler, small_speed):
    big = setup.Cluster(nodes=1, cores_per_node=16, power=replace(TAURUS, busy_watts=400))
    small = setup.Cluster(nodes=1, power=replace(TAURUS, busy_watts=171), speed=small_speed)
    pools = [Pool(name=name, choice=TIMEOUT, cluster=each) for name, each in (("big", big), ("small", small))]
    trace = Trace(jobs=[TraceJob("1", 0, 600, 1, 700)])
    trial, compared = replayed(trace, pools, scheduler=scheduler, settings=EnergySettings(power_cap=350))
    assert ([len(run.jobs) for run in trial.runs], compared.over_cap_jobs) == ([0, 1], 0)
