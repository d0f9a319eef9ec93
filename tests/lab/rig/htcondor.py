"""An HTCondor pool in a lab, from Debian's unpacked package. The head is its central manager and access point."""

import subprocess
from pathlib import Path

from .spec import HEAD_ADDRESS, LAB_PATH, LabUnavailableError

PROGRAMS = Path("/opt/clues-lab/htcondor/bin")

# Each host has a /var/spool of its own, and the lab's network leads nowhere.
_COMMON = f"""\
CONDOR_HOST = {HEAD_ADDRESS}
CONDOR_IDS = 2003.2003
RELEASE_DIR = {PROGRAMS.parent}/usr
BIN = {PROGRAMS}
SBIN = $(BIN)
LIBEXEC = $(BIN)
LOCAL_DIR = /var/spool/condor
LOCAL_CONFIG_DIR =
LOCK = $(LOG)
RUN = $(LOG)
DEFAULT_DOMAIN_NAME = lab
UID_DOMAIN = lab
TRUST_UID_DOMAIN = true
FILESYSTEM_DOMAIN = lab
ENABLE_IPV6 = false
USE_SHARED_PORT = false
BASE_CGROUP =
DISCARD_SESSION_KEYRING_ON_STARTUP = false
MOUNT_UNDER_SCRATCH =
SINGULARITY =
DOCKER =
JAVA =
FILETRANSFER_PLUGINS =
RUNBENCHMARKS = false
HIBERNATION_PLUGIN = /bin/false
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_CLAIMTOBE_INCLUDE_DOMAIN = true
SEC_DEFAULT_AUTHENTICATION_METHODS = CLAIMTOBE
ALLOW_READ = *
ALLOW_WRITE = *
ALLOW_ADMINISTRATOR = root@*, slurm@*, condor@*
ALLOW_DAEMON = $(ALLOW_ADMINISTRATOR)
ALLOW_NEGOTIATOR = $(ALLOW_ADMINISTRATOR)
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_INTERVAL = 2
UPDATE_INTERVAL = 3
CLASSAD_LIFETIME = 12
COLLECTOR_DAEMON_HISTORY_SIZE = 0
"""
_START = "mkdir -p /var/spool/condor && cd /var/spool/condor && mkdir -p log spool execute && chown -R slurm ."


class Pool:
    def __init__(self, lab, settings):
        """``settings`` has more lines for each node's configuration."""
        if not PROGRAMS.is_dir():
            raise LabUnavailableError("needs HTCondor, which tests/lab/install-htcondor.sh unpacks")
        self.lab, self._booted = lab, {}
        own = {"head": "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD"}
        for spec in lab.nodes:
            sizes = f"NUM_CPUS = {spec.cpus}\nMEMORY = {spec.memory_mb}"
            own[spec.name] = f"DAEMON_LIST = MASTER STARTD\n{sizes}\n{settings.get(spec.name, '')}"
        for name, lines in own.items():
            (lab.dir / f"{name}.condor").write_text(f"{_COMMON}{lines}\n")
        self.environment = {"CONDOR_CONFIG": str(lab.dir / "head.condor")}
        self.shell = self.environment | {"PATH": f"{PROGRAMS}:{LAB_PATH}"}
        lab.popen("sh", "-c", self._master("head", "-f"), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        lab.wait_for(lambda: self.run("condor_status", "-schedd", check=False).stdout, "the schedd", 60)
        self.start_booted()
        lab.wait_for(lambda: self.slots().keys() == own.keys() - {"head"}, "the startds", 60)

    def _master(self, name, option):
        return f"{_START} && CONDOR_CONFIG={self.lab.dir}/{name}.condor exec {PROGRAMS}/condor_master {option}"

    def start_booted(self):
        """Do what a node's init would, on each that has booted since the last call."""
        for name, at in {event.node: event.time for event in self.lab.events() if event.kind == "boot"}.items():
            if self._booted.get(name) != at and self.lab.is_on(name):
                start = f"({self._master(name, '-b')}) </dev/null >/dev/null 2>&1"
                if not self.lab.ssh(name, "sudo", "sh", "-c", start, check=False).returncode:
                    self._booted[name] = at

    def run(self, *argv, **options):
        return self.lab.run(*argv, env=self.shell, **options)

    def slots(self):
        """The states of each machine's slots."""
        found = {}
        for line in self.run("condor_status", "-af", "Machine", "State").stdout.splitlines():
            found.setdefault(line.split()[0].removesuffix(".lab"), set()).add(line.split()[1])
        return found

    def submit(self, script, *lines, count=1):
        path = self.lab.dir / f"job{len(list(self.lab.dir.glob('job*.sh')))}.sh"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        description = "\n".join([f"executable = {path}", "should_transfer_files = no", *lines, f"queue {count}\n"])
        return self.run("condor_submit", "-terse", "-", user="alice", input=description).stdout.split()[0]
