"""The connector, through real pyone, on a double of oned."""

import json
import socket
import ssl
import subprocess
import sys
import xmlrpc.client

import pytest
from msgspec.structs import replace

from clues_engine.cli import main
from clues_engine.lrms.connector import Scratch
from clues_engine.lrms.opennebula import connect, understand
from clues_engine.lrms.output import Output
from clues_engine.model.errors import SchedulerError
from clues_engine.model.reasons import Reason
from tests.contract.cluster import Cluster, Task
from tests.contract.doubles.opennebula import PASSWORD, Double, host_xml, tags, vm_xml
from tests.contract.site import Stage
from tests.support import need_programs


@pytest.fixture
def stage(monkeypatch, tmp_path):
    return Stage(["opennebula"], monkeypatch, tmp_path)


def connector(stage, **changes):
    return connect(replace(stage.site.managers["opennebula"], **changes), Scratch())


def test_fractions_of_a_cpu_share_a_host(stage):
    stage.settle()
    stage.cluster.tasks += [Task(number, cpus=0.25) for number in range(17)]
    stage.one_pass()
    assert len(stage.powered) == 2


def test_requirements_wake_the_host_that_meets_them(stage):
    stage.settle()
    stage.double.one_vmpool_infoextended = lambda *_: tags(VM_POOL=vm_xml(1, user=tags(SCHED_REQUIREMENTS="NAME=n2")))
    stage.settle(3)
    assert (stage.powered, stage.closed()) == ({"n2"}, {"n1", "n3"})


@pytest.mark.parametrize(("cpus", "awake"), [(1, 3), (64, 0)])
def test_vm_that_the_scheduler_may_be_placing_as_hosts_close_keeps_them_awake(stage, cpus, awake):
    change, stage.double.is_scheduling = stage.double.change, False

    def submit_first(name, **fields):
        stage.cluster.tasks[:] = [Task(1, cpus=cpus)]
        change(name, **fields)

    stage.double.change = submit_first
    stage.one_pass()
    assert (len(stage.powered), len(stage.closed())) == (awake, 3 - awake)


@pytest.mark.parametrize("meanwhile", [host_xml(0, "n1", 2), host_xml(0, "n1", 8), host_xml(7, "n1", 4)])
def test_host_that_was_seen_enabled_offline_or_made_anew_is_ours_no_more(stage, meanwhile):
    one = connector(stage)
    one.read()
    one.close(["n1"], "clues: asleep")
    assert one.read().nodes[0].ours
    stage.double.one_hostpool_info = lambda: tags(HOST_POOL=meanwhile)
    one.read()
    del stage.double.one_hostpool_info
    assert not one.read().nodes[0].ours
    one.open(["n1"])
    assert stage.closed() == {"n1"}


def test_host_that_we_failed_to_close_is_not_ours_when_someone_else_does(stage):
    stage.double.refusal = "no"
    stage.one_pass()
    stage.cluster.machines["n1"].closed = True
    assert stage.outlook().plan.fates["n1"].reason is Reason.NOT_OURS


@pytest.mark.parametrize(
    ("change", "words"), [({"version": "8.0.0"}, "8.0.0"), ({"version": "4.14.2"}, "4.14"), ({"group": 1}, "addgroup")]
)
def test_unknown_version_or_partial_view_sleeps_nothing(stage, change, words):
    vars(stage.double).update(change, one_vmpool_info=stage.double.one_vmpool_infoextended)
    assert words in stage.settle(1)[0] and len(stage.powered) == 3
    assert [words in text for ok, text in connector(stage).advice() if not ok] == [True]


def test_front_end_that_is_also_a_host_never_sleeps(stage):
    stage.double.zone = tags(SERVER=tags(NAME="second", ENDPOINT="http://n2.example.org:2633/RPC2"))
    stage.settle()
    assert stage.powered == {"n2"}


def test_host_that_a_vm_is_leaving_is_asked_for_and_kept_awake(stage):
    stage.double.one_vmpool_infoextended = lambda *_: tags(VM_POOL=vm_xml(5, 3, 8, hosts=[(1, "n2")], seq=1))
    stage.double.one_vm_info = lambda number: vm_xml(number, 3, 8, hosts=[(0, "n1"), (1, "n2")])
    assert stage.settle() == [] and stage.powered == {"n1", "n2"}


