"""One node's checkpoints, with real sudo, CRIU and sshd. A stand-in for slurmstepd spares each job Slurm's delays."""

import itertools
import json
import os
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.integration.modules.harness import import_plugin
from tests.lab import checkpoints
from tests.lab.checkpoints import PROGRAM, PYTHON, on_node, solver_line, solver_output, store_folder
from tests.lab.rig import PROGRAMS, Lab, LabUnavailableError, NodeSpec
from tests.lab.rig.spec import USER_IDS
from tests.support import need_programs, need_root, unavailable

RUN = f"{PROGRAM} run"
JOB_IDS = itertools.count(100)
WHOLE = solver_output(2, 10)
FROM_THE_BEGINNING = "; starting from the beginning\n"


@pytest.fixture(scope="module")
def lab():
    need_root()
    need_programs(*PROGRAMS)
    try:
        with Lab([NodeSpec("n1", power="none")]) as lab:
            checkpoints.set_up(lab)
            shutil.copy("/bin/bash", lab.dir / "slurmstepd")
            lab.run("mkdir", "-m", "1777", "/var/spool/scratch")
            yield lab
    except LabUnavailableError as error:
        unavailable(str(error))


class Job:
    def __init__(self, lab):
        self.lab, self.id, self.process, self.runs = lab, str(next(JOB_IDS)), None, 0
        self.dir = lab.dir / self.id
        self.dir.mkdir()
        self.dir.chmod(0o777)
        self.gate, self.step = self.dir / "gate", "batch"

    def solver(self, flavour="criu", memory_mb=2, **options):
        return solver_line(flavour, memory_mb=memory_mb, steps=10, step_s=0, gate=self.gate, **options)

    def start(self, script=None, *, user="alice", until="\n5 "):
        self.script = script or self.script
        uid, out = USER_IDS[user], self.dir / "out"
        out.write_text("")
        os.chown(out, uid, uid)
        step = f"setpriv --reuid={uid} --regid={uid} --groups=5 bash -c {shlex.quote(self.script)} >>out 2>&1; exit $?"
        stepd = f"exec -a 'slurmstepd: [{self.id}.{self.step}]' ../slurmstepd -c {shlex.quote(step)}"
        environment = {"SLURM_JOB_ID": self.id, "SLURM_RESTART_COUNT": self.runs or None}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = self.lab.popen("bash", "-c", stepd, cwd=self.id, env=environment, **quiet)
        self.runs += 1
        self.wait_for_output(until)
        return self

    def wait_for_output(self, text):
        self.lab.wait_for(lambda: text in self.output or self.process.poll() is not None, f"the job to print {text!r}")
        assert text in self.output

    @property
    def output(self):
        return (self.dir / "out").read_text()

    def processes(self):
        return import_plugin("module_utils.agent.processes").Processes().descendants(self.process.pid)

    def signal_all(self, *numbers):
        for number, each in itertools.product(numbers, self.processes()):
            with suppress(ProcessLookupError):
                os.kill(each.pid, number)

    def requeue(self):
        """As Slurm ends a job."""
        pids = [each.pid for each in self.processes()]
        self.signal_all(signal.SIGCONT, signal.SIGTERM)
        self.process.wait(30)
        self.lab.wait_for(lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids), "the job's end")
        return self

    def finish(self):
        self.gate.touch()
        self.process.wait(60)
        return self.output

    def rerun(self, **options):
        return self.start(until="", **options).finish()

    @property
    def task(self):
        return f"next(each for each in tasks.running() if each.job == {self.id!r})"

    def saving(self, within_s=60):
        """A process that prints each report of progress, and then the result."""
        progress = "lambda *news: print(json.dumps(news), flush=True)"
        call = f"tasks.save({self.task}.id, deadline=time.time() + {within_s}, progress={progress})._asdict()"
        return self.lab.popen(*checkpoints.agent_command(call))

    def save(self, within_s=60):
        return result_of(self.saving(within_s))

    def saved(self):
        assert self.save()["message"] == "saved"
        return self

    def order(self, verb):
        on_node(self.lab, "head", f"tasks.{verb}({self.task}.id)")

    def files(self, pattern="*.image"):
        return list(store_folder(self.lab).glob(f"*-{self.id}-{pattern}"))

    def kinds(self):
        return [json.loads(path.read_bytes().split(b"\n")[1])["kind"] for path in self.files()]


