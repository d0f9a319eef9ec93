"""The nodes that no job holds, their power states, and the time spent in each."""

from collections import defaultdict, deque
from heapq import heappop, heappush
from math import inf

from clues_engine.replay.setup import Cluster

_DAY_S = 86400

# A node is one integer, boots * size + index, so that a plain heap yields the least cycled first.
Nodes = list[int]
# When, to which state, and which nodes.
Change = tuple[float, str, Nodes]


class Batch:
    """Nodes that reach their state at the same moment. Wide jobs make these much fewer than nodes."""

    __slots__ = ("at", "nodes", "pinned_until")

    def __init__(self, at: float, nodes: Nodes) -> None:
        self.at, self.nodes = at, nodes
        self.pinned_until = -inf  # the limit on cycles keeps them all awake until then


class Fleet:
    """Each queue of batches is in order of time. Call ``settle`` whenever the clock has moved."""

    def __init__(self, cluster: Cluster, start: float, changes: list[Change] | None) -> None:
        self._size, self._power, self._max_cycles = cluster.nodes, cluster.power, cluster.max_cycles_per_day
        self._changes = changes
        self._idle = deque([Batch(start, list(range(self._size)))])
        self._booting: deque[Batch] = deque()
        self._stopping: deque[Batch] = deque()
        self._off: Nodes = []
        self._recent_boots: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=self._max_cycles))
        self.idle, self.booting, self.asleep = self._size, 0, 0  # the last counts stopping nodes too
        self._boots = self._stops = 0
        self._asleep_s, self._counted_to = 0.0, start

    def settle(self, now: float) -> None:
        """Nodes that have booted become idle."""
        while self._booting and self._booting[0].at <= now:
            batch = self._booting.popleft()
            self._idle.append(batch)
            self.booting -= len(batch.nodes)
            self.idle += len(batch.nodes)

    def booted(self, now: float) -> int:
        """In drain mode, which does not settle: the nodes that are up and still closed."""
        return sum(len(batch.nodes) for batch in self._booting if batch.at <= now)

    def open(self, now: float, count: int) -> None:
        self.booting -= count
        self.release(now, _take_first(self._booting, count)[0])

    def release(self, now: float, nodes: Nodes) -> None:
        if nodes:
            self._idle.append(Batch(now, nodes))
            self.idle += len(nodes)

    def take(self, now: float, count: int) -> tuple[Nodes, float]:
        """Nodes for a job, and when the last of them is up."""
        taken: Nodes = []
        idle, left = self._idle, count
        while left and idle:
            nodes = idle[-1].nodes
            if len(nodes) <= left:
                taken += idle.pop().nodes
                left -= len(nodes)
            else:
                taken += nodes[-left:]
                del nodes[-left:]
                left = 0
        self.idle -= count - left
        if not left:
            return taken, now
        if left > self.booting:
            self.wake(now, left - self.booting)
        self.booting -= left
        late, up_at = _take_first(self._booting, left)
        return taken + late, up_at

    def wake(self, now: float, count: int) -> None:
        """Boot that many of the nodes that are asleep. One that is still stopping has to finish first."""
        off, stopping = self._off, self._stopping
        while stopping and stopping[0].at <= now:
            for node in stopping.popleft().nodes:
                heappush(off, node)
        self._count_asleep(now, -count)
        if at_once := min(count, len(off)):
            self._boot(now, [heappop(off) for _ in range(at_once)])
            count -= at_once
        while count:
            stopping[0].nodes.sort()
            nodes, off_at = _take_first(stopping, min(count, len(stopping[0].nodes)))
            self._asleep_s += len(nodes) * (off_at - now)
            self._boot(off_at, nodes)
            count -= len(nodes)

    def stopped(self, now: float) -> int:
        return self.asleep - sum(len(batch.nodes) for batch in self._stopping if batch.at > now)

    def _boot(self, at: float, nodes: Nodes) -> None:
        size, up_at = self._size, at + self._power.boot_time_s
        self._booting.append(Batch(up_at, [node + size for node in nodes]))
        self.booting += len(nodes)
        self._boots += len(nodes)
        if self._max_cycles:
            for node in nodes:
                self._recent_boots[node % size].append(at)
        if self._changes is not None:
            self._changes += (at, "booting", nodes), (up_at, "on", nodes)

    def sleep(self, now: float, most: int, idle_time_s: float) -> float:
        """Stop up to ``most`` nodes that have idled so long, the longest first. Returns when another falls due."""
        idle, place, next_at = self._idle, 0, inf
        while most and place < len(idle):
            batch = idle[place]
            if batch.at + idle_time_s > now:
                return min(next_at, batch.at + idle_time_s)
            if batch.pinned_until <= now:
                going = self._part_with(batch, now, most)
                self._stop(now, going)
                most -= len(going)
            if batch.nodes:
                next_at = min(next_at, batch.pinned_until)
                place += 1
            else:
                del idle[place]
        if not most:
            return inf
        return min(next_at, self._booting[0].at + idle_time_s) if self._booting else next_at

    def _part_with(self, batch: Batch, now: float, most: int) -> Nodes:
        if not self._max_cycles:
            going = batch.nodes[:most]
            del batch.nodes[:most]
            return going
        going, staying, pinned_until = [], [], inf
        for node in batch.nodes:
            boots = self._recent_boots[node % self._size]
            free_at = boots[0] + _DAY_S if len(boots) == self._max_cycles else -inf
            if free_at <= now and len(going) < most:
                going.append(node)
            else:
                staying.append(node)
                pinned_until = min(pinned_until, free_at)
        batch.nodes, batch.pinned_until = staying, pinned_until
        return going

    def _stop(self, now: float, nodes: Nodes) -> None:
        if not nodes:
            return
        off_at = now + self._power.stop_time_s
        self._stopping.append(Batch(off_at, nodes[:]))
        self.idle -= len(nodes)
        self._stops += len(nodes)
        self._count_asleep(now, len(nodes))
        if self._changes is not None:
            self._changes += (now, "stopping", nodes), (off_at, "off", nodes)

    def _count_asleep(self, now: float, change: int) -> None:
        self._asleep_s += self.asleep * (now - self._counted_to)
        self._counted_to = now
        self.asleep += change

    def node_seconds(self, end: float) -> tuple[float, float, float]:
        """Booting, stopping and off, up to the moment when the last job ends."""
        boot_s, stop_s = self._power.boot_time_s, self._power.stop_time_s
        booting_s, stopping_s = self._boots * boot_s, self._stops * stop_s
        asleep_s = self._asleep_s + self.asleep * (end - self._counted_to)
        for batch in self._stopping:
            stopping_s -= len(batch.nodes) * max(0, batch.at - end)
        for batch in self._booting:
            booting_s -= len(batch.nodes) * min(boot_s, max(0, batch.at - end))
            still_stopping_s = len(batch.nodes) * max(0, batch.at - boot_s - end)
            stopping_s -= still_stopping_s
            asleep_s -= still_stopping_s
        return booting_s, stopping_s, asleep_s - stopping_s

    def boots_by_node(self) -> list[int]:
        """Once every job has ended."""
        batches = (*self._idle, *self._booting, *self._stopping, Batch(0, self._off))
        return [node // self._size for batch in batches for node in batch.nodes]


def _take_first(batches: deque[Batch], count: int) -> tuple[Nodes, float]:
    taken: Nodes = []
    at = -inf
    while left := count - len(taken):
        batch = batches[0]
        at = batch.at
        taken += batch.nodes[:left]
        del batch.nodes[:left]
        if not batch.nodes:
            batches.popleft()
    return taken, at
