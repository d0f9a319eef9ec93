"""The guest's hardware: QEMU, switched over QMP. As a program, `machine.py on|status FOLDER` is a power command."""

import json
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

WAKING_MAC = "52:54:00:c1:0e:01"  # an RTL8139, whose driver can arm Wake-on-LAN
DEAF_MAC = "52:54:00:c1:0e:02"  # a virtio card, whose driver has none
STUCK_MAC = "52:54:00:c1:0e:03"  # an e1000, whose driver offers it and then cannot arm it
# These have no part in sleeping, and each costs seconds under emulation; user@ does so at every login.
IDLE_UNITS = ["user@.service", "getty.target", "timers.target", "dev-hugepages.mount", "dev-mqueue.mount"]
IDLE_UNITS += ["sys-kernel-debug.mount", "sys-kernel-tracing.mount", "modprobe@.service", "e2scrub_reap.service"]
KERNEL_ARGUMENTS = ["root=/dev/vda", "rw", "resume=/dev/vdb", "console=ttyS0", "quiet", "mitigations=off"]
KERNEL_ARGUMENTS += ["cryptomgr.notests", "systemd.default_timeout_start_sec=600"]
KERNEL_ARGUMENTS += [f"systemd.mask={unit}" for unit in IDLE_UNITS]
PATIENCE_S = 600
# QEMU outlives the power command that starts it, so this is what ends it after a run that was killed.
LONGEST_RUN = "1h"


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {PATIENCE_S} s for {what}"
        time.sleep(0.2)
    return found


class Machine:
    """All of its state is in the folder, so any process can switch it."""

    def __init__(self, folder):
        self.folder = folder

    @classmethod
    def assemble(cls, folder, image, ssh_port):
        overlay = ["qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", image / "disk", folder / "disk"]
        subprocess.run(overlay, check=True)
        with (folder / "swap").open("wb") as swap:
            swap.truncate(1 << 30)
        (folder / "swap").chmod(0o600)
        subprocess.run(["/sbin/mkswap", "--quiet", folder / "swap"], check=True)
        argv = [
            *("qemu-system-x86_64", "-accel", "tcg", "-smp", "1", "-m", "512", "-nodefaults", "-display", "none"),
            *("-kernel", f"{image}/kernel", "-initrd", f"{image}/initrd"),
            *("-append", " ".join(KERNEL_ARGUMENTS)),
            *("-drive", "file=disk,if=virtio,format=qcow2,cache=unsafe"),
            *("-drive", "file=swap,if=virtio,format=raw,cache=unsafe"),
            *("-netdev", f"user,id=lan,restrict=on,hostfwd=tcp:127.0.0.1:{ssh_port}-10.0.2.15:22"),
            *("-device", f"rtl8139,netdev=lan,mac={WAKING_MAC},romfile="),
            *("-netdev", "user,id=spare,restrict=on"),
            *("-device", f"virtio-net-pci,netdev=spare,mac={DEAF_MAC},romfile="),
            *("-netdev", "user,id=stuck,restrict=on"),
            *("-device", f"e1000,netdev=stuck,mac={STUCK_MAC},romfile="),
            *("-chardev", "file,id=console,path=console.log,append=on", "-serial", "chardev:console"),
            *("-qmp", "unix:qmp,server=on,wait=off"),
        ]
        (folder / "argv.json").write_text(json.dumps(argv))
        return cls(folder)

    def status(self):
        """QEMU's own word, such as running or suspended, or off when there is no QEMU."""
        try:
            return self._ask("query-status")["status"]
        except (FileNotFoundError, ConnectionError):
            return "off"

    def switch_on(self):
        status = self.status()
        if status == "suspended":
            self._ask("system_wakeup")
        elif status == "off":
            argv = ["nice", "-n", "10", "timeout", LONGEST_RUN, *json.loads((self.folder / "argv.json").read_text())]
            with (self.folder / "console.log").open("a") as log:
                subprocess.run(
                    ["setsid", "--fork", *argv],
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    check=True,
                )
        wait_for(lambda: self.status() == "running", "QEMU to run")

    def cut_power(self):
        if self.status() != "off":
            with suppress(ConnectionError):
                self._ask("quit")
        wait_for(lambda: self.status() == "off", "QEMU to end")

    def press_key(self):
        self._ask("send-key", keys=[{"type": "qcode", "data": "shift"}])

    def _ask(self, command, **arguments):
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(PATIENCE_S)
            link.connect(str(self.folder / "qmp"))
            with link.makefile("rb") as lines:
                for request in ({"execute": "qmp_capabilities"}, {"execute": command, "arguments": arguments}):
                    link.sendall(json.dumps(request).encode())
                    replies = (each for each in map(json.loads, lines) if each.keys() & {"return", "error"})
                    if (reply := next(replies, None)) is None:
                        raise ConnectionError("QEMU has ended")
                    assert "return" in reply, reply
        return reply["return"]


if __name__ == "__main__":
    machine = Machine(Path(sys.argv[2]))
    if sys.argv[1] == "on":
        machine.switch_on()
    sys.exit(0 if machine.status() == "running" else 1)
