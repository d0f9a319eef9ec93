"""What each manager is asked for, and what is made of its replies. Slurm and Grid Engine also run in the lab."""

import json
import os
import re
import subprocess
import time

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from clues_engine.cli import clues
from clues_engine.model.sharing import Reading, SharingSettings
from clues_engine.sharing import CluesError, InputError, NoHostError
from clues_engine.sharing.matrix import Matrix
from clues_engine.store.files import user_name
from tests.contract.cluster import Refused, Task
from tests.contract.doubles.pbspro import document
from tests.integration.sharing.batch import RESOURCES, install


@pytest.fixture
def on(site, monkeypatch):
    return lambda manager: install(site, monkeypatch, **{manager: RESOURCES})[manager]


def asked(site, requirement="", **options):
    return " ".join(site.network.submit(["work"], requirement, check=True, **options).argv) + " "


@pytest.mark.parametrize(
    ("manager", "requirement", "options", "expected"),
    [
        ("slurm", "big", {}, "--exclude=n1"),
        ("slurm", "mem>8G", {}, "--exclude=n1,n2"),
        ("slurm", "", {"hosts": "n[1-2]"}, "--exclude=n3"),
        ("slurm", "same[model]", {"tasks": 6}, "--ntasks=6 --exclude=n1"),
        ("slurm", "rusage[mem=1G]", {"tasks": 6}, "--ntasks=6 --mem-per-cpu=1024"),
        ("slurm", "rusage[mem=1G/host]", {"tasks": 6}, "--ntasks=6 --mem=1024"),
        ("slurm", "rusage[mem=1G/job] span[hosts=1]", {"tasks": 3}, "--ntasks=3 --nodes=1 --mem=1024"),
        ("slurm", "span[ptile=2]", {"tasks": 5}, "--ntasks=5 --nodes=3 --ntasks-per-node=2"),
        ("slurm", "rusage[mem=1T || mem=5]", {}, "--mem=5"),
        ("pbspro", "rusage[mem=9]", {"tasks": 6}, "-l select=6:ncpus=1:mpiprocs=1:mem=9mb -l place=free"),
        ("pbspro", "span[ptile=2]", {"tasks": 5}, "select=2:ncpus=2:mpiprocs=2+1:ncpus=1:mpiprocs=1 -l place=scatter"),
        ("pbspro", "disk>5 && arch==linux", {}, "-l select=1:ncpus=1:mpiprocs=1:host=n3"),
        ("pbspro", "", {"time_limit_s": 5400, "queue": "workq"}, "-l walltime=1:30:00"),
        ("torque", "rusage[mem=9]", {"tasks": 6}, "-l procs=6 -l pmem=9mb"),
        ("torque", "span[ptile=2]", {"tasks": 5}, "-l nodes=2:ppn=2+1:ppn=1"),
        ("torque", "big", {"tasks": 6}, "-l nodes=n2:ppn=4+n3:ppn=2"),
        ("lsf", "2*{own} + {r1m<1 cu[type=rack]}", {"tasks": 4}, "-R 2*{own} + {r1m<1 cu[type=rack]} -n 4"),
        ("lsf", "", {"hosts": "n[2-3]", "time_limit_s": 61, "name": "a[1-9]"}, "-J a_1-9_ -n 1 -m n2 n3 -W 2"),
    ],
)
def test_requirement_becomes_the_managers_own_options(site, on, manager, requirement, options, expected):
    stand_in = on(manager)
    assert f" {expected} " in asked(site, requirement, **options)
    assert stand_in.script is None


def test_sleeping_node_stays_eligible(site, on):
    on("slurm").double.change("n3", closed=True, up=False, reason="clues: asleep")
    assert "--exclude=n1,n2 " in asked(site, "mem>8G")


def test_pbs_job_is_tied_to_a_sleeping_host_rather_than_a_full_or_broken_one(site, on):
    double = on("pbspro").double
    double.cluster.tasks.append(Task(1, cpus=4, node="n2"))
    double.change("n3", closed=True, up=False, reason="clues: asleep")
    assert ":host=n3 " in asked(site, "big") and site.notes[0].endswith("tied to n3")
    double.change("n3", reason="broken fan")
    assert ":host=n2 " in asked(site, "big")


