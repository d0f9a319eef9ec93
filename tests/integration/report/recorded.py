"""A site whose store holds whatever history a test gives it."""

import os
from datetime import datetime

from clues_engine.model.ledger import PERIOD_S, Reading, Tally, Use
from clues_engine.model.state import Entry
from clues_engine.site.build import build_site
from clues_engine.store.store import Store

HOUR = 3600
MONDAY = datetime.fromisoformat("2026-03-02T00:00Z").timestamp()
WATTS = {"busy": 300, "idle": 100, "off": 10, "boot": 200, "stop": 150}


def uses(start, hours, pool="main", host="n1", jobs=0, **nodes):
    """So many nodes in each state, for so many hours. Busy ones are at full load unless `work` says otherwise."""
    amounts = {f"{state}_s": count * PERIOD_S for state, count in ({"work": nodes.get("busy", 0)} | nodes).items()}
    return [
        Use(at=start + period * PERIOD_S, pool=pool, host=host, seconds=PERIOD_S, jobs=jobs, **amounts)
        for period in range(round(hours * HOUR / PERIOD_S))
    ]


def readings(count, load, watts, pool="main", at=MONDAY):
    return [Reading(at=at + n, node=f"n{n % 2 + 1}", pool=pool, load=load, watts=watts) for n in range(count)]


def event(at, node, name, output=""):
    return Entry(at=at, node=node, event=name, output=output)


class Recorded:
    def __init__(self, folder):
        self.store_path = folder / "state.db"
        self.describe()

    def describe(self, hosts=None, **settings):
        settings = {f"{state}_watts": watts for state, watts in WATTS.items()} | {"timezone": "UTC"} | settings
        variables = {f"clues_{name}": value for name, value in settings.items() if value is not None}
        variables["clues_state_url"] = str(self.store_path)
        hosts = hosts or {f"n{number}": {} for number in range(1, 5)}
        self.site = build_site(list(hosts), {name: variables | own for name, own in hosts.items()})

    def record(self, uses=(), delays=(), events=(), readings=()):
        store = Store.create(f"sqlite:///{self.store_path}")
        token = store.acquire(os.getpid())
        at = max((use.at + use.seconds for use in uses), default=MONDAY)
        store.save(token, {}, events, tally=Tally(at=at, waits={}, uses=tuple(uses), delays=tuple(delays)))
        store.add_readings(at, readings)
        store.release(token)
