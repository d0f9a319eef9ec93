"""What passes record for reports."""

import pytest
from msgspec.structs import replace

from clues_engine.control.work import Outcome
from clues_engine.model.ledger import PERIOD_S
from tests.builders import HOUR, NOW
from tests.world import World, sleeping

STATES = ("busy_s", "idle_s", "booting_s", "stopping_s", "off_s", "other_s")


def total(world, column):
    return sum(getattr(use, column) for use in world.store.ledger.uses(0, world.now + PERIOD_S))


def test_every_node_second_between_passes_is_counted_once_in_its_state(tmp_path):
    world = sleeping(tmp_path, idle_time_s=120)
    world.change("n3", ours=False, reason="PSU swap")
    job = world.submit(time_limit_s=600)
    world.run(1200)
    assert total(world, "seconds") == pytest.approx(1350, abs=1)
    assert sum(total(world, state) for state in STATES) == pytest.approx(3 * 1350, abs=3)
    assert [total(world, name) for name in ("busy_s", "work_s", "other_s")] == pytest.approx([600, 600, 1200], abs=31)
    assert total(world, "jobs") == 1
    assert [(each.job, each.delay_s) for each in world.store.ledger.delays(0, world.now)] == [(job, 90)]
    assert {use.at for use in world.store.ledger.uses(0, world.now)} == {NOW, NOW + PERIOD_S}


def test_job_that_runs_between_two_passes_is_counted(tmp_path):
    world = World(tmp_path, idle_time_s=9 * HOUR)
    world.run(60)
    world.submit(time_limit_s=5)
    world.wait(20)
    world.run(90)
    assert total(world, "jobs") == 1 and world.store.ledger.delays(0, world.now) == []


def test_long_silence_is_not_counted(tmp_path):
    world = World(tmp_path, idle_time_s=9 * HOUR)
    world.run(60)
    world.wait(2 * HOUR)
    world.run(60)
    assert total(world, "seconds") == pytest.approx(60, abs=1)


def metered(world):
    switch = world._switch
    world._switch = lambda host, command: (
        Outcome(ok=host.name != "n3", powered=world.machines[host.name].on, watts=200 if host.name != "n3" else None)
        if command == "meter"
        else switch(host, command)
    )
    world.change("n3", last_busy_at=world.now - 100)
    world.submit(required_nodes=("n2",), time_limit_s=HOUR)
    return world.run(600)


def test_watts_are_read_once_beside_other_work_and_a_bmc_without_them_is_no_failure(tmp_path):
    world = World(tmp_path)
    assert metered(world) == []
    assert sorted(name for command, name in world.calls if command == "meter") == ["n2", "n3"]
    assert [(each.node, each.load, each.watts) for each in world.store.ledger.readings(0, world.now)] == [
        ("n2", 1, 200)
    ]


def test_watts_are_not_read_where_the_site_says_so(tmp_path):
    world = World(tmp_path)
    world.site = replace(world.site, settings=replace(world.site.settings, read_watts=False))
    metered(world)
    assert "meter" not in {command for command, _ in world.calls}