def test_swap_is_held_against_the_total_of_an_old_reading_and_a_host_without_one_is_named(site, on):
    on("slurm")
    matrix = Matrix(site.folder, site.desk.path)
    for each, total in zip(site.directory.members, (50, 500), strict=False):
        matrix.put(each, Reading(at=1, values={"maxswp": total, "swp": 0}))
    matrix.publish()
    assert "--exclude=n1 " in asked(site, "swp>100")
    assert site.notes == ["swp>100 is not honoured on hosts for which it is not known: 1 (n3)"]


def test_whatever_is_not_honoured_is_said(site, on):
    on("slurm")
    asked(site, "r1m<1 && big order[ut] rusage[tmp=5, mem=5:duration=9] span[block=2] same[type] affinity[core(1)]")
    assert [re.split(r" (is|are) not honoured", note)[0] for note in site.notes] == [
        *("rusage[tmp=5]", "duration and decay", "r1m<1", "same[type]", "order", "block", "affinity[core(1)]")
    ]


@pytest.mark.parametrize(
    ("requirement", "options", "error", "words"),
    [
        ("!big && mem>8G", {}, NoHostError, "3 hosts will do: mem>8G rules out 2 (n[1-2]); !big rules out 2 (n[2-3])"),
        ("rusage[mem=20G]", {}, NoHostError, "rusage[mem] rules out 3"),
        ("span[hosts=1]", {"tasks": 5}, NoHostError, "a need for 5 CPUs on a host rules out 3"),
        ("big", {"tasks": 9}, NoHostError, "it has 9 tasks, and the 2 of 3 hosts that will do hold 8: big rules out 1"),
        ("same[model]", {"tasks": 9}, NoHostError, "no hosts that are the same hold its 9 tasks"),
        ("bigg", {}, InputError, "did you mean big?"),
        ("mem>", {}, InputError, "at column 5"),
        ("rusage[disk=1]", {}, InputError, "PBS does not count disk"),
        ("rusage[cad=1]", {}, InputError, "PBS does not count cad"),
        ("rusage[mem=9/host]", {"tasks": 2}, InputError, "add span[ptile=N]"),
        ("big", {"queue": "work"}, InputError, "did you mean workq?"),
        ("", {"queue": "-I"}, InputError, "not the name of a queue"),
        ("", {"output": "gone/out"}, InputError, "there is no folder"),
        ("", {"after": "1,2"}, InputError, "not the id of a job"),
        ("", {"lrms": "lsf"}, InputError, "it has pbspro"),
    ],
)
def test_job_that_could_never_run_is_refused_with_the_cause(site, on, requirement, options, error, words):
    stand_in = on("pbspro")
    site.directory = replace(site.directory, settings=SharingSettings(licences=(("cad", 4),)))
    site.tell()
    with pytest.raises(error, match=re.escape(words)):
        site.network.submit(["work"], requirement, **options)
    assert stand_in.script is None


def test_licence_that_pbs_counts_is_reserved_for_the_job(site, on):
    on("pbspro").double.server["resources_available"] = {"cad": 3}
    assert " -l cad=2 " in asked(site, "rusage[cad=1]", tasks=2)
    with pytest.raises(NoHostError, match="it needs 4 of cad, and PBS has 3"):
        asked(site, "rusage[cad=2]", tasks=2)


def test_of_several_managers_the_one_whose_hosts_qualify_is_taken_and_ids_name_it(site, monkeypatch):
    install(site, monkeypatch, lsf=["n1"], slurm=["n2", "n3"])
    assert [site.network.submit(["work"], each).id for each in ("big", "model==xeon")] == ["slurm:7", "lsf:7"]
    with pytest.raises(InputError, match="--lrms lsf or --lrms slurm"):
        site.network.submit(["work"])
    with pytest.raises(NoHostError, match=r"LSF: .*rules out 1 .*Slurm: .*rules out 2"):
        site.network.submit(["work"], "disk>99")
    with pytest.raises(InputError, match="lsf:7 or slurm:7"):
        site.network.cancel("7")


