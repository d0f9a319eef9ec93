"""Carrying out an errand, and keeping its history. This runs inside Ansible, which knows how to log in."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from clues_engine.control.errands import images
from clues_engine.control.errands.links import Links, Login
from clues_engine.control.errands.migration import migrate
from clues_engine.control.errands.release import Releasing
from clues_engine.control.errands.saving import dispatcher_for
from clues_engine.control.work import Work
from clues_engine.model.errand import Calibration, Handover, JobEnd, Listing, Migration, Release
from clues_engine.model.errors import CluesError
from clues_engine.model.state import Entry
from clues_engine.store.store import Store

_PRUNE_S = 60


def carry_out(work: Work, login: Login) -> Any:
    with Links(login) as links:
        match errand := work.errand:
            case Release():
                done = Releasing(work, errand.deadlines, links, dispatcher_for(work)).run()
                _record(work, done, "release")
                _prune(work, done, links)
            case Migration():
                done = migrate(work, errand, links, dispatcher_for(work))
                _record(work, done, "migrate")
            case Calibration():
                return images.calibrate(work, errand, links)
            case Listing():
                return images.look_after(work, errand, links)
    return msgspec.to_builtins(done)


def _record(work: Work, done: Handover, cause: str) -> None:
    """The caller is told in any case, so a store that fails must not hide the result."""
    with suppress(CluesError):
        if store := Store.find(work.state_url):
            store.add_history(_entries(done, cause, time.time()))


def _entries(done: Handover, cause: str, now: float) -> Iterator[Entry]:
    for job in done.jobs:
        told = f"{job.saved_cpu_s:.0f} CPU s in {job.size_mb:.0f} MB" if job.outcome is JobEnd.SAVED else job.reason
        for name in job.hosts:
            yield Entry(
                at=now,
                node=name,
                event=f"job_{job.outcome}",
                cause=cause,
                output=f"job {job.id}: {told}".removesuffix(": "),
            )
    for name, host in done.hosts.items():
        yield from (
            Entry(at=now, node=name, event="guard", cause="it acted by itself", output=note) for note in host.notes
        )
        yield Entry(at=now, node=name, event="free", cause=cause, ok=not host.error, output=host.error)


def _prune(work: Work, done: Handover, links: Links) -> None:
    """Images of finished jobs go once a day this way. A failure waits for the next release."""
    able = [name for name, host in done.hosts.items() if not host.error and work.hosts[name].keeps_images]
    if able:
        with suppress(CluesError):
            links.ask(able[:1], "answer", _PRUNE_S, **images.prune_request(work))
