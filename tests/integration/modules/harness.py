"""Two ways to run a module: its own process, which is quick, and real Ansible."""

import base64
import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

COLLECTIONS = Path(__file__).resolve().parents[3] / "collections"
PLUGINS = "ansible_collections.clues.energy.plugins"
PATIENCE_S = 120


def import_plugin(name):
    if str(COLLECTIONS) not in sys.path:
        sys.path.append(str(COLLECTIONS))
    return importlib.import_module(f"{PLUGINS}.{name}")


def run_module(module, args, *, check=False, prefix=(), env=None):
    """The module's result. `prefix` is a command to run it under."""
    finished = subprocess.run(
        [*prefix, sys.executable, "-m", f"{PLUGINS}.modules.{module}"],
        input=json.dumps({"ANSIBLE_MODULE_ARGS": {**args, "_ansible_check_mode": check}}),
        env={**os.environ, "PYTHONPATH": str(COLLECTIONS), **(env or {})},
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert finished.stdout.strip(), finished.stderr
    # Ansible takes its own keys out before anyone sees a result. A newer one passes the secrets to mask that way.
    return {key: value for key, value in json.loads(finished.stdout).items() if not key.startswith("_ansible_")}


def run_node(module, node, *, check=False, prefix=(), env=None, **args):
    """The result for a single node."""
    result = run_module(module, {"nodes": [{"name": "n1", **node}], **args}, check=check, prefix=prefix, env=env)
    assert result.get("failed", False) is not result["nodes"]["n1"]["ok"]
    return result["nodes"]["n1"]


def flags(result):
    """The names of what is true in a node's result."""
    return {key for key in ("ok", "changed", "sent", "powered") if result[key] is True}


def ansible(program, *args, folder, prefix=()):
    settings = {
        "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS),
        "ANSIBLE_HOME": str(folder / "ansible"),
        "ANSIBLE_REMOTE_TMP": str(folder / "ansible"),
        "ANSIBLE_CONFIG": str(folder / "ansible.cfg"),
    }
    (folder / "ansible.cfg").write_text("[connection]\npipelining = true\n")
    return subprocess.run(
        [*prefix, Path(sys.executable).with_name(program), *args],
        env={**os.environ, **settings},
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )


def run_task(folder, task, *, prefix=()):
    """Run one task, given as YAML text. Returns its result and all that Ansible printed at high verbosity."""
    indented = "".join(f"      {line}\n" for line in task.strip().splitlines())
    (folder / "play.yml").write_text(
        "- hosts: localhost\n  gather_facts: false\n  tasks:\n    - register: result\n      ignore_errors: true\n"
        f"{indented}"
        '    - ansible.builtin.debug: {msg: "RESULT {{ result | to_json | b64encode }}"}\n'
    )
    finished = ansible("ansible-playbook", "-vvv", "play.yml", folder=folder, prefix=prefix)
    printed = finished.stdout + finished.stderr
    assert finished.returncode == 0, printed
    return json.loads(base64.b64decode(re.findall(r"RESULT ([\w+/=]+)", printed)[-1])), printed
