"""Checkpoints in a lab: a store, the program on the nodes, and a job whose output is known."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from tests.lab.rig.inventory import SYSTEM_PYTHON
from tests.lab.rig.spec import CHECKOUT, NEAR_SUBNET, STORE_ADDRESS
from tests.support import need_programs, unavailable

CRIU = Path("/opt/clues-lab/criu/criu")
KEY = "the-lab's-checkpoint-key"
PROGRAM = "/usr/local/bin/clues-checkpoint"
PYTHON = str(SYSTEM_PYTHON if SYSTEM_PYTHON.exists() else sys.executable)
SOLVER = Path(__file__).with_name("solver.py")
_PLUGINS = "ansible_collections.clues.energy.plugins"
_AT_STORE = ("nsenter", "--net=/run/netns/store")


def need_criu():
    need_programs("tc")
    if not CRIU.exists():
        unavailable("needs CRIU; `make test` as root on Debian 12 or 13 unpacks it")


def store_folder(lab):
    """Where the images lie, for a test to look at."""
    return lab.layout.spool / "store"


def start_store(lab, kind="ssh"):
    """Returns the value for `store`. An SSH store is the host `store`, where the nodes' root may log in."""
    store_folder(lab).mkdir(mode=0o700, exist_ok=True)
    if kind == "path":
        return str(store_folder(lab))
    if lab.run(*_AT_STORE, "true", check=False).returncode:
        cable = "netns add store\nlink add to-store type veth peer name eth0 netns store\n"
        lab.run("ip", "-batch", "-", input=cable + "link set to-store master br0 up\n")
        address = f"address add {STORE_ADDRESS}/{NEAR_SUBNET.prefixlen} dev eth0\nlink set eth0 up\n"
        lab.run(*_AT_STORE, "ip", "-batch", "-", input=address)
        lab.run("mkdir", "-p", "/run/sshd")
        lab.run(*_AT_STORE, "/usr/sbin/sshd", "-E", lab.layout.logs / "store.log")
        lab.wait_for(lambda: not lab.run("ssh", "store", "true", check=False).returncode, "the store's sshd")
    return f"store:{store_folder(lab)}"


def set_up(lab, kind="ssh", **options):
    """Start a store and run `checkpoint_setup`, once for all nodes: they share /etc and /usr/local."""
    need_criu()
    options = {"store": start_store(lab, kind), "key": KEY, "criu": str(CRIU), **options}
    script = (
        "import json, os, runpy, sys, io\n"
        f"from {_PLUGINS}.plugin_utils.node_program import archive\n"
        "arguments = {'ANSIBLE_MODULE_ARGS': {**json.loads(sys.argv.pop()), 'archive': archive()}}\n"
        "sys.stdin = io.TextIOWrapper(io.BytesIO(json.dumps(arguments).encode()))\n"
        f"sys.executable = os.__file__ = {PYTHON!r}\n"
        f"runpy.run_module('{_PLUGINS}.modules.checkpoint_setup', run_name='__main__')\n"
    )
    lab.run(sys.executable, "-c", script, json.dumps(options), env={"PYTHONPATH": CHECKOUT / "collections"})
    return options["store"]


def shape_link(lab, mbit):
    """Limit what reaches the SSH store from all nodes together. None lifts the limit."""
    if mbit is None:
        lab.run("tc", "qdisc", "del", "dev", "to-store", "root", check=False)
    else:
        limit = ("tbf", "rate", f"{mbit}mbit", "burst", "128kb", "latency", "100ms")
        lab.run("tc", "qdisc", "replace", "dev", "to-store", "root", *limit)


def solver_line(flavour="criu", *, memory_mb=10, steps=50, step_s=0.1, busy=0.2, gate=None, options=""):
    """A line for a job script. It runs for steps * step_s seconds, on a CPU for the share `busy` of them.

    With `gate` it waits half way until that file exists. An application's files are named by the job's id.
    """
    argv = [PYTHON, "-IS", str(SOLVER), str(memory_mb), str(steps), f"--step-s={step_s}", f"--busy={busy}"]
    command = shlex.join(argv + ([f"--gate={gate}"] if gate else []))
    if flavour == "application":
        # On the node's own disk, so only the image can carry it to another.
        state = "/var/spool/scratch/state.$SLURM_JOB_ID"
        options, command = f"--signal USR1 --marker {state}.done --file {state} {options}", f"{command} --state={state}"
    return f"{PROGRAM} run {options} -- {command}"


def solver_output(memory_mb=10, steps=50):
    """What an uninterrupted run prints, in either flavour."""
    return subprocess.check_output([PYTHON, "-IS", SOLVER, str(memory_mb), str(steps)], text=True)


def submit(lab, script, *sbatch_options, user="alice"):
    """Returns the job's id. Its output and errors go to `output_of`."""
    return lab.sbatch("--requeue", f"--output={lab.dir}/%j.out", *sbatch_options, f"--wrap={script}", user=user)


def output_of(lab, job):
    path = lab.dir / f"{job}.out"
    return path.read_text() if path.exists() else ""


def agent_command(expression):
    """A command that prints the value of a Python expression, which may use `tasks`, `images` and `config`."""
    script = (
        f"import json, os, sys, time; sys.path.insert(0, {PROGRAM!r})\n"
        f"from clues_agent import config, images, tasks\nprint(json.dumps({expression}))"
    )
    return [PYTHON, "-ISc", script]


def on_node(lab, node, expression):
    """The value of such an expression on a node or the head, as root."""
    argv = agent_command(expression)
    return json.loads((lab.run(*argv) if node == "head" else lab.run("ssh", node, shlex.join(argv))).stdout)
