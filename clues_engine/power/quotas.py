"""What limits jobs besides nodes: licences and array throttles."""

from collections import Counter
from math import inf

from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import FINISHED, Job, JobState, Licences, Wait
from clues_engine.model.reasons import JobReason
from clues_engine.power.eligibility import overlaps


class Quotas:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._now = now
        self._licences = {licence.name: licence for licence in snapshot.licences}
        self._reservations = [reservation for reservation in snapshot.reservations if reservation.licences]
        self._planned: Counter[str] = Counter()
        self._started = Counter(
            job.array_id
            for job in snapshot.jobs
            if job.array_id and job.state is not JobState.PENDING and job.state not in FINISHED
        )

    def refusal(self, job: Job) -> JobReason | None:
        """Why one more task of this job could not start even with nodes to spare."""
        if job.array_limit and job.array_id and self._started[job.array_id] >= job.array_limit:
            return JobReason.ARRAY_LIMIT
        if job.request.licences and self._available(job) is None:
            return JobReason.LICENCES
        return None

    def tasks_allowed(self, job: Job) -> int:
        if job.array_limit and job.array_id:
            return min(job.count, job.array_limit - self._started[job.array_id])
        return job.count

    def take(self, job: Job) -> None:
        if job.array_id:
            self._started[job.array_id] += 1
        if job.request.licences:
            self._planned.update(dict(self._available(job) or ()))

    def _available(self, job: Job) -> Licences | None:
        return next(
            (each for each in job.request.licences if all(n <= self._free(name, job) for name, n in each)), None
        )

    def _free(self, name: str, job: Job) -> float:
        licence = self._licences.get(name)
        if licence is None:
            return 0 if job.wait is Wait.LICENCES else inf
        end_at = self._now + (job.request.time_limit_s or inf)
        holding = [each for each in self._reservations if name in dict(each.licences)]
        others = (each for each in holding if each.name not in job.request.reservations)
        reserved = sum(dict(each.licences)[name] for each in others if overlaps(each, self._now, end_at))
        return licence.total - licence.used - self._planned[name] - (reserved if holding else licence.reserved)
