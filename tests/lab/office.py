"""An office in the lab: workstations w1, w2, ... that are lent now, a server n1, and a store on its own link."""

import time
from datetime import UTC, datetime

from tests.lab import checkpoints
from tests.lab.cluster import Admin
from tests.lab.rig import NodeSpec

SLURM = {"KillWait": 2, "ReturnToService": 2}
PARTITIONS = {"batch": "Nodes=ALL Default=YES"}


def office_nodes(count, power="none"):
    return [
        *(NodeSpec(f"w{number}", power=power) for number in range(1, count + 1)),
        NodeSpec("n1", cpus=16, power="none"),
    ]


def local(at):
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S")


class Office(Admin):
    def __init__(self, lab, **settings):
        checkpoints.need_criu()
        self.desks = [spec.name for spec in lab.nodes if spec.name != "n1"]
        self.lab, self.user = lab, "root"
        self._settings = {
            "clues_idle_time": "1h",
            "clues_timezone": "UTC",
            "clues_close_ahead": 0,
            "clues_checkpoint_store": checkpoints.start_store(lab),
            "clues_checkpoint_key": checkpoints.KEY,
            "clues_criu": checkpoints.CRIU,
            **settings,
        }
        self.lend_until(time.time() + 3600)
        # The lab's nodes share their /etc and /usr/local.
        self.checkpoint("setup", "--limit=n1")

    def lend_until(self, at, **settings):
        self._settings |= settings
        window = {"clues_lend_also": f"{local(time.time() - 3600)} .. {local(at)}"}
        self.configure(dict.fromkeys(self.desks, window), **self._settings)

    def checkpoint(self, verb, *args, **options):
        return self.lab.run("clues", "checkpoint", verb, "-i", self.inventory, *args, **options)

    def start(self, desk, line, *options):
        """A job that can run only on this workstation, until `send_to_server`."""
        others = [spec.name for spec in self.lab.nodes if spec.name != desk]
        return checkpoints.submit(self.lab, line, f"--exclude={','.join(others)}", *options)

    def wait_until_half_done(self, jobs, steps=10):
        half = f"\n{steps // 2} "
        self.lab.wait_for(lambda: all(half in checkpoints.output_of(self.lab, job) for job in jobs), "the jobs", 180)

    def send_to_server(self, jobs):
        self.lab.wait_for(lambda: all(self.lab.job_state(job) == "PENDING" for job in jobs), "the requeue", 60)
        for job in jobs:
            self.lab.run("scontrol", "update", f"JobId={job}", "ExcNodeList=", "StartTime=now")

    def log_in(self, desk, **options):
        """The owner, bob, at a terminal. Returns his ssh."""
        homes = self.lab.layout.homes
        (homes / "bob/.ssh/authorized_keys").write_text((homes / "root/.ssh/authorized_keys").read_text())
        # sshd records logins only if this exists, and a lab node has no boot scripts to make it.
        self.lab.run("ssh", desk, "touch /run/utmp")
        return self.lab.popen("ssh", "-tt", f"bob@{desk}", **options)

    def job_processes(self, desk):
        """What users still have on a workstation, zombies apart."""
        listed = self.lab.run("ssh", desk, "ps -U alice -o stat=,args=", check=False).stdout
        return [line for line in listed.splitlines() if not line.lstrip().startswith("Z")]
