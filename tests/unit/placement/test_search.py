"""The order of probes."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clues_engine.model.sharing import Strategy
from clues_engine.placement.search import Search


@given(
    st.lists(st.sampled_from("abc"), max_size=60),
    st.sampled_from(Strategy),
    st.floats(1.001, 3),
    st.integers(),
    st.data(),
)
def test_every_host_is_named_once(clusters, strategy, exponent, seed, data):
    chance, start = Random(seed), data.draw(st.integers(0, max(0, len(clusters) - 1)))
    search, named = Search(sorted(clusters), strategy, exponent, start, chance.random), []
    for host in iter(search.next, None):
        named.append(host)
        if chance.random() < 0.3:
            search.found_idle(host)
    assert sorted(named) == list(range(len(clusters)))
    assert strategy is Strategy.RANDOM or named[:1] in ([], [start])


def test_sequential_scan_wraps_around():
    assert list(iter(Search("aabb", Strategy.SEQUENTIAL, 2, 2, Random(0).random).next, None)) == [2, 3, 0, 1]


@pytest.mark.parametrize("exponent", [1.5, 2])
def test_steps_have_the_tail_of_their_exponent(exponent):
    size = 100_000
    lengths = []
    for seed in range(4):
        search = Search("a" * size, Strategy.LEVY, exponent, 0, Random(seed).random)
        # Each step is measured from a place far from any that was visited.
        for place in range(0, size, 100):
            search.position = place
            step = abs(search.next() - place)
            lengths.append(min(step, size - step))
    assert sum(each >= 10 for each in lengths) / len(lengths) == pytest.approx(10 ** (1 - exponent), rel=0.2)


def test_walk_stays_by_a_find_until_its_cluster_ends():
    search = Search("a" * 50 + "b" * 10 + "c" * 50, Strategy.LEVY, 1.1, 55, Random(0).random)
    named = []
    for _ in range(10):
        named.append(search.next())
        search.found_idle(named[-1])
    assert sorted(named) == list(range(50, 60))
