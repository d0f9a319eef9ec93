"""A real HTCondor pool, and its own evaluator of expressions."""

import json
import subprocess

import pytest

from clues_engine.lrms.htcondor.evaluation import evaluate
from clues_engine.lrms.htcondor.syntax import Odd
from tests.lab.cluster import Admin, numbered_nodes
from tests.lab.rig import LabUnavailableError
from tests.lab.rig.htcondor import PROGRAMS, Pool
from tests.support import slow, unavailable

pytestmark = slow

STATIC = "use FEATURE : StaticSlots"
UNTIL_TOLD = "touch started{0}; until [ -e go{0} ]; do sleep 0.3; done; touch ended{0}"


@pytest.fixture
def start(start_lab):
    def start(count, power="ipmi", **settings):
        lab = start_lab(numbered_nodes(count, power=power), managers=["htcondor"])
        try:
            pool = Pool(lab, settings)
        except LabUnavailableError as error:
            return unavailable(str(error))
        return lab, pool, {"clues_htcondor_bin_dir": PROGRAMS, "clues_htcondor_environment": pool.environment}

    return start


def made(lab, name):
    return (lab.dir / name).exists


def test_job_wakes_the_one_sleeping_machine_that_its_requirements_and_start_allow(start):
    rack = 'Rack = "b"\nSTARTD_ATTRS = Rack\n'
    picky = rack + 'START = TARGET.Project =?= "{}"'
    lab, pool, reach = start(5, n2=f"{STATIC}\n{picky.format('red')}", n3=picky.format("blue"), n4=picky.format("red"))
    pool.run("condor_drain", "-reason", "bad fan", "slot1@n5.lab")
    pool.submit(UNTIL_TOLD.format(""), 'requirements = Machine == "n1.lab"')
    lab.wait_for(made(lab, "started"), "the first job", 60)
    admin = Admin(lab, clues_idle_time=0, **reach)
    admin.pass_until(lambda: admin.powered() == {"n1", "n5"}, "the idle machines to stop")
    lab.wait_for(lambda: pool.slots().keys() == {"n1", "n5"}, "the collector to forget them", 90)
    assert admin.node("n5")["reason"] == "not_ours"

    admin.configure(clues_idle_time="1h", **reach)
    needs = ("request_cpus = 2", '+Project = "red"', '+Wanted = "b"', "requirements = Rack == Wanted")
    job = pool.submit("touch done", *needs, "environment = TOKEN=s3cret")
    assert admin.json("why", "--job", job)["reason"] == "wakes"
    assert admin.json("why", "--job", pool.submit("true", "hold = true"))["reason"] == "held"
    assert admin.json("why", "--job", pool.submit("true", "request_gpus = 1"))["reason"] == "impossible"
    admin.clues("capture", "saved")
    assert not any(b"s3cret" in path.read_bytes() for path in (lab.dir / "saved/htcondor").iterdir())
    assert admin.json("plan", "--from", "saved")["wake"] == ["n4"]

    admin.pass_until(lambda: pool.start_booted() or made(lab, "done")(), "the job to run")
    admin.pass_until(lambda: admin.node("n4")["phase"] == "awake", "n4 to count as open")
    assert admin.powered() == {"n1", "n4", "n5"}
    (lab.dir / "go").touch()
    lab.wait_for(made(lab, "ended"), "the first job to end")


@pytest.mark.parametrize("slots", ["", STATIC], ids=["partitionable", "static"])
def test_job_that_lands_just_before_the_drain_is_not_evicted(start, slots):
    lab, pool, reach = start(1, n1=slots)
    job = pool.submit(UNTIL_TOLD.format(""), "hold = true")
    (folder := lab.dir / "bin").mkdir()
    for name in ("condor_q", "condor_status"):
        (folder / name).symlink_to(PROGRAMS / name)
    land = f"{PROGRAMS}/condor_release {job} >/dev/null; until [ -e {lab.dir}/started ]; do sleep 0.1; done"
    (folder / "condor_drain").write_text(f'#!/bin/sh\n{land}\nexec {PROGRAMS}/condor_drain "$@"\n')
    (folder / "condor_drain").chmod(0o755)
    admin = Admin(lab, clues_idle_time=0, clues_scheduler_timeout=90, **reach | {"clues_htcondor_bin_dir": folder})
    assert admin.json("reconcile")["slept"] == [] and made(lab, "started")()
    assert admin.json("reconcile")["slept"] == []
    assert pool.run("condor_q", "-allusers", "-af", "JobStatus", "NumShadowStarts").stdout.split() == ["2", "1"]
    (lab.dir / "go").touch()
    lab.wait_for(made(lab, "ended"), "the job to end")


