"""Faults at each step of a sleep and a wake, against real Slurm and BMCs, with jobs arriving. See docs/campaign.md."""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from itertools import product

from tests.campaign.controller import FAULTS, SLEEP, STORE_FAULTS, WAKE
from tests.lab.cluster import Admin, numbered_nodes
from tests.lab.rig.spec import CHECKOUT, LabError

COUNT = int(os.environ.get("CLUES_CAMPAIGN_FAULTS", 5))
SEED = int(os.environ.get("CLUES_CAMPAIGN_SEED", 0))
# To the other controller this looks like an administrator's resume, which it reports.
LATE_RESUME = ("second controller, store deleted", "resume it")
NODES, IN_WAIT, SETTLE_EVERY = 4, 5, 50


class Campaign:
    def __init__(self, lab, chance):
        self.lab, self.chance, self.jobs, self.passes, self.last_struck = lab, chance, [], 0, ()
        disk = lab.dir / "disk"
        disk.mkdir()
        lab.run("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk)
        timers = {"clues_retry_delay": "1s", "clues_stop_timeout": "20s", "clues_boot_timeout": "60s"}
        timers["clues_scheduler_timeout"] = "5s"
        self.admin = Admin(lab, clues_state_url=disk / "state.db", clues_read_watts=False, **timers)
        argv = (sys.executable, "-m", "tests.campaign.controller", self.admin.inventory)
        with (lab.layout.logs / "controller.log").open("w") as log:
            self.controller = lab.popen(*argv, env={"PYTHONPATH": CHECKOUT}, stdin=subprocess.PIPE, stderr=log)

    def submit(self, width):
        # With no requeue, a job that meets a dead node fails for all to see.
        script = f"--wrap=echo $SLURM_JOB_ID >> ran; sleep {self.chance.choice([0, 1, 2])}"
        self.jobs.append(self.lab.sbatch("--no-requeue", "--exclusive", f"--nodes={width}", "-o/dev/null", script))

    def is_queue_empty(self):
        return not self.lab.run("squeue", "--noheader").stdout

    def one_pass(self, faults=()):
        """Returns the fault that struck, if one did."""
        self.passes += 1
        print(json.dumps(faults), file=self.controller.stdin, flush=True)
        news = json.loads(self.controller.stdout.readline())
        fault = news.get("fault", [""])[0]
        if fault or news.get("errors"):
            print(news, flush=True)
        assert not any("crash" in each for each in (news, news.get("while_broken", {}), *news.get("second", ()))), news
        assert news["status"] == (-9 if fault.startswith("kill") else 0)
        if fault == "second controller":
            assert all("another pass is running" in each["errors"][0] for each in news["second"])
        elif fault in STORE_FAULTS:
            assert any("store" in error or "lease" in error for error in news["errors"]), news
        assert self.admin.killed() == []
        assert "lost our mark" not in str(news) or self.last_struck == LATE_RESUME
        reasons = self.lab.run("sinfo", "--list-reasons", "--noheader", "--format=%E").stdout.splitlines()
        assert all(each.startswith("clues:") for each in reasons), "Slurm has closed a node by itself"
        self.last_struck = tuple(news.get("fault", self.last_struck))
        return tuple(news.get("fault", ()))

    @contextmanager
    def explaining(self):
        try:
            yield
        except (AssertionError, LabError):
            print(self.lab.run("scontrol", "show", "nodes").stdout)
            print(*(self.admin.clues("why", spec.name, check=False).stdout for spec in self.lab.nodes))
            raise

    def suffer(self, faults):
        last_at = time.monotonic()
        while faults:
            if self.chance.random() < 0.25 and self.is_queue_empty():
                for _ in range(self.chance.choice([1, 2])):
                    self.submit(self.chance.choice([1, 1, 2]))
            if struck := self.one_pass(self.chance.sample(faults, min(IN_WAIT, len(faults)))):
                faults.remove(struck)
                last_at = time.monotonic()
            else:
                time.sleep(0.4)
            assert time.monotonic() - last_at < 300, f"no pass reaches {faults}"

    def settle(self):
        """With no operator's help, every node runs a job and then sleeps."""
        self.submit(NODES)
        self.admin.pass_until(self.is_queue_empty, "every job to end", self.one_pass, timeout=300)
        self.admin.pass_until(lambda: not self.admin.powered(), "every node to sleep", self.one_pass, timeout=300)
        assert sorted((self.lab.dir / "ran").read_text().split()) == sorted(self.jobs)
        states = self.lab.run("squeue", "--states=all", "--noheader", "--format=%T").stdout.split()
        assert states == ["COMPLETED"] * len(self.jobs)


def test_no_job_is_lost_and_no_node_stranded_whatever_step_a_fault_strikes(start_lab):
    chance, every = random.Random(SEED), list(product(FAULTS, SLEEP + WAKE))
    faults = [each for _ in range(0, COUNT, len(every)) for each in chance.sample(every, len(every))][:COUNT]
    campaign = Campaign(start_lab(numbered_nodes(NODES), slurm_conf={"MinJobAge": 86400}), chance)
    for first in range(0, COUNT, SETTLE_EVERY):
        with campaign.explaining():
            campaign.suffer(faults[first : first + SETTLE_EVERY])
            campaign.settle()
        done = Counter(fault for fault, _ in faults[: first + SETTLE_EVERY])
        print(f"{done.total()} faults, {campaign.passes} passes, {len(campaign.jobs)} jobs, none lost: {dict(done)}")