def result_of(saving):
    printed, errors = saving.communicate(timeout=90)
    assert not errors
    return json.loads(printed.splitlines()[-1])


def under_way(saving):
    next(line for line in saving.stdout if json.loads(line)[0] > 0)
    return saving


@pytest.fixture
def job(lab):
    job = Job(lab)
    yield job
    if job.process and job.process.poll() is None:
        job.signal_all(signal.SIGKILL)


@pytest.fixture
def slow_link(lab):
    checkpoints.shape_link(lab, 1)
    yield
    checkpoints.shape_link(lab, None)


def test_command_has_its_callers_identity_arguments_environment_limits_and_exit_code(job):
    show = "id; pwd; umask; ulimit -Sn; ulimit -Hn; env | sort | grep -v ^_="
    show += "; grep -E '^(Cap[IPEA]|SigIgn)' /proc/self/status"
    command = shlex.join(["sh", "-c", f'{show}; printf "[%s]" "$@"; cat; cat <&7; exit 7', "sh", "a b", "", "--every"])
    command += " <input 7<input; echo $?"
    (job.dir / "input").write_text("read\n")
    prepare = "umask 027; ulimit -Hn 900 -Sn 800; trap '' HUP; export ODD=$'a\\nb=c' LD_LIBRARY_PATH=/x"
    plain, supervised = job.rerun(script=f"{prepare}; {command}; echo ===; {RUN} -- {command}").split("===\n")
    assert supervised == plain
    assert plain.endswith("[a b][][--every]read\nread\n7\n")


def test_signals_reach_the_command_once_and_its_death_by_one_is_passed_on(job):
    code = "import signal as s, os\nfor n in 10, 12: s.signal(n, lambda n, _: os.write(1, b'got %d\\n' % n))\n"
    code += "print('ready', flush=True)\nwhile True: s.pause()"
    script = f"trap : USR1; {RUN} -- {PYTHON} -c {shlex.quote(code)} & echo $! >pid; wait; wait $!; echo $?"
    job.start(script, until="ready")
    job.signal_all(signal.SIGUSR1)
    job.wait_for_output("got 10")
    job.lab.run("kill", "-USR2", (job.dir / "pid").read_text().strip())
    job.wait_for_output("got 12")
    job.lab.run("kill", "-TERM", (job.dir / "pid").read_text().strip())
    job.process.wait(30)
    assert [line for line in job.output.splitlines() if "got" in line] == ["got 10", "got 12"]
    assert job.files() == []


def test_outside_a_job_the_command_runs_plainly_after_one_warning_whatever_the_environment_claims(lab):
    done = lab.run(PROGRAM, "run", "sh", "-c", "echo hi; exit 3", user="alice", env={"SLURM_JOB_ID": 1}, check=False)
    assert (done.returncode, done.stdout) == (3, "hi\n")
    assert done.stderr == "clues checkpoint: this is not a Slurm job; running without checkpoints\n"


def test_helper_refuses_a_working_folder_that_users_can_write(job):
    folder = "/var/spool/clues-checkpoint"
    job.lab.run("install", "-d", "-m", "777", folder)
    try:
        said = job.rerun(script=f"{RUN} -- echo hi")
    finally:
        job.lab.run("chmod", "700", folder)
    assert said.endswith("must be writable by root alone; running without checkpoints\nhi\n")


@pytest.mark.parametrize("arguments", ["guard", "session", "run -- id", "supervise now", "list"])
def test_sudo_rule_allows_nothing_else(lab, arguments):
    done = lab.run("sudo", "-n", PROGRAM, *arguments.split(), user="alice", check=False)
    assert "a password is required" in done.stderr


