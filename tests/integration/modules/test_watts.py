"""Meters, on BMCs that the tests script: neither ipmi_sim nor sushy-tools has one."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from clues_engine.model.site import Host, Power, SiteSettings
from tests.integration.modules.harness import flags, import_plugin, run_module, run_node
from tests.integration.modules.ipmi_sim import PASSWORD, USERNAME, simulated_bmcs
from tests.support import need_programs, stretched

LOGIN = {"username": USERNAME, "password": PASSWORD}
METER = {"state": "query", "read_watts": True, **LOGIN}
SYSTEM = "/redfish/v1/Systems/1"

# pyghmi keeps its sessions in globals, so its BMC gets a process of its own. With no answer given, it stays silent.
DCMI_BMC = """
import sys
from clues_engine.demo import bmc

class Metered(bmc.LoopbackBmc):
    def handle_raw_request(self, request, session):
        if (request["netfn"], request["command"], bytes(request["data"])) != (0x2C, 2, b"\\xdc\\1\\0\\0"):
            return super().handle_raw_request(request, session)
        if sys.argv[3]:
            session.send_ipmi_response(data=list(bytes.fromhex(sys.argv[3])))

print(Metered(*sys.argv[1:3]).address, flush=True)
bmc._listen()
"""


def dcmi_answer(current="2c01", state="40"):
    return f"dc {current} 0a00 ff01 c800 00000000 e8030000 {state}"


@contextlib.contextmanager
def dcmi_bmc(answer):
    argv = [sys.executable, "-c", DCMI_BMC, USERNAME, PASSWORD, answer]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("answer", "watts"),
    [(dcmi_answer(), 300), (dcmi_answer(state="00"), None), (dcmi_answer("ffff"), None), ("dc 2c", None), ("", None)],
    ids=["measuring", "not measuring", "unknown", "cut short", "silent"],
)
def test_dcmi_reading_is_returned_only_if_it_is_one_and_never_fails_the_node(answer, watts):
    with dcmi_bmc(answer) as address:
        result = run_node("ipmi_power", {"address": address}, **METER, timeout=20 if answer else stretched(2))
    assert (flags(result), result["watts"]) == ({"ok", "powered"}, watts)


def test_reading_is_understood_as_ipmitool_prints_it(tmp_path):
    need_programs("ipmitool")
    # The one BMC with a meter has no IPMI 1.5.
    (tmp_path / "ipmitool").write_text(f'#!/bin/sh\nshift 2\nexec {shutil.which("ipmitool")} -I lanplus -C 3 "$@"\n')
    (tmp_path / "ipmitool").chmod(0o755)
    with dcmi_bmc(dcmi_answer()) as address:
        node, path = {"address": address, "interface": "lan"}, f"{tmp_path}:{os.environ['PATH']}"
        assert run_node("ipmi_power", node, env={"PATH": path}, **METER)["watts"] == 300


@pytest.mark.parametrize("interface", ["lanplus", "lan"])
def test_bmc_without_dcmi_gives_its_power_state_and_no_watts(tmp_path, interface):
    need_programs("ipmi_sim", "ipmitool")
    with simulated_bmcs(tmp_path, 1, powered=True) as (bmc,):
        result = run_node("ipmi_power", {"address": bmc.address}, interface=interface, **METER)
    assert (flags(result), result["watts"], result["msg"]) == ({"ok", "powered"}, None, "power is on")


def link(path):
    return {"@odata.id": path}


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/hang":
            self.server.closing.wait()
            return
        self.send_response(200 if self.path in PAGES else 404)
        self.end_headers()
        self.wfile.write(json.dumps(PAGES.get(self.path)).encode())

    def log_message(self, *args):
        pass


# A system's name: its chassis, and the watts to expect.
CHASSIS = {
    "old": ([{"Power": link("/power")}], 344),
    "new": ([{"Power": link("/power"), "EnvironmentMetrics": link("/metrics")}], 212.5),
    "dead-link": ([{"Power": link("/power"), "EnvironmentMetrics": link("/gone")}], 344),
    "blade": ([{"Power": link("/power"), "Links": {"ComputerSystems": [link("/1"), link("/2")]}}], None),
    "second": ([{}, {"Power": link("/power")}], 344),
    "nonsense": ([{"Power": link("/nonsense"), "EnvironmentMetrics": link("/nonsense")}], None),
    "hanging": ([{"Power": link("/hang")}], None),
    "bare": ([], None),
}
PAGES = {
    "/power": {"PowerControl": [{"PowerConsumedWatts": 344}]},
    "/metrics": {"PowerWatts": {"Reading": 212.5}},
    "/nonsense": {"PowerWatts": {"Reading": float("nan")}, "PowerControl": [{"PowerConsumedWatts": True}]},
}
for system, (boxes, _) in CHASSIS.items():
    paths = {f"/chassis/{system}{number}": box for number, box in enumerate(boxes)}
    PAGES |= {f"{SYSTEM}{system}": {"PowerState": "On", "Links": {"Chassis": list(map(link, paths))}}, **paths}


@pytest.fixture
def redfish():
    """The address of a system, but for its name."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{server.server_port}{SYSTEM}"
        server.closing.set()
        server.shutdown()


def test_redfish_watts_come_from_a_chassis_of_the_node_alone_and_never_fail_it(redfish):
    nodes = [{"name": name, "address": redfish + name} for name in CHASSIS]
    results = run_module("redfish_power", {"nodes": nodes, "timeout": stretched(2), **METER})["nodes"]
    assert {name: each["watts"] for name, each in results.items()} == {name: each[1] for name, each in CHASSIS.items()}
    assert all(flags(each) == {"ok", "powered"} for each in results.values())


def test_watts_are_read_only_when_asked_for_and_only_in_a_query(redfish):
    node = {"address": f"{redfish}old"}
    assert "watts" not in run_node("redfish_power", node, state="query")
    assert "only with state query" in run_node("redfish_power", node, state="on", read_watts=True)["msg"]


def test_engine_gets_watts_from_a_meter_call_and_none_from_a_query(redfish):
    host = Host(name="n1", node_name="n1", power=Power.REDFISH)
    login = {"clues_bmc_username": USERNAME, "clues_bmc_password": PASSWORD}
    calls = import_plugin("plugin_utils.calls").Calls(
        SimpleNamespace(hosts={"n1": host}, settings=SiteSettings()),
        {"n1": {"clues_bmc_address": f"{redfish}old", **login}},
        lambda module, arguments: run_module(module.rpartition(".")[2], arguments),
    )
    metered, queried = (calls.switch([host], command)["n1"] for command in ("meter", "query"))
    assert (metered.ok, metered.powered, metered.watts, queried.watts) == (True, True, 344, None)
