"""Jobs on several classes of node. The scheduler hands out sleeping nodes too, and backfills as EASY does."""

from bisect import bisect_left, insort
from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from math import expm1, inf

from msgspec.structs import replace

from clues_engine.model.energy import Profile
from clues_engine.placement.energy.order import turn
from clues_engine.replay.fleet import Nodes
from clues_engine.replay.jobs import Trace
from clues_engine.replay.mixed.mapping import Mapper, Want
from clues_engine.replay.mixed.platform import Offer, Part, Promise
from clues_engine.replay.mixed.price import Price
from clues_engine.replay.mixed.rules import Lengths, Rules, Scheduler
from clues_engine.replay.outcome import Run
from clues_engine.replay.scenario import Pool

_ASSUMED_LIMIT_S = 86400.0
# As in real schedulers, a backfill looks only so deep.
_DEPTH = 100
_MOST_PUT_OFF = 10
# Of the time for which a job may be passed, it may be held up for this share by any one short job.
_SHORT = 1 / 12
_QUEUE_MEMORY_S = 2 * 86400


class Mixed:
    """A job's recorded run time is its length at full speed on nodes whose factor is 1."""

    def __init__(
        self, trace: Trace, pools: Sequence[Pool], rules: Rules, profiles: Sequence[Profile], *, record: bool = False
    ) -> None:
        self._trace, self._jobs, self._rules, self._profiles = trace, trace.jobs, rules, profiles
        self._start = self.now = trace.jobs[0].submit
        self._parts = [Part(pool, self._start, record=record) for pool in pools]
        self._kinds, self._mapper, self._lengths = (
            [part.kind for part in self._parts],
            Mapper(self._parts, rules),
            Lengths(),
        )
        self._nodes, self._most_cpus = sum(kind.nodes for kind in self._kinds), max(kind.cpus for kind in self._kinds)
        cap = rules.settings.power_cap
        self._all_headroom = inf if cap is None else cap - sum(kind.nodes * kind.resting_watts for kind in self._kinds)
        self._headroom = self._all_headroom
        self._queue: list[tuple[float, int]] = []  # by turn
        self._wants: dict[int, Want] = {}
        self._ends: list[tuple[float, int]] = []  # a heap
        self._promised: list[tuple[float, int]] = []  # the latest end of each running job, in order
        self._running: dict[int, tuple[list[Nodes], float, float]] = {}  # its nodes, guessed end and latest end
        self.offers: dict[int, Offer] = {}
        self.allocated, self.starts, self.ends = ([inf] * len(trace.jobs) for _ in range(3))
        self._arrived = self._ended = 0
        self._review_at, self._top_speed = inf, max(kind.speed for kind in self._kinds)
        self._usual_queue = 0.0  # nodes that a job holds now are missed by those that come while it runs
        self.turnaround_s = 0.0  # of all jobs, up to now

    def can_run(self, job: int) -> bool:
        return bool(
            self._usable(
                Want(self._jobs[job], self._profiles[job], 0),
                {p: p.kind.nodes for p in self._parts},
                self._all_headroom,
            )
        )

    def run(self, price: Price | None = None, progress: Callable[[float], None] | None = None) -> None:
        while self._ended < len(self._jobs):
            self._step(price)
            if progress and not self._ended % 64:
                progress(self._ended / len(self._jobs))

    def turnaround_by(self, moment: float) -> float:
        """Run on to that moment."""
        while self._ended < len(self._jobs) and self._next_at() <= moment:
            self._step(None)
        return self.turnaround_s + (self._arrived - self._ended) * max(0, moment - self.now)

    def _next_job_at(self) -> float:
        arrival = self._jobs[self._arrived].submit if self._arrived < len(self._jobs) else inf
        return min(arrival, self._ends[0][0] if self._ends else inf, self._review_at)

    def _next_at(self) -> float:
        return min(self._next_job_at(), *(part.next_at for part in self._parts))

    def _step(self, price: Price | None) -> None:
        now = self._next_at()
        self.turnaround_s += (self._arrived - self._ended) * (now - self.now)
        self._usual_queue += (len(self._queue) - self._usual_queue) * -expm1((self.now - now) / _QUEUE_MEMORY_S)
        self.now = now
        for part in self._parts:
            part.fleet.settle(now)
        if now == self._next_job_at():
            while self._ends and self._ends[0][0] <= now:
                self._end(heappop(self._ends)[1])
            while self._arrived < len(self._jobs) and self._jobs[self._arrived].submit <= now:
                self._submit(self._arrived)
            self._review_at = inf
            if self._queue:
                self._dispatch(price.at(now, self.turnaround_s) if price else 0)
        offset_s = self._trace.utc_offset_s(now) if any(part.pool.choice.delay_budget_s for part in self._parts) else 0
        for part in self._parts if self._ended < len(self._jobs) else ():
            boot_watts = part.kind.power.boot_watts - part.kind.resting_watts
            part.tend(now, len(self._queue), offset_s, self._spare_watts() / boot_watts if boot_watts > 0 else inf)

    def _spare_watts(self) -> float:
        if self._headroom == inf:
            return inf
        booting = (p.fleet.booting * max(0, p.kind.power.boot_watts - p.kind.resting_watts) for p in self._parts)
        return self._headroom - sum(booting)

    def _submit(self, number: int) -> None:
        job, profile, rules = self._jobs[number], self._profiles[number], self._rules
        want = self._wants[number] = Want(job, profile, self._lengths.guess_s(job, profile))
        place, width = job.submit, job.width(self._most_cpus)
        if rules.scheduler is Scheduler.MIN_MIN:
            place = want.length_s
        elif self._mapper.is_ours and rules.steps.order:
            latest = job.submit + (profile.deadline_s or inf) - want.length_s
            place = turn(job.submit, want.length_s * width, self._kinds, latest, rules.settings.max_overtake_s)
        insort(self._queue, (place, number))
        self._arrived += 1
        for part in self._parts:
            part.policy.job_submitted(self.now, min(width, part.kind.nodes))

    def _usable(self, want: Want, free: dict[Part, int], watts: float) -> list[Offer]:
        offers = self._mapper.offers(want, free)
        if watts == inf or not offers:
            return offers
        if not any(each.peak_watts() <= self._all_headroom for each in offers):
            offers = self._mapper.capped(want, free)
        return [each for each in offers if each.peak_watts() <= watts]

    def _dispatch(self, price: float) -> None:
        parts, promise, awaited = self._parts, None, list[dict[Part, int]]()
        free = {part: part.free for part in parts}
        free_nodes, watts = sum(free.values()), self._spare_watts()
        for entry in self._queue[:_DEPTH]:
            if promise and not free_nodes:
                break
            want, limit_s = self._wants[entry[1]], self._limit_s(entry[1])
            width, times = want.job.width(self._most_cpus), (self.now, limit_s, want.length_s)
            may_fit = width <= free_nodes and (
                not promise
                or width <= promise.nodes
                or promise.is_in_time(self.now, limit_s / self._top_speed, want.length_s / self._top_speed)
            )
            offers = self._usable(want, free, watts) if may_fit else []
            if not (offers := [each for each in offers if not promise or promise.after(each, *times)]):
                promise = promise or self._promise(want)._replace(likely_at=self._likely_at(want))
            elif offer := self._pick(want, offers, price, awaited):
                promise = promise and promise.after(offer, *times)
                del self._queue[bisect_left(self._queue, entry)]
                self._place(entry[1], offer)
                free = {part: part.free for part in parts}
                free_nodes, watts = sum(free.values()), self._spare_watts()
        if self._queue and not self._ends:
            self._review_at = min(self._review_at, self.now + 60)  # spares that boot may hold the watts that it needs

    def _pick(self, want: Want, offers: list[Offer], price: float, awaited: list[dict[Part, int]]) -> Offer | None:
        """None puts the job off until thriftier nodes are free, and adds those to ``awaited``."""
        now, mapper, crowding = (
            self.now,
            self._mapper,
            price * max(len(self._queue) - 1, self._usual_queue) / self._nodes,
        )
        late_at = want.job.submit + (want.profile.deadline_s or inf) if mapper.is_ours else inf

        def weigh(offer: Offer) -> tuple[float, float]:
            lateness_s = now + offer.boot_s() + want.length_s * offer.pace - late_at
            return max(0, lateness_s), mapper.cost(want, offer, price, crowding)

        (_, cost), offer = min(((weigh(each), each) for each in offers), key=lambda pair: pair[0])
        until = min(want.job.submit + self._rules.settings.max_overtake_s, late_at - 2 * want.length_s * offer.pace)
        if until <= now or len(awaited) >= _MOST_PUT_OFF:
            return offer
        unclaimed = {part: part.free - sum(each.get(part, 0) for each in awaited) for part in self._parts}
        if not (later := mapper.better_later(want, unclaimed, now, until, cost, price, crowding)):
            return offer
        awaited.append(later)
        self._review_at = min(self._review_at, until, now + max(60, want.length_s / 4))
        return None

    def _limit_s(self, number: int) -> float:
        """A job that overran its limit is planned for as it ran."""
        return max(self._jobs[number].limit_s or _ASSUMED_LIMIT_S, self._jobs[number].run_s)

    def _promise(self, want: Want) -> Promise:
        free, watts, job = {part: part.free for part in self._parts}, self._headroom, want.job
        nodes, cpus = sum(free.values()), sum(part.kind.cpus * count for part, count in free.items())
        for at, number in self._promised:
            offer = self.offers[number]
            watts += offer.peak_watts() if watts != inf else 0
            for part, count, _ in offer.shares:
                free[part], nodes, cpus = free[part] + count, nodes + count, cpus + count * part.kind.cpus
            if nodes >= job.nodes and cpus >= job.cpus:
                spare = nodes - job.width(min(kind.cpus for kind in self._kinds))
                if watts == inf:
                    return Promise(at, spare, inf)
                if offers := self._usable(want, free, watts):
                    return Promise(at, spare, watts - min(each.peak_watts() for each in offers))
        return Promise(self.now, 0, 0)

    def _likely_at(self, want: Want) -> float:
        """Limits are loose or missing, so by them alone short jobs would wait behind nodes that stand empty."""
        rules, now, job = self._rules, self.now, want.job
        if not (self._mapper.is_ours and rules.steps.order) or now > job.submit + rules.settings.max_overtake_s:
            return -inf
        nodes, cpus = sum(part.free for part in self._parts), sum(part.free * part.kind.cpus for part in self._parts)
        # One that has outlived its guess is taken to be half done.
        ends = (
            (guess if guess > now else min(latest, 2 * now - self.starts[n]), n)
            for n, (_, guess, latest) in self._running.items()
        )
        for at, number in sorted(ends):
            for part, count, _ in self.offers[number].shares:
                nodes, cpus = nodes + count, cpus + count * part.kind.cpus
            if nodes >= job.nodes and cpus >= job.cpus:
                return max(at, now + _SHORT * rules.settings.max_overtake_s)
        return -inf

    def _place(self, number: int, offer: Offer) -> None:
        now, want = self.now, self._wants.pop(number)
        taken = [part.fleet.take(now, nodes) for part, nodes, _ in offer.shares]
        start = max(up_at for _, up_at in taken)
        end, guessed, latest = (
            start + each * offer.pace for each in (want.job.run_s, want.length_s, self._limit_s(number))
        )
        self.offers[number], self._running[number] = offer, ([nodes for nodes, _ in taken], guessed, latest)
        self.allocated[number], self.starts[number], self.ends[number] = now, start, end
        heappush(self._ends, (end, number))
        insort(self._promised, (latest, number))
        self._headroom -= offer.peak_watts() if self._headroom != inf else 0
        for part, nodes, gear in offer.shares:
            part.free -= nodes
            part.busy_s += nodes * (end - start)
            part.busy_joules += nodes * (end - start) * gear.watts
            part.expect(guessed, nodes)
            part.policy.job_placed(now, str(number), nodes, part.kind.nodes - part.free, want.job.limit_s)
            part.policy.job_delayed(now, start - now)

    def _end(self, number: int) -> None:
        offer, (taken, guessed, latest) = self.offers[number], self._running.pop(number)
        del self._promised[bisect_left(self._promised, (latest, number))]
        self._headroom = (
            self._headroom + offer.peak_watts() if self._running and self._headroom != inf else self._all_headroom
        )
        for (part, count, _), nodes in zip(offer.shares, taken, strict=True):
            part.fleet.release(self.now, nodes)
            part.free += count
            part.forget(guessed, count)
            part.policy.job_ended(self.now, str(number), part.kind.nodes - part.free)
        self._lengths.learn(self._jobs[number])
        self._ended += 1

    def runs(self) -> list[Run]:
        """A job that spans classes is counted in the one where it has most nodes."""
        found = []
        homes = {number: max(offer.shares, key=lambda share: share.nodes).part for number, offer in self.offers.items()}
        for part in self._parts:
            own = [number for number in range(len(self._jobs)) if homes[number] is part]
            booting_s, stopping_s, off_s = part.fleet.node_seconds(self.now)
            found.append(
                Run(
                    cluster=part.pool.cluster,
                    jobs=[replace(self._jobs[each], run_s=self.ends[each] - self.starts[each]) for each in own],
                    allocated=[self.allocated[each] for each in own],
                    starts=[self.starts[each] for each in own],
                    spread=[self.offers[each].nodes for each in own],
                    start=self._start,
                    end=self.now,
                    work_s=part.busy_s,
                    busy_s=part.busy_s,
                    busy_joules=part.busy_joules,
                    booting_s=booting_s,
                    stopping_s=stopping_s,
                    off_s=off_s,
                    boots=part.fleet.boots_by_node(),
                    changes=part.changes,
                )
            )
        return found
