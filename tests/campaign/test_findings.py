"""What the campaign has found, each in its shortest form."""

import pytest

from clues_engine.model.plan import Orders
from tests.builders import HOUR
from tests.campaign.rough_world import RoughWorld
from tests.world import BOOT_S, METHODS


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("jump_s", "loses_store"), [(HOUR, False), (HOUR, True), (-24 * HOUR, True)])
@pytest.mark.parametrize("ours_alone", [False, True])
def test_node_that_is_shutting_down_is_not_reopened_when_the_clock_jumps(
    tmp_path, method, jump_s, loses_store, ours_alone
):
    with RoughWorld(tmp_path, ["n1"], idle_time_s=0, **METHODS[method]).running() as world:
        world.rough_pass()
        assert world.machines["n1"].off_at
        if ours_alone:
            world.skew_s = jump_s
        else:
            world.jump(jump_s)
        if loses_store:
            world.lose_store()
        for _ in range(3):
            world.wait(6)
            world.rough_pass()
            assert world.node("n1").closed


def test_node_that_booted_and_is_stopped_again_is_not_reopened_when_the_store_is_lost(tmp_path):
    with RoughWorld(tmp_path, ["n1"], idle_time_s=0).running() as world:
        world.rough_pass()
        world.wait(400)
        world.press_power_button("n1")
        world.wait(BOOT_S)
        # A controller whose clock is behind cannot believe that boot, and stops the node once more.
        world.skew_s = -60
        world.lose_store()
        world.rough_pass()
        world.wait(61)
        world.rough_pass()
        world.skew_s = 0
        world.lose_store()
        world.rough_pass()
        assert world.machines["n1"].off_at and world.node("n1").closed


def test_node_that_is_shutting_down_is_not_reopened_when_the_store_is_lost_and_only_the_scheduler_is_behind(tmp_path):
    with RoughWorld(tmp_path, ["n1"], idle_time_s=0).running() as world:
        world.jump(-24 * HOUR)
        world.skew_s = 24 * HOUR
        world.rough_pass()
        world.lose_store()
        world.rough_pass()
        assert world.node("n1").closed


@pytest.mark.parametrize("method", METHODS)
def test_late_call_of_a_pass_whose_store_was_lost_opens_no_node_that_another_has_stopped(tmp_path, method):
    overtaken = 0
    for step in range(20):
        with RoughWorld(tmp_path, ["n1"], idle_time_s=0, **METHODS[method]).running() as world:
            world.rough_pass()
            world.wait(400)
            world.rough_pass()
            world.rough_pass(Orders(wake=frozenset(["n1"])))
            world.wait(BOOT_S)
            before = world.passes
            world.interrupt(step, world.overtake)
            world.rough_pass()
            overtaken += world.passes > before + 1
            assert world.node("n1").closed or not world.machines["n1"].off_at
            assert not world.harm
    assert 5 < overtaken < 20
