"""Which nodes a job gets: whole ones, or cores on nodes that it shares."""

from bisect import bisect_left, insort
from math import inf

from clues_engine.replay.fleet import Fleet, Nodes


class WholeNodes:
    """Sizes are in nodes."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._held: dict[int, Nodes] = {}
        self.busy_s = 0.0  # node-seconds with a job running

    def seat(self, now: float, job: int, size: int) -> tuple[float, int]:
        """When the job can start, and on how many nodes."""
        self._held[job], start = self._fleet.take(now, size)
        return start, size

    def unseat(self, now: float, job: int, start: float) -> None:
        nodes = self._held.pop(job)
        self.busy_s += len(nodes) * (now - start)
        self._fleet.release(now, nodes)


class _Shared:
    __slots__ = ("counted_to", "free", "node", "starts", "up_at")

    def __init__(self, node: int, free: int, up_at: float) -> None:
        self.node, self.free, self.up_at = node, free, up_at
        self.starts: list[float] = []
        self.counted_to = -inf


class SharedNodes(WholeNodes):
    """Sizes are in cores, which a job takes on any nodes. No node is woken while an awake one has a core free."""

    def __init__(self, fleet: Fleet, cores_per_node: int) -> None:
        super().__init__(fleet)
        self._cores = cores_per_node
        self._parts: dict[int, list[tuple[_Shared, int]]] = {}
        self._shared: dict[int, _Shared] = {}
        self._gaps: list[tuple[int, int]] = []  # free cores and node, of those that are up, in order
        self._coming: list[_Shared] = []  # shared nodes with free cores, still booting

    def seat(self, now: float, job: int, size: int) -> tuple[float, int]:
        fleet, cores = self._fleet, self._cores
        if self._coming:
            for shared in self._coming:
                if shared.up_at <= now:
                    insort(self._gaps, (shared.free, shared.node))
            self._coming = [shared for shared in self._coming if shared.up_at > now]
        whole = min(size // cores, fleet.idle)
        parts: list[tuple[_Shared, int]] = []
        left = self._fill_gaps(size - whole * cores, parts)
        while left > (fleet.idle - whole) * cores and self._coming:
            left -= self._share(self._coming.pop(0), left, parts)
        self._held[job], start = fleet.take(now, whole + left // cores)
        if left % cores:
            (node,), up_at = fleet.take(now, 1)
            self._shared[node] = _Shared(node, cores, up_at)
            self._share(self._shared[node], left % cores, parts)
        for shared, _ in parts:
            start = max(start, shared.up_at)
        for shared, _ in parts:
            shared.starts.append(start)
            self._offer(now, shared)
        self._parts[job] = parts
        return start, len(self._held[job]) + len(parts)

    def _fill_gaps(self, left: int, parts: list[tuple[_Shared, int]]) -> int:
        """The tightest gap that holds the rest, or else the largest."""
        gaps = self._gaps
        while left and gaps:
            _, node = gaps.pop(min(bisect_left(gaps, (left, -1)), len(gaps) - 1))
            left -= self._share(self._shared[node], left, parts)
        return left

    def _share(self, shared: _Shared, wanted: int, parts: list[tuple[_Shared, int]]) -> int:
        cores = min(wanted, shared.free)
        shared.free -= cores
        parts.append((shared, cores))
        return cores

    def _offer(self, now: float, shared: _Shared) -> None:
        if shared.free and shared.up_at > now:
            self._coming.append(shared)
        elif shared.free:
            insort(self._gaps, (shared.free, shared.node))

    def unseat(self, now: float, job: int, start: float) -> None:
        super().unseat(now, job, start)
        emptied = []
        for shared, cores in self._parts.pop(job):
            # Since a job last left it, the node has been busy from the earliest start among those on it.
            self.busy_s += now - max(shared.counted_to, min(shared.starts))
            shared.counted_to = now
            shared.starts.remove(start)
            if shared in self._coming:
                self._coming.remove(shared)
            elif shared.free:
                del self._gaps[bisect_left(self._gaps, (shared.free, shared.node))]
            shared.free += cores
            if shared.starts:
                self._offer(now, shared)
            else:
                emptied.append(self._shared.pop(shared.node).node)
        self._fleet.release(now, emptied)
