"""One lab node's power: what starting, stopping and freezing do to its processes and its network."""

import asyncio
import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import kernel, network
from .spec import RIG

SLEEPS = ("suspend", "hibernate")


@dataclass(frozen=True)
class Faults:
    boots: bool = True
    boot_seconds: float = 0
    stop_seconds: float = 0.5  # so that whoever asked over SSH can usually hear the answer
    ignores_shutdown: bool = False
    bmc_dead: bool = False


class Node:
    def __init__(self, host, layout, record):
        self.host, self.layout, self.record = host, layout, record
        self.faults = Faults()
        self.wake_on = host.spec.wake_on
        self.state = "off"  # or on, suspend, hibernate
        self._loop = asyncio.get_running_loop()
        self._init = None
        self._running = False  # False while on means booting, or stuck
        self._next_step = None
        self._listener = None
        self._enter("off")

    def power_on(self, cause):
        if self.state == "on":
            return
        self._log("on", cause)
        self._enter("on")
        self._start_up(cause)

    def cut(self, cause):
        if self.state in ("off", "hibernate"):
            return
        job_alive = self._job_alive()
        # The network goes first: a machine that loses power closes no connections.
        self._go_offline()
        self._kill()
        self._log("cut", cause, job_alive)
        self._enter("off")

    def reset(self, cause):
        self.cut(cause)
        self.power_on(cause)

    def ask_to_stop(self, kind, cause):
        """Ask the node's operating system for a shutdown, reboot, suspend or hibernate."""
        if not self._running or (kind == "shutdown" and self.faults.ignores_shutdown):
            self._log("ignored", cause)
        elif self._next_step is None:
            self._next_step = self._loop.call_later(
                self.faults.stop_seconds, self._stop, kind, cause, self._job_alive()
            )

    def _stop(self, kind, cause, job_alive_when_asked):
        job_alive = job_alive_when_asked or self._job_alive()
        if kind in SLEEPS:
            self._freeze()
        else:
            self._kill()
        self._go_offline()
        self._log(kind, cause, job_alive)
        if kind == "reboot":
            self._start_up(cause)
        else:
            self._enter(kind if kind in SLEEPS else "off")

    def _start_up(self, cause):
        if self.faults.boots:
            self._next_step = self._loop.call_later(self.faults.boot_seconds, self._boot, cause)

    def _boot(self, cause):
        self._next_step = None
        self._running = True
        network.connect(self.host)
        if self._init:
            self._signal(self._processes(), signal.SIGCONT)
            self._log("resume", cause)
            return
        self.wake_on = self.host.spec.wake_on
        name = self.host.name
        argv = ["nsenter", f"--net={network.namespace_of(name)}", "unshare", "--mount", "--uts", "--ipc"]
        argv += ["sh", RIG / "boot.sh", name, self.layout.run / "ethtool", *self.host.managers]
        with (self.layout.logs / f"{name}.log").open("a") as log, kernel.children_in_pid_namespace():
            self._init = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._log("boot", cause)

    def _go_offline(self):
        if self._next_step:
            self._next_step.cancel()
        self._next_step = None
        self._running = False
        network.disconnect(self.host)

    def _kill(self):
        if self._init:
            self._init.kill()
            self._init.wait()
        self._init = None

    def _freeze(self):
        frozen = set()
        # Again until nothing is new, as a process may fork between the look and the signal.
        while fresh := self._processes().keys() - frozen:
            self._signal(fresh, signal.SIGSTOP)
            frozen |= fresh

    def _processes(self):
        """The names of the node's live processes, by their id on the head."""
        if self._init is None or self._init.poll() is not None:
            return {}
        # Not the PID namespace: a job with checkpoints has one of its own.
        namespace = Path(f"/proc/{self._init.pid}/ns/uts").readlink()
        if namespace == Path("/proc/self/ns/uts").readlink():
            return {self._init.pid: "init"}  # it has only just started
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "ns/uts").readlink() == namespace:
                    name, _, rest = (process / "stat").read_text(errors="replace").partition("(")[2].rpartition(") ")
                    if not rest.startswith("Z"):
                        found[int(process.name)] = name
        return found

    def _job_alive(self):
        return not {"slurmstepd", "sge_shepherd"}.isdisjoint(self._processes().values())

    @staticmethod
    def _signal(pids, number):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _log(self, kind, cause, job_alive=False):
        self.record(self.host.name, kind, cause, job_alive)

    def _enter(self, state):
        self.state = state
        # Listen only while asleep: a running node's traffic would keep the head busy.
        if state == "on" and self._listener:
            self._loop.remove_reader(self._listener)
            self._listener.close()
            self._listener = None
        elif state != "on" and not self._listener:
            self._listener = network.listen_on_link(self.host)
            self._loop.add_reader(self._listener, self._hear_frame)
        draft = self.layout.run / "power.new"
        draft.write_text("1\n" if state == "on" else "0\n")
        draft.replace(self.layout.power_file(self.host.name))

    def _hear_frame(self):
        if network.is_magic_packet(self._listener.recv(2048), self.host) and "g" in self.wake_on:
            self.power_on("wol")
