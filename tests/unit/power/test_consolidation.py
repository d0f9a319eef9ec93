"""Emptying a nearly idle node."""

import pytest

from clues_engine.model.lending import Lending
from clues_engine.model.plan import Orders
from clues_engine.model.state import Record, State
from clues_engine.power.consolidation import RETRY_S
from clues_engine.site.values import windows
from tests.builders import HOUR, NOW, busy, drained, idle, pending, plan, running

DESK = {"lending": Lending(timezone="UTC", weekly=windows("00:00-23:00"))}
LENT = State(records={"n2": Record(lent_until=NOW + 15 * HOUR, awake_since=NOW, answered_at=NOW)})


def emptied(*, other=2, job=None, more=(), third=None, **settings):
    nodes = [busy("n1", 1), busy("n2", other), third or drained("n3")]
    jobs = [running("n1", id="small", **job or {}), running("n2", cpus=other), *more]
    return plan(nodes, jobs, **{"consolidate": True, "keeps_images": True} | settings).actions.empty


def test_job_alone_on_a_node_moves_to_room_on_a_busier_one():
    assert emptied() == {"n1": ("small",)}


@pytest.mark.parametrize(
    "case",
    [
        {"consolidate": False},
        {"dry_run": True},
        {"other": 4},
        {"job": {"end_at": NOW + 600}},
        {"job": {"start_at": NOW - 600}},
        {"job": {"required_nodes": ("n1",)}},
        {"job": {"excluded_nodes": ("n2",)}},
        {"more": [pending(min_nodes=3)]},
        {"state": State(records={"n1": Record(not_before=NOW + 60)})},
        {"blind": "PrivateData"},
    ],
)
def test_it_stays_where_the_move_is_not_wanted_would_not_pay_or_was_tried_lately(case):
    assert emptied(**case) == {}


@pytest.mark.parametrize(
    "case",
    [
        {"hosts": {"n2": {"keeps_images": False}}},
        {"hosts": {"n2": DESK}, "state": LENT},
        {"third": busy("n3", 3), "hosts": {"n3": {"keeps_images": False}}},
        {"third": idle("n3", 0)},
    ],
)
def test_it_stays_if_slurm_could_send_it_to_a_node_without_the_store_a_workstation_or_an_idle_node(case):
    assert emptied(**case) == {}


def test_node_that_the_job_cannot_use_does_not_hold_it_back():
    assert emptied(third=idle("n3", 0, partitions=("other",))) == {"n1": ("small",)}


@pytest.mark.parametrize(
    "case",
    [
        {"hosts": {"n1": {"keeps_images": False}}},
        {"orders": Orders(controllers=frozenset({"n1"}))},
        {"state": State(records={"n1": Record(distrusted=True)})},
        {"state": State(boots={"n1": 2}), "max_cycles_per_day": 2},
    ],
)
def test_node_that_could_not_save_its_jobs_or_would_not_then_sleep_is_not_emptied(case):
    assert emptied(**case) == {}


@pytest.mark.parametrize(("ago_s", "moves"), [(60, False), (HOUR, True)])
def test_one_node_is_emptied_at_a_time(ago_s, moves):
    assert bool(emptied(state=State(records={"n2": Record(not_before=NOW - ago_s + RETRY_S)}))) == moves
