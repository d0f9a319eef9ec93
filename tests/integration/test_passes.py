"""Whole passes, with a real store, on a simulated site."""

import os

import pytest
from msgspec.structs import replace

from clues_engine.model.cluster import Condition
from clues_engine.model.state import Phase
from tests.world import BOOT_S, METHODS, Killed, World, kill, on, sleeping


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


def test_node_whose_bmc_is_dead_is_never_closed(world):
    world.machines["n1"].bmc = "dead"
    result = world.one_pass().result
    assert (result.slept.keys(), result.exit_code) == ({"n2", "n3"}, 1)
    assert events(world, "n1") == ["sleep_refused"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("lose_store", [False, True])
def test_restarted_scheduler_that_takes_every_node_for_alive_gets_none_opened(tmp_path, method, lose_store):
    world = sleeping(tmp_path, ["n1"], **METHODS[method])
    world.run(600, every=300)
    world.change("n1", responding=True, daemon_started_at=None)
    if lose_store:
        world.lose_store()
    assert world.one_pass().result.opened == {}
    world.submit()
    assert world.run(600) == [] and not world.jobs() and not world.lost_jobs


def test_sleeping_node_that_is_asked_to_reboot_is_still_woken(tmp_path):
    world = sleeping(tmp_path, ["n1"])
    world.change("n1", condition=Condition.REBOOTING)
    world.submit()
    assert world.one_pass().result.woken.keys() == {"n1"}


def test_resumed_node_is_not_opened_on_the_strength_of_an_old_login(tmp_path):
    world = sleeping(tmp_path, ["n1"], **METHODS["suspend"])
    world.store.save(token := world.store.acquire(os.getpid()), {"n1": replace(world.record("n1"), phase=Phase.READY)})
    world.store.release(token)
    assert world.one_pass().result.opened == {} and world.record("n1").phase is Phase.FAILED


def test_node_that_is_switched_on_by_hand_is_opened(tmp_path):
    world = sleeping(tmp_path)
    world.switch(world.site.hosts[:1], "on")
    world.run(BOOT_S + 60)
    assert not world.node("n1").closed


def test_wide_jobs_nodes_are_opened_together_after_their_checks(tmp_path):
    world = sleeping(tmp_path, has_health_check=True, max_booting=2)
    world.submit(min_nodes=3)
    opened = []
    for _ in range(12):
        opened.append(len(world.one_pass().result.opened))
        world.wait(30)
    assert [count for count in opened if count] == [3]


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
        world.lose_store()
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


def test_daemon_that_restarts_just_before_the_shutdown_is_no_proof_of_a_boot(world):
    def restart():
        world.machines["n1"].daemon_started_at = world.now
        world.wait(0)

    world.before_call = on("off", restart)
    world.run(90)
    assert world.node("n1").closed and not world.machines["n1"].on
