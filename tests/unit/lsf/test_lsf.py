"""LSF's hosts, and which of them its jobs wake."""

import json
import time

import pytest

from clues_engine.lrms.output import Garbled
from clues_engine.model.reasons import JobReason
from tests.builders import NOW
from tests.unit.texts import plan_of, read_texts

STATIC = """\
HOST_NAME type model cpuf ncpus maxmem maxswp server RESOURCES
a X86_64 Xeon 10.0 4 8G 2G Yes ()
b X86_64 Xeon 10.0 4 8G 2G Yes (fast ib)
c X86_64 EPYC 20.0 8 64G 2G Yes (fast)
d ARM64 Grace 20.0 4 8G 2G Yes ()
client X86_64 Xeon 10.0 - - - No ()
"""
TABLE = "JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME\n"


def host(name, status="unavail", comment='"clues: asleep"', slots="-", jobs=0):
    text = f"HOST  {name}\nSTATUS CPUF JL/U MAX NJOBS RUN SSUSP USUSP RSV DISPATCH_WINDOW\n"
    text += f"{status} 10.00 - {slots} {jobs} {jobs} 0 0 0 -\n\n"
    return text + (f" ADMIN ACTION COMMENT: {comment}\n\n" if comment else "")


def listing(command, *rows):
    return json.dumps({"COMMAND": command, {"bjobs": "JOBS", "bhosts": "HOSTS"}[command]: len(rows), "RECORDS": rows})


def job(requirement="", slots=1, **fields):
    usual = {"JOBID": 1, "STAT": "PEND", "QUEUE": "normal", "NREQ_SLOT": slots, "COMBINED_RESREQ": requirement}
    return usual | fields


def read(*texts):
    return read_texts("lsf", *texts)


def plan(jobs, *texts):
    return plan_of("lsf", read("".join(map(host, "abcd")), STATIC, listing("bjobs", *jobs), *texts))


def woken(jobs, *texts):
    return "".join(sorted(plan(jobs, *texts).wake))


@pytest.mark.parametrize(
    ("requirement", "slots", "hosts"),
    [
        ("select[(ib) && (type == local)] order[r15s:pg]", 1, "b"),
        ("select[type == ARM64 && r1m < 0.5]", 1, "d"),
        ("select[mem > 9000]", 1, "c"),
        ("select[hname == 'a' && osrel == rhel9 && !defined(broken)]", 1, "a"),
        ("select[ib && !fast]", 1, ""),
        ("select[fast && hname != c]", 1, "b"),
        ("rusage[mem=20000.00]", 1, "c"),
        ("rusage[mem=5000/task] span[hosts=1]", 2, "c"),
        ("span[hosts=1]", 8, "c"),
        ("span[hosts=1]", 9, ""),
        ("select[fast] span[ptile=2]", 3, "bc"),
        ("", 20, "abcd"),
        ("1*{select[ib]} + 8*{select[model == EPYC]}", 9, "bc"),
        ("{select[ncpus > 64]} || {select[type == ARM64]}", 1, "d"),
        ("select[what we cannot parse", 20, "abcd"),
    ],
)
def test_requirement_wakes_the_hosts_that_meet_it(requirement, slots, hosts):
    assert woken([job(requirement, slots)]) == hosts


def test_sizes_are_in_the_clusters_unit():
    assert woken([job("select[maxmem > 9] rusage[mem=60]")], "LSF_UNIT_FOR_LIMITS = GB\n") == "c"


def test_memory_is_for_each_task_where_the_cluster_says_so():
    assert woken([job("rusage[mem=5000] span[hosts=1]", 2)], "RESOURCE_RESERVE_PER_TASK = Y\n") == "c"


