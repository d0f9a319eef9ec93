"""The live connector against stand-in commands, for the failures that a real Slurm will not give on request."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from clues_engine.lrms import process
from clues_engine.lrms.managers import Managers
from clues_engine.lrms.saved import save
from clues_engine.lrms.slurm import Slurm, live, read_capture
from clues_engine.lrms.slurm.moves import Moves, Running
from clues_engine.lrms.slurm.power_saving import PowerSaving
from clues_engine.model.errors import SchedulerError
from clues_engine.model.scheduler import SlurmAccess
from tests.support import eventually, is_alive
from tests.unit.slurm.samples import config, job, node, partition

# Each reply is a shell script named after what is asked for.
SCONTROL = """#!/bin/sh
cd "$(dirname "$0")"
echo "$@" >> calls
for word; do [ -f "./$word.sh" ] && exec sh "./$word.sh" "$@"; done
exit 0
"""
# Prints one row for each line of `rows`: a job id, a state and a node list.
SQUEUE = """#!/bin/sh
cd "$(dirname "$0")"
env > environment
case "$*" in
*--jobs=*) [ -f confirm.sh ] && exec sh confirm.sh "$@"; exec awk '{print $1, $2, $1}' rows;;
*--json*) echo 'squeue: fatal: no serializer' >&2; exit 1;;
esac
for word; do :; done
echo 'JOBID STATE NODELIST' | cat - rows | awk -v layout="${word#*=}" '{
    for (i = 1; i <= split(layout, fields, ","); i++) {
        split(fields[i], part, ":0")
        printf "%s%s", part[1] == "jobid" ? $1 : part[1] == "state" ? $2 : part[1] == "nodelist" ? $3 : "", part[2]
    }
    print ""
}' | sh filter
"""


class StandIn:
    def __init__(self, folder):
        self.folder = folder
        for name, script in {"scontrol": SCONTROL, "squeue": SQUEUE, "sinfo": "#!/bin/sh\nexit 1\n"}.items():
            (folder / name).write_text(script)
            (folder / name).chmod(0o755)
        self.queue("")
        self.says(
            config=config(),
            nodes=node("n1") + node("n2"),
            partitions=partition(nodes="n[1-2]"),
            jobs="No jobs in the system\n",
            reservations="No reservations in the system\n",
            licenses="No licenses configured in Slurm.\n",
        )
        self.slurm = Slurm(SlurmAccess(bin_dir=str(folder)))

    def capture(self, folder):
        return save(folder, Managers({"slurm": SlurmAccess(bin_dir=str(self.folder))}), ["slurm"])

    def does(self, **scripts):
        for name, script in scripts.items():
            (self.folder / f"{name}.sh").write_text(script)

    def says(self, **replies):
        for name, text in replies.items():
            (self.folder / f"{name}.out").write_text(text)
            self.does(**{name: f"cat {name}.out"})

    def queue(self, rows, through="cat"):
        (self.folder / "rows").write_text(rows)
        (self.folder / "filter").write_text(through)

    def updates(self):
        calls = self.folder / "calls"
        return [line for line in calls.read_text().splitlines() if line.startswith("update")] if calls.exists() else []


@pytest.fixture
def fake(tmp_path):
    return StandIn(tmp_path)


def test_empty_cluster_is_not_blind(fake):
    snapshot = fake.slurm.read(["n1", "n2", "not-in-slurm"])
    assert (len(snapshot.nodes), snapshot.jobs, snapshot.blind, snapshot.notice_s) == (2, (), None, 120)


@pytest.mark.parametrize("part", ["config", "nodes", "partitions", "reservations", "licenses", "jobs"])
@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'Socket timed out on send/recv' >&2; exit 1", "exit status 1: Socket timed out"),
        ("echo 'Zero Bytes were transmitted' >&2", "it is empty; Slurm said: Zero Bytes"),
        ("head -c -3 {part}.out", "middle of a line"),
        ("echo something else", "cannot use the reply"),
    ],
)
def test_failed_empty_or_cut_reply_is_an_error_in_slurms_words(fake, part, script, message):
    fake.does(**{part: script.format(part=part)})
    with pytest.raises(SchedulerError, match=message):
        fake.slurm.read()


@pytest.mark.parametrize(
    ("through", "message"),
    [("head -c -30", "middle of a line"), ("tail -n +2", "header"), ("head -n -1", "leaves out job 2")],
)
def test_half_printed_queue_is_an_error(fake, through, message):
    fake.says(jobs=job(1) + job(2, state="SUSPENDED", nodes="n2"))
    fake.queue("1 PENDING\n2 SUSPENDED n2\n", through)
    with pytest.raises(SchedulerError, match=message):
        fake.slurm.read(["n2"])


def test_job_that_ends_between_two_listings_is_no_error(fake):
    fake.says(jobs=job(1, state="RUNNING", nodes="n1"), busy=node("n1", used=1, state="MIXED") + node("n2"))
    fake.does(nodes="cat busy.out; cp nodes.out busy.out")
    assert not fake.slurm.read(["n1"]).nodes[0].busy


def test_allocated_node_with_no_job_on_two_reads_is_an_error(fake):
    fake.says(nodes=node("n1", used=1, state="MIXED") + node("n2"))
    with pytest.raises(SchedulerError, match="allocated on n1"):
        fake.slurm.read()


def test_node_list_cut_between_lines_is_an_error(fake):
    fake.says(nodes=node("n1"))
    with pytest.raises(SchedulerError, match="leaves out n2"):
        fake.slurm.read(["n1", "n2"])


def test_partition_list_cut_between_lines_is_an_error(fake):
    fake.says(nodes=node("n1", partitions="batch,long") + node("n2"))
    with pytest.raises(SchedulerError, match="leaves out long"):
        fake.slurm.read()


def test_missing_commands_name_the_setting(tmp_path):
    with pytest.raises(SchedulerError, match="clues_slurm_bin_dir"):
        Slurm(SlurmAccess(bin_dir=str(tmp_path))).read()


def test_callers_filters_do_not_reach_slurm(fake, monkeypatch):
    monkeypatch.setenv("SQUEUE_USERS", "nobody")
    monkeypatch.setenv("SLURM_CLUSTERS", "other")
    Slurm(SlurmAccess(bin_dir=str(fake.folder), conf="/site/slurm.conf")).read()
    seen = (fake.folder / "environment").read_text().splitlines()
    assert {"SLURM_CONF=/site/slurm.conf", "SLURM_TIME_FORMAT=%s"} <= set(seen)
    assert not {"SQUEUE_USERS=nobody", "SLURM_CLUSTERS=other"} & set(seen)


def test_hung_command_is_killed_with_its_children(tmp_path):
    script = f"trap '' TERM; sleep 600 & echo $! > {tmp_path}/pid; echo stuck >&2; wait"
    with pytest.raises(SchedulerError, match="`ask` did not finish within 2 s: stuck"):
        process.run(["sh", "-c", script], env=os.environ, timeout_s=2, label="ask")
    eventually(lambda: not is_alive((tmp_path / "pid").read_text()))


@pytest.mark.parametrize(("level", "blind"), [("None", True), ("Operator", False), ("Administrator", False)])
def test_private_data_blinds_only_an_ordinary_account(fake, monkeypatch, level, blind):
    monkeypatch.setattr(os, "geteuid", lambda: 4242)
    fake.says(config=config(PrivateData="jobs"), assoc_mgr=f"UserName=svc(4242) DefAccount=a AdminLevel={level}\n")
    assert bool(fake.slurm.read().blind) is blind
    assert fake.slurm.advice()[1][0] is (level == "Administrator")
    assert not fake.updates()


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"SLURM_VERSION": "19.05.5"}, "upgrade"),
        ({"SlurmdTimeout": "0 sec"}, "SlurmdTimeout=0"),
        ({"SuspendProgram": "/bin/off", "SuspendTime": "600 sec"}, "SuspendTime=INFINITE"),
    ],
)
def test_advice_names_the_remedy(fake, settings, remedy):
    fake.says(config=config(SlurmUser=f"me({os.geteuid()})", **settings))
    (problem,) = [sentence for ok, sentence in fake.slurm.advice() if not ok]
    assert remedy in problem


NATIVE = PowerSaving(suspend_timeout_s=450, resume_timeout_s=600, resume_rate=32)
SET_UP = dict(line.split("=") for line in NATIVE.lines(Path("/nowhere")))


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({}, None),
        ({"SLURM_VERSION": "20.11.9"}, "21.08 or newer"),
        ({"SuspendTime": "INFINITE"}, "clues native setup"),
        ({"SuspendTime": "600 sec"}, "SuspendTime=315360000"),
        ({"ResumeProgram": "/bin/true"}, "does not run `clues native resume`"),
        ({"SuspendTimeout": "30 sec"}, "SuspendTimeout=450"),
        ({"JobRequeue": "0"}, "JobRequeue=1"),
    ],
)
def test_advice_for_native_mode_accepts_our_lines_and_names_what_differs(fake, settings, remedy):
    fake.says(config=config(SlurmUser=f"me({os.geteuid()})", **SET_UP | settings))
    assert [remedy in sentence for ok, sentence in fake.slurm.advice(NATIVE) if not ok] == [True] * bool(remedy)


@pytest.mark.parametrize(("storage", "advised"), [("slurmdbd", True), ("none", False)])
def test_native_mode_is_recommended_where_accounting_is_on(fake, storage, advised):
    fake.says(config=config(SlurmUser=f"me({os.geteuid()})", AccountingStorageType=f"accounting_storage/{storage}"))
    assert any(ok and "clues_slurm_mode: native" in sentence for ok, sentence in fake.slurm.advice()) is advised


def test_thousands_of_nodes_open_in_one_step(fake):
    fake.slurm.open([f"node{index:05}" for index in range(10_000)])
    (call,) = fake.updates()
    assert call.count(",") == 9_999


def test_more_names_than_one_argument_holds_are_all_closed(fake):
    fake.slurm.close([f"node{index:05}" for index in range(30_000)], "clues: asleep")
    assert sum(call.count("node") - 1 for call in fake.updates()) == 30_000


@pytest.mark.parametrize("name", ["ALL", "n[1-9]", "n1,n2", ""])
def test_name_that_slurm_would_widen_is_refused(fake, name):
    with pytest.raises(SchedulerError, match="not the name of one"):
        fake.slurm.close(["n1", name], "clues: asleep")
    assert not fake.updates()


def test_capture_replaces_an_earlier_one_and_holds_no_secret(fake, tmp_path):
    fake.says(config=config(JobCompPass="hunter2"), jobs=job(1))
    folder = tmp_path / "capture"
    folder.mkdir()
    (folder / "squeue.json").write_text("stale")
    (folder / "notes.txt").write_text("mine")
    written = fake.capture(folder)
    assert set(folder.iterdir()) == {*written, folder / "notes.txt"}
    assert not any("hunter2" in path.read_text() for path in written)
    assert [job.id for job in read_capture(folder).snapshot.jobs] == ["1"]


def test_failed_capture_leaves_the_earlier_one(fake, tmp_path):
    before = {path: path.read_bytes() for path in fake.capture(tmp_path / "capture")}
    fake.does(jobs="exit 1")
    with pytest.raises(SchedulerError):
        fake.capture(tmp_path / "capture")
    assert {path: path.read_bytes() for path in before} == before


def test_job_that_squeue_left_out_is_not_taken_for_ended_when_asking_again_fails(fake):
    fake.says(jobs=job(7).replace("JobState=PENDING", "JobState=SUSPENDED"))
    fake.does(confirm="echo 'slurm_load_jobs error: Socket timed out' >&2; exit 1")
    with pytest.raises(SchedulerError, match="Socket timed out"):
        fake.slurm.read()
    fake.does(confirm="echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1")
    assert fake.slurm.read().jobs == ()


@pytest.mark.parametrize("number", [0, 10**12])
def test_job_id_that_only_a_name_could_hold_is_not_asked_about(fake, number):
    fake.says(jobs=job(number))
    fake.does(confirm="exit 1")
    assert fake.slurm.read().jobs == ()


def test_name_that_imitates_a_broken_node_list_does_not_stop_its_job_from_moving(fake):
    lists = " ReqNodeList=(null) ExcNodeList={} NodeList=n1"
    fake.says(job=f"JobId=7 JobName=x{lists.format('n[9-1]')}{lists.format('n2')}\n")
    running = Running(id="7", alias="7", user="ann", nodes=("n1",), requeues=True, restarts=0, state="RUNNING")
    assert Moves(SlurmAccess(bin_dir=str(fake.folder))).excluded(running) == ("n2",)


def test_blank_list_of_job_ids_is_an_error(fake):
    fake.queue("", through="echo")
    with pytest.raises(SchedulerError, match="not a list of jobs"):
        Moves(SlurmAccess(bin_dir=str(fake.folder))).queued_ids()


def test_failed_login_to_the_head_node_names_the_setting():
    with pytest.raises(SchedulerError, match="check that clues_slurm_host can be logged in to"):
        Slurm(SlurmAccess(login=("sh", "-c", "exit 255"))).read()


def test_resume_waits_for_a_new_daemon_and_spares_a_node_that_is_drained_meanwhile(fake, monkeypatch):
    def drained(name, reason):
        text = node(name, state="DOWN+DRAIN", free=f"\n   Reason={reason} [root@1894017000]")
        return text.replace("SlurmdStartTime=None", "SlurmdStartTime=1894017600")

    def sleep(seconds):
        waits.append(seconds)
        fake.says(nodes=drained("n1", "clues: asleep") + drained("n2", "bad DIMM"))

    waits = []
    monkeypatch.setattr(live, "time", SimpleNamespace(time=lambda: 1894017600.5, sleep=sleep))
    fake.says(nodes=drained("n1", "clues: asleep") + drained("n2", "clues: asleep"))
    fake.slurm.read()
    fake.slurm.open(["n1", "n2"])
    assert (waits, fake.updates()) == ([1.5], ["update nodename=n1 state=resume"])
