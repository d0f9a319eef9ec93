"""Workstations through whole passes. The simulated day is a Friday, and begins at 08:00 UTC."""

import pytest
from msgspec.structs import replace

from clues_engine.model.job import JobState
from clues_engine.model.lending import CLOSING_MARK, RETURNED_MARK, Lending
from clues_engine.model.plan import Orders
from clues_engine.model.reasons import Reason
from clues_engine.model.site import Power, Sleep
from clues_engine.model.state import Control, Entry, Mode, Phase
from clues_engine.site.values import windows
from tests.builders import HOUR, MINUTE, NOW
from tests.world import WOL, World

OPENS, ENDS = NOW + 10 * MINUTE, NOW + 2 * HOUR
EITHER_SLEEP = pytest.mark.parametrize("sleep", [Sleep.POWEROFF, Sleep.SUSPEND])


def office(folder, names=("n1",), *, sleeps_after=False, **settings):
    lending = Lending(timezone="UTC", weekly=windows("08:10-10:00"), sleeps_after=sleeps_after)
    world = World(folder, names, lending=lending, **WOL | {"idle_time_s": 600} | settings)
    assert world.run(120, every=60) == []
    return world


def run_to(world, at, every=60):
    """Passes are far apart while nothing is due. Returns the releases that they began."""
    releases = {}
    while world.now < at:
        result = world.one_pass().result
        assert result.errors == ()
        releases |= result.to_release
        world.wait(min(every, at - world.now))
    return releases


def lent(folder, *args, **settings):
    world = office(folder, *args, **settings)
    run_to(world, OPENS + 120, every=120)
    run_to(world, OPENS + 180)
    return world


def requeue_all(world):
    snapshot = world.scheduler.read()
    jobs = tuple(replace(job, state=JobState.PENDING, nodes=()) for job in snapshot.jobs)
    nodes = tuple(replace(node, busy=False, used_cpus=0) for node in snapshot.nodes)
    world.scheduler.write(replace(snapshot, jobs=jobs, nodes=nodes))


def test_by_day_it_is_closed_and_neither_slept_nor_opened_for_a_job(tmp_path):
    world = office(tmp_path)
    job = world.submit()
    run_to(world, OPENS - 60)
    assert world.node("n1").reason == CLOSING_MARK and world.calls == [] and world.jobs()[job].state is JobState.PENDING
    fate = world.one_pass().outlook.plan.fates["n1"]
    assert (fate.reason, fate.detail) == (Reason.NOT_LENT, "lent again in 1m")


def test_it_is_opened_only_with_a_guard_that_knows_the_windows_end(tmp_path):
    world = lent(tmp_path)
    assert world.machines["n1"].guarded_until == ENDS and world.record("n1").phase is Phase.AWAKE
    assert world.calls == [("lend", "n1")] * 2


def test_guard_that_ended_just_before_the_opening_is_started_again(tmp_path):
    world = office(tmp_path)
    world.wait(OPENS - world.now)
    assert list(world.one_pass().result.opened) == ["n1"]
    world.machines["n1"].guarded_until = None
    run_to(world, OPENS + 120)
    assert world.machines["n1"].guarded_until == ENDS


def test_owner_who_comes_just_after_the_opening_is_not_overruled(tmp_path):
    world = office(tmp_path)
    world.wait(OPENS - world.now)
    world.one_pass()
    world.wait(10)
    world.change("n1", closed=True, ours=True, reason=RETURNED_MARK, reason_at=world.now)
    run_to(world, OPENS + 180)
    assert world.node("n1").closed and world.record("n1").cause == "its owner came back"


def test_order_outlasts_a_release_that_the_guard_had_begun(tmp_path):
    world, only = lent(tmp_path), frozenset({"n1"})
    world.change("n1", closed=True, ours=True, reason=RETURNED_MARK, reason_at=world.now - 5)
    world.one_pass(Orders(limit=only, release=only))
    run_to(world, OPENS + HOUR, every=1200)
    assert world.node("n1").closed and world.record("n1").phase is Phase.RELEASED


