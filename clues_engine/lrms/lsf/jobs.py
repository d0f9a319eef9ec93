"""Jobs, and why they wait."""

import re
from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from clues_engine.lrms.lsf.groups import Groups
from clues_engine.lrms.lsf.requests import Requests
from clues_engine.lrms.lsf.tables import Row
from clues_engine.lrms.lsf.values import count, moment
from clues_engine.model.job import FINISHED, Job, JobState, Wait

_STATES = {
    **dict.fromkeys(("PEND", "PSUSP"), JobState.PENDING),
    **dict.fromkeys(("RUN", "PROV", "WAIT"), JobState.RUNNING),
    **dict.fromkeys(("USUSP", "SSUSP"), JobState.SUSPENDED),
    "DONE": JobState.COMPLETED,
    "EXIT": JobState.FAILED,
}
# A reason that counts hosts is about those hosts, whatever limit it names.
_OF_HOSTS = r"\d+ hosts?\b|per-(host|CPU|processor)|^Host's|on host|^Job slot limit"
# The first that any of a job's reasons matches counts.
_WAITS = [
    (Wait.DEPENDENCY, r"dependency condition"),
    (Wait.HELD, r"suspended by .* while pending"),
    (Wait.BEGIN_TIME, r"specified start time"),
    (Wait.ARRAY_LIMIT, r"running element limit"),
    (Wait.PARTITION, r"queue is inactivated"),
    (Wait.RESERVATION, r"advance reservation.*(not active|expired|inactive)"),
    (Wait.LIMIT, rf"^(?!.*(?:{_OF_HOSTS}))(?=.*(?:\blimit\b|has not enough job slots|per-user job slots|run window))"),
    (Wait.NODES, r"host|job slot|processors|requirement|closed by|load|unable to reach"),
]


def job_of(row: Row, requests: Requests, groups: Groups, array_limits: Mapping[str, int], now: float) -> Job:
    number, _, index = row["JOBID"].removesuffix("]").partition("[")
    index = index or row.get("JOBINDEX", "").lstrip("0-")
    state = _STATES.get(row["STAT"], JobState.UNKNOWN)
    request, *more = requests(row)
    wait = begin_at = start_at = None
    reason, slots = row["STAT"], dict[str, int]()
    if state is JobState.PENDING:
        told = " ".join(row.get("PEND_REASON", "")[:1000].split()).strip("-")
        wait = Wait.HELD if reason == "PSUSP" else _wait(told)
        reason += f": {told[:200]}" if told else ""
        begin_at = moment(row.get("SPECIFIED_START_TIME", ""), now)
        # Without its year, a time that is far ahead may pass for one that has gone by.
        begin_at = begin_at if begin_at and begin_at > now else None
    elif state not in FINISHED:
        start_at = moment(row.get("START_TIME", ""), now)
        for place in re.findall(r"[^\s:]+", row.get("EXEC_HOST", "").strip("-")):
            times, _, name = place.rpartition("*")
            name = groups.host(name) or name
            slots[name] = slots.get(name, 0) + (count(times) or 1)
        if slots and not more and "NREQ_SLOT" not in row:
            request = replace(request, cpus=sum(slots.values()), min_nodes=len(slots), max_nodes=None)
    return Job(
        id=f"{number}[{index}]" if index else number,
        state=state,
        request=request,
        more=tuple(more),
        wait=wait,
        reason=reason,
        priority=count(row.get("JOB_PRIORITY")),
        array_id=number if index else None,
        array_limit=array_limits.get(number) if index else None,
        nodes=tuple(slots),
        user=row.get("USER", ""),
        account=row.get("PROJ_NAME", ""),
        submit_at=moment(row.get("SUBMIT_TIME", ""), now),
        eligible_at=begin_at,
        start_at=start_at,
        end_at=start_at + request.time_limit_s if start_at and request.time_limit_s else None,
    )


@lru_cache(maxsize=1024)
def _wait(told: str) -> Wait:
    reasons = [each.strip() for each in told.split(";")]
    matching = (wait for wait, words in _WAITS for reason in reasons if re.search(words, reason, re.IGNORECASE))
    return next(matching, Wait.TURN)
