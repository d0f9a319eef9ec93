"""A machine from the ads of its slots: what it has, what is in use, and who closed it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from clues_engine.lrms.htcondor.ads import Ad, Expr, number, words
from clues_engine.lrms.htcondor.evaluation import evaluate
from clues_engine.lrms.htcondor.memos import Memo
from clues_engine.lrms.pieces import gres_of
from clues_engine.model.cluster import MARK, Condition, Node
from clues_engine.model.job import Gres

# A job takes one. A static slot is one, and a partitionable slot has one for each CPU.
SLOT = "slot"
BUILT_IN = ("cpus", "memory", "disk", "swap")

# A drained slot is "retiring" until the machine's other slots are drained too.
_EMPTY = {("Unclaimed", "Idle"), ("Unclaimed", "Benchmarking"), ("Drained", "Idle"), ("Drained", "Retiring")}
_STATES = {"Owner", "Unclaimed", "Matched", "Claimed", "Preempting", "Backfill", "Drained"}
_ACTIVITIES = {"Idle", "Busy", "Suspended", "Vacating", "Killing", "Benchmarking", "Retiring"}
_VERSION = re.compile(r"\$CondorVersion: (\d+\.\d+\S*)")


def version_of(ad: Ad) -> str:
    return found[1] if (found := _VERSION.match(words(ad, "condorversion"))) else ""


def resources_of(slot: Ad) -> list[str]:
    return list(dict.fromkeys(["cpus", "memory", "disk", *words(slot, "machineresources").lower().split()]))


def is_away(slot: Ad) -> bool:
    """A collector may keep the ad of a machine that has gone."""
    return slot.get("offline") is True or slot.get("absent") is True


def _is_kind(slot: Ad, kind: str) -> bool:
    return slot.get(f"{kind}slot") is True or words(slot, "slottype").lower() == kind


def _is_in_use(slot: Ad) -> bool:
    has_claims = number(slot, "numdynamicslots") or number(slot, "numcodclaims") or _is_kind(slot, "dynamic")
    return bool(has_claims) or (words(slot, "state"), words(slot, "activity") or "Idle") not in _EMPTY


def _is_known(slot: Ad) -> bool:
    in_known_state = slot.get("state") in _STATES and slot.get("activity", "Idle") in _ACTIVITIES
    return in_known_state and ("condorversion" not in slot or bool(version_of(slot)))


def _roots(slots: Sequence[Ad]) -> Sequence[Ad]:
    """The slots that share the machine out among them. Dynamic ones are cut from these, and backfill ones overlap."""
    has_parent = {slot.get("myaddress") for slot in slots if _is_kind(slot, "partitionable")}
    roots = [slot for slot in slots if not (_is_kind(slot, "dynamic") and slot.get("myaddress") in has_parent)]
    return [slot for slot in roots if slot.get("backfillslot") is not True] or roots


def _emptied(slot: Ad) -> Ad:
    """A slot as it would be with no job and no drain."""
    empty = slot | {"state": "Unclaimed", "activity": "Idle"}
    for name in resources_of(slot) if _is_kind(slot, "partitionable") else ():
        if (total := number(slot, f"totalslot{name}")) is not None and total != slot.get(name):
            empty[name] = int(total)
            if f"available{name}" in slot:
                empty[f"available{name}"] = Expr("?")
    # No two machines have the same free disk, and telling them apart by it would take a test for each.
    if disk := int(number(empty, "disk") or 0):
        empty["disk"] = disk + -disk % 10 ** max(0, len(str(disk)) - 2)
    if slot.get("draining") is True:
        empty["start"] = True
    return empty


def _stock(slot: Ad) -> dict[str, int]:
    amounts = {name: max(0, int(number(slot, name) or 0)) for name in resources_of(slot)}
    return amounts | {SLOT: amounts["cpus"] if _is_kind(slot, "partitionable") else 1}


def _gres(amounts: Counter[str]) -> tuple[Gres, ...]:
    return gres_of({name: count for name, count in amounts.items() if name not in BUILT_IN})


class Machine:
    def __init__(self, name: str, slots: Sequence[Ad], memo: Memo | None) -> None:
        self.name = name
        self.slots = [slot for slot in slots if not is_away(slot)]
        self.started_at = max((number(slot, "daemonstarttime") or 0 for slot in self.slots), default=0) or None
        self.startds: dict[str, list[Ad]] = defaultdict(list)
        for slot in self.slots:
            self.startds[words(slot, "myaddress")].append(slot)
        self._drains = [slot for slot in self.slots if slot.get("draining") is True or slot.get("state") == "Drained"]
        self._reasons = [words(slot, "drainreason") for slot in self._drains]
        is_same_daemon = memo is not None and bool(self.slots) and self.started_at == memo.started_at
        # Releases before 9.0 keep no reason.
        self._others = [each for each in self._reasons if not (each.startswith(MARK) if each else is_same_daemon)]
        # Our drain has not reached the collector for every slot yet, or failed, or someone has cancelled it.
        self.lacks_drain = is_same_daemon and len(self._drains) < len(self.slots)
        self.memo = None if self._others or (self.lacks_drain and not self._drains) else memo
        self.ours = not self._others and bool(self.memo or self._drains)
        self._shown = self.slots or (self.memo.slots() if self.memo else slots)
        # A drain hides START.
        before = self.memo.slots() if self.memo and self._drains else self._shown
        self.empty_slots = [_emptied(slot) for slot in _roots(before)]

    def as_memo(self, reason: str, now: float) -> Memo:
        return Memo.of(reason, now, self.started_at, self.empty_slots)

    def our_reason(self) -> str:
        return self.memo.reason if self.memo else self._reasons[0]

    def node(self, has_jobs: bool, now: float) -> Node:
        total: Counter[str] = Counter()
        free: Counter[str] = Counter()
        for slot in self.empty_slots:
            total.update(_stock(slot))
        for slot in _roots(self.slots):
            if slot.get("state") in ("Unclaimed", "Drained", "Owner") and not _is_kind(slot, "dynamic"):
                free.update(_stock(slot))
        used = total - free if self.slots else Counter()
        busy = has_jobs or bool(used["cpus"]) or any(map(_is_in_use, self.slots))
        refusal = "" if self.ours else self._refusal(now)
        drained_at = max((number(slot, "lastdrainstarttime") or 0 for slot in self._drains), default=0) or None
        return Node(
            name=self.name,
            state=_states(self.slots) or "absent",
            cpus=total["cpus"],
            memory_mb=total["memory"],
            gres=_gres(total),
            units=tuple(words(slot, "name") for slot in self._shown),
            used_cpus=used["cpus"],
            used_memory_mb=used["memory"],
            used_gres=_gres(used),
            busy=busy,
            closed=self.ours or bool(refusal),
            ours=self.ours,
            half_open=self.ours and len(self._drains) < len(self.slots),
            responding=bool(self.slots),
            condition=None if all(map(_is_known, self.slots)) else Condition.UNRECOGNISED,
            reason=self.our_reason() if self.ours else refusal,
            reason_at=self.memo.closed_at if self.memo else drained_at,
            daemon_started_at=self.started_at,
            undated=bool(self.slots) and self.started_at is None,
            blind=None if busy else self._missing(),
        )

    def _refusal(self, now: float) -> str:
        if self._others:
            return f"drained: {self._others[0] or 'no reason given'}"
        if self.slots and all(slot.get("state") == "Owner" for slot in self.slots):
            return "its owner has it"
        if self.slots and all(evaluate("MY.Start", slot, _AnyJob(), now) is False for slot in self.empty_slots):
            return "its START is false"
        return ""

    def _missing(self) -> str | None:
        for slots in self.startds.values():
            if (count := min(number(slot, "totalslots") or 0 for slot in slots)) > len(slots):
                return f"the collector has {len(slots)} of its {count:g} slots"
        return None


class _AnyJob(dict[str, object]):
    """An ad with every attribute, each of an unknown value."""

    def get(self, name: str, default: object = None) -> object:
        return default if name == "currenttime" else Expr("?")


def _states(slots: Iterable[Ad]) -> str:
    pairs = (f"{words(slot, 'state')[:40]}/{words(slot, 'activity')[:40]}".rstrip("/") for slot in slots)
    return ",".join(dict.fromkeys(pairs))
