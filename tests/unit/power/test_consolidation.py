"""Emptying a nearly idle node."""

import pytest

from clues_engine.model.state import Record, State
from tests.builders import NOW, busy, idle, pending, plan, running


def emptied(*, other=2, job=None, more=(), **settings):
    nodes = [busy("n1", 1), busy("n2", other), idle("n3", 0)]
    jobs = [running("n1", id="small", **job or {}), running("n2", cpus=other), *more]
    return plan(nodes, jobs, **{"consolidate": True} | settings).actions.empty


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
