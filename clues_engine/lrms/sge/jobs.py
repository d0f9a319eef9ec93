"""Jobs, from the lines of qstat."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf

from msgspec.structs import replace

from clues_engine.lrms.sge.config import Config
from clues_engine.lrms.sge.limits import Limits, Use
from clues_engine.lrms.sge.matching import UNKNOWN_PROJECT, Matching
from clues_engine.lrms.sge.records import Detail, Entry
from clues_engine.lrms.sge.requests import Requests
from clues_engine.lrms.sge.resources import Catalogue
from clues_engine.lrms.sge.values import number, ranges
from clues_engine.model.job import MAX_JOBS, Job, JobState, Request, Wait

_WAITING, _STARTED = frozenset("EhqRwsST"), frozenset("dEhrRsStTPNx")
_ZOMBIE = "z"
_NO_DETAIL = Detail(project=UNKNOWN_PROJECT)


def state_of(entry: Entry) -> JobState:
    letters = set(entry.letters)
    if _ZOMBIE in letters:
        return JobState.COMPLETED
    if not entry.instance and "q" in letters:
        return JobState.PENDING if letters <= _WAITING else JobState.UNKNOWN
    if not letters <= _STARTED:
        return JobState.UNKNOWN
    if letters & set("dx"):
        return JobState.COMPLETING
    return JobState.SUSPENDED if letters & set("sSTPN") else JobState.RUNNING


def placed(entries: Iterable[Entry]) -> list[list[Entry]]:
    """The lines of each job or task that is not waiting: a parallel one has a line for each queue instance."""
    found = defaultdict(list)
    for entry in entries:
        if state_of(entry) not in (JobState.PENDING, JobState.COMPLETED):
            found[entry.number, entry.tasks].append(entry)
    return list(found.values())


def holdings(started: Iterable[Sequence[Entry]], catalogue: Catalogue) -> dict[str, Counter[str]]:
    """By host, what jobs hold of slots and consumables."""
    held: dict[str, Counter[str]] = defaultdict(Counter)
    for lines in started:
        amounts, by_host = catalogue.amounts(lines[0].resources), _slots_by_host(lines)
        for host, slots in by_host.items():
            held[host]["slots"] += slots
            for name, amount in amounts.items():
                # qstat does not say which host is the master, so only qhost shows what it has once for the job.
                times = {"YES": slots, "JOB": int(len(by_host) == 1)}.get(catalogue.consumed[name], 1)
                held[host][name] += amount * times
    return held


def _slots_by_host(lines: Sequence[Entry]) -> dict[str, int]:
    slots: dict[str, int] = {}
    for line in lines:
        if host := line.instance.partition("@")[2]:
            slots[host] = slots.get(host, 0) + line.slots
    return slots


class Jobs:
    def __init__(
        self,
        config: Config,
        matching: Matching,
        requests: Requests,
        limits: Limits,
        details: Mapping[str, Detail],
        moment: Callable[[str], float | None],
    ) -> None:
        self._matching, self._requests, self._limits = matching, requests, limits
        self._details, self._moment = details, moment
        self._task_limit = config.limit("max_aj_instances")
        self._shared: dict[Request, Request] = {}
        self._completed: dict[tuple[Request, Use, str], Request] = {}
        self._ids: set[str] = set()

    def started(self, lines: Sequence[Entry]) -> Job:
        first, by_host = lines[0], _slots_by_host(lines)
        detail = self._details.get(first.number, _NO_DETAIL)
        slots = sum(by_host.values()) or first.slots
        queues = tuple({line.instance.partition("@")[0]: None for line in lines if line.instance})
        self._limits.charge(self._use(first, detail, queues, slots))
        limit_s = min(number(dict(first.resources).get("h_rt", "")) or 0, 1 << 40)
        request = Request(partitions=queues, min_nodes=len(by_host) or 1, cpus=slots, time_limit_s=int(limit_s) or None)
        start_at = self._moment(first.time)
        return Job(
            id=f"{first.number}.{first.tasks}" if first.tasks else first.number,
            state=state_of(first),
            request=self._shared.setdefault(request, request),
            reason=first.letters,
            priority=_priority(first),
            array_id=first.number if first.tasks else None,
            nodes=tuple(by_host),
            user=first.user,
            submit_at=detail.submit_at,
            start_at=start_at,
            end_at=start_at + limit_s if start_at and limit_s else None,
        )

    def waiting(self, entry: Entry, count: int, now: float) -> Job:
        detail = self._details.get(entry.number, _NO_DETAIL)
        request = self._requests.of(entry, self._matching.asker(entry.user, entry.project or detail.project))
        key = (request, self._use(entry, detail, request.partitions, request.cpus), detail.reservation)
        if key not in self._completed:
            # What a reservation holds is its jobs' already.
            licences = () if detail.reservation else self._limits.of(key[1])
            reservations = (detail.reservation,) if detail.reservation else ()
            whole = replace(request, licences=(licences,) if licences else (), reservations=reservations)
            self._completed[key] = self._shared.setdefault(whole, whole)
        wait, words = _wait(entry, detail, now)
        return Job(
            id=self._id(entry),
            state=JobState.PENDING,
            request=self._completed[key],
            wait=wait,
            reason=f"{entry.letters}{words}",
            priority=_priority(entry),
            count=min(count, MAX_JOBS),
            array_id=entry.number if entry.tasks else None,
            array_limit=min(filter(None, (detail.task_limit, self._task_limit)), default=None) if entry.tasks else None,
            user=entry.user,
            account=(entry.project or detail.project).strip(UNKNOWN_PROJECT),
            submit_at=detail.submit_at or self._moment(entry.time),
            eligible_at=None if detail.begin_at == inf else detail.begin_at,
        )

    def _use(self, entry: Entry, detail: Detail, queues: tuple[str, ...], slots: int) -> Use:
        environments = tuple(self._requests.environments(entry))
        return Use(entry.user, entry.project or detail.project, environments, queues, slots, entry.resources)

    def _id(self, entry: Entry) -> str:
        """The waiting tasks of an array go by its number, which stays as they start. Held ones have a line apart."""
        job_id = entry.number
        if entry.tasks.isdigit() or job_id in self._ids:
            job_id += "." + entry.tasks.partition(",")[0]
        self._ids.add(job_id)
        return job_id


def task_count(entry: Entry) -> int | None:
    spans = ranges(entry.tasks or "1")
    return None if spans is None else sum(map(len, spans))


def _priority(entry: Entry) -> int:
    return round(max(-1e9, min(entry.priority, 1e9)) * 100_000)


def _wait(entry: Entry, detail: Detail, now: float) -> tuple[Wait, str]:
    if "E" in entry.letters:
        return Wait.HELD, ": in error state"
    if "h" in entry.letters:
        return (Wait.DEPENDENCY, ": job dependency") if entry.has_predecessors else (Wait.HELD, "")
    if (detail.begin_at or 0) > now:
        return Wait.BEGIN_TIME, ": execution time not reached"
    return Wait.NODES, ""
