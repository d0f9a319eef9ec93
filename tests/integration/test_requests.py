"""Requests, from the desk through whole passes on a simulated site."""

import os

import pytest
from msgspec.structs import replace

from clues_engine.control import counter
from clues_engine.control.wishes import desk_of
from clues_engine.model.errors import CluesError, InputError
from clues_engine.model.hook import Hook
from clues_engine.model.wish import Need, Progress, Wish
from clues_engine.store import desk
from tests.support import need_root
from tests.world import World

NOBODY = 65534


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Three nodes, asleep, and a desk whose files are dated by the site's clock."""
    world = World(tmp_path, public_dir=str(tmp_path / "public"), idle_time_s=0, hooks=frozenset([Hook.REQUEST]))
    world.run(60)
    world.desk = desk_of(world.site.settings)
    monkeypatch.setattr(desk, "Wish", lambda **fields: Wish(**fields | {"made_at": world.now}))
    monkeypatch.setattr(counter.time, "time", lambda: world.now)
    return world


def ask(site, **fields):
    return counter.make(site.desk, Need(id="", **{"seconds": 600} | fields))


def answer(site, wish_id):
    return counter.find(site.desk, wish_id)[1]


def test_request_wakes_nodes_and_keeps_them_until_it_expires(site):
    wish = ask(site, cpus=6, requirement="maxmem>1G")
    assert "no pass has seen it" in answer(site, wish).explanation
    site.run(30)
    assert answer(site, wish).state is Progress.WAKING and len(site.powered()) == 2
    site.run(540, every=60)
    assert answer(site, wish).state is Progress.READY and set(answer(site, wish).nodes) == site.powered()
    site.run(120, every=60)
    assert not site.powered() and not list((site.desk.path / "requests").iterdir())
    assert [call for call in site.calls if call[0] == "request"] == [("request", wish, "6", "0", "1", "1", "maxmem>1G")]
    with pytest.raises(InputError, match="may have expired"):
        answer(site, wish)


def test_job_that_follows_a_request_wakes_no_further_node(site):
    ask(site, nodes=1)
    site.run(30)
    job = site.submit(time_limit_s=3000, user=desk.user_name(os.geteuid()))
    site.run(240, every=60)
    assert set(site.jobs()[job].nodes) == site.powered()


def test_job_on_the_nodes_of_a_ready_request_wakes_no_further_node(site):
    ask(site, nodes=1)
    site.run(180, every=60)
    job = site.submit(time_limit_s=3000, user=desk.user_name(os.geteuid()))
    site.run(60)
    assert set(site.jobs()[job].nodes) == site.powered()


def test_cancelled_request_lets_its_nodes_sleep(site):
    wish = ask(site, nodes=1)
    site.run(180, every=60)
    counter.cancel(site.desk, wish)
    site.run(30)
    assert not site.powered() and counter.standing(site.desk) == {}


def test_files_owner_is_the_user_whom_the_quota_binds_and_rewriting_changes_nothing(site):
    need_root()
    site.site = replace(site.site, settings=replace(site.site.settings, request_max_nodes=1))
    wish = ask(site, nodes=2)
    os.chown(site.desk.path / "requests" / wish, NOBODY, NOBODY)
    site.run(30)
    site.desk.hand_in(Need(id=wish, seconds=600, nodes=1))
    os.chown(site.desk.path / "requests" / wish, NOBODY, NOBODY)
    site.run(30)
    found, said = counter.find(site.desk, wish)
    assert (found.user, said.state, site.powered()) == ("nobody", Progress.REFUSED, set())


def test_whatever_else_lies_in_the_folder_is_cleared_and_stops_no_pass(site, tmp_path):
    wish, tray = ask(site, nodes=1), site.desk.path / "requests"
    (tmp_path / "elsewhere").write_text('{"id": "link", "seconds": 60, "nodes": 3}')
    (tray / "link").symlink_to(tmp_path / "elsewhere")
    (tray / "hard").hardlink_to(tray / wish)
    os.mkfifo(tray / "pipe")
    (tray / "deep").write_text("[" * 30_000)
    (tray / "huge").write_text('{"id": "huge", "seconds": 1e999}')
    (tray / "bytes").write_bytes(b'{"id": "bytes", "seconds": 9, "requirement": "\xff"}')
    (tray / "shared").write_text('{"id": "shared", "seconds": 60, "nodes": 3}')
    (tray / "shared").chmod(0o666)
    site.desk.hand_in(Need(id="typo", seconds=60, requirement="mem>"))
    assert site.run(30) == []
    assert len(site.powered()) == 1 and {path.name for path in tray.iterdir()} == {wish, "typo"}
    assert answer(site, "typo").state is Progress.REFUSED and (tmp_path / "elsewhere").exists()


def test_one_user_has_only_so_many_requests(site):
    for _ in range(desk.MAX_FOR_EACH_USER):
        ask(site)
    with pytest.raises(CluesError, match="cancel one"):
        ask(site)
    site.desk.hand_in(Need(id="extra", seconds=60))
    site.run(30)
    assert len(site.desk.board().answers) == desk.MAX_FOR_EACH_USER


def test_folder_that_cannot_be_made_fails_the_pass_after_it_has_done_its_work(tmp_path):
    (tmp_path / "file").touch()
    world = World(tmp_path, public_dir=str(tmp_path / "file" / "public"))
    (error,) = world.run(30)
    assert "the folder for requests" in error and not world.powered()
