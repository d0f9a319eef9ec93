"""The default model, on cases worked by hand. A boot takes 100 s and a stop 20 s."""

from math import inf
from zoneinfo import ZoneInfo

import pytest

from clues_engine.power.policy import Advice, PoolLoad, Timeout
from clues_engine.replay.jobs import Trace
from clues_engine.replay.outcome import figures
from tests.unit.replay.workloads import Listener, changes, job, moments, replay

ALWAYS_ON = Timeout(inf)


def test_always_on_wastes_every_idle_second_and_delays_nothing():
    run = replay([job(0, 100), job(900, 100, 2)], 2, ALWAYS_ON)
    assert (run.starts, changes(run)) == ([0, 900], [])
    assert run.waste_joules() == 1700 * 100
    assert run.joules() == run.always_on_joules() == 1700 * 110 + 300 * 310


def test_idle_node_sleeps_after_the_timeout_and_the_next_job_waits_for_its_boot():
    run = replay([job(0, 100), job(1000, 100)], 1, Timeout(50))
    assert changes(run) == [(150, 0, "stopping"), (170, 0, "off"), (1000, 0, "booting"), (1100, 0, "on")]
    assert run.waste_joules() == 50 * 100 + 20 * 50 + 100 * 200
    assert run.joules() == 200 * 310 + 50 * 110 + 20 * 60 + 830 * 10 + 100 * 210
    found = figures([run])
    assert (found.mean_boot_delay_s, found.p95_boot_delay_s, found.delayed_jobs, found.boots) == (50, 100, 1, 1)


def test_job_that_arrives_as_the_timeout_runs_out_gets_the_node():
    assert replay([job(0, 100), job(150, 10)], 1, Timeout(50)).starts == [0, 150]


def test_stopping_node_finishes_stopping_before_it_boots():
    run = replay([job(0, 100), job(155, 10)], 1, Timeout(50))
    assert (moments(run, "booting"), run.starts[1]) == ([170], 270)


def test_off_node_is_taken_before_a_stopping_one():
    assert replay([job(0, 100), job(155, 10)], 2, Timeout(50)).starts[1] == 255


def test_wide_job_starts_with_its_last_node_while_the_first_idles():
    run = replay([job(0, 100), job(110, 10, 2)], 2, Timeout(50))
    assert (run.allocated[1], run.starts[1]) == (110, 210)
    assert run.waste_joules() == (110 + 50) * 100 + 20 * 50 + 100 * 200


def test_job_takes_the_latest_freed_node_so_the_longest_idle_sleeps():
    run = replay([job(0, 10), job(0, 40), job(45, 500)], 2, Timeout(50))
    assert moments(run, "stopping") == [60]


def test_spare_is_replaced_at_once_and_may_be_taken_while_it_boots():
    run = replay([job(0, 10), job(1000, 500), job(1030, 500)], 3, Timeout(50, spare_nodes=1))
    assert (moments(run, "booting"), run.starts) == ([1000, 1030], [0, 1000, 1100])


def test_old_spare_sleeps_as_soon_as_a_freed_node_can_stand_in():
    assert moments(replay([job(0, 500), job(900, 1)], 2, Timeout(50, spare_nodes=1)), "stopping") == [500]


def test_boot_that_is_under_way_at_the_end_counts_only_so_far():
    run = replay([job(0, 10), job(1000, 30)], 2, Timeout(50, spare_nodes=1))
    assert run.booting_s == 30


def test_short_job_backfills_and_one_that_would_delay_the_head_does_not():
    jobs = [job(0, 100, 1, 100), job(1, 10, 2), job(2, 50, 1, 200), job(3, 50, 1, 60)]
    assert replay(jobs, 2, ALWAYS_ON).starts == [0, 100, 110, 3]


def test_long_job_backfills_on_nodes_that_the_head_will_not_need():
    jobs = [job(0, 100, 2, 100), job(1, 10, 3), job(2, 500), job(3, 500)]
    assert replay(jobs, 4, ALWAYS_ON).starts == [0, 100, 2, 110]


def test_least_cycled_node_is_woken_first():
    run = replay([job(1000 * number, 10) for number in range(7)], 3, Timeout(0))
    assert run.boots == [2, 2, 2]


def test_node_at_its_limit_of_cycles_stays_awake_until_a_day_after_the_first():
    jobs = [job(0, 10), job(1000, 10), job(2000, 10), job(3000, 10), job(100_000, 10)]
    run = replay(jobs, 1, Timeout(0), max_cycles_per_day=2)
    assert moments(run, "stopping") == [10, 1110, 1000 + 86400]


def test_policy_hears_each_event_and_is_asked_once_for_simultaneous_ones():
    policy = Listener()
    replay([job(0, 100, 1, 30), job(0, 10, 2), job(500, 5)], 2, policy)
    assert policy.heard[:5] == [
        ("submitted", 0, 1),
        ("submitted", 0, 2),
        ("placed", 0, "0", 1, 1, 30),
        ("delayed", 0, 0),
        ("asked", 0, PoolLoad(size=2, used=1, idle_awake=1, queued=1, head_nodes=2)),
    ]
    assert policy.heard[5:8] == [("ended", 100, "0", 0), ("placed", 100, "1", 2, 2, None), ("delayed", 100, 100)]


def test_policy_is_asked_again_at_its_review_and_may_wake_ahead_of_a_job():
    policy = Listener(lambda now: Advice(0, 0, 800) if now < 800 else Advice(1, 0))
    run = replay([job(0, 10), job(1000, 10)], 1, policy)
    assert ([now for now, _ in policy.told("asked")], run.starts) == ([0, 10, 800, 1000], [0, 1000])


def test_review_in_the_past_does_not_stop_the_clock():
    assert replay([job(0, 10)], 1, Listener(lambda now: Advice(0, 0, now))).end == 10


def test_policy_sees_the_real_clock_and_summer_time():
    winter, summer = 1_736_000_000, 1_751_000_000
    policy = Listener()
    replay(Trace(jobs=[job(winter, 10), job(summer, 10)], zone=ZoneInfo("Europe/Stockholm")), 1, policy)
    offsets = {now: load.utc_offset_s for now, load in policy.told("asked")}
    assert (offsets[winter], offsets[summer]) == (3600, 7200)


@pytest.mark.parametrize(("share", "starts"), [(False, [0, 100]), (True, [0, 0])])
def test_small_jobs_run_side_by_side_only_if_nodes_are_shared(share, starts):
    assert replay([job(0, 100, 2), job(0, 50, 2)], 1, ALWAYS_ON, cores_per_node=4, share_nodes=share).starts == starts


def test_shared_node_draws_by_its_cores_in_use_and_wastes_nothing_while_any_is():
    run = replay([job(0, 100, 2), job(60, 140, 1)], 1, Timeout(0), cores_per_node=4, share_nodes=True)
    assert (run.waste_joules(), changes(run)) == (0, [])
    assert run.joules() == 200 * 110 + (100 * 2 + 140) / 4 * 200


def test_free_cores_on_busy_nodes_are_used_before_a_node_is_woken():
    run = replay([job(0, 900, 3), job(0, 900, 3), job(500, 10, 1)], 3, Timeout(0), cores_per_node=4, share_nodes=True)
    assert (run.starts[2], moments(run, "booting")) == (500, [])


def test_second_job_joins_a_node_that_boots_for_the_first():
    jobs = [job(0, 10), job(500, 50), job(530, 50)]
    run = replay(jobs, 2, Timeout(0), cores_per_node=4, share_nodes=True)
    assert (run.starts, moments(run, "booting")) == ([0, 600, 600], [500])
