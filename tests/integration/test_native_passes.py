"""Whole passes in Slurm's native mode."""

import os

import pytest
from msgspec.structs import replace

from clues_engine.control import native, orders
from clues_engine.model.cluster import Saving
from clues_engine.model.errors import SchedulerError
from clues_engine.model.job import JobState
from clues_engine.model.plan import Orders
from clues_engine.model.reasons import Reason
from clues_engine.model.state import Control, Entry, Mode, Phase
from tests.builders import NOW
from tests.native_world import NativeWorld, asleep
from tests.world import WOL, Killed, kill, on

EVERY_METHOD = pytest.mark.parametrize("method", [{}, {"stops_itself": True}, WOL], ids=["bmc", "on node", "wol"])
LONG_IDLE = {"idle_time_s": 7000}


def switched(world):
    return [call for call in world.calls if call[0] not in ("query", "meter")]


def pause(world):
    world.store.set_control(Control(Mode.PAUSED, "", world.now), Entry(at=world.now, node=None, event="pause"))


@EVERY_METHOD
def test_node_is_stopped_only_once_slurm_has_taken_it_out_and_is_never_drained(tmp_path, method):
    world = NativeWorld(tmp_path, ["n1"], **method)
    assert list(world.one_pass().result.slept) == ["n1"]
    assert switched(world) == [] and world.saving() == {"n1": Saving.STOPPING}
    assert world.run(600) == []
    assert not world.powered() and world.record("n1").phase is Phase.ASLEEP and not world.node("n1").closed


def test_node_that_reads_off_is_offered_again_without_sitting_out_the_suspend_timeout(tmp_path):
    world = NativeWorld(tmp_path, ["n1"])
    world.run(120)
    assert world.saving() == {"n1": Saving.OFF}


@EVERY_METHOD
def test_exactly_the_allocated_node_is_woken_and_the_jobs_wait_is_recorded(tmp_path, method):
    world = asleep(tmp_path, **LONG_IDLE | method)
    job = world.submit()
    assert world.run(180) == []
    assert world.powered() == {"n1"} and world.record("n1").phase is Phase.AWAKE
    assert [(each.job, each.delay_s) for each in world.store.ledger.delays(0, world.now)] == [(job, 90)]


def test_waiting_job_that_slurm_does_not_allocate_wakes_nothing(tmp_path, monkeypatch):
    world = asleep(tmp_path)
    monkeypatch.setattr(world, "_allocate", lambda job, nodes: job)
    world.submit()
    assert world.run(900) == [] and switched(world) == [] and set(world.saving().values()) == {Saving.OFF}


def test_idle_nodes_sleep_while_a_wide_job_waits_for_a_busy_one(tmp_path):
    world = NativeWorld(tmp_path)
    world.submit(time_limit_s=400)
    wide = world.submit(min_nodes=3)
    world.run(150)
    assert len(world.powered()) == 1
    world.run(450)
    assert world.jobs()[wide].state is JobState.RUNNING and not world.jobs()[wide].configuring


def test_spare_is_woken_through_slurm(tmp_path):
    world = asleep(tmp_path)
    hosts = (replace(each, pool_settings=replace(each.pool_settings, spare_nodes=1)) for each in world.site.hosts)
    world.site = replace(world.site, hosts=tuple(hosts))
    assert list(world.one_pass().result.woken) == ["n1"] and switched(world) == []
    assert world.run(300) == [] and world.powered() == {"n1"} and switched(world) == [("on", "n1")]


def test_job_that_lands_before_the_request_runs_to_its_end(tmp_path):
    world = NativeWorld(tmp_path, ["n1"])
    job = world.submit()
    world.scheduler.power_down(["n1"])
    assert world.run(240) == [] and job in world.jobs() and world.powered() == {"n1"}
    assert world.run(240) == [] and not world.powered() and world.lost_jobs == []


def test_failed_boot_loses_no_job_and_the_node_is_retried_when_needed(tmp_path):
    world = asleep(tmp_path, ["n1", "n2"], hard_off=True, **LONG_IDLE)
    world.machines["n1"].boots = False
    job = world.submit()
    errors = world.run(900)
    assert errors == ["n1: boot failed: it was not back within Slurm's ResumeTimeout"]
    assert world.requeued == [job] and world.jobs()[job].nodes == ("n2",)

    world.machines["n1"].boots = True
    job = world.submit(required_nodes=("n1",))
    assert world.run(330) == [] and world.jobs()[job].state is JobState.RUNNING
    assert world.record("n1").boot_failures == 0 and world.lost_jobs == []


