"""Running HTCondor's commands."""

import json
import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec.structs import replace

from clues_engine.lrms import process
from clues_engine.lrms.connector import Memory
from clues_engine.lrms.htcondor import ads
from clues_engine.lrms.htcondor.ads import Ad, Expr, Listing, words
from clues_engine.lrms.htcondor.jobs import ATTRIBUTES, IDLE
from clues_engine.lrms.htcondor.machines import Machine, resources_of
from clues_engine.lrms.htcondor.memos import Memo
from clues_engine.lrms.htcondor.snapshot import HEADS, SCHEDD, UNREAD, Pool
from clues_engine.lrms.htcondor.syntax import references
from clues_engine.lrms.memory import recall, remember
from clues_engine.lrms.tools import Tools
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Node, Snapshot
from clues_engine.model.errors import SchedulerError
from clues_engine.model.nodeset import short_name
from clues_engine.model.scheduler import ToolAccess

# A drain evicts jobs. The startd tests this on every slot and drains in one step, or refuses.
_IS_EMPTY = 'State =?= "Unclaimed" && (NumCODClaims > 0) =!= true'
_NOT_EMPTY = re.compile(rb"check expression is false|already in progress")
_NOT_OUR_DRAIN = re.compile(rb"No matching draining request")
# A partitionable slot tells how much of it the dynamic ones have.
_SLOTS = ("-xml", "-constraint", "DynamicSlot =!= true")
_HEADS = ("-any", "-xml", "-constraint", " || ".join(f'MyType == "{kind}"' for kind in HEADS))
_SECRET = re.compile(
    r"env|environment|args|arguments|capability|.*(claimids?|claimidlist|transferkey|password|secret).*"
)
_ADDRESS = re.compile(r"<[^<>\s]+>")
_MAX_ROUNDS, _MAX_ATTRIBUTES = 4, 1000
_NOT_LISTED = "HTCondor's collector has no machine of this name; it may be off, or need clues_node_names"


