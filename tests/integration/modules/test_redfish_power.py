"""sushy-tools for the ordinary path, and a scripted server for what it never does."""

import contextlib
import json
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import bcrypt
import pytest

from tests.integration.modules.harness import flags, run_module, run_node, run_task
from tests.support import eventually, need_programs, stretched

LOGIN = {"username": "operator", "password": "s3cret-of-bmc"}
SYSTEMS = "/redfish/v1/Systems"
OFF, ON = "00000000-0000-4000-8000-00000000000a", "00000000-0000-4000-8000-00000000000b"


@pytest.fixture
def sushy(tmp_path):
    """The address of an emulator with two systems, one off and one on. Its certificate is cert.pem."""
    need_programs("openssl")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=bmc"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    digest = bcrypt.hashpw(LOGIN["password"].encode(), bcrypt.gensalt(4)).decode()
    (tmp_path / "users").write_text(f"{LOGIN['username']}:{digest}\n")
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    settings = {
        "AUTH_FILE": str(tmp_path / "users"),
        "STATE_DIR": str(tmp_path / "state"),
        "FAKE_SYSTEMS": [
            {"uuid": uuid, "name": state, "power_state": state, "nics": []}
            for uuid, state in ((OFF, "Off"), (ON, "On"))
        ],
    }
    (tmp_path / "conf").write_text("".join(f"SUSHY_EMULATOR_{key} = {value!r}\n" for key, value in settings.items()))
    # The emulator's 1 to 11 s of delay come from random.randint.
    start = "import random; random.randint = min; from sushy_tools.emulator.main import main; main()"
    options = f"--fake -i 127.0.0.1 -p {port} --ssl-certificate cert.pem --ssl-key key.pem".split()
    argv = [sys.executable, "-c", start, *options, "--config", tmp_path / "conf"]
    with (tmp_path / "log").open("w") as log, subprocess.Popen(argv, cwd=tmp_path, stdout=log, stderr=log) as process:
        try:
            eventually(lambda: "Running on" in (tmp_path / "log").read_text() or process.poll() is not None)
            assert process.poll() is None, (tmp_path / "log").read_text()
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        bmc = self.server
        bmc.requests.append(self.path)
        if self.path in bmc.special:
            bmc.special[self.path](self)
        elif self.path == SYSTEMS:
            self.answer(200, {"Members": [{"@odata.id": f"{SYSTEMS}/1"}]})
        else:
            state = bmc.states.pop(0) if len(bmc.states) > 1 else bmc.states[0]
            self.answer(200, {"PowerState": state, "Actions": {"#ComputerSystem.Reset": bmc.reset}})

    def do_POST(self):
        self.server.resets.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["ResetType"])
        self.server.special.get(self.path, lambda request: request.answer(200))(self)

    def answer(self, status, document=None, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def scripted():
    """Makes a BMC whose readings are `states` in turn, the last for ever."""
    with contextlib.ExitStack() as stack:

        def make(*states, allowed=None, special=None):
            bmc = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            bmc.states, bmc.special, bmc.requests, bmc.resets = list(states), special or {}, [], []
            bmc.reset = {"target": "/reset", "ResetType@Redfish.AllowableValues": allowed}
            bmc.url = f"http://127.0.0.1:{bmc.server_port}"
            threading.Thread(target=bmc.serve_forever, args=[0.02]).start()
            stack.callback(bmc.shutdown)
            return bmc

        yield make


def power(bmc, state, **args):
    return run_node("redfish_power", {"address": bmc.url}, state=state, **LOGIN, **args)


def test_playbook_wakes_a_system_over_verified_tls_and_module_shuts_it_down(tmp_path, sushy):
    args = {**LOGIN, "ca_path": str(tmp_path / "cert.pem"), "wait": 60}
    nodes = [
        {"name": "a", "address": f"{sushy}{SYSTEMS}/{OFF}"},
        {"name": "b", "address": f"https://{sushy}{SYSTEMS}/{ON}/"},
    ]
    result, printed = run_task(
        tmp_path, f"clues.energy.redfish_power: {json.dumps({**args, 'nodes': nodes, 'state': True})}"
    )
    assert flags(result["nodes"]["a"]) == {"ok", "changed", "sent", "powered"}
    assert flags(result["nodes"]["b"]) == {"ok", "powered"}
    assert LOGIN["password"] not in printed

    down = run_node("redfish_power", {"address": nodes[0]["address"]}, state="off", **args)
    assert flags(down) == {"ok", "changed", "sent"}
    assert "GracefulShutdown" in down["msg"]


def test_each_bad_node_fails_alone_and_names_its_cause(tmp_path, sushy):
    system = f"{sushy}{SYSTEMS}/{OFF}"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        bad = {
            "no BMC address": {},
            "malformed address": {"address": f"ftp://{sushy}"},
            "must not hold a login": {"address": f"https://root:hunter2@{sushy}"},
            "wrong username or password": {"address": system, "password": "guess"},
            "is not trusted": {"address": system, "validate_certs": True},
            "cannot load ca_path": {"address": system, "validate_certs": True, "ca_path": str(tmp_path / "none")},
            "several systems": {"address": sushy},
            "HTTP 404": {"address": f"{sushy}{SYSTEMS}/7"},
            "no answer": {"address": f"127.0.0.1:{closed.getsockname()[1]}"},
        }
        nodes = [*({"name": cause, **node} for cause, node in bad.items()), {"name": "good", "address": system}]
        result = run_module("redfish_power", {"nodes": nodes, "state": "on", "validate_certs": False, **LOGIN})["nodes"]
    assert result.pop("good")["ok"]
    assert f"{SYSTEMS}/{OFF}, {SYSTEMS}/{ON}" in result["several systems"]["msg"]
    for cause, node in result.items():
        assert cause in node["msg"]
        assert flags(node) == set()


@pytest.mark.parametrize(
    ("states", "allowed", "args", "resets", "expected"),
    [
        (["Off"], ["ForceOn"], {"state": "on"}, ["ForceOn"], "ok changed sent"),
        (["Off"], None, {"state": "on", "check": True}, [], "ok changed"),
        (["On"], ["ForceOff", "PushPowerButton"], {"state": "off"}, ["PushPowerButton"], "ok changed sent powered"),
        (["On"], ["On", "ForceOff"], {"state": "off"}, [], "powered"),
        (["On"], ["On", "ForceOff"], {"state": "off", "force": True}, ["ForceOff"], "ok changed sent powered"),
        (["On"], None, {"state": "off", "force": True}, ["GracefulShutdown", "ForceOff"], "ok changed sent powered"),
        (["PoweringOn"], None, {"state": "on"}, [], "ok powered"),
        (["PoweringOff"], None, {"state": "off"}, [], "ok sent powered"),
        (["PoweringOff", "Off", "On"], None, {"state": "on"}, ["On"], "ok changed sent powered"),
        ([None], None, {"state": "off", "force": True}, [], ""),
    ],
    ids=lambda value: str(value).replace("'", ""),
)
def test_reset_type_follows_the_state_and_what_the_bmc_allows(scripted, states, allowed, args, resets, expected):
    bmc = scripted(*states, allowed=allowed)
    assert flags(power(bmc, **args)) == set(expected.split())
    assert bmc.resets == resets


def test_node_that_is_still_powering_off_at_the_timeout_is_sent_nothing(scripted):
    bmc = scripted("PoweringOff")
    assert (flags(power(bmc, "on", timeout=stretched(1.5))), bmc.resets) == ({"powered"}, [])


def test_allowed_types_are_also_found_behind_action_info(scripted):
    info = {"Parameters": [{"Name": "ResetType", "AllowableValues": ["ForceOn"]}]}
    bmc = scripted("Off", special={"/info": lambda request: request.answer(200, info)})
    bmc.reset = {"target": "/reset", "@Redfish.ActionInfo": "/info"}
    power(bmc, "on")
    assert bmc.resets == ["ForceOn"]


def test_error_for_a_node_that_turns_out_to_be_off_is_success(scripted):
    bmc = scripted("On", "Off", special={"/reset": lambda request: request.answer(409)})
    assert flags(power(bmc, "off")) == {"ok", "changed", "sent"}


def test_command_whose_reply_is_lost_counts_as_sent(scripted):
    bmc = scripted("On", special={"/reset": lambda request: None})
    assert flags(power(bmc, "off")) == {"changed", "sent", "powered"}


@pytest.mark.parametrize(("status", "tries"), [(503, 2), (401, 1), (403, 1)])
def test_busy_bmc_is_asked_again_but_a_refused_login_never(scripted, status, tries):
    echo = {"error": {"message": f"not with {LOGIN['password']}"}}
    bmc = scripted(special={SYSTEMS: lambda request: request.answer(status, echo)})
    assert LOGIN["password"] not in power(bmc, "off", force=True)["msg"]
    assert len(bmc.requests) == tries


def test_login_goes_to_no_proxy_and_follows_no_redirect_or_link_elsewhere(scripted):
    other = scripted("Off")
    redirecting = scripted(special={SYSTEMS: lambda request: request.answer(307, Location=other.url + SYSTEMS)})
    linking = scripted("Off")
    linking.reset = {"target": f"{other.url}/reset"}
    for bmc in (redirecting, linking):
        result = power(bmc, "on", env={"http_proxy": other.url, "no_proxy": "", "NO_PROXY": ""})
        assert "points elsewhere" in result["msg"]
        assert not result["sent"]
    assert other.requests == other.resets == []


def test_redirect_within_the_bmc_is_followed(scripted):
    bmc = scripted("On", special={f"{SYSTEMS}/1": lambda request: request.answer(308, Location="1/")})
    assert power(bmc, "query")["powered"]


def test_bmc_that_trickles_for_ever_is_cut_off(scripted):
    def trickle(request):
        with contextlib.suppress(OSError):
            while True:
                request.wfile.write(b"H")
                time.sleep(0.05)

    assert "no answer" in power(scripted(special={SYSTEMS: trickle}), "query", timeout=0.3)["msg"]
