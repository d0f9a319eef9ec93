"""site.yml and the node role with `absent`. Each run ends before a role is applied; the lab has those that go on."""

import pytest
from ansible_collections.clues.energy.plugins.plugin_utils import enquiries

from clues_engine.control.orders import set_disabled
from clues_engine.model.errors import InputError
from clues_engine.store.store import Store
from tests.integration.folder_site import CHECKOUT, FolderSite, play
from tests.support import slow

ABSENT = ("-e", "site_state=absent")


@pytest.fixture
def site(tmp_path):
    return FolderSite(tmp_path, clues_idle_time="1h")


def test_removal_stops_at_a_controller_that_is_no_host(site):
    options = ("--check", *ABSENT, "-e", "site_controller=haed")
    done = site.python("ansible.cli.playbook", "-i", site.inventory, CHECKOUT / "playbooks/site.yml", *options)
    assert done.returncode and "haed, which names no host" in done.stdout and "Apply its role" not in done.stdout


@slow
def test_some_nodes_are_not_removed_where_no_store_could_keep_them_awake(site):
    play(site, "site", *ABSENT, "--limit=n1", "--check", fails="in which to disable n1")
    assert not (site.folder / "state.db").exists()


def test_node_role_alone_may_remove_only_a_node_that_is_no_longer_managed(site):
    def ask(**groups):
        return enquiries.may_leave({"inventory_hostname": "n1", "groups": groups, "hostvars": {"n1": variables}})

    variables = {"clues_state_url": site.settings["clues_state_url"]}
    assert "clues disable n1" in ask()["warnings"][0]
    with pytest.raises(InputError, match="the controller may still sleep n1"):
        ask(clues_controller=["head"])
    store = Store.create(variables["clues_state_url"])
    with pytest.raises(InputError, match="site_state=absent --limit n1"):
        ask()
    set_disabled(store, ["n1"], True)
    assert ask() == {}


@slow
def test_node_is_not_removed_by_a_variable_of_its_own(site):
    site.configure(site_state="{{ 'absent' if inventory_hostname == 'n2' else 'present' }}")
    play(site, "site", "--check", fails="differs between nodes")
