"""CRIU as the job's user on an ordinary machine. A lab in a container has a narrowed capability bounding set."""

import json
import shlex
import subprocess

import pytest

from tests.guest.guest import NAME, ansible
from tests.guest.machine import PATIENCE_S, wait_for
from tests.lab.checkpoints import CRIU, KEY, PROGRAM, SOLVER, agent_command, solver_output

FOLDER = "/var/tmp/job"
PROCESSES = "__import__('clues_agent.processes').processes.Processes()"
SAVE = "tasks.save(tasks.running()[0].id, deadline=time.time() + 300, progress=lambda *_: None).message"


@pytest.fixture
def node(guest):
    if not CRIU.exists():
        pytest.skip("needs the CRIU that tests/lab/install-packages.sh unpacks")
    files = subprocess.check_output(["tar", "-c", "-C", "/", CRIU.parent.relative_to("/")])
    subprocess.run(guest.ssh("tar -x -C /"), input=files, check=True, timeout=PATIENCE_S)
    guest.run(f"install -d -o alice {FOLDER} && cd {FOLDER} && cp /bin/bash slurmstepd && mkdir -m 700 /srv/images")
    guest.run(f"cat > {FOLDER}/solver.py", SOLVER.read_text())
    options = {"store": "/srv/images", "key": KEY, "criu": str(CRIU)}
    done = ansible(NAME, "clues.energy.checkpoint_setup", options, "--become", f"--inventory={guest.inventory()}")
    assert not done["failed"], done
    yield guest
    print(guest.run(f"cat {FOLDER}/out; true"))


def start_job(guest, restarts):
    """Under a stand-in for slurmstepd, which leaves the job's exit status in a file."""
    job = f"{PROGRAM} run -- /usr/bin/python3 -IS solver.py 2 10 --gate={FOLDER}/gate"
    step = f"setpriv --reuid=alice --regid=alice --init-groups sh -c {shlex.quote(f'{job} >out 2>&1')}; echo $? >status"
    stepd = f"exec -a 'slurmstepd: [7.batch]' ./slurmstepd -c {shlex.quote(step)}"
    environment = f"SLURM_JOB_ID=7 SLURM_RESTART_COUNT={restarts}"
    guest.run(
        f"cd {FOLDER}; rm -f status; {environment} setsid --fork bash -c {shlex.quote(stepd)} </dev/null >log 2>&1"
    )


def has_ended(guest):
    return guest.succeeds(f"test -s {FOLDER}/status")


def test_job_is_dumped_and_continues_under_a_full_bounding_set(node):
    def ask(expression):
        return json.loads(node.run(shlex.join(["/usr/bin/python3", *agent_command(expression)[1:]])))

    assert ask("__import__('clues_agent.criu').criu.is_bounded()") is False
    uid = node.run("id -u alice")
    start_job(node, 0)
    wait_for(lambda: node.succeeds(f"grep -q '^5 ' {FOLDER}/out") or has_ended(node), "half of the job")
    assert ask(SAVE) == "saved"
    pids = " ".join(map(str, ask(f"[each.pid for each in {PROCESSES}.by_pid.values() if each.uid == {uid}]")))
    node.run(f"kill -CONT {pids}; kill -TERM {pids}; true")
    wait_for(lambda: has_ended(node) and not ask("len(tasks.running())"), "the job's end")

    node.run(f"touch {FOLDER}/gate")
    start_job(node, 1)
    wait_for(lambda: has_ended(node), "the job to finish")
    # A job that had to start again would have said so.
    assert node.run(f"cat {FOLDER}/out {FOLDER}/status") == solver_output(2, 10) + "0"
