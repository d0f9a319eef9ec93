import pytest

from clues_engine.model.job import Gres
from clues_engine.model.plan import Orders
from clues_engine.model.reasons import Reason
from clues_engine.model.wish import Need, Progress, Wish
from tests.builders import NOW, asleep, busy, drained, idle, plan

NODES = [
    asleep("a1"),
    asleep("a2"),
    asleep("big", cpus=16, memory_mb=64000, features=frozenset(["ib"])),
    asleep("gpu", gres=(Gres("gpu", "a100", 2),)),
]
RESOURCES = {"a2": {"resources": (("scratch", 512000.0), ("model", "epyc"))}}


def wish(id="1", user="ann", held=(), is_operators=False, **need):
    need = Need(id=id, **{"seconds": 600} | need)
    return Wish(need=need, user=user, made_at=NOW, held=held, is_operators=is_operators)


def decide(*wishes, nodes=NODES, **settings):
    return plan(nodes, orders=Orders(wishes=wishes), hosts=RESOURCES, **settings)


@pytest.mark.parametrize(
    ("need", "woken"),
    [
        ({}, ["a1"]),
        ({"cpus": 10}, ["big"]),
        ({"memory_mb": 8000}, ["big"]),
        ({"nodes": 2}, ["a1", "a2"]),
        ({"tasks": 2, "cpus": 3, "memory_mb": 3000, "requirement": "!ib && !gpu"}, ["a1", "a2"]),
        ({"requirement": "ib && r1m<1"}, ["big"]),
        ({"requirement": "scratch>100G && model==epyc"}, ["a2"]),
        ({"requirement": "rusage[ngpus_physical=2]"}, ["gpu"]),
        ({"requirement": "a100 rusage[mem=1G]"}, ["gpu"]),
        ({"cpus": 4, "requirement": "span[ptile=2]"}, ["a1", "a2"]),
        ({"cpus": 17, "requirement": "same[ncpus]"}, []),
    ],
)
def test_request_wakes_the_cheapest_nodes_that_meet_it(need, woken):
    decided = decide(wish(**need))
    assert sorted(decided.wake) == woken
    assert all(decided.fates[name].reason is Reason.REQUEST for name in woken)


@pytest.mark.parametrize(
    ("need", "words"),
    [
        ({"requirement": "ib && gpu"}, "none of the 4 nodes meets it: ib rules out 3, gpu rules out 3"),
        ({"requirement": "scrach>1"}, "did you mean scratch"),
        ({"nodes": 3}, "quota of 2"),
        ({"cpus": 24}, "quota of 2"),
        ({"seconds": 7200}, "at most 1h"),
    ],
)
def test_request_that_cannot_be_met_is_refused_with_the_cause_and_wakes_nothing(need, words):
    decided = decide(wish(**need), request_max_nodes=2)
    assert (decided.answers["1"].state, decided.wake) == (Progress.REFUSED, ())
    assert words in decided.answers["1"].explanation


def test_quota_counts_all_of_a_users_requests_and_binds_no_one_else():
    wishes = wish("1", nodes=1), wish("2", nodes=1), wish("3", "bob", nodes=1), wish("4", is_operators=True, nodes=2)
    decided = decide(*wishes, request_max_nodes=1)
    assert [each.state for each in decided.answers.values()] == ["waking", "waiting", "waking", "waking"]
    assert len(decided.wake) == 4


def test_node_that_several_requests_share_counts_once_against_the_quota():
    decided = decide(*(wish(number, cpus=1) for number in "123"), nodes=[idle("a1")], request_max_nodes=2)
    assert [each.state for each in decided.answers.values()] == ["ready"] * 3


def test_awake_nodes_make_a_request_ready_and_are_kept_from_sleeping():
    decided = decide(wish(nodes=1), nodes=[idle("a1"), idle("a2")])
    assert (decided.answers["1"].state, decided.sleep) == (Progress.READY, ("a2",))


def test_request_waits_for_busy_nodes_and_never_takes_one_that_is_not_ours():
    decided = decide(wish(nodes=1), nodes=[busy("a1"), drained("a2", responding=False)])
    assert (decided.answers["1"].state, decided.wake) == (Progress.WAITING, ())


def test_ready_request_keeps_its_room_from_the_next():
    decided = decide(wish("1", nodes=1, held=("a1",)), wish("2", "bob", nodes=1), nodes=[idle("a1"), asleep("a2")])
    assert (decided.wake, decided.sleep) == (("a2",), ())
