"""Advising on the live queue, carrying the advice out, and taking it back."""

import time
from collections.abc import Iterator, Mapping
from itertools import islice
from math import inf
from typing import NamedTuple, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from clues_engine.control.orders import leased
from clues_engine.lrms.slurm import Slurm
from clues_engine.lrms.slurm.dials import Controls
from clues_engine.model.advice import Details, Dials, Queue, Stage
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Snapshot
from clues_engine.model.energy import Steps
from clues_engine.model.errors import CluesError, SchedulerError
from clues_engine.model.scheduler import SLURM, slurm_among
from clues_engine.model.site import Site
from clues_engine.model.state import Mode
from clues_engine.power.advice import keeping
from clues_engine.power.advice.counsel import Counsel, counsel
from clues_engine.power.advice.keeping import Record
from clues_engine.store.store import Store

SCOPE = "advice"
# Jobs that are changed on the strength of one reading.
_BATCH = 100
_MOST_REFUSALS = 5
_RECORD = msgspec.json.Decoder(Record)


class Budget(NamedTuple):
    """No node is woken while the lease is held."""

    updates: float
    seconds: float


IN_A_PASS, ON_ORDER, _UNBOUNDED = Budget(200, 10), Budget(2000, 60), Budget(inf, inf)


class Scheduler(Protocol):
    def read(self) -> Queue: ...

    def change(self, job: str, dials: Dials) -> None: ...


class Outcome(Struct, kw_only=True):
    changed: dict[str, Dials] = {}
    remaining: int = 0  # jobs for which there was no time
    running: list[str] = []  # jobs that keep a field of ours, since they have started
    errors: list[str] = []


