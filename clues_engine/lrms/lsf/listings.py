"""Any output of LSF, as rows that go by the headings of its columns, in capitals."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from clues_engine.lrms.lsf import long_forms, tables
from clues_engine.lrms.lsf.tables import Row
from clues_engine.lrms.output import Output
from clues_engine.model.job import MAX_JOBS
from clues_engine.model.nodeset import MAX_NODES

HOSTS, DETAILS, STATIC, LOADS, JOBS, ARRAYS = "bhosts", "bhosts -l", "lshosts", "lsload", "bjobs", "bjobs -A"
QUEUES, GROUPS, RESERVATIONS, SHARED, SETTINGS = "bqueues", "bmgroup", "brsvs", "bhosts -s", "lsid"

_NEEDED = {
    HOSTS: ("HOST_NAME", "STATUS"),
    DETAILS: ("HOST_NAME", "STATUS", "NJOBS"),
    STATIC: ("HOST_NAME",),
    LOADS: ("HOST_NAME", "STATUS"),
    JOBS: ("JOBID", "STAT"),
    QUEUES: ("QUEUE_NAME",),
}
_COUNTS = {HOSTS: "HOSTS", JOBS: "JOBS"}
# By how each begins. The first that matches counts.
_TEXT_FORMS = [
    (DETAILS, r"HOST +\S+\s+STATUS", long_forms.hosts),
    (JOBS, r"Job <", long_forms.jobs),
    (QUEUES, r"QUEUE: ", long_forms.queues),
    (STATIC, r"HOST_NAME:", long_forms.static),
    (LOADS, r"HOST_NAME +status", tables.plain),
    (HOSTS, r"HOST_NAME\b.*\bSTATUS", tables.plain),
    (STATIC, r"HOST_NAME\b", tables.plain),
    (ARRAYS, r"JOBID +ARRAY_SPEC", tables.arrays),
    (JOBS, r"JOBID\b|No (unfinished |pending )?job found", tables.jobs),
    (QUEUES, r"QUEUE_NAME\b", tables.plain),
    (GROUPS, r"GROUP_NAME +HOSTS", tables.groups),
    (RESERVATIONS, r"RSVID\b", tables.reservations),
    (SHARED, r"RESOURCE +TOTAL", tables.shared),
    (SETTINGS, r"(?s).{0,2000}?(My cluster name is |\b[A-Z_]{6,60} = )", long_forms.settings),
]


class Listing(NamedTuple):
    output: Output
    kind: str
    rows: list[Row]
    doubt: str | None = None  # why it may not be whole


def read(output: Output) -> Listing:
    text = output.text()
    listing = _json(output) if text.lstrip().startswith("{") else _text(output, text)
    if len(listing.rows) > (most := MAX_JOBS if listing.kind in (JOBS, ARRAYS) else MAX_NODES):
        raise output.garbled(f"it has over {most:,} records")
    for key in _NEEDED.get(listing.kind, ()):
        for place, row in enumerate(listing.rows, 1):
            if not row.get(key):
                said = f": {row['ERROR'][:200]}" if "ERROR" in row else ""
                raise output.garbled(f"record {place} has no {key}{said}")
    return listing


def _text(output: Output, text: str) -> Listing:
    start = text[:4000].lstrip()
    for kind, sign, rows in _TEXT_FORMS:
        if re.match(sign, start):
            doubt = None if text.endswith("\n") else f"the last line of {output.source} may be cut short"
            return Listing(output, kind, list(rows(output, text)), doubt)
    raise output.garbled(f"line 1 begins no listing that we know: {start[:60]!r}" if start else "it is empty")


def _json(output: Output) -> Listing:
    document = output.json()
    kind, records = document.get("COMMAND"), document.get("RECORDS", [])
    if not isinstance(kind, str) or kind not in _NEEDED:
        raise output.garbled(f"it is of the command {str(kind)[:40]!r}, which we do not read")
    if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
        raise output.garbled("its RECORDS are no list of objects")
    rows = [{key.upper(): "" if value is None else str(value) for key, value in each.items()} for each in records]
    promised = document.get(_COUNTS.get(kind, ""), len(rows) if "RECORDS" in document else None)
    doubt = None if promised == len(rows) else f"{output.source} has {len(rows)} records, but counts {promised}"
    return Listing(output, kind, rows, doubt)


class Listings:
    """All that was asked. Of two that list the same kind of thing, the fuller counts."""

    def __init__(self, listings: Iterable[Listing]) -> None:
        self.by_kind: dict[str, Listing] = {}
        self.settings: Row = {}
        for each in sorted(listings, key=lambda each: (len(each.rows), sum(map(len, each.rows[:1])))):
            self.by_kind[each.kind] = each
            self.settings |= each.rows[0] if each.kind == SETTINGS else {}

    def __getitem__(self, kind: str) -> list[Row]:
        return self.by_kind[kind].rows if kind in self.by_kind else []
