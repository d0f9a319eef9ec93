"""Simulated BMCs on loopback: OpenIPMI's ipmi_sim, with each node's power kept in a file."""

import contextlib
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

USERNAME = "operator"
PASSWORD = "s3cret-of-bmc"

LAN_CONF = """\
name "bmc"
set_working_mc 0x20
startlan 1
  addr {host} {port}
  priv_limit admin
  allowed_auths_callback md5
  allowed_auths_user md5
  allowed_auths_operator md5
  allowed_auths_admin md5
  guid 0123456789abcdef0123456789abcdef
endlan
chassis_control "/bin/sh {folder}/chassis {folder}"
user 2 true "{username}" "{password}" admin 32 md5
"""
COMMANDS = """\
mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x01 1 0 0x80 0x000000 0x0001
mc_enable 0x20
"""
# Shell built-ins only: the benchmark runs this hundreds of times, and should not be measuring it.
CHASSIS = """\
cd "$1" || exit 1
if [ "$2" = get ]; then read -r power < power; echo "power:$power"; exit 0; fi
echo "$3 $4" >> commands
if [ -e refuse_once ]; then rm refuse_once; exit 1; fi
case $3 in
    power) echo "$4" > power ;;
    shutdown) [ -e ignore_shutdown ] || echo 0 > power ;;
esac
[ ! -e complain ]
"""
# An RMCP request for the channel's authentication capabilities, which a BMC answers without a login.
HELLO = bytes.fromhex("0600ff07 000000000000000000 09 2018c8 8100380e04 35")


@dataclass
class Bmc:
    folder: Path
    host: str
    port: int

    @property
    def address(self):
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def powered(self):
        return (self.folder / "power").read_text().strip() == "1"

    @powered.setter
    def powered(self, on):
        (self.folder / "power").write_text(f"{on:d}\n")

    @property
    def commands(self):
        """What reached the chassis: `power 1`, `power 0` (a hard cut) or `shutdown 1`."""
        return (self.folder / "commands").read_text().splitlines()

    def misbehave(self, how):
        """`ignore_shutdown`, `refuse_once`, or `complain`: obey, but answer with an error."""
        (self.folder / how).touch()


def udp_socket(host):
    return socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)


def _start(folder, host, powered, password):
    with udp_socket(host) as placeholder:
        placeholder.bind((host, 0))
        bmc = Bmc(folder, host, placeholder.getsockname()[1])
    folder.mkdir(parents=True, exist_ok=True)
    settings = LAN_CONF.format(host=host, port=bmc.port, folder=folder, username=USERNAME, password=password)
    for name, text in {"lan.conf": settings, "sim.emu": COMMANDS, "chassis": CHASSIS, "commands": ""}.items():
        (folder / name).write_text(text)
    bmc.powered = powered
    argv = ["ipmi_sim", "-n", "-p", "-c", "lan.conf", "-f", "sim.emu", "-s", "."]
    with (folder / "log").open("w") as log:
        return bmc, subprocess.Popen(argv, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def _await_answer(bmc, process):
    deadline = time.monotonic() + 30
    while process.poll() is None and time.monotonic() < deadline:
        # The probe must not be given the port that the simulator is about to bind.
        with udp_socket(bmc.host) as probe, contextlib.suppress(TimeoutError):
            probe.bind((bmc.host, 0))
            if probe.getsockname()[1] != bmc.port:
                probe.settimeout(0.02)
                probe.sendto(HELLO, (bmc.host, bmc.port))
                probe.recv(100)
                return
    raise RuntimeError(f"ipmi_sim did not start: {(bmc.folder / 'log').read_text()}")


@contextlib.contextmanager
def simulated_bmcs(folder, count, *, powered=False, host="127.0.0.1", password=PASSWORD):
    """Run `count` BMCs on free ports, and yield them once all answer."""
    with contextlib.ExitStack() as stack:
        bmcs = []
        for number in range(count):
            bmc, process = _start(Path(folder, f"bmc{number}"), host, powered, password)
            stack.callback(process.wait)
            stack.callback(process.kill)
            _await_answer(bmc, process)
            bmcs.append(bmc)
        yield bmcs
