"""Real libvirt with its test driver, and OpenNebula's double with VMs that can be switched."""

import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.contract.cluster import Cluster, Refused
from tests.contract.doubles.opennebula import Double, tags, vm_xml
from tests.support import SEARCH_PATH, eventually, need_programs

DOMAIN = "<domain type='test'><name>{}</name><memory>1024</memory><os><type>hvm</type></os></domain>"


class Libvirt:
    def __init__(self, folder):
        self.folder, self.uri = folder, f"test+unix:///default?socket={folder}/libvirt-sock"

    def virsh(self, *words):
        return subprocess.check_output(["virsh", "-q", "-c", self.uri, *words], text=True, timeout=30)

    def add(self, name, *, transient=False):
        (self.folder / "domain.xml").write_text(DOMAIN.format(name))
        path = self.folder / "domain.xml"
        self.virsh(f"create {path}" if transient else f"define {path}; start {name}")

    def running(self):
        return set(self.virsh("list", "--name").split()) - {"test"}


@contextmanager
def private_libvirt():
    """The daemon is not root and loads no real driver, so it can touch nothing of this machine's."""
    need_programs("libvirtd", "virsh")
    with ExitStack() as stack:
        # pytest's own folders are too deep for a socket, and closed to other users.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="clues-libvirt-")))
        (folder / "conf").write_text(f'unix_sock_dir = "{folder}"\nauth_unix_rw = "none"\n')
        account = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        environment = dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "LIBVIRT_DRIVER_DIR"), str(folder))
        environment |= {f"DBUS_{bus}_BUS_ADDRESS": f"unix:path={folder}/none" for bus in ("SYSTEM", "SESSION")}

        def start(*argv, **options):
            process = stack.enter_context(subprocess.Popen(argv, **options))
            stack.callback(process.kill)
            return process

        program = shutil.which("libvirtd", path=SEARCH_PATH)
        daemon = start(program, "-f", folder / "conf", "-p", folder / "pid", env=environment, cwd=folder, **account)
        eventually(lambda: (folder / "libvirt-sock").exists() or daemon.poll() is not None)
        assert daemon.poll() is None, "libvirtd did not start"
        libvirt = Libvirt(folder)
        # The test driver forgets everything when its last connection closes.
        holder = start("virsh", "-q", "-c", libvirt.uri, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        holder.stdin.write(b"domstate test\n")
        assert any(b"running" in line for line in holder.stdout)
        yield libvirt


class Cloud(Double):
    """`vms` has each ID's name, STATE and LCM_STATE."""

    def __init__(self, **vms):
        super().__init__(Cluster.of())
        self.vms = {number: (name, *states) for number, (name, states) in enumerate(vms.items())}
        self.actions, self.heeds_shutdown = [], True

    def one_vm_info(self, number):
        if number not in self.vms:
            raise Refused(f"Error getting virtual machine [{number}].")
        name, *states = self.vms[number]
        return self.listing(vm_xml(number, *states, name=name))

    def one_vmpool_info(self, whose, *_):
        assert whose == -3
        return tags(VM_POOL="".join(self.one_vm_info(number).decode() for number in self.vms))

    def one_vm_action(self, action, number):
        self.actions.append((action, number))
        after = {"resume": (3, 3), "poweroff": (8, 0) if self.heeds_shutdown else (3, 18), "undeploy": (9, 0)}
        self.vms[number] = (self.vms[number][0], *(after | {"poweroff-hard": (8, 0)})[action])
        return number
