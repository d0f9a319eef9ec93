"""The checkpoint modules through real Ansible, on a node whose store is a shared folder."""

import json

import yaml

from tests.lab import checkpoints
from tests.lab.checkpoints import PROGRAM, output_of, solver_line, solver_output, submit
from tests.lab.rig import NodeSpec
from tests.lab.rig.spec import CHECKOUT
from tests.support import slow


def play(lab, **steps):
    """Each step's result. A step is a module, its arguments and perhaps more of the task's keywords."""
    tasks = [
        {f"clues.energy.{module}": arguments, "register": name, "ignore_errors": True, **dict(*keywords)}
        for name, (module, arguments, *keywords) in steps.items()
    ]
    results = lab.dir / "results.json"
    content = "{{ {" + ", ".join(f"'{name}': {name}" for name in steps) + "} | to_json }}"
    tasks.append({"ansible.builtin.copy": {"content": content, "dest": str(results)}})
    (lab.dir / "play.yml").write_text(
        yaml.safe_dump([{"hosts": "n1", "become": True, "gather_facts": False, "tasks": tasks}])
    )
    environment = {"ANSIBLE_COLLECTIONS_PATH": CHECKOUT / "collections", "ANSIBLE_PIPELINING": 1}
    done = lab.run("ansible-playbook", "-vvv", "-i", lab.inventory(), "play.yml", user="clues", env=environment)
    assert checkpoints.KEY not in done.stdout + done.stderr
    return json.loads(results.read_text())


def test_site_installs_the_program_saves_a_job_prunes_the_store_and_removes_it_all(start_lab):
    checkpoints.need_criu()
    lab = start_lab([NodeSpec("n1", power="none")])
    settings = {"store": checkpoints.start_store(lab, "path"), "key": checkpoints.KEY, "criu": str(checkpoints.CRIU)}
    results = play(
        lab,
        keyless=("checkpoint_setup", {"store": settings["store"]}),
        bare=("checkpoint_setup", {}),
        rehearsed=("checkpoint_setup", settings, {"check_mode": True}),
        installed=("checkpoint_setup", settings),
        again=("checkpoint_setup", settings),
    )
    assert "a store needs a key" in results["keyless"]["msg"]
    assert results["bare"]["files"] == [PROGRAM, "/etc/clues-checkpoint/config.json"]
    assert results["rehearsed"]["files"] == results["installed"]["files"] != []
    assert not results["again"]["changed"]
    assert lab.run("cat", "/etc/clues-checkpoint/key", user="alice", check=False).returncode

    job = submit(lab, solver_line(memory_mb=2, steps=10, step_s=0, gate=lab.dir / "gate"))
    lab.wait_for(lambda: "\n5 " in output_of(lab, job), "the job to be half done")
    results = play(
        lab,
        saved=("job_checkpoint", {"job": job, "state": "saved"}),
        kept=("checkpoint_store", {"state": "pruned", "keep_jobs": [job], "older_than": "0"}),
        listed=("checkpoint_store", {}),
        removed=("checkpoint_setup", {"state": "absent"}),
    )
    assert [each["ok"] for each in results["saved"]["saved"].values()] == [True]
    assert not results["kept"]["changed"]
    assert [(each["job"], each["user"], each["kind"]) for each in results["listed"]["images"]] == [
        (job, "alice", "criu")
    ]
    assert lab.run("ls", PROGRAM, "/etc/clues-checkpoint", "/etc/sudoers.d/clues-checkpoint", check=False).stdout == ""

    (lab.dir / "gate").touch()
    lab.wait_for(lambda: lab.job_state(job) == "COMPLETED", "the job")
    assert output_of(lab, job) == solver_output(2, 10)


@slow
def test_job_is_measured_held_and_let_go_and_a_step_that_changes_nothing_says_so(start_lab):
    lab = start_lab([NodeSpec("n1", power="none")])
    checkpoints.set_up(lab)
    job = submit(lab, solver_line(memory_mb=2, steps=10, step_s=0, gate=lab.dir / "gate"))
    lab.wait_for(lambda: "\n5 " in output_of(lab, job), "the job to be half done")
    held, running = ({"job": job, "state": state} for state in ("held", "running"))
    results = play(
        lab,
        rehearsed=("job_checkpoint", held, {"check_mode": True}),
        held=("job_checkpoint", held),
        held_again=("job_checkpoint", held),
        measured=("job_checkpoint", {}),
        let_go=("job_checkpoint", running),
        let_go_again=("job_checkpoint", running),
        hurried=("job_checkpoint", {**held, "timeout": 0.01}),
        no_time=("job_checkpoint", {**held, "timeout": 0}),
        unknown=("job_checkpoint", {**held, "job": "999"}),
    )
    assert {name for name, result in results.items() if result["changed"]} == {"rehearsed", "held", "let_go"}
    assert [(each["job"], each["held"]) for each in results["measured"]["tasks"]] == [(job, True)]
    assert "the deadline passed" in results["hurried"]["msg"] and "above 0" in results["no_time"]["msg"]
    assert "job 999 runs nothing" in results["unknown"]["msg"]
    (lab.dir / "gate").touch()
    lab.wait_for(lambda: lab.job_state(job) == "COMPLETED", "the job")
    assert output_of(lab, job) == solver_output(2, 10)
