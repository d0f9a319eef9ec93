"""Which sleeping hosts a Grid Engine job wakes."""

import pytest

from clues_engine.lrms.sge.patterns import matcher
from clues_engine.model.reasons import JobReason
from tests.unit.sge.samples import NOW, details, host, job, plan, queue, read, woken

FOUR = [host(f"n{number}") for number in (1, 2, 3, 4)]
TWO_QUEUES = {"all.q": "du", "short.q": "du"}


@pytest.mark.parametrize(
    ("pe", "count"),
    [
        (("smp", "4"), 1),
        (("smp", "5"), 0),
        (("mpi", "9"), 3),
        (("mpi", "5-9999999"), 2),
        (("mpi", "12,6"), 2),
        (("pairs", "6"), 3),
        (("pairs", "3-8"), 2),
        (("pairs", "3"), 0),
        (("*p*", "6"), 2),
        (("absent", "2"), 0),
    ],
)
def test_parallel_job_wakes_the_fewest_hosts_that_its_rule_allows(pe, count):
    assert len(woken(FOUR, [job(pe=pe)])) == count


@pytest.mark.parametrize(
    ("asked", "names"),
    [
        ({"hostname": "N3.example.org"}, ["n3"]),
        ({"hostname": "!(n1|n[23])"}, ["n4"]),
        ({"hostname": "gone"}, []),
        ({"q": ["*@@outer"]}, ["n2"]),
        ({"q": ["all.q@n2", "all.q@n4"], "pe": ("mpi", "8")}, ["n2", "n4"]),
        ({"masterq": ["all.q@n4"], "pe": ("mpi", "5"), "hostname": "n3|n4|n1"}, ["n1", "n4"]),
    ],
)
def test_job_wakes_the_hosts_that_it_names(asked, names):
    groups = "group_name @outer\nhostlist @inner\ngroup_name @inner\nhostlist n2 \\\n   @outer\n"
    assert woken(FOUR, [job(**asked)], config=queue() + groups) == names


def test_queue_settings_for_a_host_or_its_group_decide_where_a_job_fits():
    config = queue(h_rt="1:00:00,[@long=2:00:00],[n2=0:10:00]", pe_list="NONE,[n4=smp mpi]")
    config += "group_name @long\nhostlist n2 n3\n"
    assert woken(FOUR, [job(h_rt=7200)], config=config) == ["n3"]
    assert woken(FOUR, [job(pe=("smp", 2))], config=config) == ["n4"]


def test_parallel_job_may_span_queues():
    hosts = [host("n1"), host("n2", {"short.q": "du"})]
    assert woken(hosts, [job(pe=("mpi", 8))], config=queue() + queue("short.q")) == ["n1", "n2"]


def test_overlapping_queues_share_a_hosts_processors():
    hosts = [host(name, TWO_QUEUES) for name in ("n1", "n2")]
    assert woken(hosts, [job(tasks="1-8:1")], config=queue() + queue("short.q")) == ["n1", "n2"]


def test_consumable_is_charged_for_each_slot_or_once_for_the_job():
    hosts = [host("n1"), host("n2", gpu="hc:2", scratch="hc:5"), host("n3", gpu="hc:4")]
    assert woken(hosts, [job(pe=("smp", 3), gpu=1)]) == ["n3"]
    assert woken(hosts, [job(pe=("smp", 3), scratch=5)]) == ["n2"]
    assert woken(hosts, [job(pe=("mpi", 8), scratch=5)]) == ["n1", "n2"]
    assert woken(hosts, [job(tasks="1-5:1", gpu=1)]) == ["n2", "n3"]


def test_consumable_of_a_queue_is_counted_too():
    config = queue(complex_values="NONE,[n2=gpu=1],[n3=gpu=1]")
    assert woken(FOUR, [job(tasks="1-4:1", gpu=1)], config=config) == ["n2", "n3"]


def test_memory_that_qhost_has_rounded_down_still_fits_and_a_host_with_no_limit_takes_any():
    assert woken([host("n1", h_vmem="hc:3.906G")], [job(h_vmem="4000M")]) == ["n1"]
    assert woken([host("n1", h_vmem="hc:3.906G"), host("n2")], [job(h_vmem="4002M")]) == ["n2"]


