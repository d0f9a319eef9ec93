"""The rig behaves like a cluster, and cannot harm the machine that it runs on."""

import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.lab.rig import LabError, NodeSpec
from tests.lab.rig.spec import BMC_PASSWORD, BMC_USERNAME, CHECKOUT

SEND_PACKET = """
import socket, sys
line = socket.socket(type=socket.SOCK_DGRAM)
line.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
line.sendto(bytes.fromhex(sys.argv[2]), (sys.argv[1], 9))
"""

REDFISH_RESET = """
import sys, requests
url, certificate, username, password, reset_type = sys.argv[1:]
options = {"auth": (username, password), "verify": certificate}
systems = requests.get(f"{url}/redfish/v1/Systems", **options)
systems.raise_for_status()
system = url + systems.json()["Members"][0]["@odata.id"]
requests.post(f"{system}/Actions/ComputerSystem.Reset", json={"ResetType": reset_type}, **options).raise_for_status()
print(requests.get(system, **options).json()["PowerState"])
"""


def ipmi_power(lab, name, verb, **options):
    login = ["-I", "lanplus", "-C", "3", "-H", lab.hosts[name].bmc_address, "-U", BMC_USERNAME, "-P", BMC_PASSWORD]
    return lab.run("ipmitool", *login, "power", verb, **options).stdout


def redfish_reset(lab, name, reset_type, password=BMC_PASSWORD):
    login = [f"https://{lab.hosts[name].bmc_address}", lab.layout.bmc_certificate, BMC_USERNAME, password]
    return lab.run(sys.executable, "-c", REDFISH_RESET, *login, reset_type).stdout.strip()


def magic_packet(lab, name, address="255.255.255.255", repeats=16, password=""):
    payload = "ff" * 6 + lab.hosts[name].mac * repeats + password
    return sys.executable, "-c", SEND_PACKET, address, payload.replace(":", "")


def kinds(lab, name):
    """What has happened to a node since the lab first started it."""
    return [event.kind for event in lab.events(name)][2:]


def wait_until_off(lab, name):
    lab.wait_for(lambda: not lab.is_on(name), f"{name} to stop")


def wait_for_ssh(lab, name):
    lab.wait_for(lambda: lab.ssh(name, "true", check=False).returncode == 0, f"sshd on {name}")


def test_job_of_an_ordinary_user_runs_on_the_node_that_fits(start_lab):
    lab = start_lab()
    job = lab.sbatch("--gres=gpu:a100:2", "--licenses=cad", "--output=out", "--wrap=echo $(id -un)@$(srun hostname)")
    lab.wait_for(lambda: lab.job_state(job) == "COMPLETED", "the job")
    assert (lab.dir / "out").read_text() == "alice@n6\n"


def test_no_host_can_reach_the_machines_power_controls_or_network(start_lab):
    lab = start_lab([NodeSpec("n1")])
    # Only looks: were the rig broken, running these commands would stop the machine.
    look = """
        stat --file-system --format=%T /sys/power
        for file in /usr/local/sbin/* /usr/local/bin/* /usr/sbin/* /usr/bin/* /sbin/* /bin/*; do
            case ${file##*/} in systemctl|poweroff|shutdown|reboot|halt)
                grep -q rig/commands.py $file && echo stand-in || echo $file
            esac
        done
        ls /sys/class/net
    """
    assert set(lab.run("sh", "-c", look).stdout.split()) == {"tmpfs", "stand-in", "lo", "br0", "port1"}
    assert set(lab.ssh("n1", "sudo", "sh", "-c", look).stdout.split()) == {"tmpfs", "stand-in", "lo", "eth0"}
    assert lab.run("ip", "route", "show", "default").stdout == ""


def test_service_account_runs_ansible_and_on_the_head_may_sudo_only_slurm(start_lab):
    lab = start_lab([NodeSpec("n1")])
    whoami = ["ansible", "-i", lab.inventory(), "clues_nodes", "--become", "-a", "id -un"]
    assert lab.run(*whoami, user="clues").stdout.splitlines()[-1] == "root"
    lab.run("sudo", "-n", "scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=a test", user="clues")
    assert (lab.node_state("n1"), lab.node_reason("n1")) == ("IDLE+DRAIN", "a test")
    assert lab.run("sudo", "-n", "true", user="clues", check=False).returncode == 1


def test_ipmi_tells_a_shutdown_from_a_cut_and_the_log_shows_the_job_that_was_hit(start_lab):
    lab = start_lab([NodeSpec("n1")], slurm_conf={"ReturnToService": 2})
    ipmi_power(lab, "n1", "soft")
    wait_until_off(lab, "n1")
    assert "is off" in ipmi_power(lab, "n1", "status")
    ipmi_power(lab, "n1", "on")
    wait_for_ssh(lab, "n1")
    lab.sbatch("--wrap=touch started; sleep 100")
    lab.wait_for((lab.dir / "started").exists, "the job")
    ipmi_power(lab, "n1", "off")
    stops = [(event.kind, event.cause, event.job_alive) for event in lab.events("n1") if event.is_stop]
    assert stops == [("shutdown", "ipmi", False), ("cut", "ipmi", True)]


