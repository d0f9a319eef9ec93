"""Large problems: so many writers at a time, each lane of them packed like a knapsack, and then simulated."""

from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Sequence
from itertools import accumulate

from clues_engine.checkpoint.problem import Bandwidth, Image, Step

TOLERANCE_S = 1e-7
_SWAP_ROUNDS = 3

Lanes = list[list[Image]]


def pack(images: Sequence[Image], count: int, room_mb: float, costs: dict[str, float]) -> Lanes:
    """``images`` come densest first. ``costs`` are the MB of a lane that each takes, which a slow link raises."""
    images = [each for each in images if costs[each.id] <= room_mb]
    started = [each for each in images if each.started][:count]
    lanes: Lanes = [[each] for each in started] + [[] for _ in range(count - len(started))]
    gaps = sorted((room_mb - sum(costs[each.id] for each in lane), index) for index, lane in enumerate(lanes))
    waiting = [each for each in images if not each.started]
    sure = bisect_right(list(accumulate(costs[each.id] for each in waiting)), sum(gap for gap, _ in gaps))

    def put(image: Image) -> bool:
        place = bisect_left(gaps, (costs[image.id], 0))
        if fits := place < len(gaps):
            gap, index = gaps.pop(place)
            lanes[index].append(image)
            insort(gaps, (gap - costs[image.id], index))
        return fits

    largest_first = sorted(waiting[:sure], key=lambda each: -costs[each.id])
    left = [each for each in (*largest_first, *waiting[sure:]) if not put(each)]
    for _ in range(_SWAP_ROUNDS):
        if not _swap(lanes, left, room_mb, costs):
            break
    return lanes


def _swap(lanes: Lanes, left: list[Image], room_mb: float, costs: dict[str, float]) -> bool:
    """In each lane, trade the one image whose place and the lane's gap would hold the most more."""
    left.sort(key=lambda each: costs[each.id])
    sizes, swapped = [costs[each.id] for each in left], False
    for lane in lanes:
        best_up_to = list(accumulate(left, _worthier))
        gap = room_mb - sum(costs[each.id] for each in lane)
        trades = [
            (best_up_to[fit - 1].unsaved_cpu_s - each.unsaved_cpu_s, place, fit - 1)
            for place, each in enumerate(lane)
            if not each.started and (fit := bisect_right(sizes, gap + costs[each.id]))
        ]
        gain, place, best = max(trades, default=(0, 0, 0))
        if gain > 0:
            leaving, lane[place], swapped = lane[place], best_up_to[best], True
            left.remove(lane[place])
            insort(left, leaving, key=lambda each: costs[each.id])
            sizes = [costs[each.id] for each in left]
    return swapped


def _worthier(one: Image, other: Image) -> Image:
    return other if other.unsaved_cpu_s > one.unsaved_cpu_s else one


def simulate(lanes: Lanes, bandwidth: Bandwidth) -> list[Step]:
    """Each lane writes its images one after the other. The steps come in order of their ends."""
    queues = [deque(lane) for lane in lanes if lane]
    starts, left = [0.0] * len(queues), [queue[0].size_mb for queue in queues]
    now, steps = 0.0, []
    while queues:
        rates = bandwidth.rates([queue[0] for queue in queues])
        span_s, first = min((mb / rate, index) for index, (mb, rate) in enumerate(zip(left, rates, strict=True)))
        now += max(0, span_s)
        left = [mb - rate * span_s for mb, rate in zip(left, rates, strict=True)]
        steps.append(Step(queues[first].popleft(), starts[first], now))
        if queues[first]:
            starts[first], left[first] = now, queues[first][0].size_mb
        else:
            del queues[first], starts[first], left[first]
    return steps


def in_time(lanes: Lanes, bandwidth: Bandwidth, deadline_s: float) -> list[Step]:
    """Simulate, dropping what is late until nothing is."""
    while True:
        steps = simulate(lanes, bandwidth)
        late = [step for step in steps if step.end_s > deadline_s + TOLERANCE_S]
        if not late:
            return steps
        # What cannot even begin goes at once. Of the rest, dropping the lesser half may bring the others in.
        late.sort(key=lambda step: step.image.unsaved_cpu_s)
        dropped = {step.image.id for step in late if step.start_s >= deadline_s}
        dropped = dropped or {step.image.id for step in late[: max(1, len(late) // 2)]}
        lanes = [[each for each in lane if each.id not in dropped] for lane in lanes]
