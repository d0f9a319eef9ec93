"""Whole passes, with a real store, on a simulated site."""

import os

import pytest
from msgspec.structs import replace

from clues_engine.control import orders
from clues_engine.model.cluster import Condition
from clues_engine.model.errors import CluesError
from clues_engine.model.plan import Orders
from clues_engine.model.reasons import Reason
from clues_engine.model.site import Power, Sleep
from clues_engine.model.state import Mode, Phase
from tests.builders import HOUR, host
from tests.world import BOOT_S, Killed, World

WOL = {"power": Power.WOL, "reads_power": False, "stops_itself": True}
METHODS = {
    "bmc": {},
    "wol": WOL,
    "suspend": WOL | {"sleep": Sleep.SUSPEND},
    "hibernate": {"sleep": Sleep.HIBERNATE, "stops_itself": True},
    "checked": {"has_health_check": True},
}


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


def sleeping(folder, *args, **settings):
    world = World(folder, *args, **settings)
    assert world.run(180) == [] and not world.powered()
    world.calls.clear()
    return world


def on(command, action):
    return lambda called, names: action() if called == command else None


def kill():
    raise Killed


def events(world, name):
    return [entry.event for entry in world.store.history(name, 100)]


@pytest.mark.parametrize("method", METHODS)
def test_node_sleeps_wakes_for_a_job_and_sleeps_again(tmp_path, method):
    world = sleeping(tmp_path, idle_time_s=60, **METHODS[method])
    job = world.submit()
    assert world.run(180) == []
    assert world.jobs()[job].nodes == ("n1",) and world.powered() == {"n1"}
    assert world.run(600) == []
    assert not world.powered() and not world.lost_jobs and not world.jobs()


def test_history_holds_every_transition_and_action_with_its_cause_and_output(tmp_path):
    world = sleeping(tmp_path)
    job = world.submit()
    world.run(180)
    assert events(world, "n1") == [
        "close",
        "stop",
        "power_off",
        "stopped",
        "wake",
        "power_on",
        "came_up",
        "open",
        "opened",
    ]
    entries = {entry.event: entry for entry in world.store.history("n1", 100)}
    assert "idle" in entries["power_off"].cause and entries["power_off"].output == "off done"
    assert f"job {job}" in entries["power_on"].cause
    assert (entries["wake"].before, entries["wake"].after) == (Phase.ASLEEP, Phase.BOOTING)


def test_pass_with_nothing_to_do_calls_no_module(tmp_path):
    world = sleeping(tmp_path)
    world.run(600)
    assert world.calls == []


def test_job_landing_between_plan_and_close_keeps_node_awake(world):
    world.before_call = on("query", lambda: world.submit(required_nodes=("n2",)))
    assert world.one_pass().result.slept.keys() == {"n1", "n3"}
    assert not world.node("n2").closed and events(world, "n2") == ["keep"]


def test_job_landing_with_the_drain_keeps_node_awake_and_open(world, monkeypatch):
    close = type(world.scheduler).close

    def late_close(scheduler, names, reason):
        world.submit(required_nodes=("n2",))
        close(scheduler, names, reason)

    monkeypatch.setattr(type(world.scheduler), "close", late_close)
    result = world.one_pass().result
    assert (result.slept.keys(), result.opened.keys(), result.errors) == ({"n1", "n3"}, {"n2"}, ())
    assert ("off", "n2") not in world.calls


def test_drain_by_an_administrator_during_the_pass_is_not_overwritten(world):
    world.before_call = on("query", lambda: world.change("n1", closed=True, reason="PSU swap"))
    world.one_pass()
    assert world.node("n1").reason == "PSU swap" and ("off", "n1") not in world.calls


@pytest.mark.parametrize("order", ["pause", "disable"])
def test_operators_hold_takes_effect_on_a_pass_that_has_begun(world, order):
    holds = {
        "pause": lambda: orders.set_mode(world.store, Mode.PAUSED, "pause"),
        "disable": lambda: orders.set_disabled(world.store, list(world.machines), True),
    }
    world.before_call = on("query", holds[order])
    assert world.one_pass().result.slept == {}