def test_drain_is_cancelled_when_a_suspended_machine_resumes(start):
    lab, pool, reach = start(1, power="wol")
    reach |= {"clues_sleep": "suspend"}
    admin = Admin(lab, clues_idle_time=0, **reach)
    admin.pass_until(lambda: not admin.powered(), "the machine to be suspended")
    lab.wait_for(lambda: not pool.slots(), "the collector to forget it", 90)
    admin.reconcile()
    admin.configure(clues_idle_time="1h", **reach)
    pool.submit("touch done")
    admin.pass_until(made(lab, "done"), "the job to run")
    assert [event.kind for event in lab.events("n1")][-1] == "resume"


def test_drafted_inventory_and_doctor_work_on_a_live_pool(start):
    lab, pool, reach = start(2, n2=STATIC)
    assert all(each["ok"] for each in Admin(lab, **reach).json("doctor")["findings"])
    assert "ALLOW_ADMINISTRATOR" in Admin(lab, user="alice", **reach).clues("doctor", check=False).stdout
    assert pool.slots() == {"n1": {"Unclaimed"}, "n2": {"Unclaimed"}}
    pool.run("clues", "init", "--lrms", "htcondor", "--output", "draft.yml")
    assert list(json.loads(lab.run("clues", "plan", "-i", "draft.yml", "--json").stdout)["nodes"]) == [
        "n1.lab",
        "n2.lab",
    ]


def test_every_value_that_we_work_out_is_the_one_that_htcondor_does(tmp_path):
    if not PROGRAMS.is_dir():
        unavailable("needs HTCondor, which tests/lab/install-htcondor.sh unpacks")
    values = ["7", "-2", "0", "2.5", "true", "false", '"a"', '"A"', "undefined", "error"]
    operators = ["+", "-", "*", "/", "%", "<", ">=", "==", "!=", "=?=", "=!=", "&&", "||", "?:", "&"]
    texts = [f"({left}) {symbol} ({right})" for left in values for right in values for symbol in operators]
    forms = ["!({})", "(-({}))", "({}) ? 1 : 2", "ifThenElse({}, 1, 2)", 'member({}, {{7, "a"}})', 'strcat("x", {})']
    forms += ['regexp("^a$", {})', 'stringListMember({}, "a, b")', 'stringListIMember("a", {})', "quantize({}, 4)"]
    forms += [f"{name}({{}})" for name in ("int", "real", "string", "floor", "ceiling", "round", "size", "toUpper")]
    forms += ["isUndefined({})", "isError({})", "isString({})", "isInteger({})", "max({{{}, 3}})", 'substr("abcd", {})']
    texts += [form.format(value) for form in forms for value in values]
    texts += ["1 + 2 * 3 - 4", "true || false && false", "1 < 2 == true", "[a = 1].a", "{1, 2}[1]"]
    (tmp_path / "ad").write_text('MyType = "Machine"\nName = "n1"\n')
    argv = [PROGRAMS / "condor_status", "-ads", tmp_path / "ad", "-af:Vn", *texts]
    said = subprocess.run(argv, env={"CONDOR_CONFIG": "ONLY_ENV"}, capture_output=True, text=True, check=True)
    ours, theirs = ([evaluate(text, {}, {}, 0) for text in each] for each in (texts, said.stdout.strip().splitlines()))
    known = [row for row in zip(texts, ours, theirs, strict=True) if row[1] is not Odd.UNKNOWN]
    wrong = [row for row in known if type(row[1]) is not type(row[2]) or row[1] != pytest.approx(row[2])]
    assert not wrong, "\n".join(map(str, wrong))
    assert len(known) > 0.9 * len(texts)
