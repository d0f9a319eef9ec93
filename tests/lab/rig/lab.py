"""The lab as its owner sees it, from outside its namespaces."""

import json
import os
import pickle
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import yaml

from . import kernel, sge
from .accounts import write_accounts
from .bmc import write_certificate
from .commands import call
from .inventory import build_inventory
from .slurm import default_partitions, write_slurm_conf
from .spec import (
    CHECKOUT,
    LAB_PATH,
    USER_IDS,
    Event,
    LabError,
    LabUnavailableError,
    Layout,
    default_nodes,
    place_hosts,
)

PROGRAMS = (
    *("slurmctld", "slurmd", "sbatch", "scontrol", "munged", "sshd", "ssh", "ssh-keygen", "sudo"),
    *("ipmi_sim", "ipmitool", "ethtool", "openssl", "ip", "mount", "nsenter", "unshare", "pgrep"),
)

# Said by healthy daemons, often enough to push what matters out of a report.
LOG_NOISE = re.compile(r"pmix|munged: Info|^slurmctld: (?!fatal)|Server listening|kex_exchange|lastlog|logout\(\)")


class Lab:
    """A running cluster, for the length of a `with` block.

    `slurm_conf` replaces settings (None removes one), `slurm_lines` are appended as they are, and
    `partitions` maps each name to the rest of its line. Every node belongs to all `managers`: slurm, sge or both.
    """

    def __init__(self, nodes=None, *, managers=("slurm",), slurm_conf=None, slurm_lines=(), partitions=None):
        self.nodes = list(default_nodes() if nodes is None else nodes)
        self.hosts = place_hosts(self.nodes, managers)
        self.managers = managers
        self._slurm = (partitions or default_partitions(self.nodes), slurm_conf or {}, slurm_lines)
        self._head = None
        self._ready = False
        self._children = []

    def __enter__(self):
        if "sge" in self.managers and not sge.PROGRAMS.is_dir():
            raise LabUnavailableError("needs Grid Engine, which tests/lab/install-packages.sh unpacks")
        # Not TMPDIR: it may be too long for the sockets in here, or lie under /run, which the lab hides.
        self.layout = Layout(Path(tempfile.mkdtemp(prefix="clues-lab-", dir="/tmp")).resolve())
        self.dir = self.layout.work
        try:
            self._write_files()
            self._start_head()
            self._wait_for_nodes()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._ready = False
        if self._head:
            self._head.kill()
            # The kernel kills the rest, but lets the head end only once we have reaped our own children.
            for process in (*self._children, self._head):
                process.wait()
            self._head.stdin.close()
            self._head.stdout.close()
            self._head = None
        shutil.rmtree(self.layout.top, ignore_errors=True)

    @property
    def head_pid(self):
        return self._head.pid

    def _write_files(self):
        umask = os.umask(0o022)
        try:
            for folder in self.layout.folders:
                folder.mkdir(parents=True)
            self.dir.chmod(0o777)
            self.layout.events.touch()
            self.layout.hosts.write_bytes(pickle.dumps(self.hosts))
            write_accounts(self.layout, self.hosts)
            write_certificate(self.layout, self.hosts)
            write_slurm_conf(self.layout, self.nodes, *self._slurm)
            if "sge" in self.managers:
                sge.write_root(self.layout, self.nodes)
        finally:
            os.umask(umask)

    def _start_head(self):
        argv = [sys.executable, "-m", f"{__package__}.head", self.layout.top]
        options = {"cwd": CHECKOUT, "env": self._environment("root"), "start_new_session": True, "umask": 0o022}
        try:
            with (self.layout.logs / "head.log").open("w") as log, kernel.children_in_pid_namespace():
                self._head = subprocess.Popen(
                    argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, **options
                )
        except OSError as error:
            raise LabUnavailableError(f"cannot make the lab's namespaces: {error}") from error
        word, _, reason = self._head.stdout.readline().decode().strip().partition(": ")
        if word == "unavailable":
            raise LabUnavailableError(f"cannot make the lab's namespaces: {reason}")
        if word != "ready":
            raise LabError(f"the lab did not start\n{self.report()}")
        self._ready = True

    def _wait_for_nodes(self):
        def registered():
            unknown = set()
            if "slurm" in self.managers:
                lines = self.run("sinfo", "--all", "--Node", "--noheader", "--format=%N %T").stdout.splitlines()
                unknown |= {line.split()[0] for line in lines if "unknown" in line or line.endswith("*")}
            if "sge" in self.managers:
                unknown |= {name.partition("@")[2] for name, state in self.queue_states().items() if "u" in state}
            return not any(spec.starts_on and spec.name in unknown for spec in self.nodes)

        try:
            self.wait_for(registered, "the nodes to register")
        except LabError as error:
            raise LabError(f"{error}\n{self.report()}") from None

    def _environment(self, user):
        home = self.layout.homes / user
        return {
            "PATH": LAB_PATH,
            "LANG": "C.UTF-8",
            "USER": user,
            "LOGNAME": user,
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "XDG_STATE_HOME": str(home / ".local/state"),
            "XDG_CACHE_HOME": str(home / ".cache"),
            "SLURM_CONF": str(self.layout.slurm_conf),
            **({"SGE_ROOT": str(self.layout.sge_root)} if "sge" in self.managers else {}),
        }

    def popen(self, *argv, user="root", env=None, cwd=None, **options):
        """Start a command on the head. The process is the command itself, so signals reach it.

        Output goes to text pipes unless `options` say otherwise. None in `env` removes a variable.
        """
        if not self._ready:
            raise LabError("the lab is not running")
        uid, head = USER_IDS[user], self.head_pid
        enter = [shutil.which("nsenter", path=LAB_PATH), f"--target={head}", "--mount", "--net", "--uts", "--ipc"]
        # Without --root we would leave a chroot, and --wd would open the directory outside the lab's mounts.
        enter += ["--root", f"--setuid={uid}", f"--setgid={uid}", "/usr/bin/env", f"--chdir={self.dir / (cwd or '')}"]
        environment = {
            key: str(value) for key, value in (self._environment(user) | (env or {})).items() if value is not None
        }
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "umask": 0o022}
        defaults |= {"encoding": "utf-8", "errors": "replace", "start_new_session": True}
        with kernel.children_in_pid_namespace(f"/proc/{head}/ns/pid"):
            process = subprocess.Popen([*enter, *map(str, argv)], env=environment, **(defaults | options))
        self._children.append(process)
        return process

    def run(self, *argv, user="root", check=True, env=None, timeout=120, cwd=None, input=None):
        stdin = subprocess.DEVNULL if input is None else subprocess.PIPE
        command = shlex.join(map(str, argv))
        with self.popen(*argv, user=user, env=env, cwd=cwd, stdin=stdin) as process:
            try:
                stdout, stderr = process.communicate(input, timeout)
            except subprocess.TimeoutExpired as late:
                said = (late.stdout or b"") + (late.stderr or b"")
                raise LabError(f"{command} took over {timeout} s\n{said.decode(errors='replace')}") from None
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
        self._children.remove(process)
        if check and process.returncode != 0:
            raise LabError(f"{command} exited {process.returncode}\n{stdout}{stderr}")
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def ssh(self, name, *argv, **options):
        """Run a command on a node or the relay, as the service account."""
        return self.run("ssh", "-o", "ConnectTimeout=5", name, shlex.join(map(str, argv)), user="clues", **options)

    def sbatch(self, *args, user="alice"):
        return self.run("sbatch", "--parsable", *args, user=user).stdout.strip()

    def job_state(self, job_id):
        """Slurm's word, such as PENDING or COMPLETED. An array whose tasks differ gives each, joined by +."""
        states = self.run("squeue", "--all", "--states=all", "--noheader", "--format=%T", f"--jobs={job_id}").stdout
        return "+".join(sorted(set(states.split())))

    def node_state(self, name):
        """As scontrol prints it, such as IDLE or DOWN+DRAIN+NOT_RESPONDING."""
        return self._node_field(name, "State").split()[0]

    def node_reason(self, name):
        return self._node_field(name, "Reason").rpartition(" [")[0]

    def _node_field(self, name, key):
        lines = map(str.strip, self.run("scontrol", "--all", "show", "node", name).stdout.splitlines())
        return next((line.removeprefix(f"{key}=") for line in lines if line.startswith(f"{key}=")), "")

    def qsub(self, *args, script="true", user="alice"):
        return self.run("qsub", "-terse", "-cwd", *args, user=user, input=script).stdout.strip().partition(".")[0]

    def queue_states(self):
        """Grid Engine's letters for each queue instance, such as {"all.q@n1": "du"}."""
        queues = ElementTree.fromstring(self.run("qstat", "-f", "-xml").stdout).iter("Queue-List")
        return {queue.findtext("name"): queue.findtext("state", "") for queue in queues}

    def stop_qmaster(self):
        # It ignores SIGTERM for 20 s.
        self.run("kill", "-KILL", (self.layout.spool / "qmaster" / "qmaster.pid").read_text().strip())

    def start_qmaster(self):
        self.popen("sge_qmaster", env=sge.FOREGROUND, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.wait_for(lambda: not self.run("qhost", check=False).returncode, "qmaster to answer")

    def start_head_sshd(self):
        """Let `clues` log in to the head. An inventory lists it once a variable names it."""
        self.run("mkdir", "-p", "/run/sshd")
        self.run(shutil.which("sshd", path=LAB_PATH))

    def is_on(self, name):
        """True from power-on, before the boot. False while suspended or hibernated."""
        return call(self.layout.control_socket, "state", name) == "on"

    def power_on(self, name):
        call(self.layout.control_socket, "power_on", name, cause="lab")

    def power_off(self, name):
        """Cut the power."""
        call(self.layout.control_socket, "cut", name, cause="lab")

    def restart_slurmctld(self):
        self.run("scontrol", "shutdown", "slurmctld")
        self.wait_for(lambda: self.run("pgrep", "--runstates=R,S,D", "slurmctld", check=False).returncode, "its end")
        self.popen("slurmctld", "-D", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.wait_for(lambda: not self.run("sinfo", check=False).returncode, "slurmctld to answer")

    def set_faults(self, name, **faults):
        """Change any of boots, boot_seconds, stop_seconds, ignores_shutdown and bmc_dead."""
        call(self.layout.control_socket, "set_faults", name, **faults)

    def events(self, node=None):
        whole_lines = self.layout.events.read_text().split("\n")[:-1]
        return [event for line in whole_lines if node in (None, (event := Event(**json.loads(line))).node)]

    def wait_for(self, predicate, what, timeout=120):
        deadline = time.monotonic() + timeout
        while not (result := predicate()):
            if time.monotonic() > deadline:
                raise LabError(f"waited {timeout} s for {what}")
            time.sleep(0.1)
        return result

    def inventory(self, *, host_vars=None, **group_vars):
        """Write the lab's inventory, always to the same file. See `build_inventory` for the overrides."""
        path = self.dir / "inventory.yml"
        path.write_text(yaml.safe_dump(build_inventory(self.layout, self.hosts, group_vars, host_vars or {})))
        path.chmod(0o644)
        return path

    def report(self, lines=15):
        """The end of every log, and the events."""
        parts = []
        for log in sorted(self.layout.logs.iterdir()):
            tail = [line for line in log.read_text(errors="replace").splitlines() if not LOG_NOISE.search(line)][
                -lines:
            ]
            if tail and log != self.layout.events:
                parts += [f"--- {log.name}", *tail]
        parts.append("--- events")
        for event in self.events()[-100:]:
            clock = time.strftime("%H:%M:%S", time.localtime(event.time))
            parts.append(f"{clock} {event.node} {event.kind} by {event.cause}{' under a job' * event.job_alive}")
        return "\n".join(parts)
