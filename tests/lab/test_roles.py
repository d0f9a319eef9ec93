"""The roles, over SSH to the lab's hosts: a Molecule scenario for each, and the playbooks that log in."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.lab import installing
from tests.lab.cluster import QUICK_SLURM, Admin, numbered_nodes
from tests.lab.rig.spec import CHECKOUT, HEAD_ADDRESS, NodeSpec
from tests.support import need_programs, slow

pytestmark = slow

LOGROTATE = Path("/opt/clues-lab/logrotate/sbin/logrotate")


def as_root(lab):
    return {"ansible_user": "root", "ansible_ssh_private_key_file": str(lab.layout.homes / "root/.ssh/id_ed25519")}


def molecule(lab, scenario, inventory):
    need_programs("molecule")
    scenarios = CHECKOUT / "tests/molecule"
    environment = {"CLUES_LAB_INVENTORY": inventory, "MOLECULE_GLOB": f"{scenarios}/*/molecule.yml", "NO_COLOR": 1}
    argv = ["molecule", "--base-config", scenarios / "config.yml", "test", "--scenario-name", scenario]
    done = lab.run(*argv, env=environment, timeout=900)
    assert done.stdout.count("PLAY RECAP") == 4, done.stdout + done.stderr
    assert not any(event.is_stop or event.kind == "refused" for event in lab.events())


def lab_of_one_node(start_lab):
    """The lab's hosts share /etc, so a role that writes there needs a lab to itself."""
    lab = start_lab([NodeSpec("n1", power="wol", starts_on=False)])
    installing.make_room(lab)
    lab.power_on("n1")
    lab.wait_for(lambda: not lab.ssh("n1", "true", check=False).returncode, "n1 to boot")
    key = (lab.layout.homes / "root/.ssh/id_ed25519.pub").read_text()
    return lab, as_root(lab) | {"node_user": "energy", "node_key": key, "clues_sleep": "suspend"}


def test_controller(start_lab):
    need_programs("systemd-analyze", str(LOGROTATE))
    lab = start_lab(numbered_nodes(1))
    installing.make_room(lab)
    installing.offline_pip(lab)
    lab.start_head_sshd()
    clone = installing.clone(lab)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-twheel", f"-d{lab.dir}"], cwd=clone, check=True)
    commit = "git init -q && git add . && git -c user.name=lab -c user.email=lab@example.org commit -qm all"
    lab.run("sh", "-c", commit, cwd=clone)
    head = as_root(lab) | {
        "ansible_python_interpreter": sys.executable,
        "lab_clone": str(clone),
        "lab_git_url": f"git+{clone.as_uri()}",
        "lab_logrotate": str(LOGROTATE),
        "controller_source": str(next(lab.dir.glob("*.whl"))),
        "controller_python": str(Path(sys.base_prefix, "bin/python3")),
        "controller_extras": ["postgresql"],
        "controller_user": "energy",
        "controller_schedule": "systemd",
    }
    (lab.dir / "head.yml").write_text(yaml.safe_dump({"all": {"hosts": {"head": head}}}))
    molecule(lab, "controller", lab.dir / "head.yml")


def test_node(start_lab):
    lab, settings = lab_of_one_node(start_lab)
    settings |= {"clues_checkpoint_store": lab.dir / "images", "clues_checkpoint_key": "a long secret of the lab"}
    molecule(lab, "node", lab.inventory(**settings, node_prolog="always", node_key_from=[str(HEAD_ADDRESS)]))


def test_workstation(start_lab):
    lab, settings = lab_of_one_node(start_lab)
    molecule(lab, "workstation", lab.inventory(**settings, clues_lend="19:00-07:00"))


@pytest.mark.parametrize(
    ("changes", "words"), [({"clues_sleep": "hibernate"}, "swap"), ({"node_key": "ssh-rsa a\nb"}, "one public SSH key")]
)
def test_site_refuses_a_node_that_cannot_be_prepared(start_lab, changes, words):
    lab, settings = lab_of_one_node(start_lab)
    done = lab.run("ansible-playbook", "-i", lab.inventory(**settings | changes), "clues.energy.site", check=False)
    assert done.returncode and words in done.stdout


def test_orders_log_in_where_they_must_and_removal_wakes_first(start_lab):
    nodes = [NodeSpec("n1"), NodeSpec("n2", power="wol"), NodeSpec("n3", power="wol", behind_relay=True)]
    lab = start_lab(nodes, slurm_conf=QUICK_SLURM)
    admin = Admin(lab, clues_idle_time="1h", clues_max_stopping=2)

    def play(name, *args, **options):
        return lab.run("ansible-playbook", "-i", admin.inventory, f"clues.energy.{name}", *args, timeout=400, **options)

    job = lab.sbatch("--nodelist=n2", "--wrap=sleep 600")
    lab.wait_for(lambda: lab.job_state(job) == "RUNNING", "the job")
    assert play("sleep", "--limit=n2", check=False).returncode and lab.is_on("n2")
    lab.run("scancel", job)
    lab.wait_for(lambda: lab.node_state("n2") == "IDLE", "the job's end")

    play("sleep", "-e", "order_nodes=n[1-3] order_wait=true")
    assert not admin.powered()
    admin.configure(clues_idle_time="1h", clues_dry_run=True)
    refused = play("site", "-e", "site_state=absent", check=False)
    assert refused.returncode and "clues_dry_run is on" in refused.stdout and "PLAY [Set up" not in refused.stdout
    admin.configure(clues_idle_time="1h")
    play("site", "-e", "site_state=absent")
    assert admin.powered() == {"n1", "n2", "n3"} and not any(lab.node_reason(each.name) for each in nodes)
    assert not admin.killed()