def test_capture_has_what_requirements_ask_about_and_no_secret(stage):
    asking = tags(SCHED_REQUIREMENTS="HYPERVISOR = kvm &amp; ZONE = north | VCENTER_PASSWORD = x", NOTE=PASSWORD)
    stage.double.one_vmpool_infoextended = lambda *_: tags(VM_POOL=vm_xml(1, name=PASSWORD, user=asking))
    stage.double.cluster_template = tags(ZONE="north", LOGIN=PASSWORD)
    files = connector(stage).capture()
    assert PASSWORD.encode() not in b"".join(files.values())
    saved = understand([Output(*each) for each in files.items()], Scratch(), 0)
    assert saved == connector(stage).read() and list(saved.selections.values()) == [("n1", "n2", "n3")]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'<!DOCTYPE a [<!ENTITY b "6.0">]><methodResponse>&b;</methodResponse>', "document type"),
        (b"<methodResponse><params>", "not whole XML-RPC"),
        (xmlrpc.client.dumps(("hello",), methodresponse=True).encode(), "not OpenNebula's"),
        (xmlrpc.client.dumps(xmlrpc.client.Fault(1, f"bad {PASSWORD}")).encode(), r"bad \*+"),
    ],
)
def test_odd_reply_names_the_call_and_the_endpoint(stage, body, words):
    stage.double.respond = lambda *_: body
    with pytest.raises(SchedulerError, match=f"`one.system.version` failed at http://127.0.0.1.*{words}"):
        connector(stage).read()


def test_silent_server_runs_into_the_time_out(stage):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(SchedulerError, match=r"no answer in 0\.1 s"):
        connector(stage, url=f"http://127.0.0.1:{silent.getsockname()[1]}/RPC2", timeout_s=0.1).read()


@pytest.mark.parametrize(("login", "words"), [("clues:hunter3", "check the login in"), ("hunter3", "user:password")])
def test_bad_login_names_its_file_and_not_its_password(stage, tmp_path, login, words):
    (tmp_path / "one_auth").write_text(login)
    with pytest.raises(SchedulerError, match=words) as error:
        connector(stage).read()
    assert "one_auth" in str(error.value) and "hunter" not in str(error.value)


def test_missing_pyone_names_the_extra(stage, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyone", None)
    with pytest.raises(SchedulerError, match=r"clues-engine\[opennebula\]"):
        connector(stage).read()


def test_certificate_is_verified_unless_the_site_says_otherwise(monkeypatch, tmp_path):
    need_programs("openssl")
    key, certificate = tmp_path / "key.pem", tmp_path / "cert.pem"
    options = "req -x509 -newkey ed25519 -nodes -subj /CN=one -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *options.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    double = Double(Cluster.of("n1"))
    double.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    double.tls.load_cert_chain(certificate, key)
    access = double.install(monkeypatch, tmp_path)
    with pytest.raises(SchedulerError, match="certificate is not trusted"):
        connect(access, Scratch()).read()
    assert not double.calls
    for change in ({"ca_path": str(certificate)}, {"validate_certs": False}):
        assert connect(replace(access, **change), Scratch()).read().nodes


def test_commands_work_from_a_shell_that_reaches_opennebula(stage, monkeypatch, tmp_path, capsys):
    def run(*words):
        assert main([*map(str, words)]) == 0, capsys.readouterr()
        return capsys.readouterr().out

    access, inventory = stage.site.managers["opennebula"], tmp_path / "hosts.yml"
    folders = dict.fromkeys(("XDG_STATE_HOME", "XDG_CACHE_HOME"), str(tmp_path))
    for name, value in (folders | {"ONE_XMLRPC": access.url, "ONE_AUTH": access.auth_file}).items():
        monkeypatch.setenv(name, value)
    stage.cluster.tasks += [Task(1, node="n1"), Task(2, cpus=64)]
    inventory.write_text(run("init", "--lrms", "opennebula"))
    assert access.url in inventory.read_text()
    run("capture", "-i", inventory, tmp_path / "saved")
    plan = json.loads(run("plan", "-i", inventory, "--from", tmp_path / "saved", "--json"))
    assert plan["nodes"]["n1"]["reason"] == "busy"
    assert "holds work" in run("why", "-i", inventory, "n1")
