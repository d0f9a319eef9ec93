"""Machines and jobs, through the connector."""

import pytest

from clues_engine.lrms.connector import Scratch
from clues_engine.lrms.htcondor import connect, understand
from clues_engine.lrms.output import Garbled, Output
from clues_engine.model.job import Wait
from clues_engine.model.reasons import JobReason, Reason
from tests.contract.cluster import Cluster, Task, double_of
from tests.contract.doubles.htcondor import Expression, as_xml
from tests.contract.site import Stage

REASON = "clues: asleep"


@pytest.fixture
def stage(monkeypatch, tmp_path):
    return Stage(["htcondor"], monkeypatch, tmp_path)


@pytest.fixture
def double():
    return double_of("htcondor", Cluster.of("n1"))


@pytest.fixture
def connector(double, monkeypatch, tmp_path):
    return connect(double.install(monkeypatch, tmp_path), Scratch())


def static(number, **fields):
    usual = {"Name": f"slot{number}@n1", "Machine": "n1", "State": "Unclaimed", "Activity": "Idle", "TotalSlots": 2}
    return usual | {"Cpus": 2, "Memory": 1000} | fields


def job(**fields):
    return {"ClusterId": 1, "ProcId": 0, "JobStatus": 1} | fields


def read(*listings):
    return understand([Output("saved.xml", as_xml(each).encode()) for each in listings], Scratch(), 1000)


@pytest.mark.parametrize(
    "fields",
    [
        *({"State": state} for state in ("Claimed", "Matched", "Preempting", "Backfill", "Owner", "Dreaming")),
        {"State": "Claimed", "Activity": "Retiring"},
        {"NumCODClaims": 1},
    ],
)
def test_machine_is_busy_if_any_slot_is_not_plainly_empty(fields):
    assert [read([static(1), second], []).nodes[0].busy for second in (static(2), static(2, **fields))] == [False, True]


def test_drained_slot_that_waits_for_its_neighbours_holds_no_job():
    assert not read([static(1, State="Drained", Activity="Retiring"), static(2, State="Drained")], []).nodes[0].busy


def test_static_slot_is_used_whole_and_backfill_slots_add_nothing():
    (node,) = read([static(1, State="Claimed"), static(2), static(3, BackfillSlot=True)], []).nodes
    assert (node.cpus, node.used_cpus, node.used_memory_mb, node.used_gres[0].count) == (4, 2, 1000, 1)


def test_machine_with_a_slot_missing_or_of_an_unknown_version_is_not_idle():
    assert read([static(1)], []).nodes[0].blind == "the collector has 1 of its 2 slots"
    assert read([static(1), static(2, CondorVersion="next")], []).nodes[0].condition


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"Draining": True, "DrainReason": "defrag"}, "drained: defrag"),
        ({"State": "Owner"}, "its owner has it"),
        ({"Start": Expression("KeyboardIdle > 900"), "KeyboardIdle": 5}, "its START is false"),
        ({"Start": Expression('TARGET.Owner =?= "alice"')}, ""),
    ],
)
def test_who_closed_a_machine_is_told(fields, reason):
    (node,) = read([static(1, **fields), static(2, **fields)], []).nodes
    assert (node.closed, node.ours, node.reason) == (bool(reason), False, reason)


def test_ad_that_the_collector_keeps_for_an_offline_machine_is_no_answer():
    (node,) = read([static(1, Offline=True, TotalSlots=1)], []).nodes
    assert (node.responding, node.cpus) == (False, 2)


def test_job_must_fit_one_slot_in_every_respect():
    slots = [static(1, Cpus=4), static(2, Memory=8000)]
    view = read(slots, [job(ProcId=n, RequestCpus=cpus, RequestMemory=4000) for n, cpus in enumerate((2, 3))])
    assert [view.selections[each.request.features[0].every[0]] for each in view.jobs] == [("n1",), ()]


@pytest.mark.parametrize(
    ("fields", "wait"),
    [
        ({}, Wait.TURN),
        ({"LastRejMatchReason": "no match found "}, Wait.NODES),
        ({"LastRejMatchReason": "concurrency limit cad reached"}, Wait.LIMIT),
        ({"JobUniverse": 7}, Wait.LIMIT),
        ({"DeferralTime": 5000, "DeferralPrepTime": 300}, Wait.BEGIN_TIME),
        ({"JobStatus": 5}, Wait.HELD),
    ],
)
def test_job_says_why_it_waits(fields, wait):
    assert read([job(**fields)]).jobs[0].wait is wait


def test_saved_slots_need_jobs_beside_them_and_whole_ads():
    assert "no listing of jobs" in read([static(1), static(2)]).blind
    with pytest.raises(Garbled, match=r"saved\.xml: slot ad 2 has no"):
        read([static(1), {"Name": "slot2@n1"}])


