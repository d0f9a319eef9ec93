"""What Slurm's SuspendProgram and ResumeProgram do. They only make it prompt: any pass would do the same."""

import os
import tempfile
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

from clues_engine.control.orders import when_free
from clues_engine.control.passes import Pass, carry_through, run_pass
from clues_engine.control.work import Journal, Work
from clues_engine.model.errors import SchedulerError
from clues_engine.model.nodeset import fold
from clues_engine.model.plan import Actions, Orders
from clues_engine.model.site import Host, Power, Site
from clues_engine.model.state import Phase
from clues_engine.power.lifecycle import Event
from clues_engine.power.native import BY_SLURM
from clues_engine.store.database import StoreError
from clues_engine.store.store import Store

Act = Callable[[Work], None]

_LEASE_WAIT_S = 15
_ATTEMPTS = 3
_POLL_S = 2


def suspend(site: Site, names: frozenset[str], act: Act) -> list[str]:
    """Run passes for these nodes until each is off, or has failed. Returns the errors."""
    hosts = [host for host in site.hosts if host.name in names]
    errors = [f"{host.name}: {refusal}" for host in hosts if (refusal := _cannot_stop(host))]
    hosts = [host for host in hosts if not _cannot_stop(host)]

    def is_under_way(host: Host, done: Pass) -> bool:
        record = done.outlook.plan.records.get(host.name)
        if record is None or record.phase is not Phase.STOPPING:
            return False
        if record.answered_at is None and host.name not in done.outlook.plan.actions.stop_again:
            errors.append(f"{host.name}: it is not stopped, as it may not be: see `clues why {host.name}`")
            return False
        return host.reads_power or record.answered_at is None

    return _follow(site, hosts, act, is_under_way) + errors


def _cannot_stop(host: Host) -> str | None:
    if not host.is_native:
        return "its clues_slurm_mode is drain, so it is not stopped"
    return "clues_dry_run is on, so it is not stopped" if host.dry_run else None


def resume(site: Site, names: frozenset[str], act: Act) -> list[str]:
    """Switch these nodes on, whatever else is wrong or paused: a job already counts on them. Returns the errors."""
    hosts = [host for host in site.hosts if host.name in names]
    able = [host for host in hosts if (host.reads_power or host.power is Power.WOL) and not host.problem]
    unable = {host.name for host in hosts} - {host.name for host in able}
    errors = [f"{fold(unable)}: its power settings give no safe way to switch it on"] if unable else []
    left = able
    for attempt in range(1, _ATTEMPTS + 1):
        if left:
            failed, complaints = _switch_on(site, left, act)
            left = [host for host in left if host.name in failed]
            errors += complaints if attempt == _ATTEMPTS or not left else ()

    def is_under_way(host: Host, done: Pass) -> bool:
        record = done.outlook.plan.records.get(host.name)
        return record is not None and record.phase is Phase.STOPPING

    # This times the jobs' wait, and sees to any node that is to reboot, or was still shutting down.
    with suppress(SchedulerError, StoreError):
        errors += _follow(site, [host for host in able if host.is_native and not host.dry_run], act, is_under_way)
    return errors


def _switch_on(site: Site, hosts: Collection[Host], act: Act) -> tuple[frozenset[str], tuple[str, ...]]:
    with tempfile.TemporaryDirectory(prefix="clues-") as folder:
        try:
            work = _begin_boots(site, Store.create(site.settings.state_url), hosts)
        except StoreError:
            # Power-on does no harm twice, and a later pass records it from what Slurm shows.
            work = _begin_boots(site, Store.create(f"sqlite:///{folder}/scratch.db"), hosts)
        result = carry_through(work, act)
    return result.failed, result.errors


def _begin_boots(site: Site, store: Store, hosts: Collection[Host]) -> Work:
    work = Work(
        token=when_free(lambda: store.acquire(os.getpid()), _LEASE_WAIT_S),
        state_url=store.url,
        managers=site.managers,
        settings=site.settings,
        hosts={host.name: host for host in hosts},
        hostnames={},
        actions=Actions(wake_again={host.name: BY_SLURM for host in hosts}),
    )
    journal = Journal(work)
    with journal.writing():
        for host in hosts:
            if host.is_native and journal[host.name].phase in (Phase.ASLEEP, Phase.FAILED):
                journal.move(host.name, Event.WAKE, cause=BY_SLURM)
    return work


def _follow(site: Site, hosts: list[Host], act: Act, is_under_way: Callable[[Host, Pass], bool]) -> list[str]:
    errors: dict[str, None] = {}
    deadline = time.monotonic() + max((host.stop_timeout_s for host in hosts), default=0) + _POLL_S
    while hosts:
        started = time.monotonic()
        done = when_free(partial(run_pass, site, Orders(limit=frozenset(host.name for host in hosts)), act))
        errors |= dict.fromkeys(done.result.errors)
        hosts = [host for host in hosts if is_under_way(host, done)] if started < deadline else []
        if hosts:
            # Slurm may be waiting for the lease, to wake a node.
            time.sleep(max(_POLL_S, time.monotonic() - started))
    return list(errors)