def test_redfish_switches_its_node_at_once_given_the_password(start_lab):
    lab = start_lab([NodeSpec("n1", power="redfish")])
    with pytest.raises(LabError, match="401"):
        redfish_reset(lab, "n1", "ForceOff", password="wrong")
    assert redfish_reset(lab, "n1", "ForceOff") == "Off"
    assert redfish_reset(lab, "n1", "On") == "On"
    wait_for_ssh(lab, "n1")
    redfish_reset(lab, "n1", "GracefulShutdown")
    wait_until_off(lab, "n1")
    assert kinds(lab, "n1") == ["cut", "on", "boot", "shutdown"]


def test_suspended_node_keeps_its_processes_and_wakes_only_for_its_own_magic_packet(start_lab):
    password = "01:02:03:04:05:06"
    lab = start_lab([NodeSpec("n1", power="wol", wol_password=password, wake_on="d"), NodeSpec("n2", power="wol")])
    lab.ssh("n1", "sudo", "ethtool", "-s", "eth0", "wol", "g")
    ticks = lab.dir / "ticks"
    lab.ssh("n1", "sh", "-c", f"while sleep 0.05; do echo >>{ticks}; done >/dev/null 2>&1 &")
    # Only once ssh has returned, which it never would from a frozen node.
    when_told = f"until [ -e {lab.dir}/go ]; do sleep 0.05; done; sudo systemctl suspend"
    lab.ssh("n1", "sh", "-c", f"({when_told}) >/dev/null 2>&1 &")
    lab.wait_for(ticks.exists, "the loop to begin")
    (lab.dir / "go").touch()
    wait_until_off(lab, "n1")
    before = ticks.read_text()

    lab.run(*magic_packet(lab, "n1"))
    lab.run(*magic_packet(lab, "n1", repeats=15, password=password))
    lab.run(*magic_packet(lab, "n2", password=password))
    time.sleep(0.3)
    assert not lab.is_on("n1")
    assert ticks.read_text() == before

    lab.run(*magic_packet(lab, "n1", password=password))
    lab.wait_for(lambda: ticks.read_text() != before, "the loop to carry on")
    assert kinds(lab, "n1") == ["suspend", "on", "resume"]


def test_node_behind_the_relay_hears_only_the_relays_broadcasts(start_lab):
    lab = start_lab([NodeSpec("n1", power="wol", behind_relay=True)])
    lab.ssh("n1", "sudo", "poweroff", check=False)
    wait_until_off(lab, "n1")
    lab.run(*magic_packet(lab, "n1"))
    lab.run(*magic_packet(lab, "n1", address=str(lab.hosts["n1"].subnet.broadcast_address)))
    time.sleep(0.3)
    assert not lab.is_on("n1")
    lab.ssh("relay", *magic_packet(lab, "n1"))
    wait_for_ssh(lab, "n1")


def test_faults_can_be_switched_on_and_off(start_lab):
    lab = start_lab([NodeSpec("n1")])
    lab.set_faults("n1", bmc_dead=True)
    with pytest.raises(LabError, match="took over"):
        ipmi_power(lab, "n1", "status", timeout=0.5)
    lab.set_faults("n1", bmc_dead=False, ignores_shutdown=True, boots=False)
    for verb in ("soft", "off", "on"):
        ipmi_power(lab, "n1", verb)
    assert lab.is_on("n1")
    assert kinds(lab, "n1") == ["ignored", "cut", "on"]

    lab.set_faults("n1", boots=True, boot_seconds=1)
    lab.power_off("n1")
    lab.power_on("n1")
    lab.wait_for(lambda: kinds(lab, "n1")[-1] == "boot", "the slow boot")
    on, boot = lab.events("n1")[-2:]
    assert boot.time - on.time > 0.9


def test_signals_reach_a_started_command_and_closing_ends_the_rest(start_lab):
    lab = start_lab([NodeSpec("n1")])
    signalled, forgotten = (lab.popen("sh", "-c", "trap 'exit 7' TERM; echo; sleep 100 & wait") for _ in range(2))
    signalled.stdout.readline()
    signalled.terminate()
    assert signalled.wait(60) == 7
    lab.close()
    assert forgotten.returncode == -signal.SIGKILL
    assert not lab.layout.top.exists()


def test_nothing_outlives_an_owner_that_is_killed(start_lab):
    start_lab([NodeSpec("n1")])  # skips where labs cannot run, and shows that two can at once
    script = """if True:
        from tests.lab.rig import Lab, NodeSpec
        with Lab([NodeSpec("n1")]) as lab:
            print(lab.layout.top, lab.head_pid, flush=True)
            input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=CHECKOUT, **pipes) as owner:
        top, head_pid = owner.stdout.readline().split()
        head = os.pidfd_open(int(head_pid))
        owner.kill()
    # The first process of a PID namespace ends only after all the others have.
    ended, _, _ = select.select([head], [], [], 30)
    os.close(head)
    assert ended
    assert not Path(top).exists()
