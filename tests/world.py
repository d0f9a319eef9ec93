"""A simulated site for whole passes with a real store: machines and BMCs that can fail, and a scheduler that lags."""

import sqlite3
import time
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from msgspec.structs import replace
from sqlalchemy import Engine, event

from clues_engine.control.passes import run_pass
from clues_engine.control.steps import Steps
from clues_engine.control.work import Outcome
from clues_engine.lrms.simulated import Simulated
from clues_engine.model.job import JobState
from clues_engine.model.plan import Orders
from clues_engine.model.scheduler import SimulatedAccess
from clues_engine.model.site import Power, Sleep
from clues_engine.model.state import Control, Entry
from clues_engine.store.store import Store
from tests import builders
from tests.builders import NOW

NOTICE_S, BOOT_S, STOP_S = 100, 90, 20


@event.listens_for(Engine, "connect")
def _skip_waiting_for_the_disk(connection, _):
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")


class Killed(BaseException):
    pass


@dataclass
class Machine:
    on: bool = True
    up_at: float | None = NOW - 9000  # when it was, or will be, fully up
    daemon_started_at: float = NOW - 9000
    off_at: float | None = None  # a shutdown under way ends then
    last_heard: float = NOW
    keeps_daemon: bool = False
    boots: bool = True
    obeys: bool = True
    healthy: bool = True
    owner: str | None = None
    guarded_until: float | None = None
    bmc: str = "fine"  # or "dead"; "mute" obeys a command and loses the reply; "deaf" is read but takes no command

    def is_up(self, now):
        return self.on and self.off_at is None and self.up_at is not None and self.up_at <= now


