"""Slurm's accounting, as `sacct -P` prints it."""

import csv
import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

from clues_engine.replay.jobs import LATEST_S, SHORTEST_RUN_S, RowError, Skip, Trace, TraceJob, labels, quoted

COMMAND = "sacct -a -X -P -S now-90days -E now -o JobID,Submit,Start,End,NNodes,NCPUS,Timelimit,Partition,State"

# What we need, and the columns that can give it, the best first.
_COLUMNS = {
    "name": ("JobID", "JobIDRaw"),
    "submit": ("Submit",),
    "start": ("Start",),
    "end": ("End",),
    "elapsed": ("ElapsedRaw", "Elapsed"),
    "nodes": ("NNodes", "AllocNodes"),
    "cpus": ("NCPUS", "AllocCPUS", "ReqCPUS"),
    "limit": ("Timelimit", "TimelimitRaw"),
    "queue": ("Partition",),
    "state": ("State",),
    "title": ("JobName",),
    "account": ("Account",),
    "comment": ("Comment",),
}
_UNFINISHED = ("PENDING", "RUNNING", "SUSPENDED")
_UNSET = frozenset(("", "unknown", "none", "n/a", "invalid", "unlimited", "partition_limit"))
_CLOCK = re.compile(r"(?:(\d{1,5})-)?(?:(\d{1,6}):)?(\d\d?):(\d\d)(?:\.\d+)?")
_COUNT = re.compile(r"(\d{1,9}(?:\.\d+)?)([KM]?)")
_SCALE = {"": 1, "K": 1024, "M": 1024 * 1024}


def delimiter_of(header: str) -> str | None:
    """None if the line is not sacct's. Its --delimiter, or a spreadsheet, may have replaced the bar."""
    if "|" in header:
        return "|"
    return next((each for each in "\t,;" if each in header), None) if "submit" in header.lower() else None


def read(header: str, lines: Iterator[str], delimiter: str) -> Trace:
    def split(line: str) -> list[str]:
        # sacct itself quotes nothing, so there a quotation mark in a job's name is only a character.
        if '"' not in line or (delimiter == "|" and '"' not in header):
            return line.split(delimiter)
        try:
            return next(csv.reader([line], delimiter=delimiter))
        except csv.Error as error:
            raise RowError(f"{error}; give sacct's output unchanged") from None

    titles = [title.strip().lower() for title in split(header)]
    places = _places(titles)
    trace = Trace(zone=None)
    for line in lines:
        fields = split(line)
        if len(fields) != len(titles):
            fields = _rejoined(fields, titles)
        row = {key: fields[place].strip() for key, place in places.items()}
        if row["submit"].lower() == "submit":  # Several months' output, joined.
            continue
        job = _job(row)
        if isinstance(job, Skip):
            trace.skipped[job] += 1
        else:
            trace.jobs.append(job)
    trace.cores_per_node = max((-(-job.cpus // job.nodes) for job in trace.jobs if job.nodes), default=1) or 1
    return trace


def _places(titles: list[str]) -> dict[str, int]:
    places = {
        key: titles.index(name.lower())
        for key, names in _COLUMNS.items()
        for name in reversed(names)
        if name.lower() in titles
    }
    if not places:
        raise RowError(f"the header that names sacct's columns is missing; make the file with `{COMMAND}`")
    needs = {
        "JobID": "name" in places,
        "Submit": "submit" in places,
        "Start and End (or Elapsed)": "elapsed" in places or ("start" in places and "end" in places),
        "NNodes or NCPUS": "nodes" in places or "cpus" in places,
    }
    if missing := [name for name, met in needs.items() if not met]:
        raise RowError(f"the header lacks {', '.join(missing)}; make the file with `{COMMAND}`")
    return places


def _rejoined(fields: list[str], titles: list[str]) -> list[str]:
    """sacct does not escape a bar in a job's name."""
    surplus = len(fields) - len(titles)
    if surplus < 0 or "jobname" not in titles:
        raise RowError(f"it has {len(fields)} fields and the header {len(titles)}; make the file with `{COMMAND}`")
    name = titles.index("jobname")
    return [*fields[:name], "|".join(fields[name : name + 1 + surplus]), *fields[name + 1 + surplus :]]


def _job(row: dict[str, str]) -> TraceJob | Skip:
    if not row["name"][:1].isdigit():
        raise RowError(f"JobID, {quoted(row['name'])}, is no job's number; give sacct's output unchanged")
    if "." in row["name"]:
        return Skip.STEP
    submit, start, end = (_time(row.get(key, ""), key) for key in ("submit", "start", "end"))
    if row.get("state", "").upper().startswith(_UNFINISHED) or ("end" in row and end is None):
        return Skip.UNFINISHED
    if submit is None:
        return Skip.NO_SUBMIT_TIME
    run_s = _span_s(row.get("elapsed", ""), "Elapsed", 1)
    if run_s is None and start is not None and end is not None:
        run_s = end - start
    if run_s is None or run_s < SHORTEST_RUN_S:
        return Skip.NEVER_RAN
    cpus, nodes = _count(row.get("cpus", ""), "CPUs"), _count(row.get("nodes", ""), "nodes")
    if not cpus and not nodes:
        return Skip.NO_SIZE
    limit_s = _span_s(row.get("limit", ""), "Timelimit", 60) or None
    wait_s = None if start is None else max(0, start - submit)
    known = labels(row.get("title", ""), row.get("account", ""), row.get("comment", ""))
    return TraceJob(row["name"], submit, run_s, cpus, limit_s, nodes, wait_s, row.get("queue", ""), known)


def _time(text: str, column: str) -> float | None:
    if text.lower() in _UNSET:
        return None
    try:
        at = float(text) if text.isdecimal() else datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        at = -1
    if not 0 <= at < LATEST_S:
        raise RowError(
            f"{column.title()}, {quoted(text)}, is no time like 2025-01-31T14:00:00; "
            "run sacct with SLURM_TIME_FORMAT unset"
        )
    return at


@lru_cache(maxsize=4096)
def _span_s(text: str, column: str, bare_unit_s: int) -> float | None:
    """The Raw columns hold a bare number: seconds elapsed, but minutes of limit."""
    if text.lower() in _UNSET:
        return None
    if text.isdecimal() and float(text) < LATEST_S:
        return float(text) * bare_unit_s
    if not (clock := _CLOCK.fullmatch(text)):
        raise RowError(f"{column}, {quoted(text)}, is no duration like 1-12:00:00; give sacct's output unchanged")
    days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60.0 + seconds


@lru_cache(maxsize=4096)
def _count(text: str, what: str) -> int:
    """sacct shortens 2048 to 2K."""
    if text.lower() in _UNSET:
        return 0
    if not (found := _COUNT.fullmatch(text)):
        raise RowError(f"{quoted(text)} is no number of {what}; give sacct's output unchanged")
    return round(float(found[1]) * _SCALE[found[2]])