@pytest.mark.parametrize(
    ("change", "ends"), [({"close_ahead_s": 0}, ENDS), ({"weekly": windows("08:10-09:30")}, ENDS - 1800)]
)
def test_sleeping_one_is_up_before_the_end_however_late_it_closes_or_the_calendar_changes(tmp_path, change, ends):
    world = lent(tmp_path)
    run_to(world, OPENS + 1200, every=240)
    hosts = tuple(replace(host, lending=replace(host.lending, **change)) for host in world.site.hosts)
    world.site = replace(world.site, hosts=hosts)
    run_to(world, ends - 600, every=HOUR)
    assert not world.powered()
    run_to(world, ends - 300, every=100)
    assert world.powered()


def test_pass_that_comes_hours_late_does_not_sleep_it_in_its_owners_day(tmp_path):
    world = lent(tmp_path, sleeps_after=True)
    world.wait(ENDS + 3 * HOUR - world.now)
    run_to(world, world.now + 180)
    assert world.powered() and world.node("n1").closed


def test_one_that_cannot_be_guarded_is_reported_and_not_lent(tmp_path):
    world = office(tmp_path)
    world.machines["n1"].healthy = False
    world.wait(OPENS - world.now)
    assert world.run(300, every=60) == ["n1: lend: sick"] and world.node("n1").closed


@EITHER_SLEEP
def test_in_the_window_it_sleeps_wakes_on_demand_and_is_woken_again_for_its_owner(tmp_path, sleep):
    world = lent(tmp_path, sleep=sleep)
    run_to(world, OPENS + 1200, every=120)
    assert not world.powered()
    job = world.submit()
    run_to(world, OPENS + 1500)
    assert world.jobs()[job].state is JobState.RUNNING
    run_to(world, ENDS - 700, every=300)
    assert not world.powered()
    job = world.submit()
    run_to(world, ENDS + 60)
    assert (
        world.powered() and world.record("n1").phase is Phase.RELEASED and world.jobs()[job].state is JobState.PENDING
    )


def test_it_closes_ahead_and_its_release_begins_once_at_the_end_even_in_a_pause(tmp_path):
    world = lent(tmp_path)
    job = world.submit(time_limit_s=9 * HOUR)
    assert run_to(world, ENDS - 1800, every=900) == {} and not world.node("n1").closed
    world.store.set_control(Control(Mode.PAUSED), Entry(at=world.now, node=None, event="pause"))
    assert run_to(world, ENDS - 1, every=900) == {} and world.node("n1").closed and job in world.jobs()
    world.wait(2)
    assert world.one_pass().result.to_release == {"n1": ENDS + 300}
    assert run_to(world, ENDS + 240) == {}
    requeue_all(world)
    assert world.one_pass().outlook.plan.records["n1"].phase is Phase.RELEASED


def test_jobs_that_outlast_the_deadline_are_released_again(tmp_path):
    world = lent(tmp_path)
    world.submit(time_limit_s=9 * HOUR)
    run_to(world, ENDS + 60, every=ENDS + 1 - world.now)
    assert ENDS + 330 < run_to(world, ENDS + 420)["n1"] < ENDS + 400


def test_site_may_have_it_left_asleep_and_then_its_owner_keeps_it(tmp_path):
    world = lent(tmp_path, sleeps_after=True)
    world.submit(time_limit_s=9 * HOUR)
    run_to(world, ENDS + 60, every=ENDS + 1 - world.now)
    requeue_all(world)
    run_to(world, ENDS + 400)
    assert not world.powered()
    world.switch(world.site.hosts, "on")
    run_to(world, ENDS + HOUR, every=300)
    assert world.powered() and world.node("n1").closed and world.record("n1").phase is Phase.RELEASED


def test_owner_at_work_keeps_it_from_being_lent_until_they_have_gone(tmp_path):
    world = office(tmp_path)
    world.machines["n1"].owner = "ana is using it"
    run_to(world, OPENS + 600, every=120)
    assert world.node("n1").closed and world.calls == [("lend", "n1")]
    assert "ana is using it" in str(world.one_pass().outlook.plan.fates["n1"])
    world.machines["n1"].owner = None
    run_to(world, OPENS + 1200, every=120)
    assert not world.node("n1").closed


