"""PBS's output in its forms and with its faults, and whose a host is."""

import json

import pytest

from clues_engine.lrms.output import Garbled
from clues_engine.model.cluster import Condition
from tests.contract.doubles.pbspro import document
from tests.unit.texts import read_texts, stanza

FREE = {"Mom": "n1", "state": "free", "resources_available": {"ncpus": 4}}
NODES, NO_JOBS = document(nodes={"n1": FREE}), document()


class Bare:
    def __init__(self, text):
        self.text = text

    def __format__(self, _):
        return self.text


def read(*texts):
    return read_texts("pbspro", *texts)


def two_jobs(value):
    first = {"Job_Name": value, "job_state": "Q", "Variable_List": {"A": value, "Z": value}, "queue": "workq"}
    return document(Jobs={"1.head": first, "2.head": {"job_state": "S", "exec_vnode": "(n1:ncpus=1)"}})


@pytest.mark.parametrize(
    "value",
    [
        *map(Bare, ["005", ".123", "123.", "-00", "inf", "nan", "0x1F", "1e99999"]),
        'say "hi", twice',
        "\\'quoted\\' and a\\,b",
        "ends with \\",
        '","job_state":"F',
        '() {  eval "$(modulecmd "$@")"\n}',
        '() { if x; then { echo "a"\n    }\n}',
        "\x1b[0m\tbell\x07",
    ],
    ids=lambda value: repr(f"{value}"),
)
def test_what_pbs_leaves_unescaped_hides_no_job(value):
    view = read(NODES, two_jobs(value).replace('"Job_Name"', '"bad":007,\n            "Job_Name"'))
    assert [(job.id, job.state) for job in view.jobs] == [("1.head", "pending"), ("2.head", "suspended")]
    assert view.nodes[0].busy and not view.blind


def test_invalid_json_that_is_cut_anywhere_is_refused():
    whole = two_jobs('a "b"\n}').rstrip()
    for end in range(1, len(whole)):
        with pytest.raises(Garbled, match=r"file 1: it is not whole JSON: .* at line \d+"):
            read(whole[:end])


def test_invalid_json_that_is_indented_with_tabs_is_read():
    text = two_jobs(Bare("005")).replace("    ", "\t").replace('":', '":\t')
    assert [job.state for job in read(text).jobs] == ["pending", "suspended"]


def test_jobs_that_are_opened_again_and_never_closed_are_all_read():
    jobs = "".join(f'    "Jobs":{{\n        "{n}.head":{{\n            "job_state":"Q"\n        }},\n' for n in (1, 2))
    assert [job.id for job in read(f'{{\n    "pbs_version":"14.2.4",\n{jobs}}}\n').jobs] == ["1.head", "2.head"]


def test_resources_under_a_repeated_key_are_joined():
    text = '{"Jobs": {"1": {"job_state": "Q", "Resource_List": {"select": "2:ncpus=3"}, "Resource_List": {"a": 1}}}}'
    assert read(text).jobs[0].request.cpus == 6


def test_wrapped_lines_of_the_text_form_are_joined():
    nodes = "".join(stanza(name, {"Mom": name, "state": "free"}, "     ") for name in ("node1", "node2", "node3"))
    running = {"job_state": "R", "exec_vnode": "(node1:ncpus=1)+(no\n\tde3:ncpus=1)", "Variable_List": "A=1,\n\tB = 2"}
    view = read(nodes, stanza("Job Id: 1.head", running))
    assert [node.busy for node in view.nodes] == [True, False, True] and not view.blind