_TEXT = st.lists(st.sampled_from([*(bytes([each]) for each in b"'\"\\$`\n\r #%!=1\xff"), b"#BSUB -H"])).map(b"".join)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(_TEXT, max_size=4), _TEXT)
@example([b"\n#BSUB -q x\n", b""], b"a\n\n")
def test_script_hands_on_any_arguments_and_variables_and_holds_no_directive(site, on, words, value):
    if not hasattr(site, "stand_in"):
        site.stand_in = on("lsf")
        (site.folder / "a=b").write_text('#!/bin/sh\ncat /proc/$$/environ; printf "\\0%s" "$@"')
        (site.folder / "a=b").chmod(0o755)
    odd = dict.fromkeys(("PLAIN", "BASH_FUNC_f%%", "IFS"), os.fsdecode(value))
    env = odd | {"PATH": os.defpath, "LSB_JOBID": "1", "TMPDIR": "/mine"}
    sent = site.network.submit(["./a=b", "first", *words], env=env, output="100%%J %x.%J")
    assert b"#BSUB" not in site.stand_in.script and "PLAIN" not in sent.script
    given_by_lsf = {"LSB_JOBID": "7", "TMPDIR": "/its"}
    subprocess.run(["/bin/sh"], input=site.stand_in.script, env=given_by_lsf, cwd="/", check=True)
    variables, _, arguments = (output := site.folder / "100%J %x.7").read_bytes().partition(b"\0\0")
    output.unlink()
    assert arguments.split(b"\0") == [b"first", *words]
    seen = dict(os.fsdecode(each).split("=", 1) for each in variables.split(b"\0"))
    assert seen == env | given_by_lsf | {"PWD": str(site.folder)}


def _pbspro(*jobs):
    return document(
        Jobs={
            f"{number}.head": job | {"Job_Owner": f"{user_name(os.geteuid())}@head"}
            for number, job in enumerate(jobs, 1)
        }
    )


def _torque(*jobs):
    tags = ("".join(f"<{key}>{value}</{key}>" for key, value in job.items()) for job in jobs)
    rows = (f"<Job><Job_Id>{number}.head</Job_Id>{each}</Job>" for number, each in enumerate(tags, 1))
    return f"<Data>{''.join(rows)}</Data>"


def _lsf(*jobs):
    return json.dumps({"RECORDS": [{"JOBID": str(number), **job} for number, job in enumerate(jobs, 1)]})


REPLIES = {
    "pbspro": (
        "qstat -f -F json -x",
        _pbspro(
            {"job_state": "R", "exec_host": "n1/0*2+n2/0"},
            *({"job_state": "F", "Exit_status": status} for status in (0, 3, -29)),
            {"job_state": "F", "substate": 91},
        ),
    ),
    "torque": (
        "qstat -f -x",
        _torque(
            {"job_state": "R", "exec_host": "n1/0-1+n2/0"},
            *({"job_state": "C", "exit_status": status} for status in (0, 3, -11)),
            {"job_state": "C"},
        ),
    ),
    "lsf": (
        "bjobs -X",
        _lsf(
            {"STAT": "RUN", "EXEC_HOST": "2*n1:n2"},
            {"STAT": "DONE", "EXIT_CODE": ""},
            {"STAT": "EXIT", "EXIT_CODE": "3"},
            {"STAT": "EXIT", "EXIT_REASON": "TERM_RUNLIMIT: job killed after reaching LSF run time limit"},
            {"STAT": "EXIT", "EXIT_REASON": "TERM_OWNER: job killed by owner"},
            {"ERROR": "Job <6> is not found"},
        ),
    ),
}


@pytest.fixture(params=REPLIES)
def with_jobs(request, on):
    stand_in = on(request.param)
    stand_in.replies.update([REPLIES[request.param]])
    return stand_in


def test_jobs_are_told_alike_by_every_manager(site, with_jobs):
    jobs = site.network.jobs(list("123456"))
    assert [job.state for job in jobs] == ["running", "done", "failed", "timeout", "cancelled", "unknown"]
    assert [job.returncode for job in jobs] == [None, 0, 3, None, None, None]
    assert jobs[0].hosts == ("n1", "n2")


