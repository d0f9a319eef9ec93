"""Passes, orders and `doctor`, by logins that have nothing but the roles' sudo rules."""

import json
import time

import pytest

from tests.lab import checkpoints
from tests.lab.cluster import QUICK_SLURM, Admin, numbered_nodes, wrap_slurm
from tests.lab.office import PARTITIONS, SLURM, local
from tests.lab.rig import NodeSpec
from tests.lab.rig.spec import CHECKOUT
from tests.support import slow

pytestmark = slow

PROGRAM = "/usr/local/sbin/clues-node"
RUN_AGAIN = "run the role clues.energy.node again"
TERMS = {"now": 0, "ends_at": 0, "deadline": 0, "owner_idle_s": 1, "owner_load": 1}
CONTROLLER = CHECKOUT / "collections/ansible_collections/clues/energy/roles/controller"


class Site(Admin):
    """One node, since the lab's hosts share /etc. The role's account is `clues`, which first loses the lab's rules."""

    def __init__(self, start_lab, **settings):
        lab = start_lab([NodeSpec("n1", power="wol")], slurm_conf=SLURM | QUICK_SLURM, partitions=PARTITIONS)
        take_the_labs_rules_away(lab)
        self.settings = {"clues_idle_time": "1h", "node_key": lab.layout.ssh_key.with_suffix(".pub").read_text()}
        self.lab, self.user = lab, "root"
        self.change(**settings)

    def change(self, **settings):
        self.settings |= settings
        self.configure(**self.settings)

    def play(self, name, *args, **options):
        argv = ("ansible-playbook", "-i", self.inventory, f"clues.energy.{name}", *args)
        return self.lab.run(*argv, timeout=400, **options)

    def as_root(self):
        key = self.lab.layout.homes / "root/.ssh/id_ed25519"
        return f"--extra-vars=ansible_user=root ansible_ssh_private_key_file={key}"

    def apply_role(self, *args, **options):
        return self.play("site", "--tags=nodes", self.as_root(), *args, **options)

    def faults(self):
        found = self.json("doctor", check=False)["findings"]
        return [each["message"] for each in found if not each["ok"] and "slurm.conf" not in each["message"]]

    def refuses(self, *command):
        done = self.lab.ssh("n1", "sudo", "-n", *command, check=False)
        return done.returncode == 1 and done.stderr.startswith("sudo:")


def take_the_labs_rules_away(lab):
    lab.run("sed", "-i", r"/^clues\b/d", "/etc/sudoers")


def test_node_sleeps_and_wakes_through_both_doors_and_its_login_gets_nothing_else(start_lab):
    site = Site(start_lab, clues_sleep="suspend", clues_health_check="sh -c 'test $(id -un) = clues'", ansible_become=1)
    lab = site.lab
    site.apply_role()
    assert site.faults() == []
    for command in ("/bin/sh -c id", PROGRAM, f"{PROGRAM} rehearse now", f"PATH=/tmp {PROGRAM} rehearse"):
        assert site.refuses(*command.split())
    assert site.refuses("/usr/local/bin/clues-checkpoint", "session")

    site.play("sleep", "--check", "--limit=n1")
    assert not any(event.is_stop for event in lab.events())
    site.clues("poweroff", "--wait", "n1", timeout=200)
    assert not lab.is_on("n1")
    site.play("wake", "-e", "order_nodes=n1 order_wait=true")
    assert lab.node_state("n1") == "IDLE"
    site.play("sleep", "-e", "order_nodes=n1 order_wait=true")
    assert not lab.is_on("n1")
    site.clues("poweron", "--wait", "n1", timeout=200)
    assert lab.node_state("n1") == "IDLE" and not site.killed()

    site.apply_role("-e", "site_state=absent")
    assert lab.run("ls", PROGRAM, "/etc/clues-node.json", "/etc/sudoers.d/clues-node", check=False).stdout == ""


def test_changed_setting_keeps_the_node_open_until_the_role_has_run_again(start_lab):
    site = Site(start_lab, clues_sleep="suspend")
    lab = site.lab
    site.apply_role()
    site.change(clues_sleep="poweroff", clues_idle_time="1s")
    (fault,) = site.faults()
    assert fault.startswith("clues_sleep has changed") and RUN_AGAIN in fault

    def was_refused():
        return RUN_AGAIN in site.clues("why", "n1").stdout

    site.pass_until(was_refused, "the refusal", lambda: site.reconcile(check=False))
    assert lab.node_state("n1") == "IDLE" and not any(event.is_stop for event in lab.events())

    site.apply_role()
    site.clues("resetstate", "n1")
    site.pass_until(lambda: not lab.is_on("n1"), "n1 to sleep", site.playbook)


def test_login_with_full_rights_is_not_held_to_the_roles_settings(start_lab):
    site = Site(start_lab, clues_sleep="suspend")
    site.apply_role()
    site.change(clues_sleep="poweroff")
    site.play("sleep", site.as_root(), "-e", "order_nodes=n1 order_wait=true")
    assert not site.lab.is_on("n1")