def test_drain_by_another_tool_in_mid_boot_is_not_undone(tmp_path):
    world = sleeping(tmp_path)
    job = world.submit()
    world.run(30)
    world.change("n1", ours=False, reason="NHC: check failed")
    world.run(300)
    assert world.node("n1").reason == "NHC: check failed" and world.jobs()[job].nodes == ("n2",)


def test_node_that_was_just_stopped_is_not_taken_for_alive(world):
    world.one_pass()
    world.wait(30)
    job = world.submit()
    assert world.node("n1").responding, "the scheduler should still be fooled"
    result = world.one_pass().result
    assert (result.woken.keys(), result.opened) == ({"n1"}, {})
    world.wait(30)
    assert world.one_pass().result.opened == {}
    world.run(120)
    assert world.jobs()[job].nodes == ("n1",) and not world.lost_jobs


def test_power_call_that_fails_once_gets_a_substitute_now_and_a_retry_after_back_off(tmp_path):
    world = sleeping(tmp_path, retry_delay_s=120)
    world.machines["n1"].bmc = "deaf"
    world.submit()
    assert world.one_pass().result.errors == ("n1: boot failed: no answer",)
    assert world.store.history("n1", 1)[0].exit_code == 7
    world.machines["n1"].bmc = "fine"
    pinned = world.submit(required_nodes=("n1",))
    world.run(90)
    assert world.powered() == {"n2"}
    world.run(240)
    assert world.jobs()[pinned].nodes == ("n1",) and world.record("n1").boot_failures == 0


def test_late_node_gets_a_substitute_and_still_joins(tmp_path):
    world = sleeping(tmp_path, boot_timeout_s=120)
    world.submit()
    world.one_pass()
    world.machines["n1"].up_at = world.machines["n1"].daemon_started_at = world.now + 400
    errors = world.run(300)
    assert len(errors) == 1 and "not back" in errors[0] and world.node("n2").busy
    world.run(180)
    assert not world.node("n1").closed


def test_node_that_keeps_failing_is_quarantined_until_it_is_reset(tmp_path):
    world = sleeping(tmp_path, boot_timeout_s=120, hard_off=True)
    world.machines["n1"].boots = False
    job = world.submit(required_nodes=("n1",))
    assert len(world.run(HOUR)) == 3
    assert world.calls.count(("cut", "n1")) == 2
    done = world.one_pass()
    assert done.outlook.plan.fates["n1"].reason is Reason.QUARANTINED
    assert "clues resetstate" in done.outlook.plan.warnings[0]

    world.machines["n1"].boots = True
    orders.forget_failures(world.store, ["n1"])
    world.run(240)
    assert world.jobs()[job].nodes == ("n1",)


def test_cluster_recovers_by_itself_from_an_outage_of_all_its_bmcs(tmp_path):
    world = sleeping(tmp_path)
    for machine in world.machines.values():
        machine.bmc = "dead"
    world.submit()
    world.run(900, every=60)
    assert {fate.reason for fate in world.one_pass().outlook.plan.fates.values()} == {Reason.QUARANTINED}
    for machine in world.machines.values():
        machine.bmc = "fine"
    world.run(HOUR + 600, every=120)
    assert not world.jobs() and not world.lost_jobs


def test_many_failed_boots_stop_all_sleeping_but_not_waking(tmp_path):
    world = sleeping(tmp_path, max_failed_boots=2, idle_time_s=60, retry_delay_s=HOUR)
    world.machines["n1"].bmc = world.machines["n2"].bmc = "deaf"
    world.submit()
    errors = world.run(900)
    assert sum("clues resume" in error for error in errors) == 1
    assert world.powered() == {"n3"} and not world.jobs()
    world.resume()
    world.run(120)
    assert not world.powered() and world.store.state().control.mode is Mode.RUNNING


def test_node_whose_bmc_is_dead_is_never_closed(world):
    world.machines["n1"].bmc = "dead"
    result = world.one_pass().result
    assert (result.slept.keys(), result.exit_code) == ({"n2", "n3"}, 1)
    assert events(world, "n1") == ["sleep_refused"]


def test_stop_that_certainly_never_arrived_reopens_the_node_at_once(world):
    world.machines["n1"].bmc = "deaf"
    assert world.one_pass().result.opened.keys() == {"n1"}


