"""Whole passes on a simulated site whose machines and BMCs fail."""

import pytest

from clues_engine.control import orders
from clues_engine.model.errors import CluesError
from clues_engine.model.plan import Orders
from clues_engine.model.reasons import Reason
from clues_engine.model.site import Power
from clues_engine.model.state import Mode
from tests.builders import HOUR, host
from tests.world import WOL, World, on, sleeping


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


def test_sleeping_node_that_someone_resumes_fails_one_pass_and_is_then_warned_of(tmp_path):
    world = sleeping(tmp_path, ["n1"])
    world.change("n1", closed=False, ours=False)
    (error,) = world.run(120)
    assert "poweron --force" in error and "poweron --force" in world.one_pass().outlook.plan.warnings[0]


def test_node_that_stopped_and_booted_while_no_pass_looked_is_not_cut(tmp_path):
    world = World(tmp_path, ["n1"], hard_off=True)
    world.one_pass()
    world.wait(1800)
    world.switch(world.site.hosts, "on")
    world.wait(600)
    assert world.run(90) == [] and ("cut", "n1") not in world.calls and not world.node("n1").closed


def test_one_node_that_keeps_failing_does_not_stop_all_sleeping(tmp_path):
    world = sleeping(tmp_path, max_failed_boots=2)
    world.machines["n1"].bmc = "deaf"
    world.submit(required_nodes=("n1",))
    world.run(4 * HOUR, every=600)
    assert world.record("n1").boot_failures > 3 and world.store.state().control.mode is Mode.RUNNING


def test_node_that_fails_its_health_check_stays_closed_until_it_passes(tmp_path):
    world = sleeping(tmp_path, has_health_check=True, retry_delay_s=300)
    world.machines["n1"].healthy = False
    job = world.submit()
    assert world.run(300) == ["n1: boot failed: its health check failed: sick"]
    assert world.jobs()[job].nodes == ("n2",) and world.node("n1").closed
    world.machines["n1"].healthy = True
    world.run(180)
    assert not world.node("n1").closed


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