class Advisor:
    """Only with the lease's token does it change anything."""

    def __init__(self, scheduler: Scheduler, store: Store | None, token: str | None = None) -> None:
        self._scheduler, self._memos = scheduler, store.memos(SCOPE, token) if store else None
        memos = self._memos.recall() if self._memos else {}
        self._records = {job: _RECORD.decode(text) for job, text in memos.items()}
        self._look()
        self._basis = self.queue

    def _look(self) -> None:
        self.queue = self._scheduler.read()
        jobs, now = self.queue.jobs, time.time()
        self._keep({j: keeping.settled(r, jobs[j], now) if j in jobs else {} for j, r in self._records.items()})

    def _keep(self, records: Mapping[str, Record]) -> None:
        new = {job: record for job, record in records.items() if record != self._records.get(job)}
        if new and self._memos:
            self._memos.remember({job: msgspec.json.encode(r).decode() if r else None for job, r in new.items()})
        self._records = {job: record for job, record in (self._records | new).items() if record}

    def advise(self, site: Site, snapshot: Snapshot, steps: Steps) -> Counsel:
        snapshot, self._basis = keeping.untouched(snapshot, self.queue, self._records)
        return counsel(site, snapshot, self._basis, steps, time.time())

    def apply(self, found: Counsel, budget: Budget) -> Outcome:
        wanted = {line.job: line.dials for line in found.lines}
        return self._bring_about(wanted, budget, (Stage.WAITING,))

    def undo(self) -> Outcome:
        outcome = self._bring_about({}, _UNBOUNDED, (Stage.WAITING, Stage.STARTED))
        for job, record in self._records.items():
            details = self.queue.jobs[job]
            released = replace(details, nice_would_release=False)
            if change := keeping.next_change(details, record, {}):
                outcome.errors.append(
                    f"job {job} still has our {' and '.join(change)}; run `clues advise --undo` again"
                )
            elif details.stage is Stage.WAITING and keeping.next_change(released, record, {}):
                outcome.errors.append(
                    f"job {job} is held, and Slurm would release it if its Nice were put back; "
                    "run `clues advise --undo` again once it is released"
                )
            elif details.stage is Stage.STARTED and any(kept.values for kept in record.values()):
                outcome.running.append(job)
        del outcome.errors[2 * _MOST_REFUSALS :]
        return outcome

    def _due(self, wanted: Mapping[str, Dials], stages: tuple[Stage, ...]) -> Iterator[tuple[str, Dials]]:
        """Jobs that only get their own fields back go first, and then the head of the queue."""
        restored = [job for job in self._records if not wanted.get(job)]
        for job in (*restored, *filter(wanted.get, wanted)):
            if (details := self.queue.jobs.get(job)) and details.stage in stages:
                record = self._records.get(job, {})
                goal = wanted[job] if wanted.get(job) and self._is_as_advised(job, details, record) else {}
                if change := keeping.next_change(details, record, goal):
                    yield job, change

    def _is_as_advised(self, job: str, details: Details, record: Record) -> bool:
        return keeping.original(details, record) == self._basis.jobs[job]

    def _bring_about(self, wanted: Mapping[str, Dials], budget: Budget, stages: tuple[Stage, ...]) -> Outcome:
        outcome, stop_at = Outcome(), time.monotonic() + budget.seconds
        tried: set[tuple[str, str]] = set()

        def untried() -> Iterator[tuple[str, Dials]]:
            return (each for each in self._due(wanted, stages) if (each[0], str(each[1])) not in tried)

        def may_go_on() -> bool:
            return len(tried) < budget.updates and time.monotonic() < stop_at and len(outcome.errors) < _MOST_REFUSALS

        while may_go_on() and (batch := dict(islice(untried(), _BATCH))):
            jobs, now = self.queue.jobs, time.time()
            self._keep({j: keeping.intending(self._records.get(j, {}), jobs[j], c, now) for j, c in batch.items()})
            sent = {}
            for job, change in batch.items():
                if may_go_on():
                    tried.add((job, str(change)))
                    sent[job] = change
                    try:
                        self._scheduler.change(job, change)
                    except SchedulerError as error:
                        outcome.errors.append(str(error))
            self._look()
            for job, change in sent.items():
                shown = self.queue.jobs[job].dials if job in self.queue.jobs else {}
                if landed := {dial: value for dial, value in change.items() if shown.get(dial) == value}:
                    outcome.changed[job] = outcome.changed.get(job, {}) | landed
        outcome.remaining = sum(1 for _ in untried())
        return outcome


def is_dry_run(site: Site) -> bool:
    """A job may land on any node, so one host's dry run holds for the whole queue."""
    return any(host.dry_run for host in site.hosts if SLURM in host.managers)


@in_bulk()
def advise(
    site: Site, steps: Steps, store: Store | None, token: str | None = None, budget: Budget = ON_ORDER
) -> tuple[Counsel, Queue, Outcome | None]:
    """With the lease's token, the advice is also carried out."""
    access = slurm_among(site.managers)
    snapshot = Slurm(access).read()
    advisor = Advisor(Controls(access, site.energy), store, token)
    if token and not advisor.queue.has_prolog:
        steps = replace(steps, frequency=False)
    found = advisor.advise(site, snapshot, steps)
    return found, advisor.queue, advisor.apply(found, budget) if token else None


def apply(site: Site, steps: Steps) -> tuple[Counsel, Queue, Outcome | None]:
    if is_dry_run(site):
        raise CluesError("clues_dry_run is on, so no job was changed; `clues advise` alone shows the advice")
    store = Store.require(site.settings.state_url)
    with leased(store) as token:
        if store.state().control.mode is Mode.PAUSED:
            raise CluesError("CLUES is paused, so no job was changed; `clues resume` undoes that")
        return advise(site, steps, store, token)


def undo(site: Site, store: Store) -> Outcome:
    with leased(store) as token:
        if not store.memos(SCOPE).recall():
            return Outcome()
        if is_dry_run(site):
            raise CluesError("clues_dry_run is on, so jobs keep the fields that advice changed")
        return Advisor(Controls(slurm_among(site.managers), site.energy), store, token).undo()
