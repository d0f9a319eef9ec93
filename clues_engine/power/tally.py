"""What a pass adds to the figures of reports."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import Job
from clues_engine.model.ledger import PERIOD_S, Delay, Tally, Use
from clues_engine.model.state import Phase
from clues_engine.model.watts import PowerModel
from clues_engine.power.view import View
from clues_engine.power.waits import Waits

# What a pass sees stands for the time since the last one, unless that is longer than this.
_MAX_GAP_S = 3600
# A job that starts while the queue is being read is not in it, so starts are counted this much later.
_LAG_S = 10
_COLUMNS = {
    Phase.STOPPING: "stopping_s",
    Phase.ASLEEP: "off_s",
    Phase.BOOTING: "booting_s",
    Phase.FAILED: "other_s",
    Phase.FOREIGN: "other_s",
    Phase.RELEASED: "other_s",
}


def tally(
    pools: Mapping[str, list[View]], snapshot: Snapshot, waits: Waits, last_at: float | None, now: float
) -> Tally:
    if last_at is None or not 0 < now - last_at <= _MAX_GAP_S:
        return Tally(at=now, waits=waits.since)
    pool_of = {view.node.name: name for name, pool in pools.items() for view in pool}
    starts: Counter[str] = Counter()
    delays = []
    for job in {job.id: job for job in (*snapshot.ended, *snapshot.jobs) if job.nodes}.values():
        if job.id in waits.since or not (pool := _pool(job, pool_of)):
            continue
        starts[pool] += last_at - _LAG_S <= (job.start_at or 0) < now - _LAG_S
        if delay_s := waits.delays.get(job.id):
            delays.append(Delay(at=job.start_at or now, job=job.id, pool=pool, delay_s=delay_s))
    uses = (use for name, pool in pools.items() for use in _uses(name, pool, starts[name], last_at, now))
    return Tally(at=now, waits=waits.since, uses=tuple(uses), delays=tuple(delays))


def _pool(job: Job, pool_of: Mapping[str, str]) -> str | None:
    return next((pool_of[name] for name in job.nodes if name in pool_of), None)


def _uses(name: str, pool: list[View], jobs: int, start: float, end: float) -> Iterator[Use]:
    alike: dict[PowerModel, list[View]] = defaultdict(list)
    for view in pool:
        alike[view.host.power_model].append(view)
    for views in alike.values():
        nodes: dict[str, float] = defaultdict(float)
        for view in views:
            column = _COLUMNS.get(view.record.phase) or ("busy_s" if view.node.busy else "idle_s")
            # What a workstation draws outside its window is not our doing.
            column = "other_s" if view.host.lending and not view.window and column != "busy_s" else column
            nodes[column] += 1
            nodes["work_s"] += view.load() if column == "busy_s" else 0
        for period in range(int(start // PERIOD_S), int(-(-end // PERIOD_S)))[::-1]:
            at = period * PERIOD_S
            seconds = min(end, at + PERIOD_S) - max(start, at)
            spent = {column: count * seconds for column, count in nodes.items()}
            yield Use(at=at, pool=name, host=views[0].host.name, seconds=seconds, jobs=jobs, **spent)
            jobs = 0
