"""What a pool's past says about its next minutes, as a row of inputs for each band of spare nodes."""

from bisect import bisect_left, bisect_right
from itertools import islice
from math import cos, log, pi, sin

import numpy as np
from msgspec import Struct, field

from clues_engine.power.forecast.bands import Bands, Floats
from clues_engine.power.forecast.endings import Endings, starters
from clues_engine.power.forecast.levels import Levels
from clues_engine.power.policy import PoolLoad

INPUTS = 55
# First come the inputs that are logarithms, then the constant and others that differ from band to band, then the rest.
CONSTANT_INPUT, _OWN = 24, 33
_HOUR, _DAY = 3600, 86400
_LONG_AGO_S = 1e6
# Submissions are counted over four memories, and ends over the first two.
_MEMORIES_S = (300, _HOUR, _DAY, 14 * _DAY, 300, _HOUR)
_FADING = -1 / np.array(_MEMORIES_S, np.float32)[:, None]
_PER_HOUR = np.array([[12], [1], [1 / 24], [1 / 336], [1], [1]], np.float32)
# Each logarithm is of a value plus its floor, and is then moved by its centre.
_FLOORS, _CENTRES = np.array(
    [
        *((floor, 0.5) for floor in (0.3, 0.1, 0.01, 0.002)),  # submissions
        *[(0.05, 0.7)] * 2,  # ends
        *[(30, -3.7)] * 4,  # ages
        (0.002, 1.5),  # needs
        *[(0.005, 2.6)] * 2,  # starts of the queue's head
        # These are zero for nothing: submissions at least as wide, levels, and expected ends.
        *((floor, -log(floor) / 2) for floor in (0.9, 0.3, 0.03, 0.2, 0.01, 0.01, 0.02, 0.02, 0.05, 0.05, 0.1)),
    ],
    np.float32,
).T[:, :, None]
_MAX_PEAKS = 64
_MAX_RUNNING_SEEN = 24
_NEEDS_MEMORY = 3000

_Running = tuple[float, int, float | None]  # since, nodes, latest end


def _age(seconds: float) -> float:
    return log((abs(seconds) if seconds < _LONG_AGO_S else _LONG_AGO_S) + 20) / 2 - 3.3


