"""One machine from what bhosts and lshosts say of it: its state, whose it is, and what it offers."""

import re

from clues_engine.lrms.lsf.tables import Row
from clues_engine.lrms.lsf.values import count, number
from clues_engine.lrms.marks import Marks
from clues_engine.model.cluster import MARK, Condition, Node
from clues_engine.model.job import Gres

_ADMIN = "closed_adm"
_DOWN = frozenset({"unavail", "unreach"})  # either hides whether the host is closed
_SILENT = _DOWN | {"closed_lim", "-ok"}
_FULL = frozenset({"closed_full", "closed_excl", "closed_cu_excl", "closed_busy", "busy"})
_SHUT = frozenset({"closed", _ADMIN, "closed_lock", "closed_lockm", "closed_locku", "closed_wind", "closed_ego"})
_SHUT |= {"closed_rc", "locku", "lockw", "lockm", "unlicensed"}
_SAVING = frozenset({"ok_power", "closed_power"})
_KNOWN = _SILENT | _FULL | _SHUT | _SAVING | {"ok", ""}
_COUNTERS = ("NJOBS", "RUN", "SSUSP", "USUSP", "RSV")
# LSF shows "-" for these while a host is down.
_FORGOTTEN = ("TYPE", "MODEL", "CPUF", "NCPUS", "MAXMEM", "MAXSWP", "MAXTMP", "MAX", "NGPUS")
_OUR_CELL = re.compile(rf'(?<![^\s"]){MARK}')
_UNKNOWN = re.compile(r"-?|UNKNO.*|DEFAULT")


class Machine:
    def __init__(self, batch: Row, detail: Row, static: Row, marks: Marks) -> None:
        """``batch`` is its row of bhosts, and ``detail`` that of `bhosts -l`, which was asked for just before."""
        self.name = batch["HOST_NAME"]
        self._batch, self._detail, self._marks = batch, detail, marks
        self._status = batch.get("STATUS", "").lower()
        figures = static | detail | batch
        reported = {key: figures[key] for key in _FORGOTTEN if not _UNKNOWN.fullmatch(figures.get(key, ""))}
        if self._status in _DOWN:
            # One slot stands in for as many as the host has processors.
            reported = {key: value for key, value in reported.items() if key not in marks[self.name].facts}
        elif figures.get("MAX") == "-":
            reported["MAX"] = "-"
        self.facts = marks.facts(self.name, reported)
        self.features = frozenset(static.get("RESOURCES", "").strip("()-").split())
        self.comment = _comment(detail.get("COMMENTS") or batch.get("COMMENTS", ""))
        self.ours = self._is_ours(self.comment)

    def node(self, *, is_held: bool, is_reserved: bool, doubt: str | None) -> Node:
        status, batch, facts = self._status, self._batch, self.facts
        slots = count(facts.get("MAX")) if number(facts.get("MAX")) is not None else count(facts.get("NCPUS"))
        used = max(count(batch.get("NJOBS")), sum(count(batch.get(key)) for key in _COUNTERS[1:]))
        comment, ours = self.comment, self.ours
        # Without -w, bhosts calls a full host closed.
        is_full = slots > 0 and (status in _FULL or (status == "closed" and used >= slots))
        is_shut = (status in _SHUT | _FULL and not is_full) or (status in _DOWN and bool(comment))
        if number(batch.get("NJOBS")) is None:
            doubt = doubt or "its number of jobs is not shown; save the output of `bhosts -w`"
        return Node(
            name=self.name,
            state=batch.get("STATUS", ""),
            cpus=slots,
            memory_mb=count(facts.get("MAXMEM")),
            gres=_gpus(facts.get("NGPUS")),
            features=self.features,
            used_cpus=max(used, slots) if is_full else used,
            used_memory_mb=count(self._detail.get("RESERVED_MEM")),
            used_gres=_gpus(batch.get("NGPUS_ALLOC")),
            busy=is_held or is_full or used > 0,
            closed=ours or is_shut,
            ours=ours,
            responding=status not in _SILENT,
            planned=is_reserved,
            condition=_condition(status),
            reason=comment or (f"{MARK} closed" if ours else "") if ours or is_shut else "",
            reason_at=self._marks[self.name].closed_at if ours else None,
            blind=doubt,
        )

    def _is_ours(self, comment: str) -> bool:
        marks, memo = self._marks, self._marks[self.name]
        if self._status != _ADMIN and self._status not in _DOWN:
            # The two listings were taken one after the other, and must agree that it is open.
            if self._status in _KNOWN and self._detail.get("STATUS", "").lower() != _ADMIN:
                marks.seen_open(self.name, comment)
            return False
        if comment:
            return marks.is_ours(self.name, comment)
        # The store speaks for it where LSF shows no comment: to this account, or of a host that is down.
        return memo.closed_at is not None and (self._status in _DOWN or not memo.shown)


def _condition(status: str) -> Condition | None:
    if status not in _KNOWN:
        return Condition.UNRECOGNISED
    return Condition.POWER_SAVING if status in _SAVING else None


def _gpus(text: str | None) -> tuple[Gres, ...]:
    return (Gres("gpu", None, count(text)),) if count(text) else ()


def _comment(text: str) -> str:
    """A host may be closed under several lock IDs, each with a line in a table. Anyone else's counts first."""
    lines = [line.strip() for line in text.split("\n") if line.strip(" -")]
    if len(lines) > 1 and re.search(r"\bcomments?\b", lines[0], re.IGNORECASE):
        lines = [line[found.start() :] if (found := _OUR_CELL.search(line)) else line for line in lines[1:]]
    comments = [line.strip('"') for line in lines]
    return min(comments, key=lambda each: each.startswith(MARK), default="")
