"""Small workloads, and a power model whose sums can be done by hand."""

import random

from clues_engine.model.watts import PowerModel
from clues_engine.power.policy import Advice, Timeout
from clues_engine.replay.drain import Drain
from clues_engine.replay.jobs import Trace, TraceJob
from clues_engine.replay.native import Native
from clues_engine.replay.setup import Cluster

# Above the floor: 100 W idle, 200 W booting, 50 W stopping.
ROUND = PowerModel(
    busy_watts=310, idle_watts=110, off_watts=10, boot_watts=210, stop_watts=60, boot_time_s=100, stop_time_s=20
)


def job(submit, run_s, cpus=1, limit_s=None, **others):
    return TraceJob(f"j{submit}", submit, run_s, cpus, limit_s, **others)


def replay(jobs, nodes, policy, *, power=ROUND, **cluster):
    cluster = Cluster(nodes=nodes, power=power, **cluster)
    model = Drain if cluster.pass_interval_s else Native
    return model(jobs if isinstance(jobs, Trace) else Trace(jobs=jobs), cluster, policy, record=True).run()


def changes(run):
    """Each node's changes of state, in order of time."""
    rows = [(at, node % run.cluster.nodes, state) for at, state, nodes in run.changes for node in nodes]
    return sorted((row for row in rows if row[0] <= run.end), key=lambda row: row[0])


def moments(run, wanted):
    return [at for at, _, state in changes(run) if state == wanted]


def random_jobs(seed, count=150, widest=8, start=0):
    chance, jobs, at = random.Random(seed), [], start
    for _ in range(count):
        at += chance.choice((0, 5, 30, 110, 400, 2500)) * chance.randint(1, 2)
        run_s = chance.choice((1, 20, 200, 1500)) * chance.randint(1, 3)
        limit_s = chance.choice((None, 100, 600, 5000, run_s))
        jobs.append(job(at, run_s, chance.choice((1, 1, 2, 3, chance.randint(1, widest))), limit_s))
    return jobs


class Listener(Timeout):
    """Notes all that it is told, and answers with ``answer(now)``."""

    def __init__(self, answer=lambda now: Advice(0, 50)):
        self.heard, self._answer = [], answer

    def job_submitted(self, *told):
        self.heard.append(("submitted", *told))

    def job_placed(self, *told):
        self.heard.append(("placed", *told))

    def job_delayed(self, *told):
        self.heard.append(("delayed", *told))

    def job_ended(self, *told):
        self.heard.append(("ended", *told))

    def advise(self, now, load):
        self.heard.append(("asked", now, load))
        return self._answer(now)

    def told(self, kind):
        return [each[1:] for each in self.heard if each[0] == kind]


class Restless(Listener):
    """Its advice swings with everything that it has heard, so any leak from the future would show."""

    def __init__(self):
        super().__init__(self._swing)

    def _swing(self, now):
        mood = len(self.heard) * 7 + int(now)
        return Advice(mood % 5, (0, 30, 400)[mood % 3], now + 45 + mood % 700)