def test_stop_whose_reply_was_lost_keeps_the_node_closed(world):
    world.machines["n1"].bmc = "mute"
    assert world.one_pass().result.opened == {}
    world.submit(required_nodes=("n1",))
    world.machines["n1"].bmc = "fine"
    world.run(600)
    assert not world.lost_jobs and not world.jobs()


def test_node_that_failed_to_stop_is_not_retried_under_a_job(tmp_path):
    world = World(tmp_path, ["n1"])
    world.machines["n1"].obeys = False
    assert "still up" in world.run(420)[0]
    world.submit(time_limit_s=HOUR * 2)
    world.calls.clear()
    world.run(HOUR)
    assert world.calls == [] and world.node("n1").busy and world.record("n1").stop_failures == 1


@pytest.mark.parametrize("hard_off", [False, True])
def test_power_is_cut_only_after_the_time_out_and_where_the_site_allows_it(tmp_path, hard_off):
    world = World(tmp_path, ["n1"], hard_off=hard_off)
    world.machines["n1"].obeys = False
    world.run(300)
    assert world.powered() == {"n1"}
    world.run(90)
    assert (world.powered(), world.node("n1").closed) == ((set(), True) if hard_off else ({"n1"}, False))


def test_node_that_hangs_while_stopping_stays_closed_and_is_reported(tmp_path):
    world = World(tmp_path, ["n1"])
    world.one_pass()
    world.machines["n1"].off_at = world.now + 99 * HOUR
    errors = world.run(HOUR)
    assert len(errors) == 1 and "BMC still says on" in errors[0]
    assert world.node("n1").closed and world.calls.count(("off", "n1")) == 1


def test_machine_that_is_on_but_silent_is_reported_and_not_forced_off(tmp_path):
    world = sleeping(tmp_path, hard_off=True)
    world.machines["n1"].on = True
    world.run(2 * HOUR, every=600)
    plan = world.one_pass().outlook.plan
    assert plan.fates["n1"].reason is Reason.POWER_MISMATCH and plan.warnings
    assert {command for command, _ in world.calls} == {"query"}


def test_bmc_that_belongs_to_another_machine_is_tried_only_once(tmp_path):
    world = World(tmp_path, ["n1", "elsewhere"], hosts={"elsewhere": {"power": Power.NONE}})
    real_switch, elsewhere = world.switch, host("elsewhere")
    world.switch = lambda hosts, command: {"n1": real_switch([elsewhere], command)["elsewhere"]}
    errors = world.run(2 * HOUR, every=60)
    assert len(errors) == 1 and "check that the BMC is its own" in errors[0]
    assert world.calls.count(("off", "elsewhere")) == 1 and not world.node("n1").closed
    assert world.one_pass(Orders(sleep=frozenset({"n1"}))).outlook.plan.fates["n1"].reason is Reason.QUARANTINED


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("lose_store", [False, True])
def test_restarted_scheduler_that_takes_every_node_for_alive_gets_none_opened(tmp_path, method, lose_store):
    world = sleeping(tmp_path, ["n1"], **METHODS[method])
    world.run(600, every=300)
    world.change("n1", responding=True, daemon_started_at=None)
    if lose_store:
        world.store.path.unlink()
    assert world.one_pass().result.opened == {}
    world.submit()
    assert world.run(600) == [] and not world.jobs() and not world.lost_jobs


def test_sleeping_node_that_is_asked_to_reboot_is_still_woken(tmp_path):
    world = sleeping(tmp_path, ["n1"])
    world.change("n1", condition=Condition.REBOOTING)
    world.submit()
    assert world.one_pass().result.woken.keys() == {"n1"}


def test_sleeping_node_that_someone_resumes_fails_one_pass_and_is_then_warned_of(tmp_path):
    world = sleeping(tmp_path, ["n1"])
    world.change("n1", closed=False, ours=False)
    (error,) = world.run(120)
    assert "poweron --force" in error and "poweron --force" in world.one_pass().outlook.plan.warnings[0]


