"""Native mode and workstations under random faults. CLUES_FAULT_SEEDS makes it longer."""

import os
import random
from contextlib import suppress

import pytest

from clues_engine.control import orders
from clues_engine.model.lending import Lending
from clues_engine.model.state import Phase
from clues_engine.site.values import windows
from tests.builders import HOUR, NOW
from tests.native_world import NativeWorld
from tests.world import METHODS, WOL, Killed, World, kill, on

SEEDS = int(os.environ.get("CLUES_FAULT_SEEDS", 1))


def disturb(world, chance, kinds):
    name = chance.choice(list(world.machines))
    machine = world.machines[name]
    match kind if (kind := chance.randrange(14)) < kinds else None:
        case 0 | 1 | 2:
            world.submit(min_nodes=chance.choice([1, 1, 2, 3]), time_limit_s=chance.choice([20, 200]))
        case 3:
            machine.bmc = chance.choice(["dead", "mute", "deaf", "fine", "fine"])
        case 4:
            setattr(machine, chance.choice(["boots", "obeys", "healthy"]), chance.random() < 0.5)
        case 5:
            setattr(
                world, chance.choice(["before_call", "after_call"]), on(chance.choice(["on", "off", "query"]), kill)
            )
        case 6 if chance.random() < 0.3:
            world.lose_store()


def step(world, chance):
    with suppress(Killed):
        world.one_pass()
    world.before_call = world.after_call = on(None, None)
    world.wait(chance.choice([1, 5, 30, 60, 120]))
    assert not world.lost_jobs


def settle(world):
    """The administrator mends what was broken, and unplugs what hangs."""
    world.before_call = world.after_call = on(None, None)
    world.one_pass()
    for machine in world.machines.values():
        machine.bmc, machine.boots, machine.obeys, machine.healthy = "fine", True, True, True
        machine.on = machine.on and machine.up_at is not None
    for _ in range(2):
        orders.forget_failures(world.store, list(world.machines))
        world.resume()
        world.run(900, every=60)
    for _ in range(40):
        if not world.jobs() and not world.powered():
            break
        world.run(600, every=60)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_in_native_mode_too_no_job_is_lost_and_every_job_runs_once_faults_stop(tmp_path, seed):
    chance = random.Random(seed)
    hosts = {
        f"n{number}": dict(chance.choice([{}, {"hard_off": True}, {"stops_itself": True}, WOL]))
        for number in range(1, 5)
    }
    world = NativeWorld(tmp_path, list(hosts), hosts=hosts, idle_time_s=chance.choice([0, 60]))
    for _ in range(120):
        step(world, chance)
        disturb(world, chance, kinds=6)
    settle(world)
    assert not world.lost_jobs and not world.jobs()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_workstation_is_never_opened_without_its_guard_nor_stopped_under_its_owner(tmp_path, seed):
    chance, ends_at = random.Random(seed), NOW + HOUR
    lending = Lending(
        timezone="UTC", weekly=windows("08:10-09:00"), close_ahead_s=600, owner_idle_s=120, sleeps_after=seed % 2
    )
    hosts = {f"n{number}": dict(METHODS[chance.choice(["wol", "suspend", "hibernate"])]) for number in range(1, 5)}
    world = World(tmp_path, list(hosts), hosts=hosts, lending=lending, idle_time_s=60, boot_timeout_s=200)
    while world.now < ends_at + 900:
        closed, began_at = {name for name in hosts if world.node(name).closed}, world.now
        in_use = {name for name, machine in world.machines.items() if machine.owner}
        step(world, chance)
        for name, machine in world.machines.items():
            assert name not in in_use or machine.is_up(world.now)
            if name in closed and not world.node(name).closed:
                assert machine.guarded_until == ends_at and began_at < ends_at - 600 and name not in in_use
            if chance.random() < 0.05 and machine.is_up(world.now):
                machine.owner = None if machine.owner else "ana is using it"
        disturb(world, chance, kinds=7)
    world.before_call = world.after_call = on(None, None)
    world.run(120)
    assert all(world.node(name).closed and world.record(name).phase is not Phase.AWAKE for name in hosts)
