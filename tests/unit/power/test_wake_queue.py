"""The queue as a whole: its order, and the jobs that are no demand."""

import pytest

from clues_engine.lrms.slurm.states import wait_for
from clues_engine.model.cluster import Licence, Partition, Reservation
from clues_engine.model.job import Gres, Wait
from clues_engine.model.reasons import JobReason, Reason
from clues_engine.model.state import Phase, Record, State
from tests.builders import HOUR, MINUTE, NOW, asleep, busy, drained, idle, pending, plan, running


def row(count, **fields):
    return [asleep(f"n{number}", **fields) for number in range(1, count + 1)]


def reservation(*nodes, start_in_s=-HOUR, **fields):
    start_at = NOW + start_in_s
    return {
        "reservations": (Reservation(name="r", nodes=nodes, start_at=start_at, end_at=start_at + 9 * HOUR, **fields),)
    }


def test_job_seen_in_the_queue_wakes_a_node_with_no_word_from_the_submitter():
    job = pending()
    decided = plan(row(2), [job])
    assert decided.wake == ("n1",)
    assert (decided.fates["n1"].reason, decided.fates["n1"].detail) == (Reason.JOB, f"job {job.id}")
    assert (decided.jobs[job.id].reason, decided.jobs[job.id].nodes) == (JobReason.WAKES, ("n1",))


def test_small_jobs_share_a_woken_node():
    assert len(plan(row(4), [pending() for _ in range(5)]).wake) == 2


def test_free_room_on_awake_nodes_is_used_first_and_keeps_them_awake():
    decided = plan([busy("n1", used_cpus=2), idle("n2"), asleep("n3"), asleep("n4")], [pending(tasks=10)])
    assert (decided.wake, decided.sleep) == (("n3",), ())


def test_node_that_is_booting_is_not_woken_twice_over():
    job = pending()
    decided = plan(row(2), [job], state=State(records={"n2": Record(phase=Phase.BOOTING, since=NOW - MINUTE)}))
    assert (decided.wake, decided.jobs[job.id].reason) == ((), JobReason.BOOTING)


def test_the_most_urgent_job_gets_the_last_node():
    low, high = pending(tasks=4, priority=1), pending(tasks=4, priority=2)
    fates = plan(row(1), [low, high]).jobs
    assert (fates[high.id].reason, fates[low.id].reason) == (JobReason.WAKES, JobReason.NODES_BUSY)


def test_boot_limit_is_spent_on_the_most_urgent_job():
    jobs = [pending(required_nodes=("n1",), priority=1), pending(required_nodes=("n2",), priority=2)]
    decided = plan(row(2), jobs, max_booting=1)
    assert (decided.wake, decided.fates["n1"].reason) == (("n2",), Reason.BOOT_LIMIT)


def test_job_of_a_higher_tier_goes_first_whatever_its_priority():
    tiers = (Partition(name="batch", nodes=("n1",)), Partition(name="urgent", nodes=("n1",), tier=2))
    usual, urgent = pending(tasks=4, priority=9), pending(tasks=4, priority=1, partitions=("urgent",))
    assert plan(row(1), [usual, urgent], partitions=tiers).jobs[urgent.id].reason is JobReason.WAKES