def test_job_keeps_to_its_queues_hosts_and_to_those_that_it_names():
    queues = "QUEUE: normal\nPRIO NICE STATUS\n 30 0 Open:Active\n\nHOSTS:  rack/+2 d ~a\n"
    groups = "GROUP_NAME    HOSTS   GROUP_ADMIN\nrack   a b   ( - )\n"
    assert woken([job(slots=8)], queues, groups) == "bd"
    assert woken([job(ASK_HOSTS="rack")], queues, groups) == "b"
    assert woken([job(slots=4)], queues, groups.replace("a b", "-")) == "d"
    assert plan([job()], queues.replace("Active", "Inact_Adm")).jobs["1"].reason is JobReason.PARTITION


def test_gpus_are_woken_for():
    rows = [{"HOST_NAME": n, "STATUS": "unavail", "NJOBS": 0, "NGPUS": 2 * (n == "d")} for n in "abcd"]
    assert woken([job("rusage[ngpus_physical=2.00]")], listing("bhosts", *rows)) == "d"


@pytest.mark.parametrize(
    ("told", "reason"),
    [
        ("Job dependency condition not satisfied;", JobReason.DEPENDENCY),
        ("The job has a specified start time;", JobReason.FUTURE),
        ("The user has reached his/her job slot limit;", JobReason.LIMIT),
        ("Resource (slot) limit defined on queue has been reached;", JobReason.LIMIT),
        ("The job array has reached its running element limit;", JobReason.ARRAY_LIMIT),
        ("The queue is inactivated by the administrator;", JobReason.PARTITION),
        ("Job slot limit reached: 2 hosts; Closed by LSF administrator: 4 hosts;", JobReason.WAKES),
        ("Queue's per-host job slot limit reached;", JobReason.WAKES),
        ("There are no suitable hosts for the job;", JobReason.WAKES),
        ("New job is waiting for scheduling;", JobReason.WAKES),
    ],
)
def test_job_wakes_a_host_only_if_that_is_what_it_waits_for(told, reason):
    assert plan([job(PEND_REASON=told)]).jobs["1"].reason is reason


def test_job_wakes_a_host_when_its_start_time_is_near():
    soon = time.strftime("%b %d %H:%M", time.localtime(NOW + 61))
    assert woken([job("ib", PEND_REASON="The job has a specified start time;", SPECIFIED_START_TIME=soon)]) == "b"


def test_array_and_shared_resources_bound_what_is_woken():
    tasks = [job("select[ncpus == 4] rusage[cad=1]", 4, JOBINDEX=index) for index in range(1, 11)]
    assert len(woken(tasks)) == 3
    assert len(woken(tasks, "JOBID ARRAY_SPEC OWNER NJOBS\n1 sweep[1-10]%2 alice 10\n")) == 2
    assert len(woken(tasks, "RESOURCE TOTAL RESERVED LOCATION\ncad 1.0 4.0 a\n       b\n")) == 1


def test_reservation_wakes_its_hosts_when_it_is_near():
    def booked(starts_in_s):
        ends = (time.strftime("%m/%d/%H/%M", time.localtime(NOW + s)) for s in (starts_in_s, 90000))
        return f"RSVID TYPE USER NCPUS RSV_HOSTS TIME_WINDOW\nbob#0 user bob 0/8 a:0/4 {'-'.join(ends)}\n      d:0/4\n"

    assert (woken([], booked(61)), woken([job(RSVID="bob#0")], booked(86400))) == ("ad", "")
    assert woken([], booked(61).replace("0/4", "0 / 4").replace("0/8", "0 / 8")) == "ad"


def test_hosts_of_a_recurring_reservation_are_kept():
    booked = "RSVID TYPE USER NCPUS RSV_HOSTS TIME_WINDOW\nlab#0 group lab - / 8 a:- / 4 3:0:0-3:3:0 *\n"
    assert [node.planned for node in read(host("a", "ok"), booked).nodes] == [True]