def _slot(local_s: float) -> int:
    """The hour, and 24 more at weekends. The epoch began on a Thursday."""
    return int(local_s // _HOUR % 24) + 24 * ((local_s // _DAY + 3) % 7 >= 5)


class Signals(Struct):
    """Inputs are logarithms, shifted to lie near zero, so that one network serves pools of any size and pace."""

    counts: np.ndarray  # by memory and band
    submitted_at: list[float]  # by band
    ended_at: list[float]
    needs: np.ndarray  # how often each band has been needed
    lessons: float = 1
    began_at: float | None = None
    counted_at: float = 0
    last_submit_at: float = 0
    last_place_at: float = 0
    last_end_at: float = 0
    last_gap_s: float = 600
    last_run_s: float = 600
    last_band: int = 0
    used: int = 0
    utc_offset_s: int = 0
    by_slot: list[int] = field(default_factory=lambda: [0] * 48)
    # Falling levels of use, negated, and when use last came down from each.
    peaks: list[int] = field(default_factory=list)
    peaks_at: list[float] = field(default_factory=list)
    running: dict[str, _Running] = field(default_factory=dict)
    endings: Endings = field(default_factory=Endings)
    levels: Levels = field(default_factory=Levels)

    @classmethod
    def new(cls, bands: Bands) -> "Signals":
        never = [-_LONG_AGO_S] * bands.count
        return cls(
            np.zeros((len(_MEMORIES_S), bands.count), np.float32), never, [*never], np.zeros(bands.count, np.float32)
        )

    def last_event_at(self) -> float:
        return max(self.last_submit_at, self.last_place_at, self.last_end_at)

    def _fade(self, now: float) -> None:
        if self.began_at is None:
            self.began_at = self.counted_at = now
        if now > self.counted_at:
            self.counts *= np.exp(_FADING * (now - self.counted_at))
            self.counted_at = now

    def submit(self, now: float, band: int) -> None:
        self._fade(now)
        self.counts[:4, band] += 1
        if now > self.last_submit_at:
            self.last_gap_s = now - self.last_submit_at
            # A script that submits a hundred jobs says no more about the hour than one person does.
            self.by_slot[_slot(now + self.utc_offset_s)] += self.last_gap_s > 30
        self.submitted_at[band] = self.last_submit_at = now
        self.last_band = band

    def place(self, now: float, job: str, nodes: int, used: int, limit_s: float | None) -> None:
        self.running[job] = (now, nodes, now + limit_s if limit_s else None)
        self.last_place_at, self.used = now, used
        self.endings.place(now, job, nodes, limit_s)
        self.levels.note(now, used)

    def end(self, now: float, job: str, used: int, bands: Bands) -> None:
        since, nodes, _ = self.running.pop(job, (now, 1, None))
        self.endings.end(now, job)
        band = min(bisect_left(bands.highs, nodes), bands.count - 1)
        self._fade(now)
        self.counts[4:, band] += 1
        self.ended_at[band] = self.last_end_at = now
        self.last_run_s = now - since
        while self.peaks and -self.peaks[-1] <= self.used:
            del self.peaks[-1], self.peaks_at[-1]
        self.peaks = [*self.peaks[-_MAX_PEAKS:], -self.used]
        self.peaks_at = [*self.peaks_at[-_MAX_PEAKS:], now]
        self.used = used

    def forget_jobs(self) -> None:
        self.running.clear()
        self.endings = Endings(self.endings.runs_s)

    def note_needs(self, jobs_by_band: Floats | None) -> None:
        if jobs_by_band is not None:
            self.needs[: len(jobs_by_band)] += np.minimum(jobs_by_band, 3)
        self.lessons += 1
        if self.lessons > _NEEDS_MEMORY:
            self.needs /= 2
            self.lessons /= 2

    def inputs(self, now: float, load: PoolLoad, bands: Bands, boot_s: float) -> Floats:
        """One row for each band that has a free node in it."""
        self._fade(now)
        self.utc_offset_s = load.utc_offset_s
        free = load.size - load.used
        count = min(bisect_left(bands.highs, free) + 1, bands.count)
        lows, highs = bands.lows[:count], bands.highs[:count]
        recent = list(islice(reversed(self.running.values()), _MAX_RUNNING_SEEN))
        inputs = np.zeros((INPUTS, count), np.float32)
        logged, placed = inputs[:CONSTANT_INPUT], inputs[CONSTANT_INPUT:_OWN]
        rates = self.counts * _PER_HOUR
        at_least = np.add.accumulate(rates[:3, ::-1], axis=1)[:, ::-1]
        logged[:6] = rates[:, :count]
        logged[6:10] = now - np.array(self._last_times(now, load, lows, highs)).reshape(4, count)
        np.divide(self.needs[:count], self.lessons, out=logged[10])
        if load.queued:
            _add_head_starts(logged[11:13], now, load, highs, recent)
        logged[13:16] = at_least[:, :count]
        logged[16] = self.levels.by_band(now, load, lows)
        self.endings.add_expected(logged[17:], now, load, highs, boot_s)
        np.log(np.minimum(np.abs(logged), _LONG_AGO_S) + _FLOORS, out=logged)
        logged *= 0.5
        logged += _CENTRES
        placed[:] = bands.shapes[:, :count]
        np.divide(bands.high[:count], load.size, out=placed[4])
        np.divide(bands.high[:count], free, out=placed[5])
        placed[5:7, -1] = 1  # the band that takes the last free node
        if self.last_band < count:
            placed[7, self.last_band] = 1
        if load.queued:
            placed[8, bisect_left(highs, load.head_nodes) :] = 1
        inputs.T[:, _OWN:] = self._shared(now, load, recent, at_least[:, 0].tolist())
        return inputs.T

    def _last_times(self, now: float, load: PoolLoad, lows: list[int], highs: list[int]) -> list[float]:
        """For each band in turn, its last submission; then its last end; when it was last in use; and all of it."""
        count, peaks, level = len(lows), self.peaks, -load.used
        peaks_at = [now - _LONG_AGO_S, *self.peaks_at]
        return [
            *self.submitted_at[:count],
            *self.ended_at[:count],
            *[peaks_at[bisect_right(peaks, level - low - 1)] for low in lows],
            *[peaks_at[bisect_right(peaks, level - high)] for high in highs[:-1]],
            peaks_at[bisect_right(peaks, -load.size)],
        ]

    def _shared(self, now: float, load: PoolLoad, recent: list[_Running], per_hour: list[float]) -> list[float]:
        free, local_s = load.size - load.used, now + load.utc_offset_s
        slot, angle = _slot(local_s + 300), 2 * pi * (local_s % _DAY) / _DAY
        days = (max(0, now - (self.began_at or 0)) / _DAY + 1) * (2 / 7 if slot >= 24 else 5 / 7)
        minutes, hour, day = per_hour
        young = ending = 0.0
        for since, _, end_at in recent:
            young += 120 / (abs(now - since) + 120)
            if end_at:
                ending += 120 / (abs(end_at - now) + 120)
        return [
            *(_age(now - self.last_submit_at), _age(now - self.last_end_at), _age(now - self.last_place_at)),
            *(_age(self.last_gap_s), _age(self.last_run_s), now == self.last_end_at, now == self.last_place_at),
            *(log(minutes / 12 + 0.05) / 2 + 0.5, log(hour + 0.1) / 2, log(day + 0.1) / 2),
            *(sin(angle), cos(angle), slot >= 24, log((self.by_slot[slot] + 1) / (days + 1)) / 1.5),
            *(log(1 + load.queued) / 2, load.queued > 0, log(max(1, load.head_nodes - free)) / 2),
            *(2 * load.used / load.size - 1, log(free + 1) / 2 - 1.5, log(len(self.running) + 1) / 2 - 1),
            *(log(young + 0.02) / 2 + 0.5, log(ending + 0.02) / 2 + 1),
        ]


def _add_head_starts(rows: Floats, now: float, load: PoolLoad, highs: list[int], running: list[_Running]) -> None:
    """By band, the running jobs whose end would start the queue's head there: the young, and those near a limit."""
    widths = starters(load)
    for since, nodes, end_at in running:
        if nodes in widths:
            band = min(bisect_left(highs, load.head_nodes - nodes), len(highs) - 1)
            rows[0, band] += 300 / (abs(now - since) + 300)
            if end_at:
                rows[1, band] += 300 / (max(0, end_at - now) + 300)
