"""What the campaign has found, each in its shortest form."""

import pytest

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
        for skew_s in (-60, 0):
            world.skew_s = skew_s
            world.lose_store()
            world.rough_pass()
            assert world.machines["n1"].off_at and world.node("n1").closed


@pytest.mark.xfail(strict=True, reason="a limit that docs/safety.md states: the marks' times are all that is left")
def test_node_that_is_shutting_down_is_not_reopened_when_the_store_is_lost_and_only_the_scheduler_is_behind(tmp_path):
    with RoughWorld(tmp_path, ["n1"], idle_time_s=0).running() as world:
        world.jump(-24 * HOUR)
        world.skew_s = 24 * HOUR
        world.rough_pass()
        world.lose_store()
        world.rough_pass()
        assert world.node("n1").closed
