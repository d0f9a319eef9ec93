"""Jobs of an ordinary user are saved, requeued by real Slurm, and continue on another node."""

from tests.lab import checkpoints
from tests.lab.checkpoints import on_node, output_of, solver_line, solver_output, submit
from tests.lab.rig import NodeSpec

SAVE_ALL = "[tasks.save(each.id, deadline=time.time() + 60, progress=max)._asdict() for each in tasks.running()]"


def test_saved_jobs_continue_on_another_node_with_the_output_of_an_uninterrupted_run(start_lab):
    lab = start_lab([NodeSpec(name, power="none") for name in ("n1", "n2")])
    checkpoints.set_up(lab)
    gate, runs = lab.dir / "gate", lab.dir / "runs"
    line = {flavour: solver_line(flavour, steps=10, step_s=0, gate=gate) for flavour in ("criu", "application")}
    step = f"clues checkpoint run -- sh -c 'echo a step; echo ran >> {runs}'"
    script = f"echo before; {step}; {line['criu']}; {step}; echo after"
    jobs = {
        submit(lab, line["application"], "--exclude=n2"): solver_output(steps=10),
        submit(lab, script, "--exclude=n2"): f"before\na step\n{solver_output(steps=10)}a step\nafter\n",
        submit(lab, f"echo before; {line['criu']}", "--exclude=n2", "--open-mode=append"): "before\n"
        + solver_output(steps=10),
    }
    lab.wait_for(lambda: all("\n5 " in output_of(lab, job) for job in jobs), "the jobs to be half done")

    assert [each["message"] for each in on_node(lab, "n1", SAVE_ALL)] == ["saved"] * 3
    lab.run("scontrol", "requeue", ",".join(jobs))
    lab.wait_for(lambda: all(lab.job_state(job) == "PENDING" for job in jobs), "the requeue")
    gate.touch()
    for job in jobs:
        lab.run("scontrol", "update", f"JobId={job}", "ExcNodeList=n1", "StartTime=now")
    lab.wait_for(lambda: all(lab.job_state(job) in ("COMPLETED", "FAILED") for job in jobs), "the jobs to end")

    assert {job: output_of(lab, job) for job in jobs} == jobs
    assert runs.read_text() == "ran\nran\n"
    images = on_node(lab, "n1", "images.listing(config.load())")
    assert sorted((each["kind"], each["host"]) for each in images) == [("finished", "n1"), *[("finished", "n2")] * 4]
    assert on_node(lab, "n1", "[tasks.running(), os.listdir(config.WORK)]") == [[], []]
