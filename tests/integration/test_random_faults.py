"""Seeded runs of whole passes under random faults. CLUES_FAULT_SEEDS makes the campaign longer."""

import os
import random
from contextlib import suppress

import pytest

from clues_engine.control import orders
from tests.world import METHODS, Killed, World, kill, on


def disturb(world, chance, taken):
    name = chance.choice(list(world.machines))
    machine = world.machines[name]
    match chance.randrange(14):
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
            world.store.path.unlink()
        case 8 if chance.random() < 0.3:
            for each in world.machines:  # the scheduler restarts
                if world.node(each).closed:
                    world.change(each, responding=True, daemon_started_at=None)
        case 7 if not taken:
            world.change(name, closed=True, ours=False, reason="repair")
            taken[name] = len(world.calls)


@pytest.mark.parametrize("seed", range(int(os.environ.get("CLUES_FAULT_SEEDS", 8))))
def test_no_job_is_lost_and_the_cluster_settles_once_faults_stop(tmp_path, seed):
    chance, taken = random.Random(seed), {}
    hosts = {f"n{number}": dict(chance.choice(list(METHODS.values()))) for number in range(1, 6)}
    for fields in hosts.values():
        fields["hard_off"] = fields.get("reads_power", True) and chance.random() < 0.5
    world = World(
        tmp_path, list(hosts), hosts=hosts, idle_time_s=chance.choice([0, 60]), max_booting=2, boot_timeout_s=200
    )
    for _ in range(150):
        with suppress(Killed):
            world.one_pass()
        world.before_call = world.after_call = on(None, None)
        world.wait(chance.choice([1, 5, 30, 60, 120]))
        disturb(world, chance, taken)
        assert not world.lost_jobs

    # The administrator mends what was broken, and unplugs what hangs.
    world.before_call = world.after_call = on(None, None)
    world.one_pass()
    for machine in world.machines.values():
        machine.bmc, machine.boots, machine.obeys, machine.healthy = "fine", True, True, True
        machine.on = machine.on and machine.up_at is not None
    for _ in range(2):
        orders.forget_failures(world.store, list(hosts))
        world.resume()
        world.run(900, every=60)
    for _ in range(40):
        if not world.jobs() and world.powered() <= taken.keys():
            break
        world.run(600, every=60)
    assert not world.lost_jobs and not world.jobs() and world.powered() <= taken.keys()
    for name, calls_before in taken.items():
        assert world.node(name).reason == "repair"
        assert not [call for call in world.calls[calls_before:] if call[1] == name]
