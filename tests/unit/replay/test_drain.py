"""Drain mode, on cases worked by hand. A pass comes every 60 s, a boot takes 100 s and a stop 20 s."""

from math import inf

from msgspec.structs import replace

from clues_engine.power.policy import Timeout
from tests.unit.replay.workloads import ROUND, Listener, job, moments, replay


def drain(jobs, nodes, policy, **cluster):
    return replay(jobs, nodes, policy, pass_interval_s=60, **cluster)


def test_node_sleeps_wakes_and_opens_only_at_passes():
    run = drain([job(0, 100), job(1000, 10)], 1, Timeout(50))
    assert (moments(run, "stopping"), moments(run, "booting"), moments(run, "on")) == ([180], [1020], [1120])
    assert (run.allocated[1], run.starts[1]) == (1000, 1140)
    assert run.waste_joules() == (80 + 20) * 100 + 20 * 50 + 100 * 200


def test_job_starts_on_an_open_node_between_passes():
    assert drain([job(0, 100), job(170, 10)], 1, Timeout(50)).starts == [0, 170]


def test_stopping_node_is_woken_at_the_next_pass():
    assert moments(drain([job(0, 100), job(181, 10)], 1, Timeout(50)), "booting") == [240]


def test_slow_stop_is_waited_out():
    run = drain([job(0, 100), job(181, 10)], 1, Timeout(50), power=replace(ROUND, stop_time_s=130))
    assert moments(run, "booting") == [360]


def test_node_that_boots_at_once_is_still_opened_at_a_later_pass():
    assert drain([job(0, 10), job(600, 10)], 1, Timeout(0), power=replace(ROUND, boot_time_s=0)).starts[1] == 660


def test_wide_jobs_nodes_open_together_so_a_small_job_cannot_take_the_first():
    # One node is off and boots at 240; the other is still stopping, and boots at 300.
    jobs = [job(0, 130), job(190, 50, 2), job(350, 500)]
    run = drain(jobs, 2, Timeout(0), power=replace(ROUND, stop_time_s=70))
    assert (moments(run, "on")[:2], run.starts[1:]) == ([340, 400], [420, 470])


def test_small_job_passes_one_that_the_open_nodes_cannot_hold_and_that_counts_as_boot_delay():
    run = drain([job(0, 290), job(301, 10, 2), job(302, 1000)], 2, Timeout(100))
    assert (run.allocated[1:], run.starts[1:]) == ([301, 302], [1302, 302])


def test_waiting_for_busy_nodes_is_no_boot_delay():
    run = drain([job(0, 500), job(10, 10)], 1, Timeout(0))
    assert run.allocated == run.starts == [0, 500]


def test_idle_nodes_stay_awake_for_a_wide_job_that_waits():
    run = drain([job(0, 5000, 1, 5000), job(10, 10, 2)], 2, Timeout(50))
    assert (moments(run, "stopping"), run.starts[1]) == ([], 5000)


def test_sleeping_nodes_are_woken_ten_minutes_before_a_wide_jobs_turn():
    run = drain([job(0, 6000, 1, 6000), job(500, 10, 2)], 2, Timeout(50))
    assert (moments(run, "booting"), run.starts[1]) == ([5400], 6000)


def test_one_node_is_woken_for_small_jobs_that_can_share_it():
    run = drain([job(0, 10), job(500, 50), job(510, 50)], 3, Timeout(0), cores_per_node=4, share_nodes=True)
    assert (moments(run, "booting"), run.starts) == ([540], [0, 660, 660])


def test_policy_is_told_and_asked_only_at_passes_and_hears_of_a_delay_when_it_is_over():
    policy = Listener()
    drain([job(0, 100), job(1000, 100)], 1, policy)
    assert all(now % 60 == 0 for now, _ in policy.told("asked"))
    assert policy.told("submitted") == [(0, 1), (1020, 1)]
    assert policy.told("ended")[0] == (120, "0", 0)
    assert policy.told("delayed") == [(0, 0), (1200, 140)]


def test_always_on_delays_no_job():
    run = drain([job(0, 100, 2), job(7, 100), job(9000, 5, 2)], 2, Timeout(inf))
    assert run.allocated == run.starts == [0, 100, 9000]
