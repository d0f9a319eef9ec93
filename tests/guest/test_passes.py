"""Whole passes put the idle guest to sleep, and wake it for a job. Only the scheduler is simulated."""

import sys
import time

import pytest
from msgspec.structs import replace

from clues_engine.control import runner
from clues_engine.control.passes import run_pass
from clues_engine.lrms.simulated import Simulated
from clues_engine.model.cluster import Node, Partition, Snapshot
from clues_engine.model.job import Job, JobState, Request, Wait
from clues_engine.model.plan import Orders
from clues_engine.model.scheduler import SimulatedAccess
from clues_engine.model.state import Phase
from clues_engine.site import cache
from clues_engine.site.source import Source
from tests.guest import machine
from tests.guest.guest import NAME
from tests.guest.machine import WAKING_MAC, wait_for
from tests.guest.witness import Witness


class OneNodeSite:
    def __init__(self, guest, folder, **settings):
        self._guest = guest
        settings |= {"clues_idle_time": "10m", "clues_power_timeout": "2m", "clues_state_url": f"{folder}/state.db"}
        self._source = Source(inventories=(str(guest.inventory(**settings)),))
        access = SimulatedAccess(path=f"{folder}/scheduler.json")
        self._site = replace(cache.load_afresh(self._source).site, access=access)
        self._scheduler = Simulated(access.path)
        long_ago = time.time() - 3600
        node = Node(name=NAME, partitions=("batch",), last_busy_at=long_ago, daemon_started_at=long_ago)
        self._scheduler.write(Snapshot(nodes=(node,), partitions=(Partition(name="batch", nodes=(NAME,)),)))

    @property
    def node(self):
        return self._scheduler.read().nodes[0]

    def lose_sight_of_the_node(self):
        """For good, so that our own login is the only sign that it is back."""
        self._scheduler.write(replace(self._scheduler.read(), nodes=(replace(self.node, responding=False),)))

    def submit_job(self):
        request = Request(min_nodes=1, tasks=1, cpus=1)
        job = Job(id="1", state=JobState.PENDING, wait=Wait.TURN, submit_at=time.time(), request=request)
        self._scheduler.write(replace(self._scheduler.read(), jobs=(job,)))

    def run_pass(self):
        done = run_pass(self._site, Orders(), lambda work: runner.act(self._source, work))
        assert done.result.errors == ()
        return done


def by_packet(guest, card):
    return {
        "clues_power": "wol",
        "clues_mac": WAKING_MAC,
        "clues_wol_broadcast": "127.0.0.1",
        "clues_wol_port": card.port,
    }


def by_command(guest, card):
    program, folder = [sys.executable, machine.__file__], str(guest.machine.folder)
    return {
        "clues_power": "command",
        "clues_power_on_command": [*program, "on", folder],
        "clues_power_status_command": [*program, "status", folder],
    }


@pytest.mark.parametrize(
    ("method", "down", "waking"), [("suspend", "suspended", by_packet), ("hibernate", "off", by_command)]
)
def test_idle_guest_sleeps_and_is_opened_again_for_a_job(guest, card, tmp_path, timed, method, down, waking):
    site = OneNodeSite(guest, tmp_path, clues_sleep=method, **waking(guest, card))
    witness = Witness(guest)

    guest.assert_is_the_guest()
    assert NAME in site.run_pass().result.slept
    wait_for(lambda: guest.machine.status() == down, f"the guest to be {down}")
    site.lose_sight_of_the_node()
    wait_for(lambda: site.run_pass().outlook.plan.records[NAME].phase is Phase.ASLEEP, "a pass to find it asleep")
    assert (site.node.closed, guest.machine.status()) == (True, down)

    site.submit_job()
    with timed(f"{method} {waking.__name__.replace('_', ' ')}, from the job until the node is open"):
        assert NAME in site.run_pass().result.woken
        assert site.node.closed
        wait_for(lambda: NAME in site.run_pass().result.opened, "a pass to open it")

    assert (site.node.closed, guest.machine.status()) == (False, "running")
    witness.assert_carried_on()
