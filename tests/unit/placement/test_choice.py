"""Choosing hosts from their readings."""

import pytest

from clues_engine.model.sharing import Aim, Claim, Claimed, Hold, Member, Reading, Share, Standing
from clues_engine.placement.choice import Ask, choose, confirm
from clues_engine.placement.hosts import Bookings, Seen
from clues_engine.placement.parser import parse

NOW = 1000.0
IDLE = {
    "r15s": 0,
    "r1m": 0,
    "r15m": 0,
    "ut": 0,
    "pg": 0,
    "mem": 8000,
    "maxmem": 8000,
    "swp": 500,
    "maxswp": 500,
    "ncpus": 4,
}


def host(name, *, cpuf=1, resources=(), asleep=False, reading=(), **values):
    member = Member(name=name, address=name, share=Share(cpu_factor=cpuf), resources=tuple(dict(resources).items()))
    last = Reading(at=NOW, values=IDLE | values, **dict(reading))
    return Seen(member, last, (Standing.ASLEEP, "") if asleep else None, is_current=True)


def running(name, age_s=0, **hold):
    claim = Claim(aim=Aim.RUN, hosts=(name,), holds=(Hold(**{"host": name} | hold),) if hold else ())
    return Claimed(id="", claim=claim, user="bo", made_at=NOW - age_s)


def chosen(requirement, hosts, claims=(), tasks=1, **licences):
    outcome = choose(Ask(parse(requirement), tasks), hosts, licences, Bookings(claims, NOW))
    return " ".join(outcome.hosts) if isinstance(outcome, Claim) else "wait" if outcome.is_turn else "none"


def test_least_loaded_of_the_qualifying_hosts_is_chosen():
    assert chosen("swp>100", [host("a", swp=0), host("b", r15s=3), host("c", r15s=1)]) == "c"


def test_run_queue_is_scaled_by_cpus_and_speed_and_paging_breaks_a_tie():
    assert chosen("", [host("a", r15s=2), host("b", r15s=4, ncpus=16)]) == "b"
    assert chosen("", [host("a"), host("b", r15s=2, cpuf=2)]) == "b"
    assert chosen("", [host("a", pg=50), host("b")]) == "b"


@pytest.mark.parametrize(
    ("order", "best"), [("mem", "b"), ("-mem", "a"), ("r1m", "a"), ("-r1m", "b"), ("swp:mem", "b")]
)
def test_order_puts_the_best_first_unless_it_is_negated(order, best):
    assert chosen(f"order[{order}]", [host("a", mem=100), host("b", r1m=2)]) == best


def test_placement_counts_as_load_until_readings_can_show_it():
    hosts = [host("a"), host("b", r15s=0.5)]
    assert chosen("", hosts, [running("a")]) == "b"
    assert chosen("", hosts, [running("a", age_s=120)]) == "a"


def test_tasks_spread_over_hosts_so_big_that_one_hardly_shows():
    assert chosen("", [host("a", ncpus=512), host("b", ncpus=512)], [running("a")]) == "b"


@pytest.mark.parametrize(
    ("hold", "outcome"),
    [
        ({}, "wait"),
        ({"duration_s": 50}, "a"),
        ({"duration_s": 200}, "wait"),
        ({"duration_s": 200, "decays": True}, "a"),
    ],
)
def test_reserved_memory_is_waited_for_while_its_reservation_lasts(hold, outcome):
    assert chosen("rusage[mem=4000]", [host("a")], [running("a", 100, resource="mem", amount=6000, **hold)]) == outcome


def test_what_no_host_has_is_not_waited_for():
    assert chosen("rusage[gpu=3]", [host("a", resources={"gpu": 2})]) == "none"
    assert (
        chosen("mem>9000 rusage[cad=1]", [host("a")], [running("a", resource="cad", amount=1, host=None)], cad=1)
        == "none"
    )


def test_first_alternative_that_is_free_is_reserved():
    taken = Bookings([running("a", resource="new", amount=1, host=None)], NOW)
    claim = choose(Ask(parse("rusage[new=1 || old=1]")), [host("a")], {"new": 1, "old": 1}, taken)
    assert [hold.resource for hold in claim.holds] == ["old"]


def test_amount_is_for_each_task_unless_it_is_for_the_job():
    hosts = [host("a"), host("b")]
    assert chosen("rusage[cad=1]", hosts, tasks=2, cad=1) == "none"
    assert chosen("rusage[cad=1/job]", hosts, tasks=2, cad=1) == "a b"
    assert chosen("span[hosts=1] rusage[mem=5000]", hosts, tasks=2) == "none"


@pytest.mark.parametrize("reading", [{"taken": "it holds a job"}, {"owner": "bo is using it"}, {"problem": "refused"}])
def test_host_that_is_given_away_in_use_or_silent_is_kept_off(reading):
    assert chosen("", [host("a", reading=reading), host("b", r15s=30)]) == "b"


def test_sleeping_host_is_the_last_resort_and_is_judged_by_what_it_has():
    assert chosen("", [host("a", asleep=True, cpuf=9), host("b", r15s=30)]) == "b"
    assert chosen("r15s<1 && swp>100", [host("a", asleep=True, r15s=9, swp=0), host("b", r15s=30)]) == "a"
    assert chosen("swp>100", [host("a", asleep=True, maxswp=0)]) == "none"


def test_claim_is_not_confirmed_because_a_smaller_alternative_would_fit():
    ask, hosts, licences = Ask(parse("rusage[cad=2 || cad=1]")), [host("a")], {"cad": 2}
    claim = choose(ask, hosts, licences, Bookings((), NOW))
    rival = Claimed(id="1", user="bob", made_at=NOW, claim=Claim(aim=Aim.RUN, holds=(Hold(resource="cad", amount=1),)))
    assert confirm(claim, ask, hosts, licences, Bookings((), NOW)) == claim
    assert confirm(claim, ask, hosts, licences, Bookings([rival], NOW)).is_turn


def test_hold_of_no_duration_is_nothing_even_if_its_file_is_from_the_future():
    assert Hold(resource="cad", amount=1, duration_s=0, decays=True).amount_after(-1) == 0