@pytest.mark.parametrize(
    ("asks", "names"),
    [
        ({"Requirements": Expression('Machine == "N2"')}, {"n2"}),
        ({"Requirements": Expression("Rack == Wanted"), "Wanted": Expression("MY.Base + 1"), "Base": 1}, {"n2"}),
        ({"Requirements": Expression("Rack == 3")}, set()),
        ({"Requirements": Expression("Rack == 3"), "Project": "red"}, {"n3"}),
        ({"RequestFPGAs": 2}, {"n1"}),
        ({"RequestFPGAs": 3}, set()),
        ({"RequestDisk": 1 << 40}, set()),
        ({"JobUniverse": 11, "MinHosts": 3, "RequestCpus": 2}, {"n1", "n2"}),
    ],
)
def test_job_wakes_machines_by_the_ads_that_they_had_before_they_slept(stage, asks, names):
    stage.double.slot_extras = {
        "n1": {"MachineResources": "Cpus Memory Disk Swap FPGAs", "FPGAs": 2},
        "n2": {"Rack": 2},
        "n3": {"Rack": 3, "Start": Expression('TARGET.Project =?= "red"')},
    }
    stage.settle()
    stage.double.job_extras[1] = asks
    stage.cluster.tasks.append(Task(1))
    assert stage.settle(1) == [] and stage.powered == names


def test_schedd_that_cannot_be_read_stops_all_sleeping_and_other_jobs_still_wake_machines(stage):
    stage.cluster.tasks.append(Task(1, cpus=4, node="n1"))
    stage.settle()
    stage.double.schedds["far"] = "Failed to fetch ads"
    stage.cluster.tasks[:] = [Task(2, cpus=4), Task(3, cpus=4)]
    done = stage.one_pass()
    assert "`condor_q -name far" in done.result.errors[0] and len(stage.powered) == 2
    assert done.outlook.plan.jobs["head/3.0"].reason is JobReason.WAKES
    stage.cluster.tasks.clear()
    stage.settle(3)
    assert len(stage.powered) == 2


def test_machine_that_runs_a_schedd_stays_awake(stage):
    stage.double.schedds["n1"] = None
    stage.settle()
    assert stage.powered == {"n1"} and stage.outlook().plan.fates["n1"].reason is Reason.HEAD_NODE


def test_drain_is_read_from_the_startd_while_the_collector_lags_and_is_in_doubt_if_that_fails(double, connector):
    double.stale = double.slots()
    connector.read()
    connector.close(["n1"], REASON)
    (node,) = connector.read().nodes
    assert node.ours and not node.half_open and node.daemon_started_at
    double.switch("n1", False)
    assert "condor_status -direct" in connector.read().nodes[0].blind
    double.stale = None
    assert connector.read().nodes[0].ours


def test_drain_that_someone_cancels_is_forgotten_and_one_that_a_boot_ends_is_not(double, connector):
    connector.read()
    connector.close(["n1"], REASON)
    double.switch("n1", True)
    assert connector.read().nodes[0].half_open
    connector.open(["n1"])
    assert not connector.read().nodes[0].closed
    connector.close(["n1"], REASON)
    double.change("n1", closed=False)
    assert not connector.read().nodes[0].ours
    double.switch("n1", False)
    assert [(node.ours, node.responding) for node in connector.read(["n1"]).nodes] == [(False, False)]


def test_our_drain_is_taken_up_again_when_the_store_is_lost(double, connector):
    double.change("n1", closed=True, reason=REASON)
    connector.read()
    double.switch("n1", False)
    assert [(node.ours, node.cpus) for node in connector.read().nodes] == [(True, 4)]


def test_environment_is_not_fetched_even_if_requirements_mention_it(double, connector):
    double.cluster.tasks.append(Task(1))
    double.job_extras[1] = {"Requirements": Expression('Environment != ""')}
    saved = b"".join(connector.capture().values())
    assert b"Environment" in saved and b"s3cret" not in saved


def test_doctor_tries_a_drain_that_changes_nothing(double, connector):
    assert all(ok for ok, _ in connector.advice()) and not double.changes
    double.refusal = "PERMISSION DENIED"
    assert "ALLOW_ADMINISTRATOR" in connector.advice()[-1][1]


def test_collector_that_lists_no_daemon_does_not_pass_for_an_empty_queue(double, connector):
    double.schedds.clear()
    assert "no listing of jobs" in connector.read().blind
    saved = [Output(name, data) for name, data in connector.capture().items()]
    assert "no listing of jobs" in understand(saved, Scratch(), 0).blind
    assert any("knows no schedd" in words for ok, words in connector.advice() if not ok)
