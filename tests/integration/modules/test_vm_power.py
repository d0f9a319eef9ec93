"""libvirt_power on real libvirt, and opennebula_power on a double of oned."""

import pytest

from tests.contract.doubles.opennebula import PASSWORD
from tests.integration.hypervisors import Cloud, private_libvirt
from tests.integration.modules.harness import flags, run_module, run_node


def test_domains_are_switched_and_those_that_could_be_lost_or_mistaken_are_not():
    with private_libvirt() as libvirt:
        libvirt.add("n1")
        libvirt.add("fleeting", transient=True)
        assert flags(run_node("libvirt_power", {}, state="off", uri=libvirt.uri, check=True)) == {
            *("ok", "changed", "powered")
        }
        nodes = [{"name": "n1"}, {"name": "fleeting"}, {"name": "by id", "domain": "1"}, {"name": "--all"}]
        nodes.append({"name": "far", "uri": f"{libvirt.uri}-gone"})
        nodes.append({"name": "login", "uri": libvirt.uri.replace("//", f"//me:{PASSWORD}@", 1)})
        result = run_module("libvirt_power", {"nodes": nodes, "state": "off", "force": True, "uri": libvirt.uri})
        assert flags(result["nodes"].pop("n1")) == {"ok", "changed", "sent"}
        causes = ["transient", "takes 1 for test", "failed to get domain", "failed to connect", "holds a password"]
        for each, cause in zip(result["nodes"].values(), causes, strict=True):
            assert cause in each["msg"] and not (each["ok"] or each["sent"])
        assert libvirt.running() == {"fleeting"} and PASSWORD not in str(result)


@pytest.fixture
def switch(monkeypatch, tmp_path):
    def switch(cloud, state, nodes, **options):
        access = cloud.install(monkeypatch, tmp_path)
        options |= {"state": state, "nodes": nodes, "url": access.url, "auth_file": access.auth_file}
        return run_module("opennebula_power", options)["nodes"]

    return switch


def test_only_vms_that_are_plainly_off_are_resumed(switch):
    cloud = Cloud(off=(8, 0), away=(9, 0), on=(3, 3), pending=(1, 0), held=(2, 0), lost=(3, 16), new=(40, 0))
    cloud.vms |= {20: ("twin", 8, 0), 21: ("twin", 8, 0)}
    names = [*{name: None for name, *_ in cloud.vms.values()}, "99"]
    results = switch(cloud, "on", [{"name": name} for name in names])
    assert sorted(cloud.actions) == [("resume", 0), ("resume", 1)]
    assert {name for name, each in results.items() if each["ok"] and each["powered"]} == {*names[:4]}
    for name, cause in {"held": "on hold", "lost": "LCM_STATE 16", "twin": "owns 2 VMs", "99": "`one.vm.info`"}.items():
        assert cause in results[name]["msg"] and results[name]["powered"] is None


@pytest.mark.parametrize("force", [False, True])
def test_vm_that_ignores_the_shutdown_is_cut_only_by_force(switch, force):
    cloud = Cloud(n1=(3, 3))
    cloud.heeds_shutdown = False
    assert switch(cloud, "off", [{"name": "x", "vm": "0"}], force=force)["x"]["powered"] is not force
    assert [action for action, _ in cloud.actions] == ["poweroff", "poweroff-hard"][: 1 + force]