@pytest.mark.parametrize("arrives", ["before the rehearsal", "before the stop"])
def test_owner_keeps_it_from_sleeping_and_that_is_no_failure(tmp_path, arrives):
    world = lent(tmp_path)

    def arrive(*_):
        world.machines["n1"].owner = "ana is logged in"

    if arrives == "before the stop":
        world.before_call = arrive
    else:
        arrive()
    run_to(world, OPENS + 1500, every=120)
    assert world.machines["n1"].is_up(world.now) and world.record("n1").stop_failures == 0


def test_release_that_its_guard_began_for_the_owner_is_followed_and_not_undone(tmp_path):
    world = lent(tmp_path, sleeps_after=True)
    world.submit(time_limit_s=9 * HOUR)
    world.machines["n1"].owner = "its keyboard or mouse is in use"
    world.change("n1", closed=True, ours=True, reason=RETURNED_MARK)
    assert run_to(world, world.now + 120) == {} and world.record("n1").cause == "its owner came back"
    requeue_all(world)
    run_to(world, ENDS + 600, every=600)
    assert world.node("n1").closed and world.machines["n1"].is_up(world.now)


def test_one_that_its_owner_switched_off_is_woken_only_for_a_job(tmp_path):
    world = office(tmp_path, ("n1", "n2"))
    for machine in world.machines.values():
        machine.on = False
    run_to(world, OPENS + 120, every=120)
    world.submit(required_nodes=("n2",))
    run_to(world, ENDS + 120, every=300)
    assert world.powered() == {"n2"}


def test_reboot_in_service_gets_it_a_new_guard(tmp_path):
    world = lent(tmp_path)
    world.calls.clear()
    world.machines["n1"].daemon_started_at = world.now
    run_to(world, world.now + 180)
    assert world.calls == [("lend", "n1")]


def test_order_releases_at_once_and_for_the_rest_of_the_window(tmp_path):
    world, only = lent(tmp_path, ("n1", "n2"), power=Power.NONE), frozenset({"n1"})
    world.submit(required_nodes=("n1",), time_limit_s=9 * HOUR)
    result = world.one_pass(Orders(limit=only, release=only, release_delay_s=60)).result
    assert result.to_release == {"n1": pytest.approx(world.now + 60, abs=1)} and world.node("n1").closed
    requeue_all(world)
    run_to(world, OPENS + HOUR, every=600)
    assert world.node("n1").closed and not world.node("n2").closed
    world.wait(23 * HOUR)
    run_to(world, world.now + 180)
    assert not world.node("n1").closed


def test_lost_store_neither_opens_it_by_day_nor_forgets_its_release(tmp_path):
    world = lent(tmp_path)
    world.submit(time_limit_s=9 * HOUR)
    run_to(world, ENDS - 60, every=1500)
    for path in tmp_path.glob("state.db*"):
        path.unlink()
    assert list(run_to(world, ENDS + 120)) == ["n1"] and world.node("n1").closed


def test_dry_run_neither_closes_nor_releases(tmp_path):
    world = office(tmp_path, dry_run=True)
    world.submit(time_limit_s=9 * HOUR)
    assert run_to(world, ENDS + 600, every=900) == {} and world.calls == [] and not world.node("n1").closed
    assert world.one_pass().outlook.plan.close == ("n1",)


def test_operator_can_sleep_and_wake_it_by_day_and_it_stays_closed(tmp_path):
    world, only = office(tmp_path, sleeps_after=True), frozenset({"n1"})
    assert list(world.one_pass(Orders(sleep=only)).result.slept) == ["n1"]
    run_to(world, world.now + 180)
    assert list(world.one_pass(Orders(wake=only)).result.woken) == ["n1"]
    run_to(world, world.now + 180)
    assert world.record("n1").phase is Phase.RELEASED and world.powered()
