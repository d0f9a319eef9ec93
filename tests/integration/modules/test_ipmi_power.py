import contextlib
import select
import threading

import pytest

from tests.integration.modules.harness import flags, run_module, run_node, run_task
from tests.integration.modules.ipmi_sim import PASSWORD, USERNAME, simulated_bmcs, udp_socket
from tests.support import need_programs, stretched

LOGIN = {"username": USERNAME, "password": PASSWORD}
both_interfaces = pytest.mark.parametrize("interface", ["lanplus", "lan"])


@pytest.fixture(autouse=True)
def programs():
    need_programs("ipmi_sim", "ipmitool")


@pytest.fixture
def bmc(tmp_path):
    with simulated_bmcs(tmp_path, 1) as (bmc,):
        yield bmc


@pytest.fixture
def dead_address():
    with udp_socket("127.0.0.1") as silent:
        silent.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{silent.getsockname()[1]}"


@contextlib.contextmanager
def relay(bmc, alter):
    """The BMC's address behind a link on which `alter` rewrites each reply, or drops it by returning None."""
    stop = threading.Event()

    def forward():
        client = None
        while not stop.is_set():
            if select.select([link], [], [], 0.05)[0]:
                packet, sender = link.recvfrom(2000)
                if sender[1] != bmc.port:
                    client = sender
                    link.sendto(packet, (bmc.host, bmc.port))
                elif reply := alter(packet):
                    link.sendto(reply, client)

    with udp_socket("127.0.0.1") as link:
        link.bind(("127.0.0.1", 0))
        thread = threading.Thread(target=forward)
        thread.start()
        try:
            yield f"127.0.0.1:{link.getsockname()[1]}"
        finally:
            stop.set()
            thread.join()


def power(bmc, state, **args):
    return run_node("ipmi_power", {"address": bmc.address}, state=state, **{**LOGIN, **args})


@both_interfaces
def test_node_goes_on_once_and_off_gracefully(bmc, interface):
    assert flags(power(bmc, "on", interface=interface)) == {"ok", "changed", "sent", "powered"}
    assert flags(power(bmc, "on", interface=interface)) == {"ok", "powered"}
    assert flags(power(bmc, "off", interface=interface, force=True)) == {"ok", "changed", "sent"}
    assert bmc.commands == ["power 1", "shutdown 1"]


def test_query_and_check_mode_send_nothing(bmc):
    assert power(bmc, "query") == {"ok": True, "changed": False, "sent": False, "powered": False, "msg": "power is off"}
    assert flags(power(bmc, "on", check=True)) == {"ok", "changed"}
    assert bmc.commands == []


def test_node_that_ignores_shutdown_is_not_cut_without_force(bmc):
    bmc.powered = True
    bmc.misbehave("ignore_shutdown")
    assert flags(power(bmc, "off")) == {"ok", "changed", "sent", "powered"}
    waited = power(bmc, "off", wait=0.7)
    assert flags(waited) == {"changed", "sent", "powered"}
    assert waited["msg"] == "graceful shutdown sent; not off after 0.7 s"
    assert bmc.commands == ["shutdown 1"] * 2


@both_interfaces
def test_force_cuts_power_only_after_the_graceful_request(bmc, interface):
    bmc.powered = True
    bmc.misbehave("ignore_shutdown")
    assert flags(power(bmc, "off", force=True, interface=interface)) == {"ok", "changed", "sent"}
    assert bmc.commands == ["shutdown 1", "power 0"]


def test_command_that_fails_once_is_retried(bmc):
    bmc.misbehave("refuse_once")
    assert flags(power(bmc, "on")) == {"ok", "changed", "sent", "powered"}
    assert bmc.commands == ["power 1"] * 2


@both_interfaces
def test_error_from_a_bmc_that_reached_the_wanted_state_is_success(bmc, interface):
    bmc.powered = True
    bmc.misbehave("complain")
    assert flags(power(bmc, "off", interface=interface)) == {"ok", "changed", "sent"}
    assert bmc.commands == ["shutdown 1"]


