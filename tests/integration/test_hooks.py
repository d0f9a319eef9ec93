"""When each hook is called, in whole passes on a simulated site."""

import pytest
from msgspec.structs import replace

from clues_engine.control.work import Outcome
from clues_engine.model.cluster import Condition
from clues_engine.model.hook import Hook
from clues_engine.model.plan import Orders
from clues_engine.model.reasons import Reason
from tests.world import METHODS, Killed, World, kill

EVERY = frozenset(Hook)


def heard(world):
    calls, world.calls = [call for call in world.calls if call[0] not in ("query", "meter")], []
    return calls


def test_a_sleep_and_a_wake_call_the_hooks_in_order_with_the_originals_arguments(tmp_path):
    world = World(tmp_path, ["n1"], hooks=EVERY)
    assert world.run(60) == []
    assert heard(world) == [
        ("pre_poweroff", "n1"),
        ("off", "n1"),
        ("post_poweroff", "n1", "1", "n1"),
        ("poweredoff", "n1"),
    ]
    world.submit(time_limit_s=45)
    assert world.run(240) == []
    assert heard(world) == [
        ("pre_poweron", "n1"),
        ("on", "n1"),
        ("post_poweron", "n1", "1", "n1"),
        ("poweredon", "n1"),
        ("used", "n1"),
        ("idle", "n1"),
    ]


@pytest.mark.parametrize("method", ["bmc", "wol"])
def test_failing_pre_sleep_hook_keeps_the_node_awake_and_open(tmp_path, method):
    world = World(tmp_path, ["n1", "n2"], hooks=EVERY, **METHODS[method])
    veto = Outcome(ok=False, message="a backup is running", exit_code=3)
    world.in_hook = lambda call: veto if (call.hook, call.host) == (Hook.PRE_POWEROFF, "n1") else None
    (error,) = world.run(30)
    assert "n1" in error and "a backup is running" in error
    assert world.powered() == {"n1"} and not world.node("n1").closed
    assert ("post_poweroff", "n1", "0", "None") in world.calls
    assert world.one_pass().outlook.plan.fates["n1"].reason is Reason.BACKING_OFF


def test_pre_sleep_hook_runs_on_a_closed_node_which_is_looked_at_again_afterwards(tmp_path):
    world, closed = World(tmp_path, ["n1"], hooks=frozenset([Hook.PRE_POWEROFF])), []

    def someone_opens_it(_):
        closed.append(world.node("n1").closed)
        world.change("n1", closed=False, ours=False)

    world.in_hook = someone_opens_it
    world.run(30)
    assert closed == [True] and world.powered() == {"n1"}


def test_failing_pre_wake_hook_is_reported_and_the_node_is_woken_all_the_same(tmp_path):
    world = World(tmp_path, ["n1"], hooks=frozenset([Hook.PRE_POWERON]))
    world.run(60)
    world.in_hook = lambda _: Outcome(ok=False, message="no cooling")
    world.submit()
    assert "no cooling" in world.run(30)[0] and world.powered() == {"n1"}


def test_failures_and_other_peoples_doings_call_their_hooks(tmp_path):
    hooks = EVERY - {Hook.PRE_POWERON, Hook.PRE_POWEROFF, Hook.POST_POWEROFF, Hook.POWEREDOFF}
    awake = {name: {"idle_time_s": 1e9} for name in ("dies", "odd")}
    world = World(tmp_path, ["deaf", "stubborn", "dies", "odd"], hooks=hooks, hosts=awake, stop_timeout_s=60)
    world.machines["stubborn"].obeys = False
    world.run(60)
    world.machines["deaf"].bmc, world.machines["dies"].on = "deaf", False
    world.change("odd", condition=Condition.UNRECOGNISED)
    world.submit(required_nodes=("deaf",))
    world.run(200, every=50)
    world.machines["dies"].on = True
    world.wait(0)
    world.run(30)
    assert set(world.calls) >= {
        ("post_poweron", "deaf", "0", "None"),
        ("offerr", "deaf", "1"),
        ("onerr", "stubborn", "1"),
        ("unknown", "odd"),
        ("unexpected_poweroff", "dies"),
        ("unexpected_poweron", "dies"),
    }


def test_call_outlasts_a_pass_that_is_limited_to_other_hosts_or_killed(tmp_path):
    world = World(tmp_path, ["n1", "n2"], hooks=frozenset([Hook.USED]), idle_time_s=1e9)
    world.one_pass()
    world.submit(required_nodes=("n1",))
    world.one_pass(Orders(limit=frozenset(["n2"])))
    assert heard(world) == []
    world.in_hook = lambda _: kill()
    with pytest.raises(Killed):
        world.one_pass()
    world.in_hook, world.calls = lambda _: None, []
    world.run(60)
    assert heard(world) == [("used", "n1")]


def test_dry_run_calls_no_hook(tmp_path):
    world = World(tmp_path, ["n1"], hooks=EVERY, dry_run=True)
    world.one_pass()
    world.submit()
    world.one_pass()
    world.site = replace(world.site, hosts=(replace(world.site.hosts[0], dry_run=False),))
    world.one_pass()
    assert heard(world) == []
