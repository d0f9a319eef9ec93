"""docs/guide.md, word for word: from a bare head node to saving power, by cron and then as AWX would."""

import json
import re
import shlex
import sys
import tempfile
from pathlib import Path

import yaml
from ansible.parsing.yaml.loader import AnsibleLoader

from tests import postgresql
from tests.lab import installing
from tests.lab.cluster import QUICK_SLURM, numbered_nodes
from tests.lab.rig.spec import BMC_PASSWORD, BMC_USERNAME, CHECKOUT, HEAD_ADDRESS
from tests.support import slow

NODES = ("n1", "n2", "n3")
NOTHING = dict.fromkeys(("LANG", "USER", "TMPDIR", "XDG_STATE_HOME", "XDG_CACHE_HOME", "SLURM_CONF"))


class Reader:
    """Types the guide's commands into what amounts to one shell."""

    def __init__(self, lab, folder):
        self.lab, self.shell = lab, lab.dir / "shell"
        self.shell.write_text(f"cd {folder}\n")
        sections = re.split(r"(?m)^## (.*)\n", (CHECKOUT / "docs/guide.md").read_text())[1:]
        self.text = dict(zip(sections[::2], sections[1::2], strict=True))
        self.unread = [title for title in self.text if self.blocks(title, "sh")]

    def blocks(self, title, language):
        return re.findall(rf"(?ms)^```{language}\n(.*?)^```", self.text[title])

    def follow(self, title, typing=""):
        assert title == self.unread.pop(0)
        keep = f'printf "cd %q; PATH=%q" "$PWD" "$PATH" > {self.shell}'
        script = "\n".join([f". {self.shell}", *self.blocks(title, "sh"), keep])
        environment = NOTHING | {"PATH": installing.BARE_PATH, "LANG": "C.UTF-8"}
        return self.lab.run("bash", "-eo", "pipefail", "-c", script, env=environment, input=typing, timeout=600).stdout


def as_cron_would(lab):
    (entry,) = (line for line in lab.run("cat", "/etc/cron.d/clues").stdout.splitlines() if not line.startswith("#"))
    *times, user, command = entry.split(maxsplit=6)
    assert times == ["*"] * 5
    environment = ["HOME=/var/lib/clues", f"LOGNAME={user}", "PATH=/usr/bin:/bin", "SHELL=/bin/sh"]
    done = lab.run("runuser", "-u", user, "--", "env", "-i", *environment, "sh", "-c", command)
    assert done.stdout + done.stderr == "", "cron would send this as mail"


class Awx:
    """Runs the shipped job templates under ansible-runner, in a new folder and with a new home each time."""

    def __init__(self, lab, project, inventory):
        self.lab, self.project, self.inventory = lab, project, inventory
        objects = yaml.load((CHECKOUT / "automation/awx/objects.yml").read_text(), AnsibleLoader)
        self.playbooks = {each["name"]: each["playbook"] for each in objects["awx_job_templates"]}
        answers = {
            "CLUES BMC": {"username": BMC_USERNAME, "password": BMC_PASSWORD},
            "CLUES store": {"password": postgresql.PASSWORD},
        }
        self.credentials = {
            str(name): answers[kind["name"]][field.strip("{ }")]
            for kind in objects["awx_credential_types"]
            for name, field in kind["injectors"]["env"].items()
        }

    def launch(self, template, **survey):
        job = Path(tempfile.mkdtemp(dir=self.lab.dir))
        nodes, heads = self.inventory["clues_nodes"], self.inventory["heads"]["hosts"]
        listing = {"clues_nodes": {"hosts": NODES, "vars": nodes["vars"]}, "heads": {"hosts": list(heads)}}
        files = {
            "inventory/hosts": f"#!{sys.executable}\nprint({json.dumps(listing | {'_meta': {'hostvars': heads}})!r})\n",
            "env/ssh_key": self.lab.run("cat", "/var/lib/clues/.ssh/jobs").stdout,
            "env/extravars": json.dumps(survey),
        }
        for name, text in files.items():
            (job / name).parent.mkdir(exist_ok=True)
            (job / name).write_text(text)
        (job / "inventory/hosts").chmod(0o755)
        self.lab.run("chown", "-R", "bob", job)
        argv = ["ansible-runner", "run", job, f"--project-dir={self.project}", "-p", self.playbooks[template], "--json"]
        environment = NOTHING | self.credentials | {"HOME": job, "PATH": "/opt/clues/bin:/usr/bin:/bin"}
        said = self.lab.run(*argv, user="bob", env=environment | {"LANG": "C.UTF-8"}, timeout=300).stdout
        self.lab.run("rm", "-r", job)
        assert BMC_PASSWORD not in said and postgresql.PASSWORD not in said
        last = next(line for line in said.splitlines() if '"playbook_on_stats"' in line)
        return json.loads(last)["event_data"]["artifact_data"]["clues"]


