"""Two classes of node, all busy for a minute, and a Slurm that keeps its jobs' fields in memory."""

from msgspec.structs import replace

from clues_engine.model.advice import Details, Dial, Queue, Stage
from clues_engine.model.cluster import Partition
from clues_engine.model.energy import EnergySettings, Profile, Steps
from clues_engine.model.sharing import Share
from clues_engine.model.watts import TAURUS
from clues_engine.power.advice.counsel import counsel
from tests import builders
from tests.builders import NOW

MEMORY_BOUND = Profile(name="*", cpu_bound=0.02)
FREQUENCIES = ((2300, 171), (1500, 135))


def site(thrifty_speed=1, limit=0.5, **settings):
    hungry = {"power_model": replace(TAURUS, busy_watts=900)}
    thrifty = {"frequencies": FREQUENCIES, "share": Share(cpu_factor=thrifty_speed)}
    built = builders.site(["n1", "n2"], hosts={"n1": hungry, "n2": thrifty}, **settings)
    return replace(built, energy=EnergySettings(slowdown_limit=limit))


class Cluster:
    def __init__(self, features=("old ib", "new ib"), max_minutes=None, enforces_limits=False):
        self._enforces_limits = enforces_limits
        self.jobs, self.details, self.before_change = {}, {}, lambda: None
        self._nodes = [builders.busy(f"n{n}", features=frozenset(each.split())) for n, each in enumerate(features, 1)]
        self._partition = Partition(name="batch", nodes=("n1", "n2"), max_time_s=max_minutes and 60 * max_minutes)

    def submit(self, minutes=60, dials=None, **fields):
        """Takes the fields of Details, Job and Request."""
        details = {name: fields.pop(name) for name in list(fields) if name in Details.__struct_fields__}
        number = len(self.jobs) + 1
        usual = {"priority": 5000 - number, "submit_at": NOW - 100 + number, "eligible_at": NOW - 60, "exclusive": True}
        job = self.jobs[str(number)] = builders.pending(id=str(number), time_limit_s=60 * minutes, **usual | fields)
        usual_dials = {Dial.NICE: "0", Dial.PREFER: "", Dial.LIMIT: str(minutes), Dial.NOTE: ""}
        self.details[job.id] = Details(dials=usual_dials | (dials or {}), **details)
        return job.id

    def snapshot(self):
        waiting = [job for job in self.jobs.values() if self.details[job.id].stage is Stage.WAITING]
        holder = builders.running("n1", "n2", id="900", end_at=NOW + 60)
        return builders.snapshot(self._nodes, [holder, *waiting], partitions=(self._partition,))

    def advise(self, steps=Steps(), **settings):  # noqa: B008
        return {line.job: line for line in counsel(site(**settings), self.snapshot(), self.read(), steps, NOW).lines}

    def read(self):
        return Queue(jobs=dict(self.details), enforces_limits=self._enforces_limits)

    def change(self, job, dials):
        self.before_change()
        self.set(job, dials)

    def set(self, job, dials):
        old, new = self.details[job].dials, self.details[job].dials | dials
        request = replace(self.jobs[job].request, time_limit_s=60 * int(new[Dial.LIMIT]))
        priority = self.jobs[job].priority + int(old[Dial.NICE]) - int(new[Dial.NICE])
        self.jobs[job] = replace(self.jobs[job], priority=priority, request=request)
        self.details[job] = replace(self.details[job], dials=new)

    def move(self, job, stage):
        self.details[job] = replace(self.details[job], stage=stage)
