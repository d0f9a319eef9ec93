"""Which images to write before a deadline, and when to start each, so as to keep the most CPU time."""

from collections.abc import Iterator, Sequence
from math import inf

from clues_engine.checkpoint.exact import Search, knapsack
from clues_engine.checkpoint.lanes import TOLERANCE_S, Lanes, in_time, pack, simulate
from clues_engine.checkpoint.problem import Bandwidth, Image, Step, densest_first, upper_bound, worth

EXACT_IMAGES = 6
# Up to so many, the search goes on for a bounded number of steps.
_SEARCHED_IMAGES, _SEARCH_STEPS = 12, 60_000
_MOST_WIDTHS = 6
_REFITS = 3


def plan(images: Sequence[Image], bandwidth: Bandwidth, deadline_s: float) -> list[Step]:
    """The steps in order of their starts. None ends after the deadline."""
    images = feasible(images, bandwidth, deadline_s)
    if not images:
        return []
    best: list[Step] = []
    for width in _widths(images, bandwidth, deadline_s):
        room_mb = _lane_mb_s(images, bandwidth, width) * deadline_s
        # No plan of this width can beat the best so far, unless it saves everything sooner.
        if bandwidth.size_factors or upper_bound(images, width * room_mb) > worth(best) or len(images) < 100:
            best = max((best, *_at_width(images, bandwidth, deadline_s, width)), key=_merit)
    if len(best) < len(images):
        best = _exactly(images, bandwidth, deadline_s, worth(best)) or best
    return sorted(best, key=lambda step: step.start_s)


def feasible(images: Sequence[Image], bandwidth: Bandwidth, deadline_s: float) -> list[Image]:
    """Those that could be written in time at a writer's best rate, densest first."""
    rates = bandwidth.aggregate_mb_s
    best = max(rate / count for count, rate in enumerate(rates, 1)) * bandwidth.peak(1) / rates[0]
    limit_s = deadline_s + TOLERANCE_S
    return densest_first([each for each in images if each.size_mb <= min(best, bandwidth.link(each)) * limit_s])


def bound(images: Sequence[Image], bandwidth: Bandwidth, deadline_s: float) -> float:
    """No plan saves more."""
    images = feasible(images, bandwidth, deadline_s)
    return upper_bound(images, bandwidth.peak(len(images)) * deadline_s) if images else 0


def _merit(steps: list[Step]) -> tuple[float, int, float]:
    return round(worth(steps), 6), len(steps), -max((step.end_s for step in steps), default=0)


def _lane_mb_s(images: Sequence[Image], bandwidth: Bandwidth, width: int) -> float:
    usual_mb = sum(each.size_mb for each in images) / len(images) if bandwidth.size_factors else 0
    return bandwidth.aggregate(width, width * usual_mb) / width


def _widths(images: Sequence[Image], bandwidth: Bandwidth, deadline_s: float) -> list[int]:
    """The numbers of writers that promise most. Wider is faster in all, but shuts out images too large for a lane."""
    counts = {*range(1, min(len(images), len(bandwidth.aggregate_mb_s)) + 1), min(len(images), 64)}

    def promise(width: int) -> tuple[float, float]:
        rate = _lane_mb_s(images, bandwidth, width)
        fitting = [each for each in images if each.size_mb <= rate * deadline_s]
        # Writers behind slow links leave part of their lanes unused.
        if bandwidth.link_mb_s and fitting:
            rate = len(fitting) / sum(1 / min(rate, bandwidth.link(each)) for each in fitting)
        return -upper_bound(fitting, width * rate * deadline_s), -width * rate

    widths = sorted(counts, key=lambda width: (promise(width), width))[:_MOST_WIDTHS]
    return list(dict.fromkeys([*widths, max(1, sum(each.started for each in images))]))


def _at_width(images: Sequence[Image], bandwidth: Bandwidth, deadline_s: float, width: int) -> Iterator[list[Step]]:
    """A lane's room is a guess, since its rate changes with its neighbours. Simulation corrects it."""
    rate = _lane_mb_s(images, bandwidth, width)
    costs = {each.id: each.size_mb * max(1, rate / bandwidth.link(each)) for each in images}
    by_cost = sorted(images, key=lambda each: -each.unsaved_cpu_s / costs[each.id] if costs[each.id] else -inf)
    room_mb = rate * deadline_s
    for _ in range(_REFITS):
        lanes = pack(by_cost, width, room_mb, costs)
        if sum(map(len, lanes)) == len(images):
            yield in_time(_ordered(_balanced(images, width, costs)), bandwidth, deadline_s)
        lanes = _ordered(lanes)
        end_s = max((step.end_s for step in simulate(lanes, bandwidth)), default=0)
        yield in_time(lanes, bandwidth, deadline_s)
        if (
            not end_s
            or abs(end_s / deadline_s - 1) < 0.002
            or (end_s < deadline_s and sum(map(len, lanes)) == len(images))
        ):
            return
        room_mb *= deadline_s / end_s


def _balanced(images: Sequence[Image], width: int, costs: dict[str, float]) -> Lanes:
    """When everything fits, even lanes end soonest."""
    lanes: Lanes = [[] for _ in range(max(width, sum(each.started for each in images)))]
    loads = [0.0] * len(lanes)
    for each in sorted(images, key=lambda each: (not each.started, -costs[each.id])):
        index = min(range(len(lanes)), key=lambda index: (loads[index], len(lanes[index])))
        lanes[index].append(each)
        loads[index] += costs[each.id]
    return lanes


def _ordered(lanes: Lanes) -> Lanes:
    """The densest go first, so that a slower day costs least."""
    return [sorted(densest_first(lane), key=lambda each: not each.started) for lane in lanes]


def _exactly(images: Sequence[Image], bandwidth: Bandwidth, deadline_s: float, to_beat: float) -> list[Step] | None:
    rate = bandwidth.aggregate_mb_s[0]
    is_plain = not bandwidth.size_factors and all(bandwidth.link(each) >= rate and not each.started for each in images)
    if is_plain and rate >= bandwidth.peak(len(images)):
        chosen = knapsack(images, rate * (deadline_s + TOLERANCE_S / 2), to_beat)
        return simulate(_ordered([chosen]), bandwidth) if chosen else None
    if len(images) > _SEARCHED_IMAGES:
        return None
    return Search(bandwidth, deadline_s, inf if len(images) <= EXACT_IMAGES else _SEARCH_STEPS).better(images, to_beat)
