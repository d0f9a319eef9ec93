"""Starting a node's BMC: OpenIPMI's simulator, or sushy-tools' Redfish emulator."""

import shlex
import subprocess
import sys

from .mounts import stand_in_script
from .spec import BMC_PASSWORD, BMC_USERNAME, CHECKOUT

PORTS = {"ipmi": ("udp", 623), "redfish": ("tcp", 443)}

LAN_CONF = """\
name "{host.name}"
set_working_mc 0x20
startlan 1
  addr {host.bmc_address} 623
  priv_limit admin
  allowed_auths_callback md5
  allowed_auths_user md5
  allowed_auths_operator md5
  allowed_auths_admin md5
  guid {host.number:032x}
endlan
chassis_control "{chassis}"
user 1 false "" "" user 1 md5
user 2 true "{username}" "{password}" admin 32 md5
"""

# One controller at the usual address, which has a chassis among its devices.
EMULATOR_COMMANDS = """\
mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 1 1 0 0x9f 0 0
sel_enable 0x20 100 0x0a
mc_enable 0x20
"""


def write_certificate(layout, hosts):
    if names := ",".join(f"IP:{host.bmc_address}" for host in hosts.values() if host.spec.power == "redfish"):
        argv = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        argv += ["-subj", "/CN=lab BMC", "-addext", f"subjectAltName={names}"]
        argv += ["-keyout", layout.bmc_key, "-out", layout.bmc_certificate]
        subprocess.run(argv, check=True, capture_output=True)


def start_bmc(layout, host):
    folder = layout.spool / f"{host.name}.bmc"
    folder.mkdir()
    if host.spec.power == "ipmi":
        argv = _prepare_ipmi_sim(layout, host, folder)
    else:
        argv = [sys.executable, "-m", f"{__package__}.redfish", layout.top, folder, host.name, host.bmc_address]
    with (layout.logs / f"{host.name}.bmc.log").open("a") as log:
        return subprocess.Popen(argv, cwd=CHECKOUT, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def _prepare_ipmi_sim(layout, host, folder):
    chassis = folder / "chassis"
    shebang, run_stand_in = stand_in_script(layout, "chassis").splitlines()
    power_file = shlex.quote(str(layout.power_file(host.name)))
    # Power is read far more often than it is set, so that is answered without starting Python.
    read_power = f'if [ "$*" = "get power" ]; then read -r on <{power_file}; echo "power:$on"; exit; fi'
    chassis.write_text(f'{shebang}\n{read_power}\nset -- {shlex.quote(host.name)} "$@"\n{run_stand_in}\n')
    chassis.chmod(0o755)
    lan, commands = folder / "lan.conf", folder / "commands"
    lan.write_text(LAN_CONF.format(host=host, chassis=chassis, username=BMC_USERNAME, password=BMC_PASSWORD))
    commands.write_text(EMULATOR_COMMANDS)
    return ["ipmi_sim", "--nostdio", "--config-file", lan, "--command-file", commands, "--state-dir", folder]
