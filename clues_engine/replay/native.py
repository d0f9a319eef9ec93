"""The default model: the scheduler hands out sleeping nodes too, and a job starts when its last node is up."""

from math import inf

from clues_engine.power.policy import Advice
from clues_engine.replay.simulation import Simulation

# A policy that asks to be reviewed at once must not stop the clock.
_SOONEST_REVIEW_S = 1


class Native(Simulation):
    def _simulate(self) -> float:
        fleet, total = self._fleet, len(self._jobs)
        event_at, review_at, sleep_at = self._start, inf, inf
        advice = Advice(0, inf)
        while True:
            now = min(event_at, review_at, sleep_at)
            fleet.settle(now)
            if changed := now == event_at:
                self._take_events(now)
                if self._ended == total and now >= self._until:
                    return now
                event_at = self._next_event_at()
            if changed or now == review_at:
                advice = self._ask(now)
                review_at = advice.review_at if advice.review_at > now else now + _SOONEST_REVIEW_S
            surplus = fleet.idle + fleet.booting - advice.spare_nodes
            sleep_at = fleet.sleep(now, surplus, advice.idle_time_s) if surplus > 0 else inf
            if surplus < 0 and fleet.asleep:
                fleet.wake(now, min(-surplus, fleet.asleep))

    def _take_events(self, now: float) -> None:
        while self._ends and self._ends[0][0] <= now:
            self._policy.job_ended(now, str(self._end_next()), self._used())
        arrivals = self._arrivals(now)
        for job in arrivals:
            self._policy.job_submitted(now, self._widths[job])
        self._schedule(now, arrivals)

    def _schedule(self, now: float, arrivals: range) -> None:
        queue, sizes = self._queue, self._sizes
        for job in arrivals:
            if not queue.jobs and sizes[job] <= self._free:
                self._place(now, job)
            else:
                queue.add(job)
        while queue.any_fits(self._free):
            head = next(iter(queue.jobs))
            if sizes[head] > self._free:
                for job in queue.backfill(now, head, self._free, self._releases):
                    queue.remove(job)
                    self._place(now, job)
                return
            queue.remove(head)
            self._place(now, head)

    def _place(self, now: float, job: int) -> None:
        self._allocated[job] = now
        start = self._seat(now, job)
        self._policy.job_placed(now, str(job), self._widths[job], self._used(), self._jobs[job].limit_s)
        self._policy.job_delayed(now, start - now)

    def _ask(self, now: float) -> Advice:
        fleet, waiting = self._fleet, self._queue.jobs
        awake = fleet.idle + fleet.booting
        head_nodes = self._widths[next(iter(waiting))] if waiting else 0
        return self._policy.advise(now, self._load(now, self._used(), awake, len(waiting), head_nodes))
