"""A VM's state, the hosts that it holds, and what it asks for."""

import re
from math import ceil
from typing import NamedTuple

from clues_engine.lrms.opennebula.hosts import Device
from clues_engine.lrms.opennebula.listings import Item
from clues_engine.model.job import JobState, Wait


class State(NamedTuple):
    name: str
    job: JobState
    holds_host: bool = False
    wait: Wait | None = None


_STATES = (
    State("INIT", JobState.PENDING, wait=Wait.DEPENDENCY),
    State("PENDING", JobState.PENDING, wait=Wait.TURN),
    State("HOLD", JobState.PENDING, wait=Wait.HELD),
    State("ACTIVE", JobState.RUNNING, holds_host=True),
    State("STOPPED", JobState.SUSPENDED),
    # This and POWEROFF are resumed on their host, without the scheduler and so without waiting for a boot.
    State("SUSPENDED", JobState.SUSPENDED, holds_host=True),
    State("DONE", JobState.COMPLETED),
    State("FAILED", JobState.FAILED),
    State("POWEROFF", JobState.SUSPENDED, holds_host=True),
    State("UNDEPLOYED", JobState.SUSPENDED),
    State("CLONING", JobState.PENDING, wait=Wait.DEPENDENCY),
    State("CLONING_FAILURE", JobState.FAILED),
)
# Each LCM_STATE of a migration, failed or not. The host that it leaves may still have the VM's disks or memory.
_MIGRATING = frozenset(map(str, (4, 7, 8, 35, 37, 38, 43, 44, 45, 46, 60, 61)))
_AMOUNT = re.compile(r"[0-9]{1,12}(\.[0-9]*)?|\.[0-9]+")


class Needs(NamedTuple):
    cpu: int  # in hundredths
    memory_mb: int
    requirements: tuple[str, ...] = ()
    devices: tuple[Device, ...] = ()


def state_of(vm: Item) -> State:
    code = vm.number("STATE")
    return _STATES[code] if 0 <= code < len(_STATES) else State(f"state {code}", JobState.UNKNOWN, holds_host=True)


def _records(vm: Item) -> list[Item]:
    records = [Item(each, vm.output) for each in vm.all("HISTORY_RECORDS", "HISTORY")]
    return sorted(records, key=lambda each: _amount(each.text("SEQ"))) if records[1:] else records


def _is_migrating(vm: Item) -> bool:
    return vm.text("LCM_STATE") in _MIGRATING


def places(vm: Item) -> list[tuple[str, str]]:
    """The ID and the name of its last host and, in a migration, of the one before."""
    return [(each.text("HID"), each.text("HOSTNAME")) for each in _records(vm)[-2 if _is_migrating(vm) else -1 :]]


def hides_a_host(vm: Item) -> bool:
    """A pool shows only where a migrating VM is going."""
    return _is_migrating(vm) and len(records := _records(vm)) == 1 and records[0].text("SEQ") != "0"


def is_to_move(vm: Item) -> bool:
    """After `onevm resched` or `onehost flush`, the scheduler looks for another host."""
    return vm.text("RESCHED") == "1" and (vm.text("STATE") == "8" or vm.text("LCM_STATE") in ("3", "16"))


def was_refused(vm: Item) -> bool:
    return bool(vm.text("USER_TEMPLATE", "SCHED_MESSAGE"))


def needs_of(vm: Item, *, waits: bool) -> Needs:
    cpu, memory_mb = int(_amount(vm.text("TEMPLATE", "CPU")) * 100 + 1e-6), ceil(_amount(vm.text("TEMPLATE", "MEMORY")))
    if not waits:
        return Needs(cpu, memory_mb)
    own = vm.text("USER_TEMPLATE", "SCHED_REQUIREMENTS") or vm.text("TEMPLATE", "REQUIREMENTS")
    requirements = tuple(filter(None, (vm.text("TEMPLATE", "AUTOMATIC_REQUIREMENTS"), own)))
    devices = tuple(sorted(Device.of(Item(each, vm.output)) for each in vm.all("TEMPLATE", "PCI")))
    return Needs(cpu, memory_mb, requirements, devices)


def _amount(text: str) -> float:
    """The scheduler too takes what it cannot read for 0, and one user's template must not hide the pool."""
    return float(match[0]) if (match := _AMOUNT.match(text)) else 0