def test_job_continues_twice_with_its_threads_children_and_the_log_that_grew_after_its_image(job):
    code = """
import os, subprocess, threading, time
threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
began, log = time.monotonic(), open("log", "a", buffering=1)
for name in "one", "two", "gate":
    print("at", name, flush=True)
    subprocess.run(["sh", "-c", f"until [ -e {name} ]; do sleep 0.05; done"])
    print(name, file=log)
print(0 < time.monotonic() - began < 600, open("/proc/self/status").read().count("\\t0000000000000000\\n") >= 4)
"""
    job.start(f"{RUN} -- {PYTHON} -c {shlex.quote(code)}", until="at one").saved().order("resume")
    (job.dir / "one").touch()
    job.wait_for_output("at two")
    job.requeue().start(until="at two").saved().requeue()
    (job.dir / "two").touch()
    assert job.rerun() == "at one\nat two\nat gate\nTrue True\n"
    assert (job.dir / "log").read_text() == "one\ntwo\ngate\n"


def test_held_command_does_not_get_to_run_when_the_job_is_requeued(job):
    job.start(f"{RUN} -- sh -c 'trap \"touch ran\" CONT TERM; echo ready; while :; do sleep 1; done'", until="ready")
    job.saved().signal_all(signal.SIGCONT)
    assert on_node(job.lab, "head", f"{job.task}.unsaved_cpu_s") < 0.1
    job.requeue()
    assert not (job.dir / "ran").exists()
    assert job.kinds() == ["criu"]


def test_command_that_answers_a_requeue_with_exit_code_0_keeps_its_periodic_image(job):
    script = "trap 'exit 0' TERM; echo ready; until [ -e gate ]; do sleep 0.05; done; echo done"
    job.start(f"{RUN} --every 1s -- sh -c {shlex.quote(script)}", until="ready")
    job.lab.wait_for(job.files, "a periodic image")
    assert job.requeue().kinds() == ["criu"]
    assert job.rerun() == "ready\ndone\n"


def test_command_that_fails_keeps_its_image_and_continues_from_it_after_a_requeue(job):
    script = "echo ready; until [ -e gate ]; do sleep 0.05; done; [ ! -e peer-lost ] && echo done"
    job.start(f"{RUN} -- sh -c {shlex.quote(script)}", until="ready").saved().order("resume")
    (job.dir / "peer-lost").touch()
    assert job.finish() == "ready\n" and job.kinds() == ["criu"]
    (job.dir / "peer-lost").unlink()
    assert job.rerun() == "ready\ndone\n" and job.kinds() == ["finished"]


def test_step_that_a_requeued_job_repeats_on_another_node_than_its_scripts_runs_each_time(job):
    job.step = "0"
    for _ in range(2):
        job.runs = 1
        job.rerun(script=f"{RUN} -- sh -c 'echo ran >> runs'")
        on_node(job.lab, "head", "tasks.registry.sweep()")
    assert (job.dir / "runs").read_text() == "ran\nran\n"


def test_roots_process_that_only_has_slurmstepds_name_and_title_is_no_job(job):
    (job.dir / "slurmstepd").symlink_to("/bin/bash")
    script = f"{RUN} -- true; exit"
    title = f"exec -a 'slurmstepd: [{job.id}.batch]' ./slurmstepd -c {shlex.quote(script)}"
    assert "this is not a Slurm job" in job.lab.run("bash", "-c", title, cwd=job.id).stderr


def test_requeued_job_waits_for_a_store_that_is_away(job):
    job.start(job.solver()).saved().requeue()
    folder = store_folder(job.lab)
    away = folder.rename(folder.with_name("away"))
    folder.touch()
    try:
        job.start(until="trying again")
    finally:
        folder.unlink()
        away.rename(folder)
    warning, _, rest = job.finish().partition("\n")
    assert "Not a directory" in warning and rest == WHOLE


def test_application_that_exits_after_its_checkpoint_was_given_up_is_not_taken_for_finished(job):
    late = "until [ -e late ]; do sleep 0.05; done; touch marker; exit 0"
    script = f"[ $CLUES_CONTINUED ] && exec echo done; trap '{late}' USR1; echo ready; while :; do sleep 0.05; done"
    options = "--signal USR1 --marker marker --exits --timeout 0.1"
    job.start(f"{RUN} {options} -- sh -c {shlex.quote(script)}", until="ready")
    assert "did not appear" in job.save()["message"]
    (job.dir / "late").touch()
    assert job.finish() == "ready\ndone\n"


