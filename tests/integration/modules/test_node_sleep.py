"""node_sleep runs here only inside a cage, where no mistake of its own can reach the machine.

The cage is a set of private namespaces. /sys, /run and systemd's configuration are fakes, any real power program
is covered by a fake, and PATH holds only fakes. With its own PID namespace, even reboot(2) would end only the cage.
"""

import os
import shutil
import socket

import pytest

from tests.integration.modules.harness import run_module, run_task
from tests.support import SEARCH_PATH, need_programs, need_root

MAC = "52:54:00:ab:cd:ef"
OTHER_MAC = "52:54:00:00:00:01"
REAL_PROGRAMS = ["systemctl", "poweroff", "shutdown", "reboot", "halt", "busctl", "ethtool"]

CAGE = """
set -e
cd {root}
mount --bind sys /sys
mount --bind run /run
[ ! -d /etc/systemd/system ] || mount -t tmpfs none /etc/systemd/system
mount --bind swaps /proc/swaps
mount --bind meminfo /proc/meminfo
for program in {real}; do mount --bind trap "$program"; done
"$@" || true
# Leaving would kill whatever the module detached.
{after}
while set -- /proc/[0-9]*; [ $# -gt 1 ]; do sleep 0.05; done
"""
ETHTOOL = """#!/bin/sh
cd {root}/sys/class/net
case $1 in
    -P) read -r mac < $2/permanent; echo "Permanent address: $mac" ;;
    -s) echo "ethtool $*" >> {root}/ran; [ -e $2/stuck ] || echo $4 > $2/wol ;;
    *) read -r can < $1/supports; read -r wol < $1/wol
       printf 'Settings for %s:\\n\\tSupports Wake-on: %s\\n\\tWake-on: %s\\n' $1 $can $wol ;;
esac
"""


class Node:
    def __init__(self, root):
        self.root = root
        self.write("sys/power/state", "freeze mem disk")
        self.write("sys/power/disk", "[platform] shutdown")
        self.write("sys/power/resume", "8:2")
        self.write("swaps", "Filename Type Size Used Priority\n/dev/sda2 partition 8000000 0 -2")
        self.write("meminfo", "Active(anon):  1048576 kB\nInactive(anon):  1048576 kB")
        self.write("trap", f'#!/bin/sh\necho "REAL $0" >> {root}/ran')
        self.write("bin/ethtool", ETHTOOL.format(root=root))
        for name in ("systemctl", "poweroff"):
            self.write(f"bin/{name}", f"#!/bin/sh\necho {name} $* >> {root}/ran")
        (root / "run/systemd/system").mkdir(parents=True)
        (root / "ran").touch()
        self.card("eth0")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
        path.chmod(0o755)

    def card(self, name, **changes):
        files = {"address": MAC, "permanent": MAC, "supports": "pumbgs", "wol": "d", "operstate": "up", "device": ""}
        for file, text in {**files, **changes}.items():
            self.write(f"sys/class/net/{name}/{file}", text)

    def cage(self, after=""):
        real = {os.path.realpath(path) for name in REAL_PROGRAMS if (path := shutil.which(name, path=SEARCH_PATH))}
        script = CAGE.format(root=self.root, real=" ".join(real), after=after)
        return ["unshare", "--mount", "--net", "--pid", "--kill-child", "--mount-proc", "/bin/sh", "-c", script, "cage"]

    def sleep(self, *, check=False, inside=(), **args):
        prefix = [*self.cage(), *inside, "env", f"PATH={self.root}/bin"]
        return run_module("node_sleep", {"delay": 0, **args}, check=check, prefix=prefix)

    @property
    def ran(self):
        return (self.root / "ran").read_text().splitlines()

    def assert_refuses(self, cause, **args):
        result = self.sleep(**args)
        assert cause in result["msg"]
        assert (result["failed"], result["sent"], self.ran) == (True, False, [])


@pytest.fixture
def node(tmp_path):
    need_root()
    need_programs("unshare", "mount")
    return Node(tmp_path)


@pytest.mark.parametrize("method", ["poweroff", "suspend", "hibernate"])
def test_able_node_sleeps_through_systemctl(node, method):
    assert node.sleep(method=method)["sent"]
    assert node.ran == [f"systemctl {method}"]


def test_machine_with_another_name_than_the_one_meant_is_refused(node):
    node.assert_refuses("not some-other-node", hostnames=["some-other-node"])
    assert node.sleep(hostnames=["alias", f"{socket.gethostname().upper()}.example.org"])["sent"]


def test_without_systemd_only_poweroff_works(node):
    (node.root / "bin/systemctl").unlink()
    node.assert_refuses("needs systemctl", method="suspend")
    assert node.sleep()["sent"]
    assert node.ran == ["poweroff"]


def test_program_outside_path_is_never_used(node):
    shutil.rmtree(node.root / "bin")
    node.assert_refuses("neither systemctl nor poweroff")


def test_ordinary_user_is_told_to_become_root(node):
    node.assert_refuses("needs root", inside=["unshare", "--user"])


