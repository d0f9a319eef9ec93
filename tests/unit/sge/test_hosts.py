"""Hosts, whose they are, and output that cannot be trusted."""

import pytest

from clues_engine.lrms.connector import Scratch
from clues_engine.lrms.output import Garbled
from clues_engine.lrms.sge import connect
from clues_engine.model.cluster import Condition
from clues_engine.model.errors import SchedulerError
from clues_engine.model.job import Gres, JobState
from tests.contract.cluster import Cluster, Task, double_of
from tests.unit.sge.samples import host, job, ours, queue, read, read_texts

TABLE = """\
queuename                      qtype resv/used/tot. load_avg arch          states
---------------------------------------------------------------------------------
all.q@n1                       BIP   0/2/4          0.01     lx-amd64      d
      2 0.46450 a r b      alice        r     01/05/2026 11:51:49     2
###############################################################################
 - PENDING JOBS - PENDING JOBS
###############################################################################
      6 0.00000 arr        alice        qw    01/05/2026 11:51:57     1 3-10:1
"""


@pytest.fixture
def cell(monkeypatch, tmp_path):
    double = double_of("sge", Cluster.of("n1"))
    return double, connect(double.install(monkeypatch, tmp_path), Scratch())


@pytest.mark.parametrize(
    ("letters", "mine", "closed", "is_ours", "half_open"),
    [
        (("d", ""), [], False, False, False),
        (("d", "d"), [], True, False, False),
        (("d", "d"), ["short.q"], True, True, False),
        (("d", ""), ["all.q", "short.q"], True, True, True),
        (("", ""), ["all.q"], False, False, False),
        (("au", "au"), [], False, False, False),
        (("D", "D"), [], False, False, False),
    ],
)
def test_host_is_ours_only_by_the_instances_that_we_disabled(letters, mine, closed, is_ours, half_open):
    queues = dict(zip(("all.q", "short.q"), letters, strict=True))
    [node] = read([host("n1", queues)], memory=ours("n1", queues=mine)).nodes
    assert (node.closed, node.ours, node.half_open) == (closed, is_ours, half_open)


def test_host_that_was_seen_enabled_is_not_ours_when_someone_disables_it_again(cell):
    double, connector = cell
    connector.read()
    connector.close(["n1"], "clues: idle")
    assert connector.read().nodes[0].ours
    double.change("n1", closed=False)
    connector.read()
    double.change("n1", closed=True)
    assert not connector.read().nodes[0].ours


def test_instance_that_someone_disables_just_before_us_is_not_ours(cell):
    double, connector = cell
    connector.read()
    double.change("n1", closed=True)
    answer, already = double.answer, b'Queue instance "all.q@n1" is already in the specified state: disabled\n'
    double.answer = lambda argv, stdin: already if argv[0] == "qmod" else answer(argv, stdin)
    connector.close(["n1"], "clues: idle")
    assert not connector.read().nodes[0].ours


def test_close_that_takes_effect_but_fails_leaves_the_host_ours(cell):
    double, connector = cell
    connector.read()
    double.refusal = "the connection broke"
    with pytest.raises(SchedulerError):
        connector.close(["n1"], "clues: idle")
    double.cluster.machines["n1"].closed = True
    assert connector.read().nodes[0].ours


def test_capture_leaves_out_jobs_variables(cell):
    double, connector = cell
    double.cluster.tasks.append(Task(1))
    saved = connector.capture()["qstat-j.xml"]
    assert b"JB_execution_time" in saved and b"s3cret" not in saved


def test_host_that_is_off_keeps_its_figures():
    memory = ours("n1", reported={"num_proc": "16", "mem_total": "64.0G"})
    [node] = read([host("n1", processors="-")], memory=memory).nodes
    assert (node.cpus, node.reserved_cpus, node.memory_mb, node.responding) == (16, 12, 65536, False)


def test_consumables_keep_their_totals_under_jobs():
    [node] = read([host("n1", {"all.q": ""}, used=2, gpu="hc:1")], [job(1, "r", "all.q@n1", slots=2, gpu=1)]).nodes
    assert (node.gres, node.used_gres) == ((Gres("gpu", None, 3),), (Gres("gpu", None, 2),))


@pytest.mark.parametrize(
    ("letters", "state"), [("dr", "completing"), ("S", "suspended"), ("t", "running"), ("Y", "unknown")]
)
def test_job_in_any_state_keeps_its_host_busy_though_no_slot_is_counted(letters, state):
    snapshot = read([host("n1", {"all.q": ""})], [job(1, letters, on="all.q@n1")])
    assert snapshot.nodes[0].busy and snapshot.jobs[0].state is JobState(state)


def test_host_whose_queues_are_all_in_error_is_the_administrators():
    nodes = read([host("n1", {"all.q": "E"}), host("n2", {"all.q": "E", "short.q": ""})]).nodes
    assert [node.condition for node in nodes] == [Condition.INVALID, None]


def test_queue_that_is_hidden_from_us_makes_its_host_blind():
    nodes = read([host("n1"), host("n2")], config=queue() + queue("secret.q", hostlist="n2")).nodes
    assert [bool(node.blind) for node in nodes] == [False, True]


def test_qstat_that_leaves_out_an_instance_is_blind():
    instance = "<name>all.q@n1</name><slots_used>0</slots_used><slots_total>4</slots_total>"
    filtered = f"<job_info><queue_info><Queue-List>{instance}</Queue-List></queue_info></job_info>"
    assert "all.q@n2" in read_texts(f"<qhost>{host('n1')}{host('n2')}</qhost>", filtered).blind


def test_dead_host_passes_for_alive_until_the_sweep_after_three_missed_reports():
    assert read([], config="#global:\nload_report_time 00:01:00\nmax_unheard 00:02:00\n").notice_s == 195


def test_table_is_read_but_never_trusted_to_be_whole():
    snapshot = read_texts(TABLE)
    assert [(each.id, each.nodes, each.count) for each in snapshot.jobs] == [("2", ("n1",), 1), ("6", (), 8)]
    assert snapshot.nodes[0].closed and snapshot.blind


def test_tags_that_older_releases_print_and_xml_forbids_are_read():
    assert read_texts("<unknown_jobs><><ST_name>*</ST_name></></unknown_jobs>").jobs == ()


@pytest.mark.parametrize(
    ("texts", "place"),
    [
        ([f"<qhost>{host('n1')}{host('n1')}</qhost>"], "n1"),
        ([f"<qhost>{host('n1', used='many')}</qhost>"], "slots_used of all.q@n1"),
        ([f"<qhost>{host('n1')}</qhost>", f"<job_info><job_info>{job(1, 'r', 'q@n9')}</job_info></job_info>"], "n9"),
        ([f"<job_info><job_info>{job(5, tasks='x')}</job_info></job_info>"], "job 5"),
        (["<html/>"], "<html>"),
        ([TABLE[:-30]], "line 8"),
        (["qname all.q\nhostlist n1\n"], "all.q"),
    ],
)
def test_output_that_cannot_be_right_is_refused_with_its_place(texts, place):
    with pytest.raises(Garbled, match=place):
        read_texts(*texts)