def test_free_memory_is_held_against_all_that_a_host_has():
    hosts = [host("n1", mem_total="hl:8.000G"), host("n2", mem_total="hl:64.000G")]
    assert woken(hosts, [job(mem_free="20G")]) == ["n2"]


def test_resource_of_which_nothing_is_known_counts_as_met():
    assert woken(FOUR[:1], [job(temperature=20)]) == ["n1"]


def test_forced_resource_keeps_other_jobs_off():
    hosts = [host("n1", special="hf:1.000000"), host("n2")]
    assert (woken(hosts, [job()]), woken(hosts, [job(special="TRUE")])) == (["n2"], ["n1"])


def test_exclusive_jobs_wake_a_host_each():
    hosts = [host(name, alone="hc:1") for name in ("n1", "n2")]
    assert woken(hosts, [job(1, alone="true"), job(2, alone="true")]) == ["n1", "n2"]


def test_access_lists_keep_a_user_from_waking_others_hosts():
    config = queue(user_lists="owners,[n3=NONE]") + "name owners\nentries bob\n"
    assert woken(FOUR, [job(tasks="1-99:1")], config=config) == ["n3"]
    assert len(woken(FOUR, [job(tasks="1-99:1", user="bob")], config=config)) == 4


def test_global_consumable_that_is_used_up_wakes_nothing():
    hosts = [host("global", {}, cad="gc:0.000000"), host("n1"), host("n2", {"all.q": ""}, used=4)]
    decided = plan(hosts, [job(1, "r", on="all.q@n2", slots=4, cad=1), job(2, cad=1)])
    assert decided.jobs["2"].reason is JobReason.LICENCES


@pytest.mark.parametrize(
    ("rules", "count"),
    [
        (["users {*} to slots=5"], 2),
        (["name few users bob to slots=1"], 4),
        (["users !alice to slots=1", "queues all.q to slots=9"], 3),
        (["users alice to gpu=1", "users * to slots=1"], 4),
        (["hosts n1 to slots=1", "users * to slots=1"], 4),
    ],
)
def test_first_matching_rule_of_a_quota_bounds_what_is_woken(rules, count):
    quota = "{\n name set\n enabled TRUE\n" + "".join(f" limit {rule}\n" for rule in rules) + "}\n"
    assert len(woken(FOUR, [job(tasks="1-99:1")], config=queue() + quota)) == count


def test_array_is_counted_unexpanded_and_wakes_only_what_its_limit_lets_run():
    assert read([], [job(tasks="1-999999:2,1000001")]).jobs[0].count == 500_001
    assert len(woken(FOUR, [job(tasks="1-999999999:1")], details(1, ja_task_concurrency=5))) == 2
    assert len(woken(FOUR, [job(tasks="1-99:1")], config=queue() + "algorithm default\nmaxujobs 3\n")) == 1


def test_held_failed_dependent_and_future_jobs_wake_nothing():
    jobs = [job(1, "hqw"), job(2, "Eqw"), job(3, "hqw", more="<predecessor_jobs>1</predecessor_jobs>"), job(4)]
    decided = plan(FOUR, jobs, details(4, execution_time=int(NOW + 86400) * 1000))
    assert [decided.jobs[number].reason for number in "1234"] == ["held", "held", "dependency", "future"]


def test_start_time_after_2038_is_printed_as_negative_and_lies_ahead():
    assert woken(FOUR, [job()], details(1, execution_time=-224058496)) == []


def test_job_in_a_reservation_wakes_its_hosts_whatever_that_is_called():
    reservation = """<qrstat>\n<ar_summary><id>7</id>\n<name>a<b&</name>\n<state>r</state>
    <start_time>2001-01-01T00:00:00</start_time><end_time>2099-01-01T00:00:00</end_time>
    <granted_slots queue_instance="all.q@n3" slots="1"/></ar_summary></qrstat>"""
    assert plan(FOUR, [job()], reservation, details(1, ar=7)).jobs["1"].nodes == ("n3",)


@pytest.mark.parametrize("expression", ["(a", "a|", "!" * 60 + "a", "a|" * 3000 + "a"])
def test_pattern_that_cannot_be_read_counts_as_met(expression):
    assert matcher(expression)("b")