@pytest.mark.parametrize(
    ("reason", "wakes"),
    [
        ("Resources", True),
        ("Priority", True),
        ("None", True),
        ("NodeDown", True),
        ("ReqNodeNotAvail, UnavailableNodes:n1", True),
        ("Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions", True),
        ("BeginTime", True),
        ("SomeReasonOfTheFuture", True),
        ("Licenses", False),
        ("JobHeldUser", False),
        ("Dependency", False),
        ("DependencyNeverSatisfied", False),
        ("QOSMaxJobsPerUserLimit", False),
        ("AssocGrpCpuLimit", False),
    ],
)
def test_only_jobs_that_wait_for_nodes_or_their_turn_wake_any(reason, wakes):
    job = pending(wait=wait_for(reason), licences=((("remote", 1),),))
    assert bool(plan(row(1), [job]).wake) is wakes


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"wait": Wait.HELD}, JobReason.HELD),
        ({"wait": Wait.DEPENDENCY}, JobReason.DEPENDENCY),
        ({"wait": Wait.LIMIT}, JobReason.LIMIT),
        ({"wait": Wait.BEGIN_TIME, "eligible_at": NOW + HOUR}, JobReason.FUTURE),
        ({"wait": Wait.NODES, "eligible_at": NOW + HOUR}, JobReason.FUTURE),
        ({"cpus_per_task": 5}, JobReason.IMPOSSIBLE),
        ({"memory_per_node_mb": 5000}, JobReason.IMPOSSIBLE),
        ({"gres_per_job": (Gres("gpu", None, 1),)}, JobReason.IMPOSSIBLE),
        ({"min_nodes": 4}, JobReason.IMPOSSIBLE),
        ({"licences": ((("cad", 2),),)}, JobReason.LICENCES),
    ],
    ids=str,
)
def test_job_that_nodes_cannot_help_neither_wakes_nor_holds_nor_blocks(fields, reason):
    stuck, behind = pending(priority=9, **{"min_nodes": 2} | fields), pending(priority=1, tasks=12)
    nodes, licences = [idle("up"), *row(2)], (Licence(name="cad", total=1),)
    alone = plan(nodes, [stuck], licences=licences)
    assert (alone.wake, alone.sleep, alone.jobs[stuck.id].reason) == ((), ("up",), reason)
    assert plan(nodes, [stuck, behind], licences=licences).wake == ("n1", "n2")


def test_job_that_needs_a_node_drained_by_someone_else_wakes_none_of_the_rest():
    job = pending(min_nodes=3)
    decided = plan([*row(2), drained("n3")], [job])
    assert decided.wake == ()
    assert (decided.jobs[job.id].reason, decided.jobs[job.id].nodes) == (JobReason.NODES_UNAVAILABLE, ("n3",))


@pytest.mark.parametrize(
    "ignored",
    [{"ignore_queues": ("batch",)}, {"ignore_qos": ("low",)}, {"ignore_accounts": ("lab",)}, {"ignore_users": ("bo",)}],
    ids=str,
)
def test_site_can_ignore_a_class_of_jobs_as_demand(ignored):
    job = pending(qos="low", account="lab", user="bo")
    decided = plan(row(1), [job], **ignored)
    assert (decided.wake, decided.jobs[job.id].reason) == ((), JobReason.IGNORED)


def test_job_in_an_ignored_queue_and_another_wakes_only_the_other():
    nodes = [asleep("n1", partitions=("scavenge",)), asleep("n2")]
    assert plan(nodes, [pending(partitions=("scavenge", "batch"))], ignore_queues=("scavenge",)).wake == ("n2",)


def test_array_wakes_nodes_for_all_its_tasks_in_one_pass():
    assert len(plan(row(30), [pending(count=100, array_id="7")]).wake) == 25


def test_array_wakes_nodes_only_for_the_tasks_that_its_throttle_lets_run():
    array = pending(count=100, array_id="7", array_limit=10, wait=Wait.ARRAY_LIMIT)
    assert len(plan(row(30), [array]).wake) == 3
    started = [running("up", array_id="7") for _ in range(10)]
    assert len(plan([busy("up"), *row(30)], [array, *started[:2]]).wake) == 2
    assert plan([busy("up"), *row(30)], [array, *started]).jobs[array.id].reason is JobReason.ARRAY_LIMIT


def test_huge_array_stops_being_placed_once_the_cluster_is_full():
    assert len(plan(row(3), [pending(count=4_000_000, array_id="7")]).wake) == 3


def test_licences_are_handed_out_in_priority_order():
    jobs = [pending(tasks=4, licences=((("cad", 2),),), priority=9 - place) for place in range(3)]
    decided = plan(row(4), jobs, licences=(Licence(name="cad", total=6, used=1),))
    assert [decided.jobs[job.id].reason for job in jobs] == [JobReason.WAKES, JobReason.WAKES, JobReason.LICENCES]