@pytest.mark.parametrize("fault", [{"obeys": False}, {"bmc": "deaf"}], ids=["ignores", "deaf"])
def test_node_that_does_not_stop_is_closed_before_slurm_can_give_it_a_job(tmp_path, fault):
    world = NativeWorld(tmp_path, ["n1"])
    vars(world.machines["n1"]).update(fault)
    assert world.run(120) or "obeys" in fault
    job = world.submit()
    assert any("stop hung" in error for error in world.run(480))
    assert world.node("n1").ours and world.jobs()[job].state is JobState.PENDING and world.requeued == []
    vars(world.machines["n1"]).update(obeys=True, bmc="fine")
    world.run(1200)
    assert job not in world.jobs() and world.requeued == [] and world.lost_jobs == []


@pytest.mark.parametrize("loses_store", [False, True], ids=["store kept", "store lost"])
def test_node_that_never_went_down_is_stopped_again_once_its_failures_are_forgotten(tmp_path, loses_store):
    world = NativeWorld(tmp_path, ["n1"])
    world.machines["n1"].obeys = False
    world.run(600)
    job = world.submit()
    if loses_store:
        world.lose_store()
    world.run(3000, every=60)
    assert world.record("n1").phase is Phase.FAILED
    world.machines["n1"].obeys = True
    orders.forget_failures(world.store, ["n1"])
    world.run(1200, every=60)
    assert job not in world.jobs() and world.requeued == [] and world.lost_jobs == []


def test_node_that_we_closed_returns_after_a_reboot_although_slurm_erases_our_mark(tmp_path):
    world = NativeWorld(tmp_path, ["n1"], **LONG_IDLE)
    machine = world.machines["n1"]
    machine.obeys = False
    world.run(600)
    machine.daemon_started_at = world.now
    world.run(300)
    assert world.record("n1").phase is Phase.AWAKE and not world.node("n1").closed


def test_node_that_an_administrator_drained_and_booted_stays_closed_although_slurm_erases_their_reason(tmp_path):
    world = asleep(tmp_path, ["n1"])
    world.change("n1", closed=True, reason="PSU swap")
    world.switch(world.site.hosts, "on")
    world.wait(120)
    world.run(90)
    assert world.node("n1").closed and world.record("n1").phase is Phase.FOREIGN


@pytest.mark.parametrize(("fault", "words"), [("times_boots_out", "not back"), ("calls_programs", "never called")])
def test_job_that_slurm_would_leave_waiting_for_a_boot_is_requeued_and_runs(tmp_path, fault, words):
    world = asleep(tmp_path, ["n1", "n2"], **LONG_IDLE)
    setattr(world, fault, False)
    world.machines["n1"].boots = fault == "calls_programs"
    job = world.submit(time_limit_s=9000)
    assert words in world.run(1200, every=60)[0]
    assert world.jobs()[job].state is JobState.RUNNING and not world.jobs()[job].configuring


def test_failed_node_that_an_administrator_drains_and_boots_between_two_passes_stays_closed(tmp_path):
    world = asleep(tmp_path, ["n1"])
    world.machines["n1"].boots = False
    world.scheduler.power_up(["n1"])
    world.run(720)
    world.change("n1", saving=Saving.OFF, reason="bad PSU")
    world.machines["n1"].up_at = world.machines["n1"].daemon_started_at = world.now
    world.wait(0)
    world.run(90)
    assert world.node("n1").closed and world.record("n1").phase is Phase.FOREIGN


@EVERY_METHOD
def test_node_that_slurm_wants_rebooted_for_a_job_is_stopped_and_woken(tmp_path, method):
    world = NativeWorld(tmp_path, ["n1"], idle_time_s=99999, **method)
    world.one_pass()
    job = world.submit_with_reboot("n1")
    assert world.run(270) == [] and not world.jobs()[job].configuring


def test_reboot_is_refused_while_another_job_runs_on_the_node(tmp_path):
    world = NativeWorld(tmp_path, ["n1"], idle_time_s=99999)
    world.submit(time_limit_s=9000)
    world.one_pass()
    world.change("n1", saving=Saving.BOOTING)
    world.times_boots_out = False
    world.run(900)
    assert world.lost_jobs == [] and not world.node("n1").closed


