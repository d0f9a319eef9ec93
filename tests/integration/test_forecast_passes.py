"""The forecast policy and the cycle limit in whole passes, with a real store."""

import pytest

from clues_engine.model.reasons import Reason
from clues_engine.power.forecast.storage import read_pages
from tests.builders import HOUR
from tests.support import slow
from tests.world import World

FORECAST = {"policy": "forecast", "delay_budget_s": 200, "pool": "all"}


def price(world):
    return read_pages(world.store.learned()["all"])[0].price


def test_new_site_behaves_as_a_timeout_and_says_so(tmp_path):
    world = World(tmp_path, **FORECAST)
    world.change("n1", last_busy_at=world.now - 60)
    plan = world.one_pass().outlook.plan
    assert plan.sleep == ("n2", "n3")
    assert "still learning, so nodes sleep after 30m" in str(plan.fates["n1"])


def test_boot_delay_is_measured_from_submission_to_start(tmp_path):
    world = World(tmp_path, **FORECAST)
    world.run(180)
    submitted, job = world.now, world.submit()
    world.run(240)
    assert (price(world).delays, price(world).delay_s) == (1, pytest.approx(world.jobs()[job].start_at - submitted))
    world.run(300)
    world.submit()
    world.run(60)
    assert (price(world).delays, price(world).delay_s) == (2, pytest.approx(90))


def test_dry_run_learns_from_jobs_and_leaves_the_price_alone(tmp_path):
    world = World(tmp_path, dry_run=True, **FORECAST)
    world.run(60)
    world.submit()
    world.run(60)
    assert (price(world).jobs, price(world).correction()) == (1, 1)


@slow
def test_it_learns_across_passes_that_a_job_follows_each_job(tmp_path):
    world = World(tmp_path, **FORECAST | {"delay_budget_s": 60})
    for _ in range(12):
        for _ in range(2):
            job = world.submit(time_limit_s=600)
            while job in world.jobs():
                world.run(60, every=60)
            fates = world.one_pass().outlook.plan.fates.values()
            world.wait(60)
        world.run(HOUR // 2, every=120)
    assert any("the forecast finds" in str(fate) for fate in fates)
    assert len(world.powered()) < 3 and not world.lost_jobs


def test_node_that_has_had_its_cycles_for_the_day_stays_awake_until_they_age(tmp_path):
    world = World(tmp_path, ["n1"], idle_time_s=0, max_cycles_per_day=2)
    for _ in range(2):
        world.run(180)
        world.submit(time_limit_s=60)
        world.run(300)
    assert world.one_pass().outlook.plan.fates["n1"].reason is Reason.CYCLE_LIMIT
    world.wait(24 * HOUR)
    assert world.one_pass().result.slept


def test_jobs_wake_the_least_cycled_of_equal_nodes(tmp_path):
    world = World(tmp_path, idle_time_s=0, max_cycles_per_day=9)
    for width in (1, 1, 2, 2):
        world.run(180)
        world.submit(min_nodes=width, time_limit_s=30)
        world.run(180)
    assert world.store.boots_since(0) == {"n1": 2, "n2": 2, "n3": 2}
