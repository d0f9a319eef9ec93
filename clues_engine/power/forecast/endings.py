"""When running jobs may end. An end can start the queue's head, or bring its user's next job."""

from bisect import bisect_left, insort
from operator import itemgetter

from msgspec import Struct, field

from clues_engine.power.forecast.bands import Floats
from clues_engine.power.policy import PoolLoad

_RUNS_KEPT, _KINDS_KEPT, _JOBS_WATCHED, _MAX_GUESSES_SEEN = 5, 1024, 512, 64
# In boot times from now. A job that waited for a boot ends late, so a guess that has just passed still counts.
_OVERDUE, _SOON, _LATER = -1, 1.5, 3.5
# A node that is woken so long before an end is up in time for it.
_NOTICE = 1.2
_WHEN = itemgetter(0)


class Endings(Struct):
    """A job is guessed to run to its limit, or for as long as one of the last with its width and limit did."""

    runs_s: dict[str, list[float]] = field(default_factory=dict)  # by kind of job, the least recently seen first
    watched: dict[str, tuple[str, float, list[float]]] = field(default_factory=dict)  # kind, since, guessed ends
    guesses: list[tuple[float, str, int, float]] = field(default_factory=list)  # in order: when, job, nodes, chance

    def place(self, now: float, job: str, nodes: int, limit_s: float | None) -> None:
        self._forget(job)
        if len(self.watched) >= _JOBS_WATCHED:
            self._forget(next(iter(self.watched)))
        kind = f"{nodes}/{limit_s or 0:.0f}"
        ends = sorted(now + run_s for run_s in (*self.runs_s.get(kind, ()), limit_s) if run_s is not None)
        self.watched[job] = kind, now, ends
        for passed, at in enumerate(ends):
            # Its chance once the earlier guesses have failed, with one share left for none being right.
            insort(self.guesses, (at, job, nodes, 1 / (len(ends) - passed + 1)))

    def end(self, now: float, job: str) -> None:
        if job in self.watched:
            kind, since, _ = self.watched[job]
            self._forget(job)
            self.runs_s[kind] = [*self.runs_s.pop(kind, ()), max(0, now - since)][-_RUNS_KEPT:]
            if len(self.runs_s) > _KINDS_KEPT:
                del self.runs_s[next(iter(self.runs_s))]

    def _forget(self, job: str) -> None:
        if watched := self.watched.pop(job, None):
            for at in watched[2]:
                del self.guesses[bisect_left(self.guesses, (at, job))]

    def review_by(self, now: float, latest: float, load: PoolLoad, boot_s: float) -> float:
        """Sooner than ``latest`` if nodes woken then would be just in time for an end that starts the queue's head."""
        if load.queued:
            notice_s, widths = _NOTICE * boot_s, starters(load)
            for at, _, nodes, _ in self._between(now + notice_s + 1, latest + notice_s):
                if nodes in widths:
                    return at - notice_s
        return latest

    def _between(self, start: float, end: float) -> list[tuple[float, str, int, float]]:
        first = bisect_left(self.guesses, start, key=_WHEN)
        return self.guesses[first : min(bisect_left(self.guesses, end, first, key=_WHEN), first + _MAX_GUESSES_SEEN)]

    def add_expected(self, rows: Floats, now: float, load: PoolLoad, highs: list[int], boot_s: float) -> None:
        """Add the ends to expect to seven rows, with a column for each band.

        Three pairs, for soon and for later: the ends that would start the queue's head in the band, those of jobs as
        wide as the band, and all. Then the nodes that they would free, as a multiple of the band's width.
        """
        if not (guesses := self._between(now + _OVERDUE * boot_s, now + _LATER * boot_s)):
            return
        widths, totals, freed = starters(load), [0.0, 0.0], 0.0
        for at, _, nodes, chance in guesses:
            span = int(at >= now + _SOON * boot_s)
            totals[span] += chance
            freed += chance * nodes
            if nodes in widths:
                rows[span, min(bisect_left(highs, load.head_nodes - nodes), len(highs) - 1)] += chance
            if nodes <= highs[-1]:
                rows[2 + span, bisect_left(highs, nodes)] += chance
        rows[4], rows[5], rows[6] = totals[0], totals[1], [freed / high for high in highs]


def starters(load: PoolLoad) -> range:
    """The widths of the jobs whose end would let the queue's head start, and leave it in need of free nodes too."""
    return range(load.head_nodes - (load.size - load.used), load.head_nodes)
