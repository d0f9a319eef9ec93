"""Some nodes leave a site that goes on."""

import json
import sys

import pytest

from tests.lab import installing
from tests.lab.cluster import QUICK_SLURM, Admin, numbered_nodes
from tests.support import slow


@slow
@pytest.mark.parametrize("controller", ["localhost", None])
def test_removed_node_is_woken_first_and_never_slept_again(start_lab, controller):
    lab = start_lab(numbered_nodes(2), slurm_conf=QUICK_SLURM)
    installing.make_room(lab)
    admin = Admin(lab, clues_idle_time="1h")
    variables = {"site_state": "absent"}
    if controller:
        (lab.dir / "etc").mkdir(mode=0o755)
        (lab.dir / "etc/ansible.cfg").write_text(f"[defaults]\ninventory = {admin.inventory}\n")
        lab.run("install", "-D", "/dev/null", "/etc/logrotate.d/clues")
        variables |= {"site_controller": controller, "controller_user": "root", "controller_venv": sys.prefix}
        variables |= {"controller_config_dir": str(lab.dir / "etc")}

    def remove(name, **other):
        argv = ["-i", admin.inventory, "clues.energy.site", f"--limit={name}", "-e", json.dumps(variables | other)]
        return lab.run("ansible-playbook", *argv, timeout=400, check=False)

    if controller:
        lost = remove("n1", controller_config_dir="/etc/elsewhere")
        assert "(in /etc/elsewhere)" in lost.stdout and "Apply its role" not in lost.stdout, lost.stdout
    lab.run("clues", "poweroff", "-i", admin.inventory, "--wait", "n[1-2]", timeout=200)
    admin.configure(clues_idle_time="1h", clues_dry_run=True)
    refused = remove("n1")
    assert refused.returncode and "clues_dry_run is on" in refused.stdout, refused.stdout
    assert "Apply its role" not in refused.stdout
    admin.configure(clues_idle_time="1h")
    done = remove("n1")
    assert done.returncode == 0 and "sudo rule" in done.stdout, done.stdout
    assert admin.powered() == {"n1"} and not lab.node_reason("n1")
    lab.run("clues", "resume", "-i", admin.inventory)
    role = {"role": "clues.energy.node", "node_state": "absent"}
    (lab.dir / "alone.yml").write_text(json.dumps([{"hosts": "n2", "gather_facts": False, "roles": [role]}]))
    alone = lab.run("ansible-playbook", "-i", admin.inventory, lab.dir / "alone.yml", check=False)
    assert alone.returncode and "n2 is asleep or may still be slept" in alone.stdout
    status = json.loads(lab.run("clues", "status", "-i", admin.inventory, "--json").stdout)
    assert {name: node["enabled"] for name, node in status["nodes"].items()} == {"n1": False, "n2": True}
