"""The queue of a mixed replay: whose turn it is, and backfill as EASY does it."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from math import expm1, inf

from clues_engine.placement.energy.order import turn
from clues_engine.replay.mixed.cluster import Cluster
from clues_engine.replay.mixed.mapping import Mapper, Want
from clues_engine.replay.mixed.platform import Offer, Part, Promise
from clues_engine.replay.mixed.rules import Rules, Scheduler

# As in real schedulers, a backfill looks only so deep.
_DEPTH = 100
_MOST_PUT_OFF = 10
# Of the time for which a job may be passed, it may be held up for this share by any one short job.
_SHORT = 1 / 12
_QUEUE_MEMORY_S = 2 * 86400
_SOONEST_REVIEW_S = 60


class Dispatcher:
    def __init__(self, cluster: Cluster, rules: Rules) -> None:
        self._cluster, self._rules, self._mapper = cluster, rules, Mapper(cluster.parts, rules)
        self._orders, self._overtake_s = self._mapper.is_ours and rules.steps.order, rules.settings.max_overtake_s
        self._nodes, self.most_cpus = sum(k.nodes for k in cluster.kinds), max(k.cpus for k in cluster.kinds)
        self._top_speed = max(kind.speed for kind in cluster.kinds)
        self.queue: list[tuple[float, int, Want]] = []  # by turn
        self.review_at = inf
        self._usual_queue = 0.0  # nodes that a job holds now are missed by those that come while it runs

    def let_pass(self, seconds: float) -> None:
        self._usual_queue += (len(self.queue) - self._usual_queue) * -expm1(-seconds / _QUEUE_MEMORY_S)

    def add(self, number: int, want: Want) -> None:
        place = submit = want.job.submit
        if self._rules.scheduler is Scheduler.MIN_MIN:
            place = want.length_s
        elif self._orders:
            latest = submit + (want.profile.deadline_s or inf) - want.length_s
            node_s = want.length_s * want.job.width(self.most_cpus)
            place = turn(submit, node_s, self._cluster.kinds, latest, self._overtake_s)
        insort(self.queue, (place, number, want))

    def usable(self, want: Want, free: dict[Part, int], watts: float) -> list[Offer]:
        offers = self._mapper.offers(want, free)
        if watts == inf or not offers:
            return offers
        if not any(each.peak_watts() <= self._cluster.all_headroom for each in offers):
            offers = self._mapper.capped(want, free, self._cluster.all_headroom)
        return [each for each in offers if each.peak_watts() <= watts]

    def starts(self, now: float, price: float) -> Iterator[tuple[int, Want, Offer]]:
        """The caller starts each job before it asks for the next."""
        cluster, promise, awaited = self._cluster, None, list[dict[Part, int]]()
        free, watts, self.review_at = cluster.free(), cluster.spare_watts(), inf
        free_nodes = sum(free.values())
        for place, number, want in self.queue[:_DEPTH]:
            if promise and not free_nodes:
                break
            width, times = want.job.width(self.most_cpus), (now, want.limit_s, want.length_s)
            may_fit = width <= free_nodes and (
                not promise
                or width <= promise.nodes
                or promise.is_in_time(now, want.limit_s / self._top_speed, want.length_s / self._top_speed)
            )
            offers = self.usable(want, free, watts) if may_fit else []
            if not (offers := [each for each in offers if not promise or promise.after(each, *times)]):
                promise = promise or self._promise(now, want)._replace(likely_at=self._likely_at(now, want))
            elif offer := self._pick(now, want, offers, price, awaited):
                promise = promise and promise.after(offer, *times)
                del self.queue[bisect_left(self.queue, (place, number))]
                yield number, want, offer
                free, watts = cluster.free(), cluster.spare_watts()
                free_nodes = sum(free.values())
        if self.queue and not cluster.running:
            # Spares that boot may hold the watts that it needs.
            self.review_at = min(self.review_at, now + _SOONEST_REVIEW_S)

    def _pick(
        self, now: float, want: Want, offers: list[Offer], price: float, awaited: list[dict[Part, int]]
    ) -> Offer | None:
        """None puts the job off until thriftier nodes are free, and adds those to ``awaited``."""
        mapper, crowding = self._mapper, price * max(len(self.queue) - 1, self._usual_queue) / self._nodes
        late_at = want.job.submit + (want.profile.deadline_s or inf) if mapper.is_ours else inf

        def weigh(offer: Offer) -> tuple[float, float]:
            lateness_s = now + offer.boot_s() + want.length_s * offer.pace - late_at
            return max(0, lateness_s), mapper.cost(want, offer, price, crowding)

        (_, cost), offer = min(((weigh(each), each) for each in offers), key=lambda pair: pair[0])
        until = min(want.job.submit + self._overtake_s, late_at - 2 * want.length_s * offer.pace)
        if until <= now or len(awaited) >= _MOST_PUT_OFF:
            return offer
        unclaimed = {part: part.free - sum(each.get(part, 0) for each in awaited) for part in self._cluster.parts}
        if not (later := mapper.better_later(want, unclaimed, now, until, cost, price, crowding)):
            return offer
        awaited.append(later)
        self.review_at = min(self.review_at, until, now + max(_SOONEST_REVIEW_S, want.length_s / 4))
        return None

    def _enough(
        self, want: Want, ends: Iterator[tuple[float, Offer]]
    ) -> Iterator[tuple[float, dict[Part, int], float]]:
        """As running jobs end, each moment at which the free nodes would hold it, with those and the free watts."""
        free, watts = self._cluster.free(), self._cluster.headroom
        nodes, cpus = sum(free.values()), sum(part.kind.cpus * count for part, count in free.items())
        for at, offer in ends:
            watts += offer.peak_watts() if watts != inf else 0
            for part, count, _ in offer.shares:
                free[part], nodes, cpus = free[part] + count, nodes + count, cpus + count * part.kind.cpus
            if nodes >= want.job.nodes and cpus >= want.job.cpus:
                yield at, free, watts

    def _promise(self, now: float, want: Want) -> Promise:
        widest = want.job.width(min(kind.cpus for kind in self._cluster.kinds))
        for at, free, watts in self._enough(want, ((e.latest_end, e.offer) for e in self._cluster.by_latest_end())):
            if watts == inf:
                return Promise(at, sum(free.values()) - widest, inf)
            if offers := self.usable(want, free, watts):
                return Promise(at, sum(free.values()) - widest, watts - min(each.peak_watts() for each in offers))
        return Promise(now, 0, 0)

    def _likely_at(self, now: float, want: Want) -> float:
        """Limits are loose or missing, so by them alone short jobs would wait behind nodes that stand empty."""
        if not self._orders or now > want.job.submit + self._overtake_s:
            return -inf
        # One that has outlived its guess is taken to be half done.
        ends = [
            (each.guessed_end if each.guessed_end > now else min(each.latest_end, 2 * now - each.start), each.offer)
            for each in self._cluster.running.values()
        ]
        moments = self._enough(want, iter(sorted(ends, key=lambda end: end[0])))
        return next((max(at, now + _SHORT * self._overtake_s) for at, _, _ in moments), -inf)
