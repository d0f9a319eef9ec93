"""Timing how long jobs wait for boots, from one pass to the next."""

from collections.abc import Mapping

from clues_engine.model.cluster import Saving, Snapshot
from clues_engine.model.job import Job, JobState
from clues_engine.model.plan import JobFate
from clues_engine.model.reasons import JobReason
from clues_engine.model.state import State

_FOR_A_BOOT = (JobReason.WAKES, JobReason.BOOTING)
_ABOUT_TO_START = (*_FOR_A_BOOT, JobReason.FITS, JobReason.STALLED)
_NOT_UP = (Saving.OFF, Saving.WAKE_ASKED, Saving.BOOTING)


class Waits:
    """A job's boot delay runs from when sleeping nodes alone stood in its way: from its submission if it is new."""

    def __init__(self, snapshot: Snapshot, fates: Mapping[str, JobFate], state: State, now: float) -> None:
        self.since: dict[str, float] = {}  # jobs, and waiting arrays, that wait now
        self.delays: dict[str, float] = {}  # jobs whose wait has just ended
        self._before, self._now = state.waits, now
        self._last_at = now if state.observed_at is None else min(state.observed_at, now)
        not_up = {node.name for node in snapshot.nodes if node.saving in _NOT_UP}
        for job in snapshot.jobs:
            if job.state is JobState.PENDING:
                self._pending(job, fates[job.id].reason)
            elif job.configuring and (job.id in self._before or not not_up.isdisjoint(job.nodes)):
                # Slurm shows the allocation as the start, and moves that once the nodes are up.
                self.since[job.id] = self._began(job) or job.start_at or now
            else:
                self._started(job)
        for job in snapshot.ended:
            if job.id not in self.since:
                self._started(job)

    def _pending(self, job: Job, reason: JobReason) -> None:
        key = job.array_id or job.id
        if key in self._before and reason in _ABOUT_TO_START:
            self.since[key] = self._before[key]
        elif reason in _FOR_A_BOOT:
            eligible_at = job.eligible_at or job.submit_at or self._now
            self.since[key] = eligible_at if eligible_at > self._last_at else self._now

    def _began(self, job: Job) -> float | None:
        is_new_task = job.array_id and (job.start_at or 0) > self._last_at - 1
        return self._before.get(job.id) or (self._before.get(job.array_id or "") if is_new_task else None)

    def _started(self, job: Job) -> None:
        if began := self._began(job):
            self.delays[job.id] = max(0, (job.start_at or self._now) - began)