def start_postgresql(lab):
    programs, data = postgresql.programs(), lab.dir / "postgresql"
    (lab.dir / "password").write_text(postgresql.PASSWORD)
    login = ["--username=clues", "--pwfile=password", "--auth-host=scram-sha-256", "--auth-local=trust"]
    lab.run(programs / "initdb", "--no-sync", "--locale=C", "-EUTF8", *login, data, user="slurm")
    lab.run(programs / "postgres", "--single", "-D", data, "postgres", user="slurm", input="CREATE DATABASE clues\n")
    (data / "pg_hba.conf").write_text("host all all all scram-sha-256\n")
    options = shlex.join(["-F", "-h", str(HEAD_ADDRESS), "-k", str(data), "--jit=off"])
    lab.run(programs / "pg_ctl", "start", "-D", data, "-l", data / "log", "-o", options, user="slurm")


def bare_lab(start_lab):
    lab = start_lab(numbered_nodes(len(NODES)), slurm_conf=QUICK_SLURM)
    installing.make_room(lab)
    installing.offline_pip(lab)
    lab.run("sed", "-i", r"/^clues\b/d", "/etc/passwd", "/etc/shadow", "/etc/group", "/etc/sudoers")
    names = [f"{host.bmc_address} {name}-bmc\n" for name, host in lab.hosts.items()]
    lab.run("tee", "-a", "/etc/hosts", input="".join([*names, f"{HEAD_ADDRESS} db.example.org\n"]))
    return lab


def powered(lab):
    return {name for name in NODES if lab.is_on(name)}


def saves_power_and_serves_a_job(lab, one_pass):
    def passes_until(condition, what):
        lab.wait_for(lambda: (one_pass(), condition())[1], what, 300)

    passes_until(lambda: not powered(lab), "every node to sleep")
    job = lab.sbatch("--nodelist=n2", "--wrap=true")
    passes_until(lambda: lab.job_state(job) == "COMPLETED", "the job")
    assert powered(lab) == {"n2"}


def is_back_in_service(lab):
    return powered(lab) == set(NODES) and not any(lab.node_reason(name) for name in NODES)


@slow
def test_guide_takes_a_cluster_from_nothing_to_saving_power_and_back(start_lab):
    lab = bare_lab(start_lab)
    project = installing.clone(lab)
    reader = Reader(lab, project)

    reader.follow("Install")
    as_cron_would(lab)
    reader.follow("Set up", typing=f"{BMC_PASSWORD}\n")
    as_cron_would(lab)
    assert not any(event.is_stop for event in lab.events())
    reader.follow("Try one node")
    assert [event.node for event in lab.events() if event.is_stop] == ["n1"] and is_back_in_service(lab)
    reader.follow("Save power")
    saves_power_and_serves_a_job(lab, lambda: as_cron_would(lab))
    assert "energy " in reader.follow("Leave it running")
    assert '"power_off"' in lab.run("cat", "/var/log/clues/passes.jsonl").stdout
    assert lab.run("grep", "-r", BMC_PASSWORD, "/etc/clues", "/var/lib/clues", "/var/log", check=False).returncode == 1

    reader.follow("From AWX or CI instead")
    assert is_back_in_service(lab) and lab.run("test", "-e", "/etc/cron.d/clues", check=False).returncode
    start_postgresql(lab)
    lab.start_head_sshd()
    awx = Awx(lab, project, yaml.safe_load(*reader.blocks("From AWX or CI instead", "yaml")))
    assert awx.launch("CLUES reconcile")["slept"] == []
    awx.inventory["clues_nodes"]["vars"]["clues_dry_run"] = False
    saves_power_and_serves_a_job(lab, lambda: awx.launch("CLUES reconcile"))
    assert awx.launch("CLUES status")["last_pass"]["ok"]
    assert awx.launch("CLUES report", report_since="7d")["energy_kwh"] > 0
    assert awx.launch("CLUES restore")["woken"] and is_back_in_service(lab)

    lab.run("sudo", "-u", "clues", "/usr/local/bin/clues", "poweroff", "--wait", "n3", cwd="/etc/clues")
    reader.follow("Uninstall")
    assert is_back_in_service(lab) and lab.run("test", "-e", "/etc/sudoers.d/clues-controller", check=False).returncode
    assert not reader.unread and not any(event.job_alive or event.kind == "refused" for event in lab.events())
