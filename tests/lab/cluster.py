"""An administrator's view of the lab: the two doors, and waiting for what they should bring about."""

import json
import random
import time
from contextlib import contextmanager
from itertools import accumulate

from tests.lab.rig.spec import CHECKOUT, NodeSpec

QUICK = {"clues_idle_time": "1s", "clues_retry_delay": "1h"}
# The lab's Slurm misses a dead node within seconds, as a site's would within minutes.
QUICK_SLURM = {"SlurmdTimeout": 15}


def numbered_nodes(count, **options):
    return [NodeSpec(f"n{number}", **options) for number in range(1, count + 1)]


def wrap_slurm(lab, **scripts):
    """A folder for clues_slurm_bin_dir. Each script runs before the real command, which is $real, and may exit."""
    folder = lab.dir / "bin"
    folder.mkdir(exist_ok=True)
    for name in ("scontrol", "squeue", "sinfo"):
        (folder / name).write_text(f'#!/bin/sh\nreal=/usr/bin/{name}\n{scripts.get(name, "")}\nexec $real "$@"\n')
        (folder / name).chmod(0o755)
    return folder


class Admin:
    def __init__(self, lab, user="root", host_vars=None, **settings):
        self.lab, self.user = lab, user
        self.configure(host_vars, **settings)

    def configure(self, host_vars=None, **settings):
        self.inventory = self.lab.inventory(host_vars=host_vars, **QUICK | settings)

    def clues(self, command, *args, check=True, **options):
        return self.lab.run("clues", command, "-i", self.inventory, *args, user=self.user, check=check, **options)

    def json(self, command, *args, **options):
        return json.loads(self.clues(command, "--json", *args, **options).stdout)

    def reconcile(self, *args, **options):
        return self.clues("reconcile", *args, **options)

    def playbook(self, *args, **options):
        return self.lab.run(*self.argv("playbook"), *args, user=self.user, **options)

    def argv(self, door):
        playbook = ("ansible-playbook", CHECKOUT / "playbooks" / "reconcile.yml")
        return (*(playbook if door == "playbook" else ("clues", "reconcile")), "-i", self.inventory)

    def node(self, name):
        return self.json("why", name)["nodes"][name]

    def prime_with_a_quiet_past(self):
        """A short job now and then, hours apart: no idle node is worth keeping."""
        chance, now = random.Random(0), int(time.time())
        ago = accumulate(3600 + round(chance.expovariate(1 / 20000)) for _ in range(60))
        rows = (f"{job} {now - each} 0 60 4 -1 -1 4 900 -1 1 1 1 -1 1 -1 -1 -1\n" for job, each in enumerate(ago, 1))
        (self.lab.dir / "past.swf").write_text("".join(rows))
        self.clues("prime", "past.swf")

    def pass_until(self, condition, what, door=None, timeout=120):
        """Run passes, as cron would, until something has come about."""

        def after_a_pass():
            if not condition():
                (door or self.reconcile)()
                time.sleep(0.3)
            return condition()

        self.lab.wait_for(after_a_pass, what, timeout)

    @contextmanager
    def watching(self, *args):
        with (self.lab.layout.logs / "watch.log").open("a") as log:
            loop = self.lab.popen(*self.argv("reconcile"), "--watch", *args, user=self.user, stdout=log, stderr=log)
            try:
                yield loop
            finally:
                loop.terminate()
                loop.wait(60)

    def powered(self):
        return {spec.name for spec in self.lab.nodes if self.lab.is_on(spec.name)}

    def boots(self, since=0):
        return sorted(event.node for event in self.lab.events() if event.kind == "on" and event.time > since)

    def killed(self):
        return [event for event in self.lab.events() if event.job_alive or event.kind == "refused"]

    def is_done(self, job):
        return self.lab.job_state(job) == "COMPLETED"
