"""An operator's orders, on a simulated site."""

import pytest

from clues_engine.control import orders
from clues_engine.model.cluster import Condition
from clues_engine.model.plan import Orders
from clues_engine.model.state import Mode, Phase
from tests.builders import HOUR
from tests.world import World, on, sleeping


@pytest.mark.parametrize("order", ["pause", "disable"])
def test_operators_hold_takes_effect_on_a_pass_that_has_begun(world, order):
    holds = {
        "pause": lambda: orders.set_mode(world.store, Mode.PAUSED, "pause"),
        "disable": lambda: orders.set_disabled(world.store, list(world.machines), True),
    }
    world.before_call = on("query", holds[order])
    assert world.one_pass().result.slept == {}


def test_node_that_is_disabled_and_then_slept_is_seen_to_stop(world):
    world.one_pass(Orders(limit=frozenset()))
    orders.set_disabled(world.store, ["n1"], True)
    world.one_pass(Orders(sleep=frozenset({"n1"})))
    world.run(120)
    assert world.record("n1").phase is Phase.ASLEEP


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