@pytest.mark.parametrize(
    ("status", "comment", "expected"),
    [
        ("ok", "", (False, False, False, True)),
        ("ok", '"clues: asleep"', (False, False, False, True)),
        ("closed_Adm", '"clues: asleep"', (False, True, True, True)),
        ("closed_Adm", "", (False, True, False, True)),
        ("closed_Adm", "\nLockId Admin Comment\n- root clues: asleep\n", (False, True, True, True)),
        ("closed_Adm", "\nLockId Admin Comment\n- root clues: asleep\nfan bob bad fan\n", (False, True, False, True)),
        ("closed_Adm", '\nLockId Comment Admin\n- "clues: asleep" root\n', (False, True, True, True)),
        ("unavail", '"bad disk"', (False, True, False, False)),
        ("unreach", "", (False, False, False, False)),
        ("closed_Busy", "", (True, False, False, True)),
        ("closed_Wind", "", (False, True, False, True)),
    ],
)
def test_states(status, comment, expected):
    (node,) = read(host("a", status, comment, slots=4)).nodes
    assert (node.busy, node.closed, node.ours, node.responding) == expected


def test_table_of_jobs_has_its_hosts_and_reasons_on_further_lines():
    rows = "7       bob     RUN   normal     head        2*a         my job[3]  01/05-10:00:00\n" + " " * 45 + "c\n"
    rows += "8       bob     PEND  normal     head                    b          Jan  5 10:00\n"
    first, second = read(TABLE + rows + " Job dependency condition not satisfied;\n").jobs
    assert (first.id, first.nodes, first.request.cpus) == ("7[3]", ("a", "c"), 3)
    assert (second.nodes, second.wait) == ((), "dependency")


def test_table_with_a_delimiter_and_the_long_form_are_read():
    assert read("JOBID|STAT|EXEC_HOST\n7|SSUSP|4*a:b\n").jobs[0].nodes == ("a", "b")
    wrap = "\n" + " " * 21
    long = f"\nJob <7>, User <bob>, Project <x>, Sta{wrap}tus <RUN>, Queue <normal>\n"
    long += f"Mon Jan  5 10:00:00: Started 2 Task(s) on Host(s) <a> <{wrap}b>, Allocated 2 Slot(s);\n"
    assert [(each.state, each.nodes) for each in read(long).jobs] == [("running", ("a", "b"))]


def test_job_in_an_unknown_state_keeps_its_host_busy():
    assert read(host("a", "ok"), listing("bjobs", job(STAT="ZOMBI", EXEC_HOST="a.lab"))).nodes[0].busy


def test_master_and_its_candidates_are_head_nodes():
    identity = "IBM Spectrum LSF 10.1.0.0, Jul 08 2016\nMy cluster name is lab\nMy master name is a\n"
    assert read(identity, STATIC.replace("(fast)", "(mg)")).head_nodes == ("a", "c")


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        ([STATIC, TABLE], "bhosts"),
        ([host("a")], "bjobs"),
        ([host("a"), listing("bjobs").replace('"JOBS": 0', '"JOBS": 3')], "0 records, but counts 3"),
        ([host("a"), TABLE, "IBM Spectrum LSF 12.10.1, 2040\nMy cluster name is lab\n"], "12.10.1"),
        ([host("a"), TABLE, "SECURE_JOB_INFO_LEVEL = 4\n"], "SECURE_JOB_INFO_LEVEL"),
    ],
)
def test_view_that_may_lack_a_job_is_blind(texts, words):
    assert words in read(*texts).blind


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("HOST_NAME STATUS JL/U MAX NJOBS RUN\na ok - 4\n", "line 2 has 4 of 6"),
        (host("a")[:80], "record 1 has no NJOBS"),
        (TABLE + "7 bob RUN normal head a\n", "line 2"),
        (listing("bjobs", {"JOBID": 1, "ERROR": "Job <1> is not found"}), "not found"),
        ("LSF is down. Please wait\n", "line 1"),
    ],
)
def test_what_is_no_listing_is_refused_with_its_place(text, words):
    with pytest.raises(Garbled, match=f"file 1.*{words}"):
        read(text)
