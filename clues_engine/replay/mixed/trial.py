"""A mixed replay beside its reference, and the figures that compare them."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import fsum
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.model.errors import InputError
from clues_engine.replay.jobs import Skip, Trace
from clues_engine.replay.mixed.platform import class_of
from clues_engine.replay.mixed.price import Price
from clues_engine.replay.mixed.rules import Rules, Scheduler
from clues_engine.replay.mixed.simulation import Mixed
from clues_engine.replay.outcome import figures
from clues_engine.replay.scenario import Pool
from clues_engine.store.sheets import inert, write_sheet


class Comparison(Struct, frozen=True, kw_only=True):
    """The fields are JSON keys."""

    scheduler: str
    steps: list[str]
    slowdown_limit: float
    slowdown: float  # of the mean turnaround, against the reference's
    mean_turnaround_s: float
    max_wait_s: float
    max_stretch: float  # the most that a lower frequency lengthened a job
    slowed_jobs: int
    late_jobs: int
    reference_energy_kwh: float
    reference_turnaround_s: float
    power_cap_watts: float | None
    over_cap_jobs: int  # they are not replayed


class Trial:
    def __init__(self, trace: Trace, pools: Sequence[Pool], rules: Rules, *, record: bool = False) -> None:
        self.pools, self._rules = pools, rules
        kinds = list(map(class_of, pools))
        nodes, cpus = sum(kind.nodes for kind in kinds), sum(kind.nodes * kind.cpus for kind in kinds)
        fitting = [job for job in trace.jobs if job.nodes <= nodes and job.cpus <= cpus]
        if not fitting:
            raise InputError("every job is wider than the cluster; check its nodes, and the cores of each")
        usual = replace(rules, scheduler=Scheduler.FASTEST)
        jobs = fitting
        if rules.settings.power_cap is not None:
            # Both replays must have the same jobs, so one that fits only at a lower frequency is left out too.
            probe = Mixed(replace(trace, jobs=fitting), pools, usual, rules.profiles(fitting))
            if not (jobs := [job for number, job in enumerate(fitting) if probe.can_run(number)]):
                resting = sum(kind.nodes * kind.resting_watts for kind in kinds)
                raise InputError(f"no job can run under the power cap: at rest the nodes may draw {resting:,.0f} W")
        self.jobs, self._over_cap = len(jobs), len(fitting) - len(jobs)
        self.skipped = trace.skipped + Counter({Skip.TOO_WIDE: len(trace.jobs) - len(fitting)})
        self._trace, self._profiles = replace(trace, jobs=jobs), rules.profiles(jobs)
        self._own = Mixed(self._trace, pools, rules, self._profiles, record=record)
        self._reference = self._own if rules == usual else Mixed(self._trace, pools, usual, self._profiles)

    def run(self, progress: Callable[[float], None] | None = None) -> Comparison:
        own, reference, rules, jobs = self._own, self._reference, self._rules, self._trace.jobs
        kinds = list(map(class_of, self.pools))
        watts = fsum(kind.nodes * kind.power.busy_watts for kind in kinds) / sum(kind.nodes for kind in kinds)
        is_ours = rules.scheduler is Scheduler.ENERGY
        own.run(Price(reference.turnaround_by, rules.settings.slowdown_limit, watts) if is_ours else None, progress)
        reference.run()
        self.runs = own.runs()
        deadlines = (
            job.submit + (each.deadline_s or float("inf")) for job, each in zip(jobs, self._profiles, strict=True)
        )
        return Comparison(
            scheduler=rules.scheduler.value,
            steps=[name for name in rules.steps.__struct_fields__ if is_ours and getattr(rules.steps, name)],
            slowdown_limit=rules.settings.slowdown_limit,
            slowdown=round(own.turnaround_s / reference.turnaround_s - 1, 5),
            mean_turnaround_s=round(own.turnaround_s / len(jobs), 3),
            max_wait_s=round(max(start - job.submit for start, job in zip(own.starts, jobs, strict=True)), 3),
            max_stretch=round(max(offer.stretch for offer in own.offers.values()), 5),
            slowed_jobs=sum(any(share.gear.mhz for share in offer.shares) for offer in own.offers.values()),
            late_jobs=sum(end > deadline for end, deadline in zip(own.ends, deadlines, strict=True)),
            reference_energy_kwh=figures(reference.runs()).energy_kwh,
            reference_turnaround_s=round(reference.turnaround_s / len(jobs), 3),
            power_cap_watts=rules.settings.power_cap,
            over_cap_jobs=self._over_cap,
        )

    def export(self, folder: Path) -> None:
        rows = (
            (inert(job.name), inert(part.pool.name), nodes, gear.mhz or "", f"{gear.watts:g}")
            for number, job in enumerate(self._trace.jobs)
            for part, nodes, gear in self._own.offers[number].shares
        )
        write_sheet(folder / "placements.csv", ("job", "pool", "nodes", "mhz", "watts"), rows)
