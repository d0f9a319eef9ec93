"""The cache alone: a stand-in for Ansible counts how often the inventory is read."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

from clues_engine.model.errors import InputError
from clues_engine.model.site import Host, Site
from clues_engine.site import cache, inputs
from clues_engine.site.fingerprint import fingerprint
from clues_engine.site.source import Loaded, Source


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("one", "two"):
        Path(name, "group_vars").mkdir(parents=True)
        Path(name, "hosts").write_text("n1")
        Path(name, "group_vars/all.yml").write_text("clues_dry_run: no ")
    Path("current").symlink_to("one")
    state = SimpleNamespace(reads=0, max_age_s=None, load=lambda: cache.load(Source(inventories=("current/hosts",))))

    def read(source):
        state.reads += 1
        watched = (*inputs.roots([Path(each) for each in source.inventories]), *inputs.config_files())
        loaded = Loaded(
            site=Site(hosts=(Host(name="n1", node_name="n1"),)),
            watched=watched,
            environment=("SITE",),
            fingerprint=fingerprint(watched, ("SITE",)),
            read_at=time.time(),
            max_age_s=state.max_age_s,
        )
        return msgspec.msgpack.encode(loaded)

    monkeypatch.setattr(cache, "_read_inventory", read)
    return state


def reads_around(site, change):
    site.load()
    change()
    site.load()
    site.load()
    return site.reads


def kept():
    (path,) = Path("cache/clues").iterdir()
    return path


def edit_keeping_size_and_time():
    path = Path("one/group_vars/all.yml")
    before = path.stat()
    path.write_text("clues_dry_run: yes")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def add_host_vars():
    Path("one/host_vars/n1").mkdir(parents=True)
    Path("one/host_vars/n1/main.yml").touch()


def swap_link():
    Path("next").symlink_to("two")
    Path("next").replace("current")


CHANGES = {
    "an edit that keeps size and time": edit_keeping_size_and_time,
    "a new group_vars file": lambda: Path("one/group_vars/gpu.yml").touch(),
    "a removed group_vars file": lambda: Path("one/group_vars/all.yml").unlink(),
    "a new host_vars folder": add_host_vars,
    "a source made executable": lambda: Path("one/hosts").chmod(0o755),
    "a new ansible.cfg": lambda: Path("ansible.cfg").touch(),
    "a swapped link": swap_link,
    "an emptied cache": lambda: kept().write_bytes(b""),
    "a cache cut short": lambda: kept().write_bytes(kept().read_bytes()[:-9]),
    "a damaged cache that still decodes": lambda: kept().write_bytes(kept().read_bytes().replace(b"n1", b"n2")),
}


def test_unchanged_inventory_is_read_once(site):
    assert reads_around(site, Path("one/group_vars/.all.yml.swp").touch) == 1


@pytest.mark.parametrize("change", CHANGES)
def test_inventory_is_read_again_after(site, change):
    assert reads_around(site, CHANGES[change]) == 2


def test_edit_is_noticed_where_the_file_system_reports_stale_times(site, monkeypatch):
    real, path = os.stat, "current/group_vars/all.yml"
    stale = real(path)
    monkeypatch.setattr(os, "stat", lambda name, **options: stale if name == path else real(name, **options))
    assert reads_around(site, edit_keeping_size_and_time) == 2


@pytest.mark.parametrize("name", ["ANSIBLE_INVENTORY", "HOME", "SITE"])
def test_inventory_is_read_again_in_another_environment(site, monkeypatch, name):
    assert reads_around(site, lambda: monkeypatch.setenv(name, "elsewhere")) == 2


def test_inventory_is_read_again_after_an_upgrade(site, monkeypatch):
    assert reads_around(site, lambda: monkeypatch.setattr(cache, "_code", lambda: b"newer")) == 2


def test_cache_of_another_user_is_not_believed(site, monkeypatch):
    other = os.geteuid() + 1
    assert reads_around(site, lambda: monkeypatch.setattr(os, "geteuid", lambda: other)) == 3


@pytest.mark.parametrize(("later_s", "reads"), [(100, 1), (400, 2), (-100, 2)])
def test_dynamic_inventory_expires_also_when_the_clock_is_set_back(site, monkeypatch, later_s, reads):
    site.max_age_s, then = 300, time.time() + later_s
    assert reads_around(site, lambda: monkeypatch.setattr(time, "time", lambda: then)) == reads


def test_cache_that_cannot_be_written_only_costs_time(site):
    Path("cache").touch()
    assert site.load().site.hosts


def test_account_without_a_home_loads_without_a_cache(site, monkeypatch):
    def no_home():
        raise RuntimeError("Could not determine home directory.")

    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setattr(Path, "home", no_home)
    assert site.load().site.hosts


def test_cache_is_private(site):
    site.load()
    assert kept().stat().st_mode & 0o077 == 0


def test_links_that_loop_are_walked_once(site):
    for name in ("a", "b"):
        Path("one/group_vars", name).symlink_to(".")
    assert reads_around(site, lambda: None) == 1


def test_variables_behind_a_broken_link_are_refused_rather_than_skipped(site):
    Path("one/group_vars/clues_nodes.yml").symlink_to("unmounted/clues_nodes.yml")
    with pytest.raises(InputError, match=r"clues_nodes\.yml is a broken link"):
        inputs.refuse_unreadable([Path("one/hosts")])


def test_inventory_from_a_pipe_is_refused(site):
    os.mkfifo("pipe")
    with pytest.raises(InputError, match="save it to a file"):
        inputs.inventory_paths(["pipe"])