@pytest.mark.parametrize(
    ("method", "file", "text", "cause"),
    [
        ("suspend", "sys/power/state", "freeze disk", "lacks mem"),
        ("hibernate", "sys/power/state", "freeze mem", "hibernation disabled"),
        ("hibernate", "sys/power/disk", "[disabled]", "hibernation disabled"),
        ("hibernate", "sys/power/resume", "0:0", "no resume device"),
        ("hibernate", "swaps", "Filename\n/dev/sda2 partition 8000000 7000000 -2", "needs 2048 MB of swap"),
        ("hibernate", "swaps", "Filename\n/dev/zram0 partition 8000000 0 100", "0 MB is free"),
        ("poweroff", "bin/busctl", "#!/bin/sh\necho 's \"shutdown:idle\"'", "blocking shutdown"),
        ("suspend", "sys/class/net/eth0/supports", "pumb", "cannot wake on a magic packet"),
        ("suspend", "sys/class/net/eth0/operstate", "down", "no link"),
    ],
)
def test_node_that_could_not_sleep_or_wake_is_left_untouched(node, method, file, text, cause):
    node.write(file, text)
    node.assert_refuses(cause, method=method, wake="wol", mac=MAC)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ({"wake": "wol"}, "set mac"),
        ({"wake": "wol", "mac": OTHER_MAC}, f"found: eth0 {MAC}"),
        ({"wake": "bmc", "method": "suspend"}, "may not wake"),
    ],
)
def test_way_of_waking_that_cannot_work_is_refused(node, args, cause):
    node.assert_refuses(cause, **args)


@pytest.mark.parametrize("unit", ["sleep.target", "systemd-suspend.service"])
def test_masked_unit_is_refused(node, unit):
    (node.root / "run/systemd/system" / unit).symlink_to(os.devnull)
    node.assert_refuses(f"{unit} is masked", method="suspend")


@pytest.mark.parametrize(("method", "other"), [("suspend", "hibernate"), ("hibernate", "suspend")])
@pytest.mark.parametrize("answer", ["na", "no"])
def test_only_the_method_that_logind_rules_out_is_refused(node, method, other, answer):
    node.write("bin/busctl", f"#!/bin/sh\n[ $5 = Can{method.title()} ] && echo 's \"{answer}\"' || echo 's \"yes\"'")
    node.assert_refuses(f"systemd will not {method}", method=method)
    assert node.sleep(method=other)["sent"]


def test_inhibitor_of_something_else_does_not_block(node):
    node.write("bin/busctl", "#!/bin/sh\necho 's \"shutdown:handle-suspend-key\"'")
    assert node.sleep(method="suspend")["sent"]


@pytest.mark.parametrize(("setting", "arming"), [("d", ["g"]), ("s", ["sg"]), ("g", [])])
def test_card_is_armed_only_if_needed_and_keeps_its_other_settings(node, setting, arming):
    node.card("eth0", wol=setting)
    node.sleep(wake="wol", mac=MAC.upper().replace(":", "-"))
    assert node.ran == [*(f"ethtool -s eth0 wol {letters}" for letters in arming), "systemctl poweroff"]


def test_card_that_will_not_arm_keeps_the_node_awake(node):
    node.card("eth0", stuck="")
    result = node.sleep(wake="wol", mac=MAC)
    assert (result["failed"], result["sent"], node.ran) == (True, False, ["ethtool -s eth0 wol g"])


@pytest.mark.parametrize("place", ["address", "permanent", "bonding_slave/perm_hwaddr"])
def test_card_inside_a_bond_is_found_by_any_of_its_addresses(node, place):
    node.card("bond0", supports="d")
    node.card("eth0", **{"address": OTHER_MAC, "permanent": OTHER_MAC, place: MAC})
    node.sleep(wake="wol", mac=MAC)
    assert node.ran == ["ethtool -s eth0 wol g", "systemctl poweroff"]


def test_check_mode_runs_the_checks_and_changes_nothing(node):
    result = node.sleep(check=True, method="suspend", wake="wol", mac=MAC)
    assert (result["msg"], result["sent"]) == ("would arm Wake-on-LAN on eth0; ready to suspend", False)
    node.assert_refuses("no interface has", check=True, wake="wol", mac=OTHER_MAC)


def test_playbook_ends_while_the_command_is_still_to_finish(node):
    # The fake goes on only once Ansible has exited, so a module that waited for it would never return.
    fake = f"until [ -e {node.root}/returned ]; do /bin/sleep 0.05; done; echo systemctl $* >> {node.root}/ran"
    node.write("bin/systemctl", f"#!/bin/sh\n{fake}")
    task = f"clues.energy.node_sleep: {{method: suspend, delay: 0.5}}\nenvironment: {{PATH: {node.root}/bin}}"
    result, _ = run_task(node.root, task, prefix=node.cage(after="touch returned"))
    assert (result["changed"], result["sent"], node.ran) == (True, True, ["systemctl suspend"])