def test_node_that_is_disabled_and_then_slept_is_seen_to_stop(world):
    world.one_pass(Orders(limit=frozenset()))
    orders.set_disabled(world.store, ["n1"], True)
    world.one_pass(Orders(sleep=frozenset({"n1"})))
    world.run(120)
    assert world.record("n1").phase is Phase.ASLEEP


def test_node_that_stopped_and_booted_while_no_pass_looked_is_not_cut(tmp_path):
    world = World(tmp_path, ["n1"], hard_off=True)
    world.one_pass()
    world.wait(1800)
    world.switch(world.site.hosts, "on")
    world.wait(600)
    assert world.run(90) == [] and ("cut", "n1") not in world.calls and not world.node("n1").closed


def test_resumed_node_is_not_opened_on_the_strength_of_an_old_login(tmp_path):
    world = sleeping(tmp_path, ["n1"], **METHODS["suspend"])
    world.store.save(token := world.store.acquire(os.getpid()), {"n1": replace(world.record("n1"), phase=Phase.READY)})
    world.store.release(token)
    assert world.one_pass().result.opened == {} and world.record("n1").phase is Phase.FAILED


def test_one_node_that_keeps_failing_does_not_stop_all_sleeping(tmp_path):
    world = sleeping(tmp_path, max_failed_boots=2)
    world.machines["n1"].bmc = "deaf"
    world.submit(required_nodes=("n1",))
    world.run(4 * HOUR, every=600)
    assert world.record("n1").boot_failures > 3 and world.store.state().control.mode is Mode.RUNNING


def test_node_that_is_switched_on_by_hand_is_opened(tmp_path):
    world = sleeping(tmp_path)
    world.switch(world.site.hosts[:1], "on")
    world.run(BOOT_S + 60)
    assert not world.node("n1").closed


def test_node_that_fails_its_health_check_stays_closed_until_it_passes(tmp_path):
    world = sleeping(tmp_path, has_health_check=True, retry_delay_s=300)
    world.machines["n1"].healthy = False
    job = world.submit()
    assert world.run(300) == ["n1: boot failed: its health check failed: sick"]
    assert world.jobs()[job].nodes == ("n2",) and world.node("n1").closed
    world.machines["n1"].healthy = True
    world.run(180)
    assert not world.node("n1").closed


def test_wide_jobs_nodes_are_opened_together_after_their_checks(tmp_path):
    world = sleeping(tmp_path, has_health_check=True, max_booting=2)
    world.submit(min_nodes=3)
    opened = []
    for _ in range(12):
        opened.append(len(world.one_pass().result.opened))
        world.wait(30)
    assert [count for count in opened if count] == [3]


def test_lost_magic_packet_is_sent_again(tmp_path):
    world = sleeping(tmp_path, **WOL)
    job = world.submit()
    world.one_pass()
    world.machines["n1"].on, world.machines["n1"].up_at = False, None
    assert world.run(240) == [] and world.jobs()[job].nodes == ("n1",)


def test_command_with_no_status_is_not_pressed_twice(tmp_path):
    world = sleeping(tmp_path, power=Power.COMMAND, reads_power=False)
    world.machines["n1"].boots = False
    world.submit()
    world.run(540)
    assert world.calls == [("on", "n1")]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("lose_store", [False, True])
@pytest.mark.parametrize(("moment", "command"), [(m, c) for m in ("before_call", "after_call") for c in ("off", "on")])
def test_pass_that_is_killed_at_any_call_is_finished_by_the_next(tmp_path, method, lose_store, moment, command):
    world = World(tmp_path, ["n1"], idle_time_s=60, **METHODS[method])
    setattr(world, moment, on(command, kill))
    with pytest.raises(Killed):
        world.run(180)
        world.submit()
        world.run(30)
    setattr(world, moment, on(None, None))
    if lose_store:
        world.store.path.unlink()
    world.submit()
    world.run(1500)
    assert not world.jobs() and not world.lost_jobs and not world.powered()


def test_pass_that_lost_its_lease_stops_nothing(world):
    def take_over():
        with world.store._database.transaction(write=True) as connection:
            connection.exec_driver_sql("UPDATE lease SET token = 'theirs'")

    world.before_call = on("query", take_over)
    assert "no longer holds the lease" in world.one_pass().result.errors[0]
    assert not any(world.node(name).closed for name in world.machines)