class HTCondor:
    def __init__(self, access: ToolAccess, memory: Memory) -> None:
        self._tools, self._memory = Tools(access), memory
        self._machines: dict[str, Machine] = {}  # as last read
        self._attributes = {name.lower(): name for name in ATTRIBUTES}

    def read(self, expected: Collection[str] = ()) -> Snapshot:
        with in_bulk():
            known, now = recall(self._memory, Memo), time.time()
            listings, doubts = self._ask(known)
            pool = Pool(list(listings.values()))
            machines = pool.machines(known)
            snapshot = pool.snapshot(machines, now)
        self._machines = {each.name: each for each in machines}
        changes: dict[str, Memo | None] = {}
        for each in machines:
            if each.name in known and not each.memo and each.name not in doubts:
                changes[each.name] = None
            elif each.ours and not each.memo:
                changes[each.name] = each.as_memo(each.our_reason(), now)
        remember(self._memory, changes)
        nodes = [replace(node, blind=doubts[node.name]) if node.name in doubts else node for node in snapshot.nodes]
        listed = set(map(short_name, self._machines))
        absent = (name for name in expected if short_name(name) not in listed)
        nodes += [Node(name=name, state="absent", cpus=0, responding=False, blind=_NOT_LISTED) for name in absent]
        return replace(snapshot, nodes=tuple(nodes))

    def close(self, names: Collection[str], reason: str) -> None:
        """A machine that has just been claimed is left open, as the next reading shows."""
        machines = self._present(names)
        remember(self._memory, {each.name: each.as_memo(reason, time.time()) for each in machines})
        options = ("-graceful", "-start", "false", "-check", _IS_EMPTY, "-reason", reason)
        errors: list[str | None] = []
        for machine in machines:
            replies = [self._drain(slots[0], *options) for slots in machine.startds.values()]
            if not machine.ours and all(done.status and _NOT_EMPTY.search(done.stderr) for done in replies):
                remember(self._memory, {machine.name: None})
            errors += [_failure(machine.name, done, _NOT_EMPTY) for done in replies]
        _raise_first(errors)

    def open(self, names: Collection[str]) -> None:
        errors = []
        for machine in self._present(names):
            drained = (slots[0] for slots in machine.startds.values() if machine.ours and slots[0].get("draining"))
            replies = [
                self._drain(slot, "-cancel", "-request-id", words(slot, "drainingrequestid")) for slot in drained
            ]
            failures = [_failure(machine.name, done, _NOT_OUR_DRAIN) for done in replies]
            if not any(failures):
                remember(self._memory, {machine.name: None})
            errors += failures
        _raise_first(errors)

    def capture(self) -> dict[str, bytes]:
        files = {}
        for name, listing in self._ask(recall(self._memory, Memo))[0].items():
            kept = [{key: value for key, value in ad.items() if not _SECRET.fullmatch(key)} for ad in listing.ads]
            files[f"{name}.json"] = json.dumps(list(map(ads.to_json, kept)), indent=0).encode()
        return files

    def advice(self) -> list[tuple[bool, str]]:
        listings = self._ask({})[0]
        schedds = [ad for each in listings.values() for ad in each.ads if ad.get("mytype") == SCHEDD]
        findings = [(False, f"{words(ad, UNREAD)}; nothing sleeps until it answers") for ad in schedds if UNREAD in ad]
        if not schedds:
            findings.append((False, "The collector knows no schedd, so nothing sleeps; see `condor_status -schedd`"))
        elif not findings:
            findings.append((True, f"Every schedd answers ({len(schedds)})"))
        slots = [slot for machine in Pool([listings["slots"]]).machines({}) for slot in machine.slots]
        if slots:
            name = words(slots[0], "name")
            # With a check that is never true, the startd changes nothing.
            if error := _failure(name, self._drain(slots[0], "-check", "false"), _NOT_EMPTY):
                findings.append(
                    (False, f"{error}; add this account to ALLOW_ADMINISTRATOR, or set clues_htcondor_sudo")
                )
            else:
                findings.append((True, f"This account may drain {name}"))
        return findings

    def _present(self, names: Collection[str]) -> list[Machine]:
        if unknown := [name for name in names if name not in self._machines]:
            raise SchedulerError(f"HTCondor has no machine {unknown[0]}")
        return [self._machines[name] for name in sorted(names) if self._machines[name].slots]

    def _drain(self, slot: Ad, *options: str) -> process.Finished:
        """Any slot's name stands for its startd, and unlike a host's name it need not resolve."""
        ((name,),) = self._tools.batches([words(slot, "name")])
        return self._tools.run("condor_drain", *options, name)

    def _listing(self, *command: str) -> Listing:
        output = self._tools.output(*command)
        if not output.data.lstrip().startswith(b"<"):
            output.xml()  # which refuses it
        return ads.read(output)

    def _ask(self, known: Mapping[str, Memo]) -> tuple[dict[str, Listing], dict[str, str]]:
        """The listings by name, and why some machines are in doubt."""
        slots, doubts = self._listing("condor_status", *_SLOTS), {}
        pool = Pool([slots])
        for name in known.keys() & pool.slots.keys():
            machine = Machine(name, pool.slots[name], known[name])
            try:
                for address in machine.startds if machine.lacks_drain else ():
                    self._refresh(address, machine.startds[address])
            except SchedulerError as error:
                doubts[name] = str(error)
        every_slot = [*slots.ads, *(slot for memo in known.values() for slot in memo.slots())]
        offered = {name for slot in every_slot for name in slot}
        self._learn(f"request{name}" for slot in every_slot for name in resources_of(slot))
        self._learn(_mentioned(every_slot, "target", offered))
        heads = self._listing("condor_status", *_HEADS, "-attributes", "MyType,Name,Machine")
        # An empty listing would pass for an empty queue.
        listings = {"slots": slots} | ({"daemons": heads} if heads.ads else {})
        for place, schedd in enumerate((ad for ad in heads.ads if ad.get("mytype") == SCHEDD), 1):
            try:
                listings[f"jobs-{place}"] = self._queue(words(schedd, "name"), offered)
            except SchedulerError as error:
                schedd[UNREAD] = str(error)
        return listings, doubts

    def _refresh(self, address: str, slots: Iterable[Ad]) -> None:
        """The collector lags behind a drain, so ask the startd itself. Its ads lack DaemonStartTime."""
        if not _ADDRESS.fullmatch(address):
            raise SchedulerError(f"{address[:80]!r} is not the address of a startd")
        listing = self._listing("condor_status", "-direct", address, *_SLOTS)
        fresh = {ad.get("name"): ad for ad in listing.ads}
        for slot in slots:
            if slot.get("name") not in fresh:
                raise listing.output.garbled(f"it lacks {words(slot, 'name')}")
            slot.pop("draining", None)
            slot.update(fresh[slot.get("name")])

    def _queue(self, schedd: str, offered: Collection[str]) -> Listing:
        """Whole ads are large and hold secrets, so we name attributes, and ask again if they refer to others."""
        ((name,),) = self._tools.batches([schedd])
        for _ in range(_MAX_ROUNDS):
            wanted = ",".join(self._attributes.values())
            listing = self._listing("condor_q", "-name", name, "-allusers", "-xml", "-attributes", wanted)
            waiting = [ad for ad in listing.ads if ad.get("jobstatus") == IDLE]
            if not self._learn(_mentioned(waiting, "my", offered)):
                break
        return listing

    def _learn(self, names: Iterable[str]) -> bool:
        new = [name for name in sorted(set(names) - self._attributes.keys()) if name.isascii() and name.isidentifier()]
        new = [name for name in new if len(name) < 100 and not _SECRET.fullmatch(name)]
        new = new[: _MAX_ATTRIBUTES - len(self._attributes)]
        self._attributes |= {name: name for name in new}
        return bool(new)


def _mentioned(holders: Iterable[Ad], job_scope: str, offered: Collection[str]) -> Iterator[str]:
    """The attributes of jobs that these ads refer to. A name with no scope is one, unless slots have it."""
    for text in {value.text for ad in holders for value in ad.values() if isinstance(value, Expr)}:
        for scope, name in references(text):
            if scope == job_scope or (scope == "name" and name not in offered):
                yield name


def _failure(name: str, done: process.Finished, harmless: re.Pattern[bytes]) -> str | None:
    return process.failure(f"condor_drain {name}", done) if done.status and not harmless.search(done.stderr) else None


def _raise_first(errors: Iterable[str | None]) -> None:
    if error := next(filter(None, errors), None):
        raise SchedulerError(error)
