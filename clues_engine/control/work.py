"""A pass's work, as it is handed to the playbook, and the journal in which each step records what it does."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from clues_engine.control.outbox import Outbox
from clues_engine.model.errand import Errand
from clues_engine.model.hook import Call, Hook
from clues_engine.model.plan import Actions
from clues_engine.model.scheduler import Access, SlurmAccess, slurm_among
from clues_engine.model.site import Host, SiteSettings
from clues_engine.model.state import Entry, Record
from clues_engine.power import hooks
from clues_engine.power.lifecycle import MOVES, Event, move
from clues_engine.store.store import Store


class Work(Struct, frozen=True, kw_only=True):
    """Travels as a file. Ansible is given only its path, so nothing in it is ever taken for a template."""

    token: str
    state_url: str
    managers: dict[str, Access]
    settings: SiteSettings
    hosts: dict[str, Host]  # those that are acted on
    hostnames: dict[str, str]  # what the scheduler says that their machines call themselves
    actions: Actions
    ordered: frozenset[str] = frozenset()
    blind: str | None = None
    clock_offset_s: float = 0
    errand: Errand | None = None  # in place of a pass

    @property
    def slurm(self) -> SlurmAccess:
        return slurm_among(self.managers)

    def write(self, path: Path) -> None:
        path.write_bytes(msgspec.json.encode(self))

    @classmethod
    def read(cls, path: Path) -> "Work":
        return msgspec.json.decode(path.read_bytes(), type=cls)


class Outcome(Struct, frozen=True, kw_only=True):
    """What a module says of one node."""

    ok: bool
    sent: bool = True  # a command was, or may have been, delivered
    powered: bool | None = None
    watts: float | None = None
    owner: str | None = None  # the sign of a workstation's owner, for which nothing was done
    notes: tuple[str, ...] = ()  # from its guard
    reachable: bool = True
    message: str = ""
    exit_code: int | None = None


class Journal:
    """The records of a pass's nodes. Changes are written together, under the lease."""

    def __init__(self, work: Work) -> None:
        self.store = Store.require(work.state_url)
        self.state = self.store.state()
        self.outbox = Outbox(self.store, work.token)
        self._work = work
        self._calls: list[Call] = []
        self._changed: dict[str, Record] = {}
        self._entries: list[Entry] = []

    def now(self) -> float:
        return time.time() + self._work.clock_offset_s

    def __getitem__(self, name: str) -> Record:
        return self.state.records.get(name) or Record()

    @contextmanager
    def writing(self) -> Iterator[None]:
        yield
        self.store.save(self._work.token, self._changed, self._entries)
        self.outbox.add(self._calls)
        self._changed, self._entries, self._calls = {}, [], []

    def prove_lease(self) -> None:
        """Before a call that no write precedes: a pass that has lost its lease stops here."""
        self.store.save(self._work.token, {})

    def move(self, name: str, event: Event, output: str = "", *, exit_code: int | None = None, **fields: Any) -> None:
        if self[name].phase not in MOVES[event][0]:
            self.prove_lease()  # A later pass may have moved it, which is no fault of the program.
        record, entry = move(name, self[name], event, self.now(), output=output, **fields)
        self.state.records[name] = self._changed[name] = record
        self._entries.append(replace(entry, exit_code=exit_code))
        self._calls += hooks.after_move(self._work.hosts[name], entry, record)

    def switched(self, name: str, hook: Hook, ok: bool) -> None:
        self._calls += hooks.after_switch(self._work.hosts[name], hook, ok)

    def update(self, name: str, **fields: Any) -> None:
        self.state.records[name] = self._changed[name] = replace(self[name], **fields)

    def note(self, name: str, action: str, outcome: Outcome, cause: str = "") -> None:
        """Record an action that moves the node to no other phase."""
        cause = cause or self[name].cause
        self._entries.append(
            Entry(
                at=self.now(),
                node=name,
                event=action,
                cause=cause,
                ok=outcome.ok,
                exit_code=outcome.exit_code,
                output=outcome.message,
            )
        )

    def fail(self, message: str, event: str = "step", exit_code: int | None = None) -> None:
        """Leave a cause for the end of the pass, which goes on."""
        entry = Entry(at=self.now(), node=None, event=event, ok=False, exit_code=exit_code, output=message)
        self.store.save(self._work.token, {}, [entry])

    def of_this_pass(self, events: Iterable[str]) -> dict[str, Entry]:
        wanted = set(events)
        return {
            each.node: each
            for each in self.store.history_of_pass(self._work.token)
            if each.node and each.event in wanted
        }
