"""Whatever fails, an operator's playbook leaves its summary, names the cause and holds no lease."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.integration.folder_site import FolderSite, play
from tests.support import slow

PLAYBOOKS = ("reconcile", "status", "wake", "sleep", "restore", "release", "report", "resume")


@pytest.fixture
def site(tmp_path):
    return FolderSite(tmp_path, clues_idle_time="1h")


def lease(site):
    with closing(sqlite3.connect(site.folder / "state.db")) as connection:
        return connection.execute("SELECT token FROM lease").fetchone()[0]


def test_pass_whose_scheduler_is_down_has_the_usual_keys(site):
    site.configure(clues_lrms_commands={"folders": ["sh", "-c", "echo no answer >&2; exit 1"]})
    assert play(site, "reconcile", fails="no answer").keys() == {
        "lines",
        "errors",
        "woken",
        "slept",
        "opened",
        "closed",
    }
    assert lease(site) is None


@slow
@pytest.mark.parametrize("name", ["status", "wake", "restore"])
def test_scheduler_that_is_down(site, name):
    site.configure(clues_lrms_commands={"folders": ["sh", "-c", "echo no answer >&2; exit 1"]})
    play(site, name, "--limit=n1", fails="no answer")
    assert name == "status" or lease(site) is None


@slow
@pytest.mark.parametrize("name", PLAYBOOKS)
def test_store_that_cannot_be_read(site, name):
    if name == "release":
        site.configure(clues_lend="19:00-07:00", clues_lrms="slurm", clues_slurm_bin_dir=str(site.folder))
    (site.folder / "state.db").write_text("rubbish" * 100)
    play(site, name, "--limit=n1", fails="not a database")


@slow
@pytest.mark.parametrize("name", ["reconcile", "sleep", "report"])
def test_bad_inventory_and_one_with_no_nodes(site, name):
    site.configure(clues_idle_tim="1h")
    play(site, name, "--limit=n1", fails="clues_idle_time")
    site.inventory.write_text(json.dumps({"heads": {"hosts": {"head": {"ansible_connection": "local"}}}}))
    for limit in ([], ["--limit=head"]):
        play(site, name, *limit, fails="no hosts in the group clues_nodes")


@slow
@pytest.mark.parametrize("name", ["reconcile", "sleep"])
def test_store_that_breaks_in_the_middle_of_a_pass(site, name):
    site.configure(clues_idle_time=0, clues_power_off_command=["cp", str(site.inventory), f"{site.folder}/state.db"])
    play(site, name, "--limit=n1", fails="cannot be used")


@slow
@pytest.mark.parametrize("name", ["reconcile", "wake"])
def test_task_that_ansible_cannot_start_on_a_node(site, name):
    site.configure(clues_health_check=["true"])
    play(site, "sleep", "--limit=n2", "-e", "order_wait=true")
    assert site.clues("poweron", "n2").returncode == 0
    site.configure(ansible_connection="{{ 'local' if inventory_hostname != 'n2' else 'no_such_plugin' }}")
    # It is checked only once its answer to the scheduler cannot be a stale one.
    assert any(site.playbook().returncode for _ in range(40))
    play(site, name, "-e", "order_nodes=n2 order_wait=true", fails="no_such_plugin")
    assert lease(site) is None


@slow
@pytest.mark.parametrize("name", ["reconcile", "status", "restore"])
def test_first_nodes_broken_login_does_not_stop_work_that_needs_none(site, name):
    site.configure(ansible_connection="{{ 'local' if inventory_hostname != 'n1' else 'no_such_plugin' }}")
    assert play(site, name)["errors"] == []
