"""LSF's tables."""

import re
from collections.abc import Iterator
from itertools import pairwise

from clues_engine.lrms.output import Output

Row = dict[str, str]

_JOB_COLUMNS = ["JOBID", "USER", "STAT", "QUEUE", "FROM_HOST", "EXEC_HOST"]
_CELL = re.compile(r"\(.*\)|\S+")
_SLOTS_ON_HOST = re.compile(r"(\d+\*)?\w[\w.@*-]*")
_SUBMITTED = re.compile(r"[A-Z][a-z]{2} +\d\d? \d\d:\d\d|\d\d/\d\d-\d\d:\d\d")  # the second with -W
_HOST_SHARE = re.compile(r"(\w[\w.-]*):(?:[\d-]+/)?\d+")
_WINDOW = re.compile(r"(\d[\d/:]*-\d[\d/:]*) *(\*?)")


def _lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def _body(text: str) -> Iterator[tuple[int, str]]:
    lines = _lines(text)
    next(lines)
    return lines


def plain(output: Output, text: str) -> Iterator[Row]:
    """A heading for each cell. They are parted by spaces, or by the delimiter that -o was given."""
    lines = _lines(text)
    heading = next(lines)[1]
    parting = re.search(r"[^\w\s/%]", heading)
    keys = [key.strip() for key in heading.upper().split(parting[0] if parting else None)]
    starts = [found.start() for found in re.finditer(r"\S+", heading)]
    for number, line in lines:
        cells = [cell.strip() for cell in line.split(parting[0])] if parting else _CELL.findall(line)
        if len(cells) > len(keys) and not parting and "  " in heading and keys[0] == "JOBID":
            cells = [line[start:end].strip() for start, end in pairwise([*starts, len(line)])]
        # lsload has no figures for a host that is down.
        if len(cells) < len(keys) and not ("status" in heading and cells[1:] == ["unavail"]):
            raise output.garbled(f"line {number} has {len(cells)} of {len(keys)} columns")
        yield dict(zip(keys, cells, strict=False))


def jobs(output: Output, text: str) -> Iterator[Row]:
    """A waiting job's EXEC_HOST is blank. Further hosts, and with -p the reasons, follow on lines of their own."""
    heading = next(_lines(text))[1].split()
    if heading[0] == "No":
        return
    if heading[: len(_JOB_COLUMNS) - 1] != _JOB_COLUMNS[:-1]:
        yield from plain(output, text)
        return
    found: list[tuple[Row, list[str], list[str]]] = []
    for number, line in _body(text):
        cells = line.split()
        if cells[0].isdigit() and len(line) - len(line.lstrip()) < 8 and not line.endswith(";"):
            if len(cells) < len(_JOB_COLUMNS) or ("SUBMIT_TIME" in heading and not _SUBMITTED.search(line)):
                raise output.garbled(f"line {number} is no whole row: {line[:60]!r}")
            row = dict(zip(_JOB_COLUMNS[:-1], cells, strict=False))
            row["JOBINDEX"] = index[1] if (index := re.search(r"\[(\d+)\] ", line)) else ""
            has_host = row["STAT"] not in ("PEND", "PSUSP") and "EXEC_HOST" in heading
            found.append((row, cells[5:6] if has_host else [], []))
        elif found:
            is_host = len(cells) == 1 and _SLOTS_ON_HOST.fullmatch(cells[0])
            (found[-1][1] if is_host else found[-1][2]).append(line.strip())
        else:
            raise output.garbled(f"line {number} is no job: {line[:60]!r}")
    for row, hosts, reasons in found:
        yield row | {"EXEC_HOST": ":".join(hosts), "PEND_REASON": " ".join(reasons)}


def arrays(_: Output, text: str) -> Iterator[Row]:
    for found in re.finditer(r"^(\d+) .*\]%(\d{1,9})\b", text, re.MULTILINE):
        yield {"JOBID": found[1], "LIMIT": found[2]}


def groups(_: Output, text: str) -> Iterator[Row]:
    """The group's administrators follow its hosts, in brackets."""
    for _number, line in _body(text):
        name, *hosts = line.partition("(")[0].split() or [""]
        yield {"GROUP_NAME": name, "HOSTS": " ".join(hosts)}


def _entries(text: str) -> list[str]:
    """Each row, with the indented lines that go on from it."""
    return re.split(r"\n(?=\S)", text.strip())[1:]


def reservations(_: Output, text: str) -> Iterator[Row]:
    """-w puts spaces around the slash in `host:0/4`."""
    for entry in _entries(text):
        name, *cells = re.sub(r" +/ +", "/", entry).split()
        windows = (found for cell in cells if (found := _WINDOW.fullmatch(cell)))
        yield {
            "RSVID": name,
            "TYPE": "".join(cells[:1]),
            "RSV_HOSTS": " ".join(found[1] for cell in cells if (found := _HOST_SHARE.fullmatch(cell))),
            "TIME_WINDOW": next((found[1] for found in windows), ""),
            "STATE": "RECURRING" if "*" in entry else "",
        }


def shared(_: Output, text: str) -> Iterator[Row]:
    for entry in _entries(text):
        yield dict(zip(("RESOURCE", "TOTAL", "RESERVED", "LOCATION"), entry.split(None, 3), strict=False))