def test_job_waits_only_for_jobs_that_may_yet_succeed(site, with_jobs):
    assert re.search(r" (-W depend=afterok:1.head|-w done\(1\) -ti) $", asked(site, after=["1", "2"]))
    with pytest.raises(CluesError, match="did not succeed"):
        asked(site, after="3")
    with pytest.raises(InputError, match="does not know job 6"):
        asked(site, after="6")


def test_cancel_tries_every_job_and_reports_each_refusal(site, with_jobs):
    site.network.cancel("1")
    assert with_jobs.calls[-1] in (["qdel", "1"], ["bkill", "1"])
    with_jobs.replies |= dict.fromkeys(("qdel", "bkill"), Refused("Unauthorized Request"))
    with pytest.raises(CluesError, match=r"job 2 .*already ended .*job 1 .*Unauthorized Request; job 6 .*not know it"):
        site.network.cancel(["2", "1", "6"])


def test_lsf_is_never_given_the_id_that_means_every_job(site, on):
    on("lsf")
    with pytest.raises(InputError, match="not the id"):
        site.network.cancel("0")


def test_only_the_callers_jobs_are_listed_unless_all_are_asked_for(site, on):
    on("pbspro").replies["qstat -f -F"] = _pbspro({"job_state": "Q"}, {"job_state": "H"}).replace("@", "2@", 1)
    assert [(job.id, job.state) for job in site.network.jobs()] == [("2.head", "held")]
    assert len(site.network.jobs(all_users=True)) == 2


def test_pbs_without_history_is_asked_again_without_it(site, on):
    no_history = Refused("qstat: PBS is not configured to maintain job history")
    on("pbspro").replies |= {"qstat -f -F json -x": no_history, "qstat -f -F": Refused("qstat: Unknown Job Id 1.head")}
    assert site.network.jobs("1")[0].state == "unknown"


def test_job_that_slurmctld_has_forgotten_is_found_in_the_accounts(site, on):
    def accounts(argv):
        mark = next(word for word in argv if word.startswith("--delimiter=")).partition("=")[2]
        return mark.join(("5", "CANCELLED by 1000", "0:15", "alice", "main", "n[1-2]", "None", "a|b", "\n"))

    on("slurm").replies |= {"squeue": Refused("slurm_load_jobs error: Invalid job id specified"), "sacct": accounts}
    (job,) = site.network.jobs("5")
    assert (job.state, job.returncode, job.hosts, job.name) == ("cancelled", -15, ("n1", "n2"), "a|b")


@pytest.mark.parametrize(("end", "status"), [({"Exit_status": 3}, 3), ({"Exit_status": 265}, 137), ({}, 1)])
def test_wait_outlasts_a_silent_manager_and_exits_as_the_job_does(on, monkeypatch, capsys, end, status):
    states = iter([{"job_state": "Q"}, None, {"job_state": "F"} | end])

    def reply(_):
        if (state := next(states)) is None:
            raise Refused("cannot connect to server")
        return _pbspro(state)

    on("pbspro").replies |= {"qsub": "1.head\n", "qstat -f -F json -x": reply}
    monkeypatch.setattr(time, "sleep", lambda _: None)
    assert clues.main(["submit", "-J", "x", "--wait", "work"], standalone_mode=False) == status
    said = capsys.readouterr()
    assert said.out == "1.head\n" and "still waiting" in said.err


def test_json_has_the_id_of_a_job_whose_directory_is_not_utf8(site, on, monkeypatch, capsys):
    on("slurm").replies["sbatch"] = "7\n"
    (folder := site.folder / os.fsdecode(b"caf\xe9")).mkdir()
    monkeypatch.chdir(folder)
    assert clues.main(["submit", "--json", "work"], standalone_mode=False) == 0
    sent = json.loads(capsys.readouterr().out)
    assert sent["id"] == "7" and f"--chdir={site.folder}/caf\N{REPLACEMENT CHARACTER}" in sent["argv"]


def test_managers_refusal_of_a_job_is_quoted(site, on):
    on("slurm").replies["sbatch"] = Refused("sbatch: error: Invalid account")
    with pytest.raises(CluesError, match=r"Slurm refused the job: .*Invalid account"):
        site.network.submit(["work"])
