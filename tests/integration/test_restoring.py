"""`clues restore` and `clues resume` for a part of the site."""

import pytest
from click.testing import CliRunner

from clues_engine.cli import clues
from clues_engine.control import restoring
from clues_engine.model.errors import InputError
from clues_engine.model.state import Mode, Phase, Record, State
from clues_engine.store.store import Store
from tests.integration.folder_site import FolderSite


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    site = FolderSite(tmp_path, ("n1", "n2", "n3"), clues_idle_time="1h")

    def run(line):
        argv = [*line.split(), "-i", str(site.inventory)]
        CliRunner().invoke(clues, argv, standalone_mode=False, catch_exceptions=False)
        return Store.require(site.settings["clues_state_url"]).state()

    run("reconcile")
    return run


def test_limited_restore_holds_its_nodes_alone_and_resume_spares_an_operators_hold(run):
    run("disable n2 --reason fans")
    state = run("restore --limit n1,n2")
    assert (state.control.mode, state.disabled.keys()) == (Mode.RUNNING, {"n1", "n2"})
    assert [restoring.is_let_go(state, name) for name in ("n1", "n2", "n3")] == [False, True, False]
    assert not restoring.is_let_go(State(records={"n2": Record(phase=Phase.ASLEEP)}, disabled=state.disabled), "n2")
    assert run("resume --limit n3").disabled == state.disabled
    assert run("resume").disabled == {"n2": state.disabled["n2"]} and "fans" in state.disabled["n2"]


def test_site_that_was_restored_whole_is_resumed_whole(run):
    assert restoring.is_let_go(run("restore"), "n1")
    with pytest.raises(InputError, match="leave out --limit"):
        run("resume --limit n1")
    state = run("resume")
    assert state.control.mode is Mode.RUNNING and not restoring.is_let_go(state, "n1")


def test_check_says_of_an_awake_node_that_it_is(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    done = CliRunner().invoke(clues, ["restore", "--check", "-i", str(FolderSite(tmp_path).inventory)])
    assert done.stdout == "leave n[1-2]: it is awake\n"
