"""Drain mode: the scheduler sees only open nodes, and CLUES looks once in each pass."""

from collections.abc import Iterable
from heapq import merge
from math import ceil, inf

from clues_engine.model.site import SiteSettings
from clues_engine.replay.simulation import Simulation

_WAKE_AHEAD_S = SiteSettings().wake_ahead_s


class Drain(Simulation):
    def _simulate(self) -> float:
        interval_s = self._cluster.pass_interval_s
        assert interval_s
        self._leaves_at: dict[float, int] = {}  # a running job, by the end of its limit
        self._new_ends: dict[int, None] = {}  # since the last pass, as are the starts
        self._new_starts: dict[int, None] = {}
        self._told_of = 0  # submissions
        event_at = pass_at = self._start
        passes = -1

        def pass_from(at: float) -> float:
            """Passes that would find nothing to do are skipped."""
            if at == inf:
                return inf
            return max(at, self._start + max(passes + 1, ceil((at - self._start) / interval_s)) * interval_s)

        while True:
            now = min(event_at, pass_at)
            if now == event_at:
                self._take_events(now)
                if self._ended == len(self._jobs) and now >= self._until:
                    self._tell(now, 0)
                    return now
                self._note_who_could_start(now)
                self._schedule(now)
                pass_at = min(pass_at, pass_from(now))
            if now == pass_at:
                passes = round((now - self._start) / interval_s)
                pass_at = pass_from(self._pass(now))
            event_at = self._next_event_at()

    def _closed(self) -> int:
        return (self._fleet.booting + self._fleet.asleep) * self._unit

    def _schedule(self, now: float) -> None:
        """As in Slurm, a job that the open nodes could never hold is passed over, and nothing is kept for it."""
        closed = self._closed()
        if not self._queue.any_fits(self._free - closed):
            return
        for job in self._startable(now, self._free - closed, self._cluster.nodes * self._unit - closed)[0]:
            self._queue.remove(job)
            self._allocated[job] = min(self._allocated[job], self._seat(now, job))
            self._leaves_at[now + self._limits_s[job]] = job
            self._new_starts[job] = None

    def _take_events(self, now: float) -> None:
        while self._ends and self._ends[0][0] <= now:
            job = self._end_next()
            self._leaves_at.pop(self._starts[job] + self._limits_s[job], None)
            self._new_ends[job] = None
        for job in self._arrivals(now):
            self._queue.add(job)

    def _tell(self, now: float, used: int) -> None:
        """As a live pass does: all at the pass's time, and the ends before the submissions and the starts."""
        policy, starts, ends = self._policy, self._new_starts, self._new_ends
        level = max(0, used - sum(self._spread[job] for job in starts if job not in ends))
        for job in ends:
            if job not in starts:
                policy.job_ended(now, str(job), level)
        for job in range(self._told_of, self._arrived):
            policy.job_submitted(now, self._widths[job])
        for job in starts:
            nodes, brief = self._spread[job], job in ends
            raised = min(self._cluster.nodes if brief else used, level + nodes)
            policy.job_placed(now, str(job), nodes, raised, self._jobs[job].limit_s)
            policy.job_delayed(now, self._starts[job] - self._allocated[job])
            if brief:
                policy.job_ended(now, str(job), level)
            else:
                level = raised
        self._new_starts, self._new_ends, self._told_of = {}, {}, self._arrived

    def _startable(self, now: float, free: int, widest: float = inf) -> tuple[list[int], int | None]:
        """The jobs that backfill would start on so much room, and the first that would have to wait."""
        jobs = []
        for job in self._queue.jobs:
            if self._sizes[job] <= free:
                jobs.append(job)
                free -= self._sizes[job]
            elif self._sizes[job] <= widest:
                if self._queue.any_fits(free):
                    jobs += self._queue.backfill(now, job, free, self._releases_with(now, jobs))
                return jobs, job
        return jobs, None

    def _releases_with(self, now: float, jobs: list[int]) -> Iterable[tuple[float, int]]:
        more = sorted((now + self._limits_s[job], self._sizes[job]) for job in jobs)
        return merge(self._releases, more) if more else self._releases

    def _note_who_could_start(self, now: float) -> None:
        """A job's boot delay runs from the first moment at which closed nodes alone stood in its way."""
        if self._closed() and self._queue.any_fits(self._free):
            for job in self._startable(now, self._free)[0]:
                self._allocated[job] = min(self._allocated[job], now)

    def _nodes_for(self, size: int) -> int:
        """The unused nodes that jobs of this size in all would take, once shared nodes are full."""
        fleet = self._fleet
        gaps = self._free - (fleet.idle + fleet.booting + fleet.asleep) * self._unit
        return max(0, -((gaps - size) // self._unit))

    def _pass(self, now: float) -> float:
        """Wake, sleep and open, in the order of a live pass. Returns when a pass may next have something to do."""
        fleet = self._fleet
        jobs, head = self._startable(now, self._free)
        sizes = [self._sizes[job] for job in jobs]
        claimed, awake, opening = self._nodes_for(sum(sizes)), fleet.idle + fleet.booting, self._to_open(now, sizes)
        used = self._used() + claimed
        self._tell(now, used)
        head_nodes = 0 if head is None else self._widths[head]
        load = self._load(now, used, max(0, awake - claimed), len(self._queue.jobs) - len(jobs), head_nodes)
        advice = self._policy.advise(now, load)
        next_at, short = advice.review_at, claimed + advice.spare_nodes - awake
        if head is not None and head_nodes > 1:
            # The scheduler protects a wide job's turn only on open nodes, so none sleeps while it waits.
            wake_at = self._gather_at(now, head, jobs) if fleet.asleep else inf
            short, next_at = (fleet.asleep, next_at) if wake_at <= now else (short, min(next_at, wake_at))
        elif (surplus := fleet.idle - claimed - advice.spare_nodes) > 0:
            next_at = min(next_at, fleet.sleep(now, surplus, advice.idle_time_s))
        if short > 0 and fleet.asleep:
            fleet.wake(now, min(short, fleet.stopped(now)))
        if opening:
            fleet.open(now, opening)
            self._schedule(now)
        return now if jobs or opening or fleet.booting or (short > 0 and fleet.asleep) else next_at

    def _gather_at(self, now: float, head: int, jobs: list[int]) -> float:
        """Sleeping nodes are woken for a wide job when its turn is near, or once a later job has pushed it back."""
        free = self._free - sum(self._sizes[job] for job in jobs)
        promised_at, _ = self._queue.promise(head, free, self._releases_with(now, jobs))
        return now if self._leaves_at.get(promised_at, -1) > head else promised_at - _WAKE_AHEAD_S

    def _to_open(self, now: float, sizes: list[int]) -> int:
        """Every node that has booted, but for those of a job whose other nodes have not."""
        booted, size, ready = self._fleet.booted(now), 0, 0
        for more in sizes if booted else ():
            size += more
            if (needed := self._nodes_for(size) - self._fleet.idle) > booted:
                return ready
            ready = max(0, needed)
        return booted