def test_application_that_exits_at_its_checkpoint_is_started_again_on_resume_and_on_requeue(job):
    job.start(job.solver("application", options="--exits") + " --exits").saved().order("resume")
    job.lab.wait_for(lambda: job.save()["ok"], "the application to take its signal again")
    job.requeue()
    job.lab.run("rm", f"/var/spool/scratch/state.{job.id}")
    assert job.rerun() == WHOLE


def test_checkpoint_command_is_run_as_the_user_and_its_folder_comes_back(job):
    options = "--command 'mkdir -p state; id -un > state/who; kill -0 $CLUES_PID' --file 'sta*'"
    job.start(f"{RUN} {options} -- sh -c 'cat state/who || {{ echo new; sleep 600; }}' 2>/dev/null", until="new")
    job.saved().requeue().lab.run("rm", "-r", job.dir / "state")
    assert job.rerun() == "new\nalice\n"


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda image: image[:-5000] + bytes([image[-5000] ^ 1]) + image[-4999:], "corrupt, or has been altered"),
        (lambda image: image[: len(image) // 2], "incomplete"),
    ],
    ids=["altered", "partial"],
)
def test_spoilt_image_is_refused_and_the_job_starts_again(job, spoil, complaint):
    [image] = job.start(job.solver()).saved().requeue().files()
    image.write_bytes(spoil(image.read_bytes()))
    assert job.rerun() == f"clues checkpoint: the image is {complaint}{FROM_THE_BEGINNING}{WHOLE}"


def test_another_users_image_can_be_neither_read_nor_listed_nor_continued(job):
    [image] = job.start(job.solver()).saved().requeue().files()
    assert "Permission denied" in job.lab.run("cat", image, user="bob", check=False).stderr
    assert job.lab.run(PROGRAM, "list", "--json", user="bob").stdout == "[]\n"
    assert f"{job.id}  alice" in job.lab.run(PROGRAM, "list", user="alice").stdout
    image.rename(image.with_name(image.name.replace(str(USER_IDS["alice"]), str(USER_IDS["bob"]), 1)))
    refusal = "clues checkpoint: the image belongs to another user, job or command"
    assert job.rerun(user="bob") == refusal + FROM_THE_BEGINNING + WHOLE
    job.files()[0].unlink()


def test_criu_runs_as_the_user_with_its_own_memory_out_of_reach(job):
    stand_in = job.dir / "criu"
    stand_in.write_text("#!/bin/sh\necho Error: $(id -un) $(stat -c %F /proc/$$/mem /proc/$$/task/$$/mem)\nexit 1\n")
    stand_in.chmod(0o755)
    job.lab.run("mount", "--bind", stand_in, checkpoints.CRIU)
    try:
        said = job.start(job.solver()).save()["message"]
    finally:
        job.lab.run("umount", checkpoints.CRIU)
    assert said == "CRIU cannot dump the command: alice character special file character special file"


@pytest.mark.parametrize("redirection", ["<", ">>"])
def test_path_swapped_for_a_link_to_roots_file_gains_nothing(job, redirection):
    own, roots = job.dir / "own", job.dir / "roots"
    for path, text in ((own, "mine"), (roots, "hush")):
        path.write_text(text)
        path.chmod(0o600)
    os.chown(own, USER_IDS["alice"], -1)
    script = f"exec 5{redirection}own; echo ready; until [ -e gate ]; do sleep 0.05; done; cat <&5; echo spoilt >&5"
    job.start(f"{RUN} -- sh -c {shlex.quote(script)}", until="ready").saved().requeue()
    own.unlink()
    own.symlink_to(roots)
    complaint, *rest = job.rerun().splitlines()
    assert "CRIU cannot restore" in complaint
    assert "Permission denied" in complaint
    assert "hush" not in "".join(rest)
    assert roots.read_text() == "hush"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("{run} -- bash -c 'exec 5<>/dev/tcp/store/22; {wait}'", "CRIU cannot dump the command: inet: Connected TCP"),
        ("{run} -- bash -c '(sleep 600 &); {wait}'", "a background process has outlived its parent"),
        ("({wait}) 2>&1 | {run} -- cat", "descriptor 0 is a pipe to a process outside the command"),
        ("{run} --signal USR1 --marker m -- sh -c '{wait}'", "the application does not handle signal 10"),
    ],
    ids=["connection", "orphan", "pipe", "signal"],
)
def test_command_that_cannot_be_saved_runs_on_and_the_cause_is_named(job, script, cause):
    wait = "echo ready; until [ -e gate ]; do sleep 0.05; done; echo done"
    assert cause in job.start(script.format(run=RUN, wait=wait), until="ready").save()["message"]
    assert job.finish() == "ready\ndone\n"


