"""A newer CLUES that only looks leaves an older store to the controller that uses it."""

import pytest
from click.testing import CliRunner

from clues_engine.cli import clues
from clues_engine.model.state import Mode
from clues_engine.store.database import StoreError
from clues_engine.store.store import Store, database_at
from tests.integration.folder_site import FolderSite
from tests.integration.test_store import RELEASED, sql


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    sql(tmp_path / "state.db", RELEASED[-2].read_text())
    return FolderSite(tmp_path)


def test_commands_that_read_or_check_change_no_byte(site):
    before = (site.folder / "state.db").read_bytes()
    for line in ("status", "why n1", "plan", "report", "reconcile --check", "poweron --check n1", "restore --check"):
        done = CliRunner().invoke(clues, [*line.split(), "-i", str(site.inventory)], standalone_mode=False)
        assert not done.exception and not done.return_value, (line, done.output)
        assert line != "why n1" or "fans" in done.output
        assert (site.folder / "state.db").read_bytes() == before, line


def test_write_that_fails_leaves_the_format_as_it_was(site):
    url = site.settings["clues_state_url"]
    store = Store.require(url)
    with pytest.raises(StoreError, match="no longer holds the lease"):
        store.save("stale", {})
    assert not database_at(url).is_current() and store.state().control.mode is Mode.PAUSED
    Store.create(url)
    assert database_at(url).is_current()
