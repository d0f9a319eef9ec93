"""The Standard Workload Format of the Parallel Workloads Archive."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, timedelta, timezone, tzinfo
from math import ceil
from zoneinfo import ZoneInfo

from clues_engine.replay.jobs import LATEST_S, SHORTEST_RUN_S, RowError, Skip, Trace, TraceJob, labels, quoted

COMMENT_MARKS = (";", "#")

_FIELDS = {1: "submit time", 2: "wait", 3: "run time", 4: "processors", 7: "requested processors", 8: "requested time"}
_COLUMNS = 18
_HEADER = re.compile(r";+\s*(UnixStartTime|TimeZoneString|TimeZone|MaxNodes|MaxProcs)\s*:\s*(\S+)", re.IGNORECASE)


def read(lines: Iterable[str]) -> Trace:
    trace = Trace()
    header: dict[str, str] = {}
    origin, columns = 0, 0
    for line in map(str.strip, lines):
        if line.startswith(COMMENT_MARKS):
            # A header further down belongs to a second file joined on, and must not move the clock.
            if not columns and (found := _HEADER.match(line)):
                header[found[1].lower()] = found[2]
            continue
        fields = line.split()
        if not columns:
            origin, columns = _count(header, "unixstarttime") or 0, max(min(len(fields), _COLUMNS), max(_FIELDS) + 1)
        if len(fields) < columns:
            raise RowError(
                f"{quoted(line)} has {len(fields)} of the {_COLUMNS} fields of a job in Standard Workload Format; "
                "give a whole SWF file, or the output of `sacct -P` with its header"
            )
        job = _job(fields, origin)
        if isinstance(job, Skip):
            trace.skipped[job] += 1
        else:
            trace.jobs.append(job)
    trace.zone, trace.nodes, trace.cpus = _zone(header), _count(header, "maxnodes"), _count(header, "maxprocs")
    if trace.nodes and trace.cpus:
        trace.cores_per_node = ceil(trace.cpus / trace.nodes)
    return trace


def _job(fields: list[str], origin: int) -> TraceJob | Skip:
    submit, wait_s, run_s, given, asked, limit_s = [_number(fields[index], index) for index in _FIELDS]
    cpus = ceil(given if given > 0 else asked)
    if submit < 0:
        return Skip.NO_SUBMIT_TIME
    if run_s < SHORTEST_RUN_S:
        return Skip.NEVER_RAN
    if cpus <= 0:
        return Skip.NO_SIZE
    # The numbers of its program and its group stand for a name and an account.
    known = labels(fields[13], fields[12], "") if len(fields) > 13 else labels("", "", "")
    asked_s, waited_s = limit_s if limit_s > 0 else None, wait_s if wait_s >= 0 else None
    return TraceJob(fields[0], origin + submit, run_s, cpus, asked_s, 0, waited_s, "", known)


def _number(text: str, index: int) -> float:
    try:
        value = float(text)
    except ValueError:
        problem = "is no number; give an SWF file, with -1 for what is unknown, or the output of `sacct -P`"
    else:
        if -LATEST_S < value < LATEST_S:
            return value
        problem = "is out of range; times are in seconds, and -1 stands for what is unknown"
    raise RowError(f"field {index + 1} ({_FIELDS[index]}), {quoted(text)}, {problem}")


def _count(header: dict[str, str], key: str) -> int | None:
    text = header.get(key, "")
    return int(text) or None if re.fullmatch(r"[0-9]{1,10}", text) else None


def _zone(header: dict[str, str]) -> tzinfo:
    """The zone's name comes first: it knows of summer time, and some published offsets are wrong."""
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(header["timezonestring"])
    with suppress(KeyError, ValueError, OverflowError):
        return timezone(timedelta(seconds=int(header["timezone"])))
    return UTC
