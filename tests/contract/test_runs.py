"""Whole passes, beside users' claims on hosts."""

import os
import time

import pytest
from msgspec.structs import replace

from clues_engine.model.errors import CluesError
from clues_engine.model.plan import Orders
from clues_engine.model.sharing import Aim, Claim, Notice, Standing
from clues_engine.site.directory import directory_of
from clues_engine.store import claims
from clues_engine.store.desk import Desk
from clues_engine.store.files import user_name
from tests.contract.cluster import Task
from tests.contract.site import Stage


@pytest.fixture
def desk(tmp_path):
    (desk := Desk(tmp_path / "public")).set_up(public=True)
    return desk


@pytest.fixture
def stage(monkeypatch, tmp_path, desk):
    return Stage(["own"], monkeypatch, tmp_path, public_dir=str(desk.path), request_max_nodes=1)


def claim(desk, aim, *hosts):
    return desk.claims.hold(Claim(aim=aim, hosts=hosts))


def test_host_with_a_run_is_not_slept_even_on_an_order_and_sleeps_afterwards(stage, desk):
    with claim(desk, Aim.RUN, "n2"):
        assert stage.settle() == []
        assert stage.one_pass(Orders(sleep=frozenset({"n2"}))).outlook.plan.fates["n2"].reason == "run"
        assert stage.powered == {"n2"}
    stage.settle()
    assert stage.powered == set()


def test_idle_time_begins_when_the_run_ends(monkeypatch, tmp_path, desk):
    stage = Stage(["own"], monkeypatch, tmp_path, public_dir=str(desk.path), idle_time_s=100)
    with claim(desk, Aim.RUN, "n2"):
        stage.settle(6)
    stage.settle(2)
    assert stage.powered == {"n2"}


def test_run_that_claims_a_host_after_the_decision_keeps_it_and_was_told_first(stage, desk):
    act, held = stage.act, []

    def claim_first(work):
        assert desk.notice().hosts["n1"][0] is Standing.ASLEEP
        held.append(claim(desk, Aim.RUN, "n1"))
        act(work)

    stage.act = claim_first
    stage.one_pass()
    held[0].close()
    assert (stage.powered, stage.closed()) == ({"n1"}, {"n2", "n3"})


def test_claim_of_a_holder_that_died_counts_only_for_a_moment(desk):
    claim(desk, Aim.RUN, "n1").close(lingers=True)
    with claim(desk, Aim.RUN, "n2"):
        assert len(desk.claims.read(time.time())) == 2
        assert [each.claim.hosts for each in desk.claims.read(time.time() + 10)] == [("n2",)]
        desk.claims.sweep(time.time() + 1000)
        assert len(list(desk.claims.path.iterdir())) == 1


def test_rubbish_among_the_claims_is_ignored_and_too_much_of_it_stops_all_sleeping(stage, desk, monkeypatch):
    (desk.claims.path / "text").write_text("{")
    (desk.claims.path / "link").symlink_to("/dev/zero")
    (desk.claims.path / "folder").mkdir()
    assert desk.claims.read(time.time()) == []
    monkeypatch.setattr(claims, "_MAX_FILES", 2)
    assert "more than 2 files" in stage.one_pass().outlook.plan.warnings[0]
    assert len(stage.powered) == 3


def test_users_are_told_of_the_site_and_of_hosts_that_are_not_free(stage, desk):
    stage.cluster.tasks.append(Task(1, node="n1"))
    stage.cluster.machines["n2"].closed = True
    stage.settle()
    assert [each.name for each in desk.directory().members] == ["n1", "n2", "n3"]
    assert {name: told[0] for name, told in desk.notice().hosts.items()} == {
        "n1": "taken",
        "n2": "closed",
        "n3": "asleep",
    }


def test_hosts_are_woken_for_a_run_within_the_quota(stage, desk, monkeypatch):
    read = claims.Claims.read
    monkeypatch.setattr(
        claims.Claims, "read", lambda *args: [replace(each, is_operators=False) for each in read(*args)]
    )
    stage.settle()
    with claim(desk, Aim.WAKE, "n1"):
        stage.settle(3)
    with claim(desk, Aim.RUN, "n1"), claim(desk, Aim.WAKE, "n2") as second:
        stage.settle()
        assert (stage.powered, stage.closed()) == ({"n1"}, {"n2", "n3"})
        assert "n1" not in desk.notice().hosts and "at most 1 hosts" in desk.notice().refused[second.id]


def test_host_with_no_manager_is_switched_on_once_for_a_run(stage, desk):
    stage.site = replace(stage.site, hosts=tuple(replace(each, managers=()) for each in stage.site.hosts))
    stage.powered.clear()
    with claim(desk, Aim.WAKE, "n1"):
        assert [list(stage.one_pass().result.woken) for _ in range(2)] == [["n1"], []]
    assert stage.powered == {"n1"}


@pytest.mark.parametrize(("age_s", "standing"), [(0, Standing.TAKEN), (4000, Standing.ASLEEP)])
def test_pass_that_cannot_publish_does_not_rely_on_a_notice_that_users_may_ignore(
    stage, desk, monkeypatch, age_s, standing
):
    def refuse(*_):
        raise CluesError("the disk is full")

    hosts = {host.name: (standing, "") for host in stage.site.hosts}
    desk.post(directory_of(stage.site), Notice(at=time.time() - age_s, hosts=hosts))
    monkeypatch.setattr(Desk, "post", refuse)
    stage.settle()
    assert len(stage.powered) == 3


def test_claim_whose_name_is_no_text_does_not_break_a_pass(stage, desk):
    stage.site = replace(stage.site, settings=replace(stage.site.settings, ignore_users=(user_name(os.getuid()),)))
    with claim(desk, Aim.WAKE, "n1") as held:
        (desk.claims.path / held.id).rename(desk.claims.path / os.fsdecode(b"\xff"))
        assert stage.settle() == []


def test_only_so_much_is_read_of_one_users_claims_and_none_is_too_big_to_be_read(desk, monkeypatch):
    with pytest.raises(CluesError, match="too many for one run"):
        claim(desk, Aim.RUN, *["n" * 100] * 11_000)
    monkeypatch.setattr(claims, "_MAX_BYTES_FOR_EACH_USER", 40)
    with claim(desk, Aim.RUN, "n1"), claim(desk, Aim.RUN, "n2"):
        assert len(desk.claims.read(time.time())) == 1


def test_stopped_waiter_lets_others_pass_and_keeps_its_place(desk):
    with claim(desk, Aim.WAIT):
        assert desk.claims.read(time.time() + 1000) == []
        desk.claims.sweep(time.time() + 1000)
        assert len(desk.claims.read(time.time())) == 1


def test_pass_under_a_limit_still_tells_of_the_other_hosts(stage, desk):
    stage.settle()
    stage.one_pass(Orders(limit=frozenset({"n1"})))
    assert set(desk.notice().hosts) == {"n1", "n2", "n3"} and len(desk.directory().members) == 3
