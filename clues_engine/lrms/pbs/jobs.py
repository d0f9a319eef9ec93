"""Jobs: their states, arrays, and why they wait. What they ask for is each line's own matter."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from clues_engine.lrms.pbs.listing import JOBS, Listings, Record
from clues_engine.lrms.pbs.machines import Names
from clues_engine.lrms.pbs.values import count, moment, seconds, size_of_ranges
from clues_engine.model.job import FINISHED, MAX_JOBS, Job, JobState, Request, Wait

# One request for each kind of node that a job needs.
Needs = Callable[[Record], tuple[Request, ...]]

_STATES = {
    **dict.fromkeys("QHWT", JobState.PENDING),
    **dict.fromkeys("RB", JobState.RUNNING),
    **dict.fromkeys("SU", JobState.SUSPENDED),
    **dict.fromkeys("CFMX", JobState.COMPLETED),
    "E": JobState.COMPLETING,
}
_ARRAY = re.compile(r"(\d+)\[(\d*)\](.*)")
_VNODE = re.compile(r"(?:^|\+)\(?([^:+()]+)")
_HOST = re.compile(r"(?:^|\+)([^:+/]+)")
_DEPENDS = re.compile(r"(?:^|,)(after\w*|on|sync\w+):")
_SHORT_OF = re.compile(r"Insufficient amount of server resource:? (\w+)")
# The schedulers' comments. The first that matches counts.
_WAITS = [
    (Wait.ARRAY_LIMIT, r"subjobs limit"),
    (Wait.LICENCES, _SHORT_OF.pattern),
    (Wait.PARTITION, r"Queue not (started|an execution)"),
    (Wait.NODES, r"Node has reached"),
    (Wait.LIMIT, r"\blimit\b|queue resource|prime ?time|dedicated time|zero shares|formula threshold"),
    (Wait.NODES, r"nodes?\b|Insufficient amount of resource|too few free|placement set"),
]


class Jobs:
    def __init__(self, listings: Listings, names: Names, needs: Needs, now: float) -> None:
        self._listings, self._names, self._needs, self._now = listings, names, needs, now
        self._shared: dict[tuple[object, ...], Request] = {}
        self.doubt: str | None = None
        self.all = tuple(self._read())
        self.held = {name for job in self.all for name in job.nodes}

    def _read(self) -> Iterator[Job]:
        """An array whose tasks are listed is left to them."""
        records = self._listings.jobs
        arrays = {name: found for name in records if "[" in name and (found := _ARRAY.fullmatch(name))}
        parents = {name: f"{found[1]}[]{found[3]}" for name, found in arrays.items()}
        spelt_out = {parent for name, parent in parents.items() if parent != name}
        for name, record in records.items():
            if name not in parents:
                yield self._job(name, record)
            elif parents[name] != name:
                yield self._task(name, record, parents[name])
            elif name not in spelt_out:
                yield self._array(name, record)

    def _task(self, name: str, record: Record, array: str) -> Job:
        parent = self._listings.jobs.get(array, {})
        if record["job_state"] == "Q":
            record = (
                parent | record | ({"job_state": state} if (state := parent.get("job_state")) in ("H", "W") else {})
            )
        return replace(self._job(name, record), array_id=array, array_limit=_array_limit(parent or record))

    def _array(self, name: str, record: Record) -> Job:
        tasks = record.get("array_indices_remaining") or record.get("job_array_request", "1").partition("%")[0]
        if (left := 0 if tasks == "-" else size_of_ranges(tasks)) is None:
            raise self._listings.by_kind[JOBS].output.garbled(f"the array {name} has the tasks {tasks[:40]!r}")
        if record["job_state"] == "B":
            self.doubt = f"the tasks of the array {name} are not listed; give qstat -t"
            record = record | {"job_state": "Q", "comment": ""} if left else record
        job = self._job(name, record)
        if job.state is not JobState.PENDING:
            return job
        return replace(job, count=max(1, min(left, MAX_JOBS)), array_id=name, array_limit=_array_limit(record))

    def _job(self, name: str, record: Record) -> Job:
        letter, in_utc = record["job_state"], self._listings.in_utc
        state = _STATES.get(letter, JobState.UNKNOWN)
        first, *more = self._needs(record)
        wait = eligible_at = start_at = None
        nodes: tuple[str, ...] = ()
        if state is JobState.PENDING:
            wait = _wait(record)
            # One that still waits after its time was saved long ago, or has failed to stage its files in.
            begin_at = moment(record.get("Execution_Time"), in_utc) if letter == "W" else None
            eligible_at = begin_at if begin_at and begin_at > self._now else None
        elif state not in FINISHED:
            nodes, start_at = self._nodes(name, record), moment(record.get("stime") or record.get("start_time"), in_utc)
        limit_s = seconds(record.get("Resource_List.walltime", ""))
        lacking = _SHORT_OF.search(record.get("comment", "")) if wait is Wait.LICENCES else None
        comment = record.get("comment") if wait else None
        return Job(
            id=name,
            state=state,
            request=self._whole(first, record, limit_s, lacking[1] if lacking else ""),
            more=tuple([self._whole(replace(each, licences=()), record, limit_s, "") for each in more]),
            wait=wait,
            reason=f"{letter}: {comment[:200]}" if comment else letter,
            priority=_priority(record.get("Priority", "")),
            nodes=nodes,
            user=record.get("euser") or record.get("Job_Owner", "").partition("@")[0],
            account=record.get("Account_Name", ""),
            submit_at=moment(record.get("ctime"), in_utc),
            eligible_at=eligible_at,
            start_at=start_at,
            end_at=start_at + limit_s if start_at and limit_s else None,
        )

    def _whole(self, request: Request, record: Record, limit_s: int | None, lacking: str) -> Request:
        queue = record.get("queue", "")
        if (whole := self._shared.get(key := (request, queue, limit_s, lacking))) is None:
            licences = dict(request.licences[0]) if request.licences else {}
            licences |= {lacking: licences.get(lacking, 1)} if lacking else {}
            whole = self._shared[key] = replace(
                request,
                partitions=(queue,) if queue and not request.reservations else (),
                licences=(tuple(licences.items()),) if licences else (),
                time_limit_s=limit_s,
            )
        return whole

    def _nodes(self, job: str, record: Record) -> tuple[str, ...]:
        vnodes = _VNODE.findall(record.get("exec_vnode", ""))
        places = dict.fromkeys(vnodes or _HOST.findall(record.get("exec_host", "")))
        found = {place: self._names.get(place) for place in places}
        if not places and record["job_state"] in ("R", "S", "U"):
            self.doubt = self.doubt or f"the job {job} has started, but its nodes are not shown"
        elif unlisted := [place for place, name in found.items() if not name]:
            self.doubt = self.doubt or f"the job {job} runs on {unlisted[0]}, which is not among the nodes"
        return tuple({name or place: None for place, name in found.items()})


def _priority(text: str) -> int:
    return -count(text[1:]) if text.startswith("-") else count(text)


def _array_limit(record: Record) -> int | None:
    return count(record.get("max_run_subjobs") or record.get("job_array_request", "").partition("%")[2]) or None


def _wait(record: Record) -> Wait:
    match record["job_state"]:
        case "H":
            is_by_hand = set(record.get("Hold_Types", "")) & set("uo")
            return Wait.DEPENDENCY if _DEPENDS.search(record.get("depend", "")) and not is_by_hand else Wait.HELD
        case "W":
            return Wait.BEGIN_TIME
    return _told(record.get("comment", "")[:300])


@lru_cache(maxsize=1024)
def _told(comment: str) -> Wait:
    # A requeued job keeps the comment of its last run.
    if not re.match(r"Not Running|Can Never Run", comment, re.IGNORECASE):
        return Wait.TURN
    return next((wait for wait, words in _WAITS if re.search(words, comment, re.IGNORECASE)), Wait.TURN)