def test_role_refuses_a_program_that_a_user_could_replace(start_lab):
    site = Site(start_lab)
    site.lab.run("install", "-d", "-o", "alice", "/usr/local/sbin")
    done = site.apply_role(check=False)
    assert done.returncode and "whoever can change /usr/local/sbin" in done.stdout
    assert site.refuses(PROGRAM, "rehearse")


@pytest.mark.parametrize("door", ["clues", "playbook"])
def test_workstation_is_lent_and_released(start_lab, door):
    window = f"{local(time.time() - 3600)} .. {local(time.time() + 3600)}"
    site = Site(start_lab, clues_lend_also=window, clues_timezone="UTC", clues_close_ahead=0, clues_release_delay="40s")
    lab = site.lab
    site.change(clues_health_check=f"sh -c 'id -un > {lab.dir}/checked-by'")
    site.apply_role()
    assert site.faults() == [] and site.refuses("/bin/sh", "-c", "id")
    one_pass = site.reconcile if door == "clues" else site.playbook

    def is_guarded():
        return not lab.ssh("n1", "pgrep", "-u", "root", "-f", "clues-checkpoint [g]uard", check=False).returncode

    assert not is_guarded()
    site.pass_until(is_guarded, "the guard", one_pass)

    job = lab.sbatch("--requeue", "--wrap=sleep 600")
    lab.wait_for(lambda: lab.job_state(job) == "RUNNING", "the job")
    if door == "clues":
        site.clues("release", timeout=200)
    else:
        site.play("release", "--limit=n1")
    lab.wait_for(lambda: lab.job_state(job) == "PENDING" and not is_guarded(), "the requeue, and the guard's end")
    assert "DRAIN" in lab.node_state("n1")

    # This time it is not in service, so its health is checked first.
    site.clues("resetstate", "n1")
    site.pass_until(is_guarded, "the next loan", one_pass)
    assert (lab.dir / "checked-by").read_text() == "clues\n"


def test_callers_environment_does_not_reach_root_on_a_site_that_keeps_it(start_lab):
    site = Site(start_lab, clues_lend="19:00-07:00")
    lab = site.lab
    lab.run("tee", "-a", "/etc/sudoers", input='Defaults !env_reset, !secure_path, env_keep += "PATH"\n')
    site.apply_role()
    folder = wrap_slurm(lab, scontrol=f"touch {lab.dir}/planted")
    asked = json.dumps({"node": "n1", **TERMS, "force": True, "check": True})
    done = lab.ssh("n1", "env", f"PATH={folder}:/usr/bin", "sudo", "-n", checkpoints.PROGRAM, "guard", input=asked)
    assert json.loads(done.stdout)["error"] is None and not (lab.dir / "planted").exists()

    other = lab.ssh("n1", "sudo", "-n", checkpoints.PROGRAM, "guard", input=asked.replace("n1", "n2"), check=False)
    assert "not set up as the workstation n2" in other.stderr


def test_doctor_checks_the_prolog_without_root(start_lab):
    site = Site(start_lab, clues_frequencies={1500: 100, 2300: 200}, clues_sysfs_root="/nonexistent")
    site.apply_role()
    assert site.faults() == []
    assert "no cpufreq" in site.clues("doctor", check=False).stdout


def test_controllers_rule_serves_passes_and_lets_scontrol_write_no_file(start_lab):
    lab = start_lab(numbered_nodes(2), slurm_conf=QUICK_SLURM)
    take_the_labs_rules_away(lab)
    found = {"stdout_lines": [f"/usr/bin/{name}" for name in ("scontrol", "squeue", "sinfo")]}
    lab.run(
        *("ansible", "localhost", "--connection=local", "--module-name=template", f"-e@{CONTROLLER}/vars/main.yml"),
        f"--extra-vars={json.dumps({'controller_user': 'clues', '_controller_slurm': found})}",
        f"--args=src={CONTROLLER}/templates/sudoers.j2 dest=/etc/sudoers.d/clues-controller mode=0440",
    )
    admin = Admin(lab, user="clues", clues_slurm_sudo=True)
    job = lab.sbatch("--nodelist=n1", "--requeue", "--wrap=sleep 600")
    lab.wait_for(lambda: lab.job_state(job) == "RUNNING", "the job")
    assert "may drain nodes, through sudo" in admin.clues("doctor").stdout
    admin.pass_until(lambda: admin.powered() == {"n1"}, "n2 to sleep")
    other = lab.sbatch("--nodelist=n2", "--wrap=true")
    admin.pass_until(lambda: admin.is_done(other), "n2 to wake for a job")

    def scontrol(line):
        return lab.run("sudo", "-n", "scontrol", *line.split(), user="clues", check=False)

    for line in (f"requeue incomplete {job}", f"update JobId={job} Nice=5", f"--oneliner show job {job}"):
        assert not scontrol(line).stderr.startswith("sudo:")
    write = f"write batch_script {job} {lab.dir}/written"
    assert scontrol(write).stderr.startswith("sudo:") and scontrol("").stderr.startswith("sudo:")
    for allowed in (f"--oneliner show job {job}", f"update jobid={job}", f"requeue incomplete {job}"):
        scontrol(f"{allowed} {write}")
    assert not (lab.dir / "written").exists()
