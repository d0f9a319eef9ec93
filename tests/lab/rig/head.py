"""PID 1 of a lab. It builds the hosts, switches them on request, and takes them all with it when it ends."""

import asyncio
import json
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from . import bmc, kernel, mounts, network, sge
from .node import Node
from .spec import Event, LabError, Layout

START_TIMEOUT_SECONDS = 60


class Head:
    def __init__(self, layout, hosts):
        self.layout = layout
        self.nodes = {name: Node(host, layout, self.record) for name, host in hosts.items()}
        self.bmcs = {name: bmc.start_bmc(layout, host) for name, host in hosts.items() if host.spec.power in bmc.PORTS}

    def record(self, node, kind, cause, job_alive=False):
        with self.layout.events.open("a") as log:
            log.write(json.dumps(asdict(Event(time.time(), node, kind, cause, job_alive))) + "\n")

    async def start(self):
        layout = self.layout
        self._server = await asyncio.start_unix_server(self._answer, layout.control_socket, backlog=1024)
        layout.control_socket.chmod(0o600)
        managers = {manager for node in self.nodes.values() for manager in node.host.managers}
        master = None  # other managers are started by their tests
        if "sge" in managers:
            sge.create_cell(layout)
            master = self._daemon("sge_qmaster", env=os.environ | sge.FOREGROUND)
            await _until(lambda: _listening("tcp", "0.0.0.0", sge.QMASTER_PORT), master, "sge_qmaster")
            sge.configure(layout)
        if "slurm" in managers:
            master = await self._start_slurm()
        for node in self.nodes.values():
            if node.host.spec.starts_on:
                node.power_on("lab")
        for name, process in self.bmcs.items():
            host = self.nodes[name].host
            protocol, port = bmc.PORTS[host.spec.power]
            await _until(lambda a=(protocol, host.bmc_address, port): _listening(*a), process, f"the BMC of {name}")
        for node in self.nodes.values():
            if node.host.spec.starts_on:
                await _until(lambda node=node: _accepts_ssh(node.host), master, f"sshd on {node.host.name}")

    async def _start_slurm(self):
        layout = self.layout
        files = {"socket": layout.munge_socket, "key-file": layout.etc / "munge.key"}
        files |= {"pid-file": "/run/munged.pid", "seed-file": "/run/munged.seed"}
        munged = self._daemon("munged", "--foreground", "--force", *(f"--{key}={path}" for key, path in files.items()))
        await _until(layout.munge_socket.exists, munged, "munged")
        slurmctld = self._daemon("slurmctld", "-D")
        await _until(lambda: _listening("tcp", "0.0.0.0", 6817), slurmctld, "slurmctld")
        return slurmctld

    def _daemon(self, *argv, env=None):
        with (self.layout.logs / f"{argv[0]}.out").open("a") as log:
            return subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    async def _answer(self, reader, writer):
        try:
            reply = {"result": self._act(**json.loads(await reader.readline()))}
        except Exception as error:  # noqa: BLE001 - the caller raises it
            traceback.print_exc()
            reply = {"error": str(error)}
        writer.write(json.dumps(reply).encode())
        writer.close()

    def _act(self, action, node, **arguments):
        if node == "head" and action == "ask_to_stop":
            self.record("head", "refused", arguments["cause"])
            raise LabError("the lab's head stays on")
        if node not in self.nodes:
            raise LabError(f"the lab has no node {node}")
        target = self.nodes[node]
        match action:
            case "power_on" | "cut" | "reset" | "ask_to_stop":
                return getattr(target, action)(**arguments)
            case "state":
                return target.state
            case "wake_on":
                target.wake_on = arguments.get("mode", target.wake_on)
                return target.wake_on
            case "set_faults":
                target.faults = replace(target.faults, **arguments)
                if "bmc_dead" in arguments:
                    # Stopped, not killed: a dead BMC is silent, where a closed port would answer at once.
                    self.bmcs[node].send_signal(signal.SIGSTOP if target.faults.bmc_dead else signal.SIGCONT)
                return None
        raise LabError(f"unknown action {action}")


def _listening(protocol, address, port):
    local = f"{int.from_bytes(socket.inet_aton(address), sys.byteorder):08X}:{port:04X} 00000000:0000"
    return local in Path("/proc/net", protocol).read_text()


def _accepts_ssh(host):
    with suppress(OSError), socket.create_connection((host.address, 22), timeout=0.2):
        return True
    return False


async def _until(ready, process, what):
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while not ready():
        if (process and process.poll() is not None) or time.monotonic() > deadline:
            raise LabError(f"{what} did not start")
        await asyncio.sleep(0.02)


def _reap_orphans():
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


async def _serve(layout, hosts):
    loop = asyncio.get_running_loop()
    # Run by the loop, so it never takes the exit status of a command that is being waited for.
    loop.add_signal_handler(signal.SIGCHLD, _reap_orphans)
    # Only the owner holds the other end of our input, so it closes however the owner ends.
    loop.add_reader(sys.stdin, _abandon, layout)
    await Head(layout, hosts).start()
    print("ready", flush=True)
    await asyncio.Event().wait()


def _abandon(layout):
    """The owner died without closing the lab, so the files are ours to remove."""
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)  # main() made sure that this reaches only our own PID namespace
    kernel.unmount(layout.top)
    shutil.rmtree(layout.top, ignore_errors=True)
    os._exit(0)


def main(layout):
    if os.getpid() != 1:
        sys.exit("the head is started by Lab, in a PID namespace of its own")
    hosts = pickle.loads(layout.hosts.read_bytes())
    try:
        kernel.unshare(kernel.NEW_MOUNT | kernel.NEW_NET | kernel.NEW_UTS | kernel.NEW_IPC)
        mounts.isolate(layout)
        os.chdir("/")
        socket.sethostname("head")
        network.wire(hosts.values())
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"unavailable: {error}", flush=True)
        raise
    asyncio.run(_serve(layout, hosts))


if __name__ == "__main__":
    main(Layout(sys.argv[1]))
