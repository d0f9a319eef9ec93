"""The guest's operating system, reached only over SSH, and only if it shows the host key of our image."""

import json
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.guest.machine import PATIENCE_S, wait_for

NAME = "clues-sleep-guest"
OWN_LOGIN = "-oControlPath=none"


class Guest:
    def __init__(self, machine, image, port):
        self.machine, self._port = machine, port
        settings = [
            f"HostKeyAlias={NAME}",
            f"UserKnownHostsFile={image}/known_hosts",
            "GlobalKnownHostsFile=/dev/null",
            "StrictHostKeyChecking=yes",
            f"IdentityFile={image}/key",
            "IdentitiesOnly=yes",
            "BatchMode=yes",
        ]
        self._options = ["-F", "/dev/null", *(f"-o{each}" for each in settings)]

    def ssh(self, command, *options, user="root"):
        """Commands share a connection, which ends with QEMU, unless ``options`` has OWN_LOGIN."""
        shared = ["-oControlMaster=auto", "-oControlPersist=1h", f"-oControlPath={self.machine.folder}/%r.ssh"]
        login = [*self._options, *options, *shared, "-oConnectTimeout=60", f"-p{self._port}", f"{user}@127.0.0.1"]
        return ["ssh", *login, f'[ "$(hostname)" = {NAME} ] || exit; {command}']

    def run(self, command, stdin=""):
        done = subprocess.run(self.ssh(command), input=stdin, capture_output=True, text=True, timeout=PATIENCE_S)
        assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def succeeds(self, command, *options):
        done = subprocess.run(self.ssh(command, *options), input=b"", capture_output=True, timeout=PATIENCE_S)
        return done.returncode == 0

    def wait_for_login(self):
        wait_for(lambda: self.succeeds("true", OWN_LOGIN, "-oConnectTimeout=20"), "a login")

    def wait_until_settled(self):
        """logind turns a request down until the last boot or sleep is quite over."""
        wait_for(lambda: self.succeeds('jobs=$(systemctl list-jobs --no-legend) && [ -z "$jobs" ]'), "systemd's jobs")

    def assert_is_the_guest(self):
        assert self.run("hostname; cat /sys/class/dmi/id/sys_vendor").split() == [NAME, "QEMU"]

    def versions(self):
        qemu = subprocess.check_output(["qemu-system-x86_64", "--version"], text=True).splitlines()[0]
        return "; ".join([*self.run("uname -srv; systemctl --version | head -n 1").splitlines(), qemu])

    def boot_id(self):
        return self.run("cat /proc/sys/kernel/random/boot_id")

    def interface(self, mac):
        return Path(self.run(f"grep -l {mac} /sys/class/net/*/address")).parent.name

    @contextmanager
    def changed(self, change, undo):
        self.run(change)
        try:
            yield
        finally:
            self.run(undo)

    def inventory(self, **settings):
        variables = {
            "ansible_connection": "ssh",
            "ansible_host": "127.0.0.1",
            "ansible_port": self._port,
            "ansible_user": "clues",
            "ansible_ssh_common_args": shlex.join(self._options),
            "ansible_ssh_timeout": 60,
            "ansible_python_interpreter": "/usr/bin/python3",
        }
        path = self.machine.folder / "inventory.json"
        path.write_text(json.dumps({"clues_nodes": {"hosts": {NAME: variables | settings}}}))
        return path

    def node_sleep(self, *, check=False, **arguments):
        self.assert_is_the_guest()
        options = ["--become", f"--inventory={self.inventory()}", *(["--check"] if check else [])]
        return ansible(NAME, "clues.energy.node_sleep", {"hostnames": [NAME], **arguments}, *options)

    def assert_refuses(self, cause, **arguments):
        result = self.node_sleep(**arguments)
        assert cause in result["msg"]
        assert (result["failed"], result["sent"], self.machine.status()) == (True, False, "running")

    def ping(self):
        return ansible(NAME, "ansible.builtin.ping", {"data": "pong"}, f"--inventory={self.inventory()}")


def ansible(host, module, arguments, *options):
    argv = [Path(sys.executable).with_name("ansible"), host, "-m", module, "-a", json.dumps(arguments), *options]
    done = subprocess.run(argv, input="", capture_output=True, text=True, timeout=PATIENCE_S)
    _, found, result = done.stdout.rpartition(" => {")
    assert found, done.stdout + done.stderr
    return {**json.loads("{" + result), "failed": done.returncode != 0}