def test_playbook_that_fails_leaves_its_cause_in_the_store_and_frees_the_lease(world):
    def fail():
        raise CluesError("ansible broke")

    world.before_call = on("query", fail)
    assert world.one_pass().result.exit_code == 1
    assert world.store.last_pass().error == "ansible broke"
    world.before_call = on(None, None)
    assert world.one_pass().result.slept and world.store.last_pass().ok


def test_clock_that_is_set_back_does_not_stall_a_boot_time_out(tmp_path):
    world = sleeping(tmp_path, boot_timeout_s=120)
    world.machines["n1"].boots = False
    world.submit()
    world.one_pass()
    world.now -= 24 * HOUR
    assert "not back" in world.run(180)[0]


def test_disabling_and_enabling_outlast_the_process(world):
    world.one_pass(Orders(limit=frozenset({"n3"})))
    orders.set_disabled(world.store, ["n1", "n2"], True, "firmware")
    orders.set_disabled(world.store, ["n2"], False)
    done = world.one_pass()
    assert done.result.slept.keys() == {"n2"}
    assert "firmware" in str(done.outlook.plan.fates["n1"])


def carry_out(world, monkeypatch, **fields):
    monkeypatch.setattr(orders, "run_pass", lambda site, given, act: world.one_pass(given))
    monkeypatch.setattr(orders.time, "sleep", lambda _: world.wait(30))
    rounds = list(
        orders.carry_out(world.site, orders.Order(**{"names": frozenset(world.machines)} | fields), world.act)
    )
    return {name: why for each in rounds for name, why in each.refused.items()}


def test_order_to_wake_goes_in_waves_and_overrides_disable_and_pause(tmp_path, monkeypatch):
    world = sleeping(tmp_path, max_booting=1)
    orders.set_disabled(world.store, ["n2"], True)
    orders.set_mode(world.store, Mode.PAUSED, "pause")
    assert carry_out(world, monkeypatch, awake=True, wait=True) == {}
    assert not any(world.node(name).closed for name in world.machines)


def test_order_to_sleep_refuses_busy_nodes_and_those_of_others(tmp_path, monkeypatch):
    world = World(tmp_path, idle_time_s=99 * HOUR)
    world.submit(required_nodes=("n1",), time_limit_s=HOUR)
    world.change("n2", closed=True, reason="PSU swap")
    refused = carry_out(world, monkeypatch, awake=False, wait=True)
    assert refused == {"n1": "it holds work", "n2": "someone else closed it (PSU swap)"}
    assert world.powered() == {"n1", "n2"}


def test_restoring_names_a_node_with_our_mark_that_it_may_not_touch(tmp_path, monkeypatch):
    world = sleeping(tmp_path)
    world.change("n1", condition=Condition.INVALID)
    assert carry_out(world, monkeypatch, awake=True, wait=True, only_ours=True).keys() == {"n1"}


def test_forced_order_switches_on_a_node_that_the_scheduler_has_not_missed_yet(world, monkeypatch):
    world.run(60)
    world.change("n1", ours=False, reason="PSU swap")
    assert world.node("n1").responding
    assert carry_out(world, monkeypatch, names=frozenset({"n1"}), awake=True, force=True) == {}
    assert world.powered() == {"n1"}


def test_restoring_ends_even_though_a_node_never_comes_back(tmp_path, monkeypatch):
    world = sleeping(tmp_path)
    world.machines["n1"].boots = False
    world.change("n2", ours=False, reason="PSU swap")
    assert carry_out(world, monkeypatch, awake=True, wait=True, only_ours=True) == {}
    assert [world.node(name).closed for name in world.machines] == [True, True, False]
    assert world.record("n1").boot_failures == 1 and not world.machines["n2"].on


def test_daemon_that_restarts_just_before_the_shutdown_is_no_proof_of_a_boot(world):
    def restart():
        world.machines["n1"].daemon_started_at = world.now
        world.wait(0)

    world.before_call = on("off", restart)
    world.run(90)
    assert world.node("n1").closed and not world.machines["n1"].on