def test_command_whose_reply_is_lost_counts_as_sent(bmc):
    bmc.powered = True
    with relay(bmc, lambda reply: None if bmc.commands else reply) as address:
        result = run_node("ipmi_power", {"address": address}, state="off", timeout=stretched(1), **LOGIN)
    assert flags(result) == {"changed", "sent", "powered"}
    assert "no answer" in result["msg"]


def test_bmc_with_only_ipmi_1_5_works_over_lan_and_says_so_over_lanplus(bmc):
    def without_ipmi_2(reply):
        is_capabilities = reply[4] == 0 and reply[19:21] == b"\x38\x00"
        return reply[:22] + bytes([reply[22] & 0x7F]) + reply[23:] if is_capabilities else reply

    with relay(bmc, without_ipmi_2) as address:
        nodes = [{"name": "new"}, {"name": "old", "interface": "lan"}]
        result = run_module("ipmi_power", {"nodes": nodes, "address": address, "state": "on", "parallel": 1, **LOGIN})
    assert "set interface to lan" in result["nodes"]["new"]["msg"]
    assert flags(result["nodes"]["old"]) == {"ok", "changed", "sent", "powered"}


def test_each_bad_node_fails_alone_and_names_its_cause(tmp_path):
    with simulated_bmcs(tmp_path, 2) as (good, locked):
        bad = {
            "no BMC address": {},
            "malformed address": {"address": "127.0.0.1:99999"},
            "malformed address '127.1'": {"address": "127.1"},
            "must not hold a login": {"address": "root:hunter2@127.0.0.1"},
            "lanplus or lan": {"address": locked.address, "interface": "serial"},
            "20 of password": {"address": locked.address, "password": "x" * 21},
            "wrong username or password": {"address": locked.address, "password": "password"},
            "wrong username": {"address": locked.address, "username": "nobody"},
            "refused the login": {"address": locked.address, "password": "guess", "interface": "lan"},
        }
        nodes = [*({"name": cause, **node} for cause, node in bad.items()), {"name": "good", "address": good.address}]
        result = run_module("ipmi_power", {"nodes": nodes, "state": "on", **LOGIN})
        assert good.powered
        assert locked.commands == []
    assert result["failed"]
    assert flags(result["nodes"].pop("good")) == {"ok", "changed", "sent", "powered"}
    for cause, node in result["nodes"].items():
        assert cause in node["msg"]
        assert (flags(node), node["powered"]) == (set(), None)


def test_silent_bmc_is_cut_off_at_the_timeout_while_others_proceed(bmc, dead_address):
    nodes = [{"name": "dead", "address": dead_address}, {"name": "live", "address": bmc.address}]
    nodes.append({"name": "old", "address": dead_address, "interface": "lan"})
    timeout_s = stretched(0.5)
    result = run_module("ipmi_power", {"nodes": nodes, "state": "on", "timeout": timeout_s, **LOGIN})["nodes"]
    assert result["dead"]["msg"] == f"no answer from the BMC at {dead_address} in {timeout_s:g} s"
    assert "no answer" in result["old"]["msg"]
    assert flags(result["dead"]) == flags(result["old"]) == set()
    assert bmc.powered


@both_interfaces
def test_bmc_is_reached_over_ipv6(tmp_path, interface):
    try:
        with udp_socket("::1") as probe:
            probe.bind(("::1", 0))
    except OSError:
        pytest.skip("loopback has no IPv6 address")
    with simulated_bmcs(tmp_path, 1, host="::1") as (bmc,):
        assert power(bmc, "on", interface=interface)["powered"]


def test_playbook_with_a_bare_on_wakes_nodes_and_prints_no_password(tmp_path):
    with simulated_bmcs(tmp_path, 2, password="admin") as (first, second):
        result, printed = run_task(
            tmp_path,
            f"""
clues.energy.ipmi_power:
  state: on
  username: {USERNAME}
  password: admin
  nodes:
    - {{name: admin01, address: "{first.address}"}}
    - {{name: n2, address: "{second.address}", password: {PASSWORD}}}
""",
        )
    assert flags(result["nodes"]["admin01"]) == {"ok", "changed", "sent", "powered"}
    assert result["failed"]
    assert "refused the login" in result["msg"]
    assert PASSWORD not in printed
