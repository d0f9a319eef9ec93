"""Small problems, and those where one writer is fastest, solved outright."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from clues_engine.checkpoint.lanes import TOLERANCE_S
from clues_engine.checkpoint.problem import Bandwidth, Image, Step, upper_bound

_MAX_KNAPSACK_STEPS = 100_000

# Those that write now, each with its start and the MB that it has left.
_Writers = tuple[tuple[Image, float, float], ...]


class _Spent(Exception):
    pass


def knapsack(images: Sequence[Image], room_mb: float, to_beat: float) -> list[Image] | None:
    """The most valuable images that fit, if they beat a known value and the search stays small. Densest come first."""
    # Choices that no other beats in both size and value, the smallest first. A choice is a linked list.
    states: list[tuple[float, float, tuple[object, ...]]] = [(0, 0, ())]
    best, steps = None, 0
    for place, image in enumerate(images):
        more = ((mb + image.size_mb, value + image.unsaved_cpu_s, (image, chosen)) for mb, value, chosen in states)
        merged = sorted((*states, *(each for each in more if each[0] <= room_mb)), key=lambda each: (each[0], -each[1]))
        states, top, rest = [], -1.0, images[place + 1 :]
        for mb, value, chosen in merged:
            if value > to_beat:
                to_beat, best = value, chosen
            if value > top and value + upper_bound(rest, room_mb - mb) > to_beat:
                states.append((mb, value, chosen))
            top = max(top, value)
        if (steps := steps + len(merged) * (1 + len(rest) // 32)) > _MAX_KNAPSACK_STEPS or not states:
            break
    found = []
    while best:
        found.append(best[0])
        best = best[1]  # type: ignore[assignment]
    return found or None  # type: ignore[return-value]


class Search:
    """Tries every plan whose writers start at once, or as another ends."""

    def __init__(self, bandwidth: Bandwidth, deadline_s: float, most_steps: float) -> None:
        self._bandwidth, self._deadline_s, self._steps_left = bandwidth, deadline_s + TOLERANCE_S, most_steps
        self._peaks = [0.0]

    def better(self, images: Sequence[Image], to_beat: float) -> list[Step] | None:
        self._peaks = [0, *(self._bandwidth.peak(count) for count in range(1, len(images) + 1))]
        subsets = [chosen for size in range(1, len(images) + 1) for chosen in combinations(images, size)]
        values = [sum(each.unsaved_cpu_s for each in chosen) for chosen in subsets]
        try:
            for value, chosen in sorted(zip(values, subsets, strict=True), key=lambda pair: -pair[0]):
                if value <= to_beat:
                    break
                started = tuple((each, 0.0, each.size_mb) for each in chosen if each.started)
                waiting = sorted((each for each in chosen if not each.started), key=lambda each: -each.size_mb)
                if (steps := self._finish(0, started, tuple(waiting))) is not None:
                    return steps
        except _Spent:
            pass
        return None

    def _finish(self, now: float, writers: _Writers, waiting: tuple[Image, ...]) -> list[Step] | None:
        sizes = [*(mb for _, _, mb in writers), *(each.size_mb for each in waiting)]
        if not sizes:
            return []
        if now + sum(sizes) / self._peaks[len(sizes)] > self._deadline_s:
            return None
        for active, rest in _starts(now, writers, waiting):
            self._steps_left -= 1
            if self._steps_left < 0:
                raise _Spent
            rates = self._bandwidth.rates([image for image, _, _ in active])
            span_s, first = min((max(0, each[2]) / rates[index], index) for index, each in enumerate(active))
            if now + span_s > self._deadline_s:
                continue
            going_on = tuple(
                (image, start_s, mb - rates[index] * span_s)
                for index, (image, start_s, mb) in enumerate(active)
                if index != first
            )
            if (steps := self._finish(now + span_s, going_on, rest)) is not None:
                return [Step(active[first][0], active[first][1], now + span_s), *steps]
        return None


def _starts(now: float, writers: _Writers, waiting: tuple[Image, ...]) -> Iterator[tuple[_Writers, tuple[Image, ...]]]:
    for count in range(0 if writers else 1, len(waiting) + 1):
        for starting in combinations(waiting, count):
            rest = tuple(each for each in waiting if each not in starting)
            yield (*writers, *((each, now, each.size_mb) for each in starting)), rest
