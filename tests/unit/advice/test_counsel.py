import random

import pytest

from clues_engine.lrms.slurm.dials import read_saved
from clues_engine.lrms.slurm.files import SOURCES
from clues_engine.model.advice import OTHERS, Dial
from clues_engine.model.energy import NO_PROFILE, EnergySettings, Profile, Steps
from clues_engine.model.job import FeatureChoice, Wait
from clues_engine.power.advice import steering
from clues_engine.power.advice.fleet import Fleet
from clues_engine.power.advice.priorities import bands, priorities
from clues_engine.power.advice.waiting import waiting
from clues_engine.power.eligibility import arrival
from tests.builders import NOW
from tests.unit.advice.cluster import MEMORY_BOUND, Cluster, site
from tests.unit.slurm import samples


def test_job_is_sent_to_the_thrifty_class_slowed_with_time_for_the_worst_case():
    cluster = Cluster()
    job = cluster.submit(profile=MEMORY_BOUND)
    assert cluster.advise()[job].dials == {
        Dial.PREFER: "new",
        Dial.LIMIT: "92",
        Dial.NOTE: "clues:mhz=1500/2300:minutes=92",
    }


def test_time_limit_also_stretches_for_a_slower_class_or_the_job_is_not_sent_there():
    roomy, tight = Cluster(), Cluster(max_minutes=70)
    assert roomy.submit() == tight.submit()
    assert roomy.advise(thrifty_speed=0.8)["1"].dials == {Dial.PREFER: "new", Dial.LIMIT: "75"}
    line = tight.advise(thrifty_speed=0.8)["1"]
    assert (line.dials, line.left) == ({}, steering.NO_TIME)


@pytest.mark.parametrize(
    ("max_minutes", "job"),
    [
        (91, {}),
        (None, {"deadline_at": NOW + 86400}),
        (None, {"has_least_time": True}),
        (None, {"exclusive": False}),
        (None, {"dials": {Dial.NOTE: OTHERS}}),
        (None, {"profile": NO_PROFILE}),
    ],
)
def test_job_runs_at_full_speed_where_slowing_it_could_do_harm(max_minutes, job):
    cluster = Cluster(max_minutes=max_minutes)
    cluster.submit(**{"profile": MEMORY_BOUND} | job)
    line = cluster.advise()["1"]
    assert (line.placement.seats[0].mhz, line.dials) == (None, {Dial.PREFER: "new"})


@pytest.mark.parametrize(
    ("constraint", "prefer"),
    [("ib", "ib&new"), ("ib,eth", "ib&eth&new"), ("ib|old", "(ib|old)&new"), ("[ib|old]", None), ("ib*1", None)],
)
def test_prefer_holds_the_users_constraint_or_is_not_set(constraint, prefer):
    cluster = Cluster()
    cluster.submit(constraint=constraint)
    assert cluster.advise()["1"].dials.get(Dial.PREFER) == prefer


@pytest.mark.parametrize(
    ("features", "job", "why"),
    [
        (("old", "new"), {"dials": {Dial.PREFER: "old"}}, steering.OWN_PREFER),
        (("ib old", "ib"), {}, steering.NO_FEATURE),
        (("old", "new"), {"min_nodes": 2}, steering.IN_DOUBT),
        (("old", "new"), {"array_id": "1"}, steering.FIXED),
    ],
)
def test_what_cannot_be_steered_is_left_to_slurm_with_the_reason(features, job, why):
    cluster = Cluster(features)
    cluster.submit(**job)
    line = cluster.advise()["1"]
    assert (line.dials, line.left) == ({}, why)


def test_only_jobs_that_could_start_get_advice_and_only_where_they_may_run():
    cluster = Cluster()
    cluster.submit(wait=Wait.HELD)
    cluster.submit(memory_per_node_mb=10**6)
    bound = [cluster.submit(features=(FeatureChoice(("old",)),)), cluster.submit(excluded_nodes=("n2",))]
    lines = cluster.advise(Steps(order=False))
    assert {job: (line.placement.seats[0].kind, line.dials) for job, line in lines.items()} == dict.fromkeys(
        bound, ("like-n1", {})
    )


@pytest.mark.parametrize(
    ("first", "passes"),
    [
        ({}, True),
        ({"priority": 7000}, False),
        ({"qos": "urgent"}, False),
        ({"submit_at": NOW - 2 * 86400}, False),
        ({"deadline_at": NOW + 10**7}, False),
    ],
)
def test_job_may_pass_only_its_peers(first, passes):
    cluster = Cluster()
    cluster.submit(**first)
    cluster.submit()
    ahead, behind = (line.placement.task.tier for line in cluster.advise().values())
    assert ahead - behind == (0 if passes else 1)


@pytest.mark.parametrize(("tied", "span"), [({}, 4), ({}, 1000), ({"priority": 1}, 30)])
def test_priorities_give_any_order_within_the_bands_and_move_no_more_than_the_span(tied, span):
    chance, cluster = random.Random(span), Cluster()
    for _ in range(12):
        cluster.submit(**tied)
    snapshot, managed = cluster.snapshot(), site()
    cut = bands(waiting(snapshot, cluster.read(), Fleet(managed, snapshot, NOW), managed.settings, NOW), span, 0)
    for _ in range(20):
        keys = []
        for ahead, band in zip([[None], *cut], cut, strict=False):
            ordered = chance.sample(band, len(band))
            for each, priority in zip(ordered, priorities(ordered, ahead[-1], span), strict=True):
                assert abs(priority - each.job.priority) <= span
                keys.append((-priority, arrival(each.job)))
        assert keys == sorted(keys)


@pytest.mark.parametrize("layout", ["text", "lines", "json"])
def test_saved_jobs_keep_their_profile_and_deadline_but_no_name_or_comment(tmp_path, layout):
    text = samples.job(name="secret plan", comment="slow and private", one_line=layout == "text")
    (tmp_path / "scontrol-jobs.txt").write_text(text.replace("Deadline=N/A", f"Deadline={samples.NOON}"))
    (tmp_path / "time.txt").write_text(f"{samples.NOON}+00:00")
    if layout == "json":
        job = {"job_id": 1, "job_state": ["PENDING"], "name": "secret plan", "comment": "slow and private", "nice": 0}
        job |= {"time_limit": {"set": True, "number": 30}, "deadline": int(samples.NOON_UTC)}
        (tmp_path / "squeue.json").write_text(samples.reply(jobs=[job]))
    profile = Profile(name="* plan", comment="slow*te")
    details = read_saved(tmp_path, EnergySettings(job_profiles=(profile,))).jobs["1"]
    assert (details.profile, details.deadline_at, details.dials[Dial.LIMIT]) == (profile, samples.NOON_UTC, "30")
    assert "secret" not in repr(details) and "private" not in repr(details)


def test_no_job_is_slowed_under_enforced_limits_unless_the_site_says_that_none_would_end_it():
    cluster = Cluster(enforces_limits=True)
    cluster.submit(profile=MEMORY_BOUND)
    assert cluster.advise()["1"].dials == {Dial.PREFER: "new"}
    assert cluster.advise(thrifty_speed=0.8)["1"].dials == {}
    assert Dial.NOTE in cluster.advise(advice_despite_limits=True)["1"].dials


@pytest.mark.parametrize(("value", "enforces"), [("none", False), ("associations,qos", False), ("limits,qos", True)])
def test_enforced_limits_are_read_from_slurms_configuration(tmp_path, value, enforces):
    (tmp_path / SOURCES["config"][0]).write_text(samples.config(AccountingStorageEnforce=value))
    assert read_saved(tmp_path, EnergySettings()).enforces_limits is enforces
