"""The planner against oracles that share no code with it."""

from itertools import combinations, permutations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clues_engine.checkpoint.planner import bound, plan
from clues_engine.checkpoint.problem import Bandwidth, Image, worth


def jobs(most):
    pairs = st.lists(st.tuples(st.integers(1, 60), st.integers(0, 100), st.sampled_from("ab")), max_size=most)
    return pairs.map(
        lambda rows: [Image(id=str(n), size_mb=mb, unsaved_cpu_s=s, host=host) for n, (mb, s, host) in enumerate(rows)]
    )


BANDWIDTHS = st.builds(
    Bandwidth,
    aggregate_mb_s=st.lists(st.integers(1, 12), min_size=1, max_size=4).map(tuple),
    size_factors=st.sampled_from([(), ((20, 1), (100, 0.5))]),
    link_mb_s=st.sampled_from([{}, {"a": 2}, {"a": 3, "b": 1}]),
)


def rate(bandwidth, image, writers):
    total = sum(each.size_mb for each in writers)
    factor = 1 - 0.5 * min(1, max(0, (total - 20) / 80)) if bandwidth.size_factors else 1
    share = factor * bandwidth.aggregate_mb_s[: len(writers)][-1] / len(writers)
    return min(share, bandwidth.link_mb_s.get(image.host, 1e9) / sum(each.host == image.host for each in writers))


def ends(bandwidth, starts):
    """``starts`` has each image with a time, or with the number of ends that it waits for, as a 1-tuple."""
    now, left, done, waiting = 0, {}, {}, list(starts)
    while waiting or left:
        for image, start in [
            each
            for each in waiting
            if (len(done) >= each[1][0] if isinstance(each[1], tuple) else each[1] <= now + 1e-9)
        ]:
            waiting.remove((image, start))
            left[image] = image.size_mb
        rates = {image: rate(bandwidth, image, list(left)) for image in left}
        timed = [start - now for _, start in waiting if not isinstance(start, tuple)]
        span = min([*(left[image] / rates[image] for image in left), *timed])
        now, left = now + span, {image: mb - rates[image] * span for image, mb in left.items()}
        done |= {image: now for image, mb in left.items() if mb < 1e-9}
        left = {image: mb for image, mb in left.items() if image not in done}
    return done


def by_brute_force(images, bandwidth, deadline_s):
    def fits(chosen):
        return any(
            max(ends(bandwidth, [(image, (wait,)) for image, wait in zip(order, waits, strict=True)]).values())
            <= deadline_s + 1e-9
            for order in permutations(chosen)
            for waits in product(*(range(place + 1) for place in range(len(chosen))))
            if list(waits) == sorted(waits)
        )

    subsets = (chosen for size in range(1, len(images) + 1) for chosen in combinations(images, size))
    values = sorted(
        ((sum(each.unsaved_cpu_s for each in chosen), n, chosen) for n, chosen in enumerate(subsets)), reverse=True
    )
    return next((value for value, _, chosen in values if fits(chosen)), 0)


@settings(max_examples=150)
@given(jobs(25), st.integers(1, 5), st.integers(0, 120))
def test_with_constant_bandwidth_it_agrees_with_dynamic_programming(images, mb_s, deadline_s):
    best = [0] * (mb_s * deadline_s + 1)
    for image in images:
        size = int(image.size_mb)
        best = [max(value, best[mb - size] + image.unsaved_cpu_s if mb >= size else 0) for mb, value in enumerate(best)]
    assert worth(plan(images, Bandwidth(aggregate_mb_s=(mb_s,)), deadline_s)) == best[-1]


@settings(max_examples=150)
@given(jobs(4), BANDWIDTHS, st.integers(1, 30))
def test_with_any_bandwidth_it_agrees_with_brute_force(images, bandwidth, deadline_s):
    assert worth(plan(images, bandwidth, deadline_s)) == by_brute_force(images, bandwidth, deadline_s)


@settings(max_examples=80)
@given(jobs(40), BANDWIDTHS, st.integers(0, 200))
def test_no_image_is_late_and_no_plan_beats_the_bound(images, bandwidth, deadline_s):
    steps = plan(images, bandwidth, deadline_s)
    really = ends(bandwidth, [(step.image, step.start_s) for step in steps])
    assert really == pytest.approx({step.image: step.end_s for step in steps})
    assert (
        max(really.values(), default=0) <= deadline_s + 1e-6
        and worth(steps) <= bound(images, bandwidth, deadline_s) + 1e-4
    )


def test_transfer_under_way_goes_on_at_once_or_is_left_out():
    images = [Image(id="on", size_mb=30, unsaved_cpu_s=1, started=True), Image(id="new", size_mb=10, unsaved_cpu_s=50)]
    bandwidth = Bandwidth(aggregate_mb_s=(10,))
    assert [(step.image.id, step.start_s) for step in plan(images, bandwidth, 4)] == [("on", 0), ("new", 3)]
    assert [step.image.id for step in plan(images, bandwidth, 3.5)] == ["new"]
