"""Jobs that need several nodes at once, and jobs that do not start where they seem to fit."""

from msgspec.structs import replace

from clues_engine.model.job import Wait
from clues_engine.model.reasons import JobReason, Reason
from clues_engine.model.state import Phase, Record, State
from tests.builders import HOUR, MINUTE, NOW, asleep, booted, busy, idle, pending, plan, running


def booting(*names):
    record = Record(phase=Phase.BOOTING, since=NOW - MINUTE, daemon_started_at=NOW - 9 * HOUR)
    return State(records=dict.fromkeys(names, record))


def test_early_nodes_stay_awake_while_the_boot_limit_delays_the_rest():
    nodes = [*(idle(f"up{number}") for number in range(4)), *(asleep(f"n{number}") for number in range(6))]
    decided = plan(nodes, [pending(min_nodes=10)], max_booting=2)
    assert (len(decided.wake), decided.sleep) == (2, ())
    assert {fate.reason for fate in decided.fates.values()} == {Reason.JOB, Reason.BOOT_LIMIT}


def test_nodes_of_a_wide_job_stay_closed_until_the_last_is_up():
    jobs = [pending(min_nodes=2, tasks=8, priority=9), pending(priority=1)]
    early = plan([booted("n1"), asleep("n2")], jobs, state=booting("n1", "n2"))
    assert (early.open, early.fates["n1"].reason) == ((), Reason.GATHERED)
    both = plan([booted("n1"), booted("n2")], jobs, state=booting("n1", "n2"))
    assert (both.open, both.actions.together) == (("n1", "n2"), (("n1", "n2"),))


def test_node_is_not_held_back_for_a_wide_job_that_is_less_urgent():
    jobs = [pending(priority=9, required_nodes=("n1",)), pending(min_nodes=2, priority=1)]
    assert plan([booted("n1"), asleep("n2")], jobs, state=booting("n1", "n2")).open == ("n1",)


def test_parts_of_one_job_are_opened_together():
    parts = [pending(tasks=4, together_id="7"), pending(tasks=4, together_id="7")]
    assert plan([booted("n1"), asleep("n2")], parts, state=booting("n1", "n2")).open == ()


def test_nodes_of_a_cancelled_wide_job_are_opened():
    assert plan([booted("n1"), asleep("n2")], state=booting("n1", "n2")).open == ("n1",)


NODES = [busy("n1"), idle("n2"), asleep("n3")]


def wide():
    return pending(min_nodes=3, tasks=12, priority=9, submit_at=NOW - HOUR / 2, eligible_at=NOW - HOUR / 2)


def test_wide_job_that_must_wait_for_hours_keeps_its_awake_nodes_and_wakes_none():
    job = wide()
    decided = plan(NODES, [running("n1"), job])
    assert (decided.wake, decided.sleep, decided.fates["n2"].reason) == ((), (), Reason.GATHERED)
    assert decided.jobs[job.id].reason is JobReason.NODES_BUSY


def test_rest_of_a_wide_jobs_nodes_wake_when_its_start_is_near():
    job = wide()
    decided = plan(NODES, [running("n1", end_at=NOW + 5 * MINUTE), job])
    assert (decided.wake, decided.jobs[job.id].reason) == (("n3",), JobReason.GATHERING)


def test_rest_of_a_wide_jobs_nodes_wake_once_a_smaller_job_has_overtaken_it():
    assert plan(NODES, [running("n1", priority=1, start_at=NOW - MINUTE), wide()]).wake == ("n3",)


def test_small_job_wakes_a_node_that_is_set_aside_only_if_it_leaves_in_time():
    def woken_for(limit_s):
        return plan(NODES, [running("n1"), wide(), pending(tasks=8, priority=1, time_limit_s=limit_s)]).wake

    assert (woken_for(HOUR), woken_for(6 * HOUR)) == (("n3",), ())


def test_wide_job_gathers_the_nodes_that_are_free_soonest():
    job = pending(min_nodes=2, tasks=8)
    blockers = [running("n1"), running("n2", end_at=NOW + MINUTE)]
    assert set(plan([busy("n1"), busy("n2"), asleep("n3")], [*blockers, job]).jobs[job.id].nodes) == {"n2", "n3"}


def passes(nodes, job, *minutes, blank_at=()):
    """The last of several plans, each with the stalls of the one before."""
    stalls = {}
    for minute in minutes:
        seen = replace(job, wait=Wait.TURN) if minute in blank_at else job
        decided = plan(nodes, [seen], state=State(stalls=stalls), at=NOW + minute * MINUTE)
        stalls = decided.stalls
    return decided


def test_job_that_fits_and_does_not_start_wakes_one_more_set_each_stall_time():
    nodes, job = [idle("n1"), asleep("n2"), asleep("n3")], pending()
    assert (passes(nodes, job, 0, 4).wake, passes(nodes, job, 0, 4).jobs[job.id].reason) == ((), JobReason.FITS)
    stalled = passes(nodes, job, 0, 5)
    assert (stalled.wake, stalled.jobs[job.id].reason) == (("n2",), JobReason.STALLED)
    assert stalled.fates["n2"].reason is Reason.STALLED_JOB
    assert (passes(nodes, job, 0, 5, 9).wake, len(passes(nodes, job, 0, 5, 10).wake)) == ((), 1)


def test_nodes_woken_for_a_stalled_job_stay_awake():
    assert passes([idle("n1"), idle("n2")], pending(), 0).sleep == ("n2",)
    assert passes([idle("n1"), idle("n2")], pending(), 0, 5).sleep == ()


def test_stalled_job_that_names_a_node_gets_other_companions_for_it():
    job = pending(min_nodes=2, tasks=8, required_nodes=("n1",))
    assert passes([idle("n1"), idle("n2"), asleep("n3")], job, 0, 5).wake == ("n3",)


def test_stalled_wide_job_wakes_what_is_left_when_that_is_less_than_a_whole_set():
    nodes = [idle("n1"), idle("n2"), idle("n3"), asleep("n4"), asleep("n5", cpus=2)]
    assert passes(nodes, pending(min_nodes=3, tasks=12, cpus_per_task=1, tasks_per_node=4), 0, 5).wake == ("n4",)


def test_stall_outlasts_passes_in_which_the_scheduler_gives_no_reason():
    assert passes([idle("n1"), asleep("n2")], pending(), 0, 3, 5, blank_at=[3]).wake == ("n2",)
    assert passes([idle("n1"), idle("n2")], pending(), 0, 5, 6, blank_at=[6]).sleep == ()


def test_job_that_was_refused_once_and_then_waits_for_its_turn_wakes_and_keeps_nothing():
    decided = passes([idle("n1"), idle("n2"), asleep("n3")], pending(), 0, 60, blank_at=[60])
    assert (decided.wake, decided.sleep) == ((), ("n2",))


def test_job_that_waits_for_its_turn_is_not_stalled():
    assert passes([idle("n1"), asleep("n2")], pending(wait=Wait.TURN), 0, 60).wake == ()