def test_sleeper_is_not_on_offer_while_its_bmc_is_dead(tmp_path):
    world = asleep(tmp_path, ["n1"], power_check_interval_s=60)
    world.machines["n1"].bmc = "dead"
    assert world.run(150) and world.node("n1").closed
    world.machines["n1"].bmc = "fine"
    assert world.run(150) == [] and not world.node("n1").closed and world.saving() == {"n1": Saving.OFF}


def test_hung_node_is_cut_where_the_site_allows_that(tmp_path):
    world = NativeWorld(tmp_path, ["n1"], hard_off=True)
    world.machines["n1"].obeys = False
    assert world.run(450) == [] and not world.powered() and world.saving() == {"n1": Saving.OFF}


def test_node_whose_bmc_is_dead_is_not_handed_to_slurms_power_saving(tmp_path):
    world = NativeWorld(tmp_path, ["n1"])
    world.machines["n1"].bmc = "dead"
    assert world.run(60) and world.saving() == {"n1": None}


def test_pause_starts_nothing_but_sees_through_what_slurm_has_begun(tmp_path):
    world = NativeWorld(tmp_path, ["n1", "n2"])
    world.one_pass(Orders(limit=frozenset({"n1"})))
    pause(world)
    assert world.run(120) == [] and world.saving() == {"n1": Saving.OFF, "n2": None}
    job = world.submit(min_nodes=2)
    assert world.run(150) == [] and not world.jobs()[job].configuring


def test_dry_run_asks_slurm_for_nothing(tmp_path):
    world = NativeWorld(tmp_path, dry_run=True)
    assert world.one_pass().outlook.plan.sleep == ("n1", "n2", "n3")
    assert world.calls == [] and set(world.saving().values()) == {None}


def test_sleeping_node_that_an_administrator_drained_is_woken_only_by_force_and_stays_theirs(tmp_path):
    world, only = asleep(tmp_path, ["n1"]), frozenset({"n1"})
    world.change("n1", closed=True, reason="PSU swap")
    assert world.one_pass(Orders(wake=only)).outlook.plan.fates["n1"].reason is Reason.NOT_OURS
    assert list(world.one_pass(Orders(wake=only, force=True)).result.woken) == ["n1"]
    assert world.saving() == {"n1": Saving.BOOTING}
    world.machines["n1"].boots = False
    world.submit()
    world.run(1500)
    assert world.node("n1").closed and world.record("n1").phase is Phase.FOREIGN


def test_killed_stop_and_a_lost_store_are_both_made_good(tmp_path):
    world = NativeWorld(tmp_path, ["n1"], **LONG_IDLE)
    world.one_pass()
    world.before_call = on("off", kill)
    with pytest.raises(Killed):
        world.one_pass()
    world.before_call = on("", kill)
    assert world.run(120) == [] and not world.powered()
    job = world.submit()
    for path in tmp_path.glob("state.db*"):
        path.unlink()
    assert world.run(150) == [] and not world.jobs()[job].configuring


def test_node_left_asleep_by_drain_mode_is_woken_for_a_job_and_then_slept_through_slurm(tmp_path):
    world = NativeWorld(tmp_path, ["n1"], idle_time_s=60)
    world.machines["n1"].on = False
    world.change("n1", closed=True, ours=True, reason="clues: asleep", reason_at=NOW - 900, responding=False)
    job = world.submit()
    assert world.run(900) == [] and job not in world.jobs() and world.saving() == {"n1": Saving.OFF}


@pytest.mark.parametrize("trouble", ["paused", "lease held", "store spoilt", "scheduler down"])
def test_resume_program_switches_on_whatever_else_is_wrong(tmp_path, monkeypatch, trouble):
    world = asleep(tmp_path, ["n1"])
    world.submit()
    monkeypatch.setattr(native, "when_free", lambda attempt, *_: attempt())
    if trouble == "paused":
        pause(world)
    elif trouble == "lease held":
        world.store.acquire(os.getpid())
    elif trouble == "store spoilt":
        (tmp_path / "state.db").write_bytes(b"junk" * 999)
    else:
        monkeypatch.setattr("clues_engine.lrms.simulated.Simulated.read", refuse)
    assert native.resume(world.site, frozenset({"n1"}), world.act) == []
    assert switched(world) == [("on", "n1")]


def refuse(*_):
    raise SchedulerError("Unable to contact slurm controller")


def test_suspend_program_stops_no_node_that_slurm_is_not_powering_down(tmp_path):
    world = NativeWorld(tmp_path, ["n1"])
    world.submit(time_limit_s=9999)
    native.suspend(world.site, frozenset({"n1"}), world.act)
    assert switched(world) == []
