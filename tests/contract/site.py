"""A site on doubles, with a real store: whole passes through the real connectors, on machines with BMCs."""

import time

from msgspec.structs import replace

from clues_engine.control.observe import observe
from clues_engine.control.passes import run_pass
from clues_engine.control.steps import Steps
from clues_engine.control.work import Outcome
from clues_engine.model.plan import Orders
from clues_engine.store.store import Store
from tests import builders, world  # noqa: F401  (world spares the store its waits for the disk)
from tests.contract.cluster import Cluster, double_of


class Stage:
    """Every host belongs to every manager unless `hosts` says otherwise. Each manager has a cluster of its own."""

    def __init__(self, managers, monkeypatch, folder, names=("n1", "n2", "n3"), **settings):
        settings = {"managers": tuple(managers), "idle_time_s": 0, "read_watts": False} | settings
        site = builders.site(names, state_url=f"sqlite:///{folder}/state.db", **settings)
        members = {each: [host.name for host in site.hosts if each in host.managers] for each in managers}
        self.doubles = {each: double_of(each, Cluster.of(*members[each])) for each in managers}
        accesses = {each: double.install(monkeypatch, folder) for each, double in self.doubles.items()}
        self.site = replace(site, managers=accesses)
        self.double = self.doubles[managers[0]]
        self.cluster = self.double.cluster
        self.powered, self.offset_s = set(names), 0
        self.noticed = True  # whether the managers see at once that a machine has stopped

    def one_pass(self, orders=None):
        self.offset_s += 30
        return run_pass(self.site, orders or Orders(), self.act, self.offset_s)

    def act(self, work):
        Steps(work).on_controller(self.switch)

    def settle(self, passes=2):
        return [error for _ in range(passes) for error in self.one_pass().result.errors]

    def outlook(self):
        return observe(self.site, Store.find(self.site.settings.state_url), Orders(), self.offset_s)

    def now(self):
        return time.time() + self.offset_s

    def closed(self, manager=None):
        cluster = self.doubles[manager].cluster if manager else self.cluster
        return {name for name, machine in cluster.machines.items() if machine.closed}

    def switch(self, hosts, command):
        for host in hosts if command in ("on", "off") else ():
            (self.powered.add if command == "on" else self.powered.discard)(host.name)
            for double in self.doubles.values():
                if host.name in double.cluster.machines and (self.noticed or command == "on"):
                    double.switch(host.name, command == "on")
        return {host.name: Outcome(ok=True, powered=host.name in self.powered) for host in hosts}