def test_licences_limit_the_tasks_of_an_array():
    array = pending(count=20, array_id="7", licences=((("cad", 1),),))
    assert len(plan(row(5), [array], licences=(Licence(name="cad", total=5),)).wake) == 2


def test_licences_in_a_reservation_serve_only_its_jobs():
    seats = reservation(licences=(("cad", 1),)) | {"licences": (Licence(name="cad", total=1),)}
    assert plan(row(1), [pending(licences=((("cad", 1),),))], **seats).wake == ()
    assert plan(row(1), [pending(licences=((("cad", 1),),), reservations=("r",))], **seats).wake == ("n1",)


def test_nodes_wake_ahead_of_a_begin_time():
    job = pending(wait=Wait.BEGIN_TIME, eligible_at=NOW + 20 * MINUTE)
    assert plan(row(1), [job]).wake == ()
    assert plan(row(1), [job], at=NOW + 10 * MINUTE).wake == ("n1",)
    assert plan(row(1), [job], wake_ahead_s=30 * MINUTE).wake == ("n1",)


def test_job_that_may_start_now_goes_before_one_that_may_start_soon():
    soon, ready = pending(tasks=4, priority=9, eligible_at=NOW + MINUTE), pending(tasks=4, priority=1)
    assert plan(row(1), [soon, ready]).jobs[ready.id].reason is JobReason.WAKES


@pytest.mark.parametrize(("limit_s", "node"), [(HOUR, "n1"), (3 * HOUR, "n2"), (None, "n2")])
def test_job_wakes_a_node_that_is_reserved_later_only_if_it_ends_in_time(limit_s, node):
    assert plan(row(2), [pending(time_limit_s=limit_s)], **reservation("n1", start_in_s=2 * HOUR)).wake == (node,)


def test_job_that_a_reservation_keeps_off_the_open_nodes_wakes_another():
    job = pending(wait=Wait.RESERVATION)
    assert plan([idle("up"), asleep("n1")], [job], **reservation("up")).wake == ("n1",)
    assert plan(row(1), [pending(wait=Wait.RESERVATION, reservations=("deleted",))]).wake == ()


def test_job_that_would_run_into_maintenance_wakes_nothing():
    job = pending(time_limit_s=3 * HOUR)
    decided = plan(row(1), [job], **reservation("n1", start_in_s=2 * HOUR, maintenance=True))
    assert (decided.wake, decided.jobs[job.id].reason) == ((), JobReason.NODES_UNAVAILABLE)


def test_nodes_wake_ahead_of_a_reservation_for_jobs():
    assert plan(row(2), **reservation("n2", start_in_s=HOUR)).wake == ()
    decided = plan(row(2), **reservation("n2", start_in_s=5 * MINUTE))
    assert (decided.wake, decided.fates["n2"].reason) == (("n2",), Reason.RESERVATION)
    assert plan(row(2), **reservation("n2", start_in_s=5 * MINUTE, floating=True)).wake == ()


def test_maintenance_wakes_nothing_unless_the_site_asks():
    maintenance = reservation("n1", maintenance=True)
    assert plan(row(1), **maintenance).wake == ()
    assert plan(row(1), wake_for_maintenance=True, **maintenance).wake == ("n1",)


def test_job_in_a_reservation_wakes_its_nodes_and_not_before_its_time():
    job, lazy = pending(reservations=("r",)), {"wake_for_reservations": False}
    assert plan(row(3), [job], **reservation("n2", "n3"), **lazy).wake == ("n2",)
    assert plan(row(3), [job], **reservation("n2", start_in_s=HOUR), **lazy).jobs[job.id].reason is JobReason.FUTURE
    assert plan(row(3), [job], **reservation("n2", start_in_s=-10 * HOUR)).jobs[job.id].reason is JobReason.RESERVATION


def test_job_in_a_flexible_reservation_may_reach_beyond_it():
    job = pending(reservations=("r",), min_nodes=2)
    assert plan(row(2), [job], wake_for_reservations=False, **reservation("n2")).wake == ()
    assert plan(row(2), [job], wake_for_reservations=False, **reservation("n2", flexible=True)).wake == ("n1", "n2")
