"""The site's batch systems, and the jobs in them."""

import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module

from clues_engine.model.errors import CluesError, InputError, SchedulerError
from clues_engine.model.sharing import Directory
from clues_engine.sharing.batch.manager import Manager
from clues_engine.sharing.batch.results import BatchJob
from clues_engine.store.files import user_name

_CLASSES = {"slurm": "Slurm", "sge": "GridEngine", "pbspro": "PbsPro", "torque": "Torque", "lsf": "Lsf"}
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 10
_IDS_AT_ONCE = 2000


class Systems:
    def __init__(self, directory: Directory, only: str | None, on_note: Callable[[str], None]) -> None:
        names = [name for name in directory.managers if name in _CLASSES]
        if not names:
            raise InputError(f"the site has no batch system that takes jobs from here: {', '.join(_CLASSES)}")
        if only is not None and only not in names:
            raise InputError(f"the site has no batch system called {only}; it has {', '.join(names)}")
        self._has_several, self._on_note = len(names) > 1, on_note
        self.managers: dict[str, Manager] = {
            name: getattr(import_module(f"{__package__}.{name}"), _CLASSES[name])(name, directory.managers[name])
            for name in ([only] if only else names)
        }

    def public_id(self, manager: Manager, job_id: str) -> str:
        return f"{manager.name}:{job_id}" if self._has_several else job_id

    def owners(self, ids: str | Iterable[str]) -> dict[Manager, list[str]]:
        """Each id in its manager's own form. A number alone could name two jobs where there are two managers."""
        found: dict[Manager, dict[str, None]] = {}
        for text in [ids] if isinstance(ids, str) else map(str, ids):
            name, _, job_id = text.rpartition(":")
            if not name and len(self.managers) > 1:
                raise InputError(f"say whose job {text} is: {' or '.join(f'{each}:{text}' for each in self.managers)}")
            manager = self.managers.get(name or next(iter(self.managers)))
            if not manager or not re.fullmatch(manager.ID, job_id, re.ASCII):
                titles = " or ".join(each.title for each in self.managers.values())
                raise InputError(f"{text!r} is not the id of a job of {titles}")
            found.setdefault(manager, {})[job_id] = None
        return {manager: list(each) for manager, each in found.items()}

    def _unfinished(self, *, all_users: bool) -> list[BatchJob]:
        user = None if all_users else user_name(os.geteuid())
        return [
            self._public(manager, job)
            for manager in self.managers.values()
            for job in sorted(manager.unfinished(user), key=lambda job: (len(_number(job.id)), job.id))
            if not job.has_ended and user in (None, job.user)
        ]

    def jobs(self, ids: str | Iterable[str] | None, *, all_users: bool, wait: bool) -> list[BatchJob]:
        if ids is None and wait:
            raise InputError("name the jobs to wait for")
        if ids is None:
            return self._unfinished(all_users=all_users)
        look = self._await if wait else found_by
        return [self._public(manager, job) for manager, own in self.owners(ids).items() for job in look(manager, own)]

    def _await(self, manager: Manager, ids: Sequence[str]) -> list[BatchJob]:
        """An end is kept once it is seen, since the manager may forget it while other jobs run."""
        ended: dict[str, list[BatchJob]] = {}
        seen_at, pause_s = dict.fromkeys(ids, time.monotonic()), FIRST_PAUSE_S
        tell = cache(self._on_note)  # each thing once
        while True:
            try:
                found = _by_id(manager, [each for each in ids if each not in ended])
            except SchedulerError as error:
                if pause_s == FIRST_PAUSE_S:
                    raise
                found = {}
                tell(f"still waiting, though {manager.title} does not answer: {error}")
            for job_id, jobs in found.items():
                if jobs[0].state == "held" and jobs[0].reason:
                    tell(f"job {job_id} is held: {jobs[0].reason}")
                if jobs[0].state != "unknown":
                    seen_at[job_id] = time.monotonic()
                elif time.monotonic() - seen_at[job_id] >= manager.LAG_S:
                    ended[job_id] = jobs
                if all(job.has_ended for job in jobs):
                    ended[job_id] = jobs
            if len(ended) == len(ids):
                return [job for each in ids for job in ended[each]]
            time.sleep(pause_s)
            pause_s = min(LONGEST_PAUSE_S, pause_s * 1.3)

    def cancel(self, ids: str | Iterable[str]) -> None:
        refusals = []
        for manager, own in self.owners(ids).items():
            # Some managers say nothing when there is nothing to cancel.
            for job_id, jobs in _by_id(manager, own).items():
                if jobs[0].state == "unknown":
                    refusal: str | None = f"{manager.title} does not know it"
                elif all(job.has_ended for job in jobs):
                    refusal = f"it has already ended ({jobs[0].state})"
                else:
                    refusal = manager.cancel(job_id)
                refusals += [f"job {self.public_id(manager, job_id)} was not cancelled: {refusal}"] if refusal else []
        if refusals:
            raise CluesError("; ".join(refusals))

    def _public(self, manager: Manager, job: BatchJob) -> BatchJob:
        return replace(job, id=self.public_id(manager, job.id), manager=manager.name)


def found_by(manager: Manager, ids: Sequence[str]) -> list[BatchJob]:
    return [job for jobs in _by_id(manager, ids).values() for job in jobs]


def _by_id(manager: Manager, ids: Sequence[str]) -> dict[str, list[BatchJob]]:
    """An id stands for one job, or for all tasks of an array. PBS's may lack the server, or its domain."""
    by_number: dict[str, dict[str, BatchJob]] = {}
    for start in range(0, len(ids), _IDS_AT_ONCE):
        for job in manager.find(ids[start : start + _IDS_AT_ONCE]):
            by_number.setdefault(_number(job.id), {})[job.id] = job
    return {
        each: [job for job in by_number.get(_number(each), {}).values() if _stands_for(each, job.id)]
        or [BatchJob(id=each, state="unknown")]
        for each in ids
    }


def _number(job_id: str) -> str:
    return re.split(r"\D", job_id, maxsplit=1)[0]


def _stands_for(asked: str, listed: str) -> bool:
    return asked.isdecimal() or f"{listed}.".startswith(f"{asked}.") or asked.startswith(f"{listed}.")