def test_full_store_is_named_and_keeps_the_last_good_image(job):
    folder = store_folder(job.lab)
    job.lab.run("mount", "-t", "tmpfs", "-o", "size=14m,mode=700", "tmpfs", folder)
    try:
        job.start(job.solver()).saved().order("resume")
        assert "is full: No space left on device" in job.save()["message"]
        assert [each["state"] for each in on_node(job.lab, "head", "images.listing(config.load())")] == ["ok"]
        assert job.requeue().rerun() == WHOLE
    finally:
        job.lab.run("umount", "--lazy", folder)


def test_transfer_that_is_too_slow_cancelled_or_orphaned_is_given_up_and_the_command_runs_on(job, slow_link):
    job.start(job.solver())
    assert "the deadline passed" in job.save(within_s=1)["message"]
    saving = under_way(job.saving())
    job.order("cancel")
    assert result_of(saving)["message"] == "cancelled"
    with under_way(job.saving()) as saving:
        saving.kill()
    assert job.finish() == WHOLE
    job.lab.wait_for(lambda: not job.files("*.partial"), "the partial files to go")


def test_job_that_ends_in_the_middle_of_a_transfer_is_reported_and_leaves_no_image(job, slow_link):
    saving = under_way(job.start(job.solver()).saving())
    job.requeue()
    assert result_of(saving)["message"] == "the job ended"
    assert job.files() == []


def test_final_checkpoint_takes_the_place_of_a_periodic_one_under_way(job, slow_link):
    job.start(job.solver(options="--every 1s"))
    job.lab.wait_for(lambda: job.files("*.partial"), "a periodic transfer")
    saving = under_way(job.saving())
    assert job.files() == []
    checkpoints.shape_link(job.lab, None)
    assert result_of(saving)["ok"]


def test_periodic_checkpoints_stand_back_while_the_machine_is_released(job, slow_link):
    job.start(job.solver(options="--every 1s"))
    job.lab.wait_for(lambda: job.files("*.partial"), "a periodic transfer")
    terms = import_plugin("module_utils.agent.terms")
    lent = json.dumps(terms.Terms("n1", 0, 2**40, 0, 0, "")._asdict())
    job.lab.run("install", "-D", "/dev/stdin", terms.FOLDER / "terms", input=lent)
    try:
        checkpoints.shape_link(job.lab, 8)
        job.lab.wait_for(lambda: not job.files("*.partial"), "it to be given up")
        time.sleep(1.5)
        assert job.files("*") == []
    finally:
        job.lab.run("rm", terms.FOLDER / "terms")
    checkpoints.shape_link(job.lab, None)
    job.lab.wait_for(job.files, "a periodic image")
    assert job.finish() == WHOLE


def test_stuck_supervisor_is_still_measured_and_its_save_ends_at_the_deadline(job):
    job.start(job.solver(memory_mb=30)).signal_all(signal.SIGSTOP)
    task = on_node(job.lab, "head", f"{job.task}._asdict()")
    assert (task["uid"], task["kind"]) == (USER_IDS["alice"], "criu")
    assert 30 < task["size_mb"] < 50
    assert "the deadline passed" in job.save(within_s=0.3)["message"]
    job.signal_all(signal.SIGCONT)
    assert job.finish() == solver_output(30, 10)
