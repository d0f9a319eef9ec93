"""`kill -9` at each step of a release, through the real command, Ansible and guard. See docs/campaign.md."""

import os
import random
import re
import signal
import time
from contextlib import suppress
from itertools import product

from ansible_collections.clues.energy.plugins.module_utils.agent.processes import Processes

from tests.campaign.test_lab_passes import SEED
from tests.lab import checkpoints
from tests.lab.cluster import wrap_slurm
from tests.lab.test_release import lent_office
from tests.support import slow

COUNT = int(os.environ.get("CLUES_CAMPAIGN_RELEASES", 12))
HOLD = "touch {0}/held; while [ -e {0}/held ]; do sleep 0.1; done; exit 1"
# What the release has asked of scontrol, and what is done of that before it is held for the kill.
STEPS = {
    "before the drain": ("*state=drain*", ":"),
    "after the drain": ("*state=drain*", '$real "$@"'),
    "before the guard is told": None,
    "as the image is written": None,
    "before the requeue": ("*requeue*", ":"),
    "after the requeue": ("*requeue*", '$real "$@"'),
}


def has_reached(lab, step, release, job):
    if step == "before the guard is told":
        return bool(Processes().descendants(release.pid)) and "DRAIN" in lab.node_state("w1")
    if step == "as the image is written":
        return any(f"-{job}-" in path.name for path in checkpoints.store_folder(lab).iterdir())
    return (lab.dir / "held").exists()


@slow
def test_workstation_is_freed_and_its_job_ends_elsewhere_whatever_step_the_release_is_killed_at(start_lab):
    lab, office = lent_office(start_lab, 1, clues_release_delay="40s", clues_owner_load=1000)
    checkpoints.shape_link(lab, 40)
    every = list(product(STEPS, ("the command alone", "all its processes")))
    random.Random(SEED).shuffle(every)
    for number in range(COUNT):
        step, victims = every[number % len(every)]
        gate, hold = lab.dir / f"gate{number}", STEPS[step]
        job = office.start("w1", checkpoints.solver_line("application", memory_mb=5, steps=10, gate=gate))
        office.wait_until_half_done([job])
        script = f'case "$*" in {hold[0]}) {hold[1]}; {HOLD.format(lab.dir)};; esac' if hold else ""
        office.lend_until(time.time(), clues_slurm_bin_dir=wrap_slurm(lab, scontrol=script))

        release = lab.popen(*office.argv("reconcile"))
        lab.wait_for(lambda: has_reached(lab, step, release, job), step, 120)  # noqa: B023
        others = Processes().descendants(release.pid) if victims == "all its processes" else ()
        for pid in (release.pid, *(each.pid for each in others)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        assert release.wait() == -signal.SIGKILL
        (wrap_slurm(lab).parent / "held").unlink(missing_ok=True)

        def is_free(job=job):
            time.sleep(2)
            return lab.job_state(job) == "PENDING" and office.node("w1")["phase"] == "released"

        office.pass_until(is_free, "the workstation to be free", lambda: office.reconcile(check=False), timeout=240)
        assert office.job_processes("w1") == [] and "DRAIN" in lab.node_state("w1")
        office.send_to_server([job])
        gate.touch()
        office.lend_until(time.time() + 3600)
        office.pass_until(lambda: lab.node_state("w1") == "IDLE", "the workstation to be lent again")
        lab.wait_for(lambda: office.is_done(job), "the job to end", 120)  # noqa: B023
        output = re.subn(r"\Aclues checkpoint: .*from the beginning\n", "", checkpoints.output_of(lab, job))
        assert output[0] == checkpoints.solver_output(5, 10)
        print(f"{number + 1} releases: killed {victims} {step}; the job {'began again' if output[1] else 'went on'}")
