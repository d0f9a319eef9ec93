"""Whole passes on nodes that are virtual machines, through the real command and real Ansible."""

import pytest

from clues_engine.model.errors import InputError
from clues_engine.site.build import build_site
from tests.integration.folder_site import FolderSite
from tests.integration.hypervisors import Cloud, private_libvirt
from tests.support import slow


def cycle(site, door, running):
    """n2 has a job. n1 sleeps, and is woken for another."""

    def one_pass():
        done = site.clues("reconcile") if door == "clues" else site.playbook()
        assert done.returncode == 0, done.stdout + done.stderr

    (site.folder / "nodes/n2/running/1").write_text("4")
    one_pass()
    assert (running(), site.having("closed")) == ({"vm-n2"}, {"n1"})
    (site.folder / "nodes/n1/alive").unlink()
    (site.folder / "waiting/2").write_text("4")
    one_pass()
    assert running() == {"vm-n1", "vm-n2"}


@pytest.mark.parametrize("door", ["clues", pytest.param("playbook", marks=slow)])
def test_passes_shut_down_an_idle_domain_and_start_it_for_a_job(tmp_path, door):
    with private_libvirt() as libvirt:
        libvirt.add("vm-n1")
        libvirt.add("vm-n2")
        settings = {"clues_vm": "vm-{{ inventory_hostname }}", "clues_libvirt_uri": libvirt.uri}
        cycle(FolderSite(tmp_path, clues_power="libvirt", **settings), door, libvirt.running)


@slow
@pytest.mark.parametrize("door", ["clues", "playbook"])
def test_passes_undeploy_an_idle_vm_and_resume_it_for_a_job(tmp_path, monkeypatch, door):
    cloud = Cloud(**{"vm-n1": (3, 3), "vm-n2": (3, 3)})
    access = cloud.install(monkeypatch, tmp_path)
    site = FolderSite(tmp_path, clues_power="opennebula", clues_vm="vm-{{ inventory_hostname }}")
    site.configure(
        clues_opennebula_url=access.url, clues_opennebula_auth_file=access.auth_file, clues_opennebula_undeploy=True
    )
    assert "n[1-2]: it reads as on" in site.clues("doctor").stdout
    cycle(site, door, lambda: {name for name, state, _ in cloud.vms.values() if state == 3})
    assert cloud.actions == [("undeploy", 0), ("resume", 0)]


@pytest.mark.parametrize(
    ("one", "other", "words"),
    [
        ({"clues_power": "libvirt", "clues_vm": "a"}, {"clues_vm": "a"}, "the same as for n1"),
        ({"clues_power": "opennebula", "clues_vm": 7}, {"clues_vm": "07"}, "the same as for n1"),
        ({"clues_power": "libvirt", "clues_sleep": "suspend"}, {}, "could not be woken"),
        ({"clues_libvirt_uri": "qemu+ssh://me:hunter2@kvm1/system"}, {}, "no password in it"),
    ],
)
def test_settings_that_could_stop_the_wrong_vm_or_lose_one_are_refused(one, other, words):
    with pytest.raises(InputError, match=words) as refusal:
        build_site(["n1", "n2"], {"n1": one, "n2": other})
    assert "hunter2" not in str(refusal.value)


def test_one_name_may_be_on_two_hypervisors_and_a_node_with_none_is_told():
    hosts = {name: {"clues_vm": "a", "clues_libvirt_uri": f"qemu+ssh://{name}/system"} for name in ("n1", "n2")}
    hosts = {name: each | {"clues_power": "libvirt"} for name, each in (hosts | {"n3": {}}).items()}
    assert [host.problem for host in build_site(list(hosts), hosts).hosts] == [None, None, "set clues_vm"]
