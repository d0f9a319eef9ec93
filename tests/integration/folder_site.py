"""The example connector's queue in a temporary folder, with power commands that play its nodes."""

import json
import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


class FolderSite:
    def __init__(self, folder, names=("n1", "n2"), **settings):
        self.folder, self.names, self.inventory = folder, names, folder / "hosts.yml"
        for name in names:
            (folder / "nodes" / name / "running").mkdir(parents=True)
            (folder / "nodes" / name / "cpus").write_text("4")
            (folder / "nodes" / name / "alive").touch()
            os.utime(folder / "nodes" / name / "alive", (4e9, 4e9))
        (folder / "waiting").mkdir()
        alive = f"{folder}/nodes/{{{{ inventory_hostname }}}}/alive"
        self.settings = {
            "ansible_connection": "local",
            "ansible_python_interpreter": sys.executable,
            "clues_state_url": f"sqlite:///{folder}/state.db",
            "clues_idle_time": 0,
            "clues_lrms": "folders",
            "clues_lrms_commands": {"folders": [sys.executable, f"{CHECKOUT}/inventory/own/folders.py", str(folder)]},
            "clues_power": "command",
            "clues_power_on_command": ["touch", "--date=tomorrow", alive],
            "clues_power_off_command": ["rm", alive],
            "clues_power_status_command": ["test", "-e", alive],
        }
        self.configure(**settings)

    def configure(self, **settings):
        self.settings |= settings
        self.inventory.write_text(
            json.dumps({"clues_nodes": {"hosts": dict.fromkeys(self.names), "vars": self.settings}})
        )

    def python(self, *argv, **variables):
        environment = os.environ | {"XDG_CACHE_HOME": str(self.folder / "cache")} | variables
        return subprocess.run(
            [sys.executable, "-m", *map(str, argv)],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def clues(self, command, *args):
        return self.python("clues_engine", command, "-i", self.inventory, *args)

    def playbook(self, *args):
        return self.python("ansible.cli.playbook", "-i", self.inventory, CHECKOUT / "playbooks/reconcile.yml", *args)

    def having(self, file):
        return {name for name in self.names if (self.folder / "nodes" / name / file).exists()}


def play(site, name, *args, fails=None):
    """What the playbook gave to set_stats. ``fails`` are words of the cause with which it must fail."""
    argv = ("ansible.cli.playbook", "-i", site.inventory, CHECKOUT / f"playbooks/{name}.yml", *args)
    done = site.python(*argv, ANSIBLE_SHOW_CUSTOM_STATS="true")
    assert bool(done.returncode) == bool(fails) and (fails or "") in done.stdout, done.stdout + done.stderr
    if name == "site":
        return None
    summary = json.loads(done.stdout.partition("RUN: ")[2])["clues"]
    assert (fails or "") in "".join(summary["errors"]) and "lines" in summary
    return summary
