"""The text that pbsnodes, `qstat -f` and `pbs_rstat -f` print, and qstat's tables."""

import re

from clues_engine.lrms.output import Output
from clues_engine.lrms.pbs.listing import (
    ASKER,
    JOBS,
    NODES,
    PRIVATE,
    QUEUES,
    RESERVATIONS,
    SERVER,
    Listing,
    Record,
    checked,
)

_KINDS = {"Job Id": JOBS, "Queue": QUEUES, "Server": SERVER, "Resv ID": RESERVATIONS, "Asker": ASKER}
_HEADING = re.compile(rf"({'|'.join(_KINDS)}): *(\S+)\s*")
_NODE = re.compile(r"(\w\S*)\s*")
_ATTRIBUTE = re.compile(r"\s*([\w.-]+)\s=(?:\s|$)")
_REPEATED = "Variable_List"  # and so dropped
_TABLE = re.compile(r"^Job [Ii][dD] +(Name|Username) .*\n[- ]+\n", re.MULTILINE)
_TABLE_ROW = re.compile(r"(\d\S*) +(.*?)\s*")


def read_text(output: Output) -> Listing:
    text = output.text()
    if not text.strip():
        raise output.garbled("it is empty")
    if table := _TABLE.search(text, 0, 1000):
        return _table(output, text, table)
    first = _HEADING.match(text.lstrip())
    kind = _KINDS[first[1]] if first else NODES
    records: dict[str, Record] = {}
    record: Record | None = None
    pieces: dict[str, list[str]] = {}  # of values that were wrapped
    key, is_after_gap = "", True
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            is_after_gap = True
            continue
        heading = _NODE.fullmatch(line) if kind == NODES else _HEADING.fullmatch(line)
        if heading and (is_after_gap or kind != NODES or key not in ("note", "comment")):
            _join(record, pieces)
            # A user can put a heading into a variable, which must not wipe out the job that it names.
            name, key = heading[heading.lastindex or 1], ""
            record = records.setdefault(f"{name}?{number}" if name in records else name, {})
        elif record is not None and not (key and _is_wrapped(line, pieces[key])) and (found := _ATTRIBUTE.match(line)):
            # The first counts, since a later one may be a line of a user's variable.
            key = _REPEATED if found[1] in pieces else found[1]
            pieces[key] = [line[found.end() :]]
        elif key and not (kind == NODES and " = " in line[:40]):  # which may be its jobs, spoilt
            pieces[key].append(line.lstrip())
        else:
            raise output.garbled(f"line {number} is neither a name nor an attribute: {line[:60]!r}")
        is_after_gap = False
    _join(record, pieces)
    is_closed = re.search(r"\n[ \t]*\n\Z", text[-200:])
    doubt = None if is_closed else f"{output.source} does not end with an empty line, so it may be cut short"
    return checked(Listing(output, kind, records, doubt=doubt))


def _is_wrapped(line: str, so_far: list[str]) -> bool:
    """qstat goes on after a tab, at the margin or after a comma. A copy may have tabs for all of its indents."""
    return line.startswith("\t") and (not _ATTRIBUTE.match(line) or so_far[-1].endswith(","))


def _join(record: Record | None, pieces: dict[str, list[str]]) -> None:
    if record is not None:
        record.update({key: "".join(parts).strip() for key, parts in pieces.items() if key not in PRIVATE})
    pieces.clear()


def _table(output: Output, text: str, heading: re.Match[str]) -> Listing:
    records = {}
    for number, line in enumerate(text[heading.end() :].split("\n"), text.count("\n", 0, heading.end()) + 1):
        if not (row := _TABLE_ROW.fullmatch(line)):
            continue  # a comment or a list of nodes
        cells = row[2].split()
        if cells and "/" in cells[-1]:  # the nodes, with -n -1
            cells.pop()
        if len(cells) < 5 or len(cells[-2]) != 1:
            raise output.garbled(f"line {number} is no whole row: {line[:60]!r}")
        user, queue = (cells[-4], cells[-1]) if heading[1] == "Name" else cells[:2]
        records[row[1]] = {"job_state": cells[-2], "Job_Owner": user, "queue": queue}
    return checked(
        Listing(output, JOBS, records, doubt="qstat's table does not say where jobs run; save `qstat -f -t`")
    )