class World:
    def __init__(self, folder, names=("n1", "n2", "n3"), **settings):
        self.now, self.calls, self.lost_jobs = NOW, [], []
        self.machines = {name: Machine() for name in names}
        self.scheduler = Simulated(str(folder / "scheduler.json"))
        self.scheduler.write(builders.snapshot([builders.idle(name) for name in names], notice_s=NOTICE_S))
        site = builders.site(names, state_url=f"sqlite:///{folder}/state.db", **settings)
        self.site = replace(site, managers={"slurm": SimulatedAccess(path=str(folder / "scheduler.json"))})
        self.before_call = self.after_call = lambda command, names: None
        self.in_hook = lambda call: None
        self.wait(0)

    def lose_store(self):
        Path(self.site.settings.state_url.removeprefix("sqlite:///")).unlink(missing_ok=True)

    @property
    def store(self):
        return Store.require(self.site.settings.state_url)

    def resume(self):
        self.store.set_control(Control(since=self.now), Entry(at=self.now, node=None, event="resume"))

    def record(self, name):
        return self.store.state().records.get(name)

    def node(self, name):
        return next(node for node in self.scheduler.read().nodes if node.name == name)

    def jobs(self):
        return {job.id: job for job in self.scheduler.read().jobs}

    def powered(self):
        return {name for name, machine in self.machines.items() if machine.on}

    def change(self, name, **fields):
        snapshot = self.scheduler.read()
        nodes = tuple(replace(node, **fields) if node.name == name else node for node in snapshot.nodes)
        self.scheduler.write(replace(snapshot, nodes=nodes))

    def submit(self, **fields):
        job, snapshot = builders.pending(exclusive=True, **{"time_limit_s": 300} | fields), self.scheduler.read()
        job = replace(job, submit_at=self.now, eligible_at=self.now)
        self.scheduler.write(replace(snapshot, jobs=(*snapshot.jobs, job)))
        self.wait(0)
        return job.id

    def wait(self, seconds):
        """Let time pass for the machines, and then let the scheduler end and start jobs."""
        self.now += seconds
        snapshot = self.scheduler.read()
        nodes = {node.name: self._seen(node) for node in snapshot.nodes}
        jobs = [job for job in snapshot.jobs if self._goes_on(job, nodes)]
        ended = [job for job in snapshot.jobs if job.nodes and job.id not in {each.id for each in jobs}]
        snapshot = replace(snapshot, ended=(*snapshot.ended[-20:], *ended))
        for position, job in enumerate(jobs):
            wanted = job.request.required_nodes or sorted(nodes, key=lambda name: -self._free_since(nodes[name]))
            free = [name for name in wanted if nodes[name].responding and not (nodes[name].closed or nodes[name].busy)]
            if job.state is JobState.PENDING and len(free) >= job.request.min_nodes:
                taken = tuple(free[: job.request.min_nodes])
                ends = self.now + job.request.time_limit_s
                jobs[position] = replace(job, state=JobState.RUNNING, nodes=taken, start_at=self.now, end_at=ends)
                nodes |= {name: replace(nodes[name], busy=True, used_cpus=4) for name in taken}
        self.scheduler.write(replace(snapshot, nodes=tuple(nodes.values()), jobs=tuple(jobs)))

    def _free_since(self, node):
        return max(node.last_busy_at, self.machines[node.name].up_at or 0)

    def _seen(self, node):
        machine = self.machines[node.name]
        if machine.off_at is not None and machine.off_at <= self.now:
            machine.on, machine.off_at, machine.up_at = False, None, None
        node = replace(node, reason_at=(node.reason_at or self.now) if node.closed else None)
        if not machine.is_up(self.now):
            return replace(node, responding=node.responding and self.now - machine.last_heard < NOTICE_S)
        machine.last_heard = self.now
        return replace(node, responding=True, daemon_started_at=machine.daemon_started_at)

    def _goes_on(self, job, nodes):
        if job.state is JobState.PENDING:
            return True
        if not all(self.machines[name].is_up(self.now) for name in job.nodes):
            self.lost_jobs.append(job)
        elif self.now < job.end_at:
            return True
        nodes |= {name: replace(nodes[name], busy=False, used_cpus=0, last_busy_at=self.now) for name in job.nodes}
        return False

    def one_pass(self, orders=None):
        """It takes no time, however slow this machine is."""
        began_at, uptime_s = time.time(), time.monotonic()
        try:
            with patch("time.time", lambda: began_at), patch("time.monotonic", lambda: uptime_s):
                return run_pass(self.site, orders or Orders(), self.act, self.now - began_at)
        finally:
            self.wait(0)

    def run(self, seconds, every=30):
        """Passes as from cron. Returns all their errors."""
        errors = []
        for _ in range(seconds // every):
            errors += self.one_pass().result.errors
            self.wait(every)
        return errors

    def act(self, work):
        """The steps of the playbook, in its order."""
        Steps(work, self.run_hooks).on_controller(self.switch)
        for name in work.actions.check:
            Steps(work).check_on_node(name, lambda name=name: self._lend(work, name) or self._check(name))
        to_stop = Steps(work).to_stop(on_node=True)
        for name in to_stop:
            Steps(work).before_stop_on_node(name, lambda name=name: self._rehearse(name))
        Steps(work, self.run_hooks).close_for_stop_on_node()
        for name in to_stop:
            Steps(work).stop_on_node(name, lambda name=name: self._stop_on_node(work.hosts[name]))
        if any(host.hooks for host in work.hosts.values()):
            Steps(work, self.run_hooks).hooks.after()

    def run_hooks(self, calls):
        self.calls += [(call.hook.value, *call.arguments) for call in calls]
        return [self.in_hook(call) or Outcome(ok=True) for call in calls]

    def switch(self, hosts, command):
        names = [host.name for host in hosts]
        self.before_call(command, names)
        self.calls += [(command, name) for name in names]
        outcomes = {host.name: self._switch(host, command) for host in hosts}
        self.after_call(command, names)
        return outcomes

    def _switch(self, host, command):
        machine = self.machines[host.name]
        if host.reads_power and (machine.bmc == "dead" or (machine.bmc == "deaf" and command != "query")):
            return Outcome(ok=False, sent=False, message="no answer", exit_code=7)
        if command == "on" and not machine.on:
            machine.on, machine.up_at = True, self.now + BOOT_S if machine.boots else None
            if machine.boots and not machine.keeps_daemon:
                machine.daemon_started_at = machine.up_at
        elif command == "cut":
            machine.on, machine.off_at, machine.up_at = False, None, None
        elif command == "off":
            self._shut_down(machine)
        if host.reads_power and machine.bmc == "mute" and command != "query":
            return Outcome(ok=False, message="the reply was lost")
        return Outcome(ok=True, powered=machine.on if host.reads_power else None, message=f"{command} done")

    def _shut_down(self, machine):
        if machine.obeys and machine.is_up(self.now):
            machine.off_at = self.now + STOP_S

    def _log_in(self, name):
        up = self.machines[name].is_up(self.now)
        return Outcome(ok=up, reachable=up, message="" if up else "no route to host")

    def _rehearse(self, name):
        owner = self.machines[name].owner
        return Outcome(ok=False, sent=False, owner=owner) if owner else self._log_in(name)

    def _lend(self, work, name):
        machine = self.machines[name]
        if name not in work.actions.lend or not machine.is_up(self.now) or not machine.healthy:
            return None
        self.calls.append(("lend", name))
        if machine.owner and not Steps(work).is_in_service(name):
            return Outcome(ok=False, owner=machine.owner)
        machine.guarded_until = work.actions.lend[name]
        return Outcome(ok=True)

    def _check(self, name):
        self.calls.append(("check", name))
        login = self._log_in(name)
        return login if not login.ok or self.machines[name].healthy else Outcome(ok=False, message="sick", exit_code=3)

    def _stop_on_node(self, host):
        self.before_call("off", [host.name])
        self.calls.append(("stop_on_node", host.name))
        login = self._rehearse(host.name)
        if login.ok:
            self.machines[host.name].keeps_daemon = host.sleep is not Sleep.POWEROFF
            self._shut_down(self.machines[host.name])
        self.after_call("off", [host.name])
        return login


WOL = {"power": Power.WOL, "reads_power": False, "stops_itself": True}
METHODS = {
    "bmc": {},
    "wol": WOL,
    "suspend": WOL | {"sleep": Sleep.SUSPEND},
    "hibernate": {"sleep": Sleep.HIBERNATE, "stops_itself": True},
    "checked": {"has_health_check": True},
}


def sleeping(folder, *args, **settings):
    world = World(folder, *args, **settings)
    assert world.run(180) == [] and not world.powered()
    world.calls.clear()
    return world


def on(command, action):
    return lambda called, names: action() if called == command else None


def kill():
    raise Killed