def test_heading_in_a_variable_does_not_wipe_out_another_job():
    jobs = stanza("Job Id: 1.head", {"job_state": "S", "exec_host": "n1/0"})
    jobs += stanza("Job Id: 2.head", {"job_state": "Q", "Variable_List": "A=\nJob Id: 1.head\n job_state = F"})
    assert read(NODES, jobs).nodes[0].busy


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        ([NODES], "qstat -f -t"),
        ([NO_JOBS], "pbsnodes -av"),
        ([NODES, "Job Id: 1.head\n    job_state = Q\n    queue = wo"], "file 2 does not end"),
        ([document("2099.1.0", nodes={"n1": FREE}), document("2099.1.0")], "version 2099.1.0"),
        ([NODES, document(Jobs={"1.head": {"job_state": "R"}})], "its nodes are not shown"),
        ([NODES, document(Jobs={"1.head": {"job_state": "R", "exec_host": "n9/0"}})], "n9"),
        ([NODES, document(Jobs={"1[].head": {"job_state": "B"}})], "give qstat -t"),
        ([NODES, "Job id  Name  User  Time Use S Queue\n---- ----\n1.head  a  bob  0 Q workq\n"], "table"),
        ([NODES, NO_JOBS, stanza("Server: head", {"query_other_jobs": False})], "query_other_jobs"),
    ],
)
def test_view_that_may_lack_a_job_is_blind(texts, words):
    assert words in read(*texts).blind


@pytest.mark.parametrize(
    ("account", "sees_all"),
    [("root@head.lab", True), ("root@desk", False), ("ops@desk.lab", True), ("ops@desk.net", False), ("b@head", False)],
)
def test_only_staff_see_a_private_queue_whole(account, sees_all):
    server = stanza("Server: head", {"operators": "ops@*.lab"})
    assert (read(NODES, NO_JOBS, server, stanza(f"Asker: {account}", {"timezone": "UTC"})).blind is None) == sees_all


def host(*vnodes):
    records = {f"n1[{place}]" if place else "n1": FREE | each for place, each in enumerate(vnodes)}
    (node,) = read(document(nodes=records), NO_JOBS).nodes
    return node


OURS = {"state": "offline", "comment": "clues: asleep"}


def test_vnodes_add_up_to_one_host_that_any_of_them_makes_busy():
    node = host({"resources_available": {"ncpus": 0}}, {}, {"jobs": ["1.head"]})
    assert (node.name, node.cpus, node.busy, len(node.units)) == ("n1", 8, True, 3)


def test_host_is_ours_only_if_no_one_else_closed_a_vnode_of_it():
    assert (host(OURS, OURS).ours, host(OURS, OURS).half_open, host(OURS, {}).half_open) == (True, False, True)
    shared = host(OURS, {"state": "offline", "comment": "bad DIMM"})
    assert (shared.closed, shared.ours, shared.reason) == (True, False, "bad DIMM")


@pytest.mark.parametrize(
    ("state", "busy", "responding", "condition"),
    [
        ("free", False, True, None),
        ("job-exclusive,resv-exclusive", True, True, None),
        ("maintenance", True, True, None),
        ("state-unknown,down", False, False, None),
        ("provisioning", False, True, Condition.REBOOTING),
        ("sleep", False, False, Condition.POWER_SAVING),
        ("<various>", False, True, Condition.UNRECOGNISED),
    ],
)
def test_states(state, busy, responding, condition):
    node = host({"state": state})
    assert (node.busy, node.responding, node.condition) == (busy, responding, condition)


def test_stale_vnode_neither_counts_nor_silences_its_host():
    assert (host({}, {"state": "Stale"}).cpus, host({}, {"state": "Stale"}).responding) == (4, True)


def test_host_with_a_reservation_is_kept_awake():
    assert host({"resv": ["R1.head"]}).planned


def test_summary_can_be_inspected_but_sleeps_nothing():
    view = read(json.dumps({"nodes": {"n1": {"State": "free", "ncpus f/t": "1/4", "mem f/t": "1gb/2gb"}}}), NO_JOBS)
    assert (view.nodes[0].used_cpus, view.nodes[0].memory_mb, bool(view.blind)) == (3, 2048, True)


@pytest.mark.parametrize("state", ["offline_by_mom", "offline,offline_by_mom"])
def test_host_that_its_mom_took_offline_is_not_ours_although_our_comment_is_on_it(state):
    node = host(OURS | {"state": state})
    assert node.closed and not node.ours
