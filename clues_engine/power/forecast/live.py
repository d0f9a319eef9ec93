"""The forecast in a live pass: see from the queue what has happened since the last, tell the policy, and ask it."""

from collections.abc import Mapping

from msgspec import Struct

from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import FINISHED, Job, JobState
from clues_engine.model.plan import JobFate, Moment
from clues_engine.model.reasons import JobReason
from clues_engine.model.state import Pages
from clues_engine.model.units import format_duration
from clues_engine.power.capacity import Tier
from clues_engine.power.eligibility import arrival
from clues_engine.power.forecast.policy import Forecast
from clues_engine.power.forecast.storage import changed_pages, read_pages
from clues_engine.power.policy import Advice, PoolLoad
from clues_engine.power.pools import Standing
from clues_engine.power.view import View
from clues_engine.power.waits import Waits

_FOR_BUSY_NODES = (JobReason.NODES_BUSY, JobReason.GATHERING)
_MAX_NEWS = 1000
_FIRST_LOOK_BACK_S = 60


class Answer(Struct, frozen=True):
    advice: Advice
    note: str  # for `clues why`
    pages: Pages


def consult(
    pool: list[View],
    usable: list[Standing],
    snapshot: Snapshot,
    fates: Mapping[str, JobFate],
    waits: Waits,
    pages: Pages,
    moment: Moment,
) -> Answer:
    host, now = pool[0].host, moment.at
    budget_s = host.pool_settings.delay_budget_s
    assert budget_s
    memory, lessons, watch = read_pages(pages)
    policy = Forecast(len(pool), budget_s, host.power_model, memory, lessons)
    queue = _PoolQueue(pool, snapshot, fates)
    used = sum(not each.idle for each in usable)
    standing = policy.memory.advice
    queue.tell(policy, waits, None if watch.at is None else min(watch.at, now), used, now)
    watch.at = now
    waiting = [job for job in queue.pending if fates[job.id].reason in _FOR_BUSY_NODES]
    head = min(waiting, key=lambda job: (-job.priority, job.submit_at or 0), default=None)
    load = PoolLoad(
        size=len(usable),
        used=used,
        idle_awake=sum(each.idle and each.tier < Tier.ASLEEP for each in usable),
        queued=len(waiting),
        head_nodes=queue.width(head) if head else 0,
        utc_offset_s=moment.utc_offset_s,
    )
    advice = policy.advise(now, load)
    # A fast loop writes only when there is news.
    news = advice is not standing or waits.delays
    return Answer(
        advice, _note(policy, advice, budget_s), changed_pages(policy.memory, policy.lessons, watch) if news else {}
    )


def _note(policy: Forecast, advice: Advice, budget_s: float) -> str:
    price = policy.memory.price
    if policy.is_trusted():
        doing = f"the forecast finds {advice.spare_nodes} idle nodes worth keeping awake"
    else:
        cause = "is still learning" if policy.is_learning() else "has lately done worse than an average"
        doing = f"the forecast {cause}, so nodes sleep after {format_duration(advice.idle_time_s)}"
    mean = format_duration(price.delay_s / max(1, price.delays))
    return f"{doing}; jobs have waited {mean} for boots on average, of {format_duration(budget_s)} allowed"


class _PoolQueue:
    def __init__(self, pool: list[View], snapshot: Snapshot, fates: Mapping[str, JobFate]) -> None:
        names = {view.node.name for view in pool}
        partitions = {name for view in pool for name in view.node.partitions}
        # In a dry run no job waits for a boot, which says nothing about the price.
        self._steers = not any(view.host.dry_run for view in pool)
        self._cpus, self._size = max(view.node.cpus for view in pool), len(pool)
        self._running: dict[str, tuple[Job, int]] = {}
        self.pending: list[Job] = []
        for job in snapshot.jobs:
            if job.state is not JobState.PENDING:
                if job.state not in FINISHED and (nodes := len(names.intersection(job.nodes))):
                    self._running[job.id] = job, nodes
            elif (fate := fates[job.id]).nodes:
                self.pending += [job] if not names.isdisjoint(fate.nodes) else []
            elif fate.reason in _FOR_BUSY_NODES and not partitions.isdisjoint(job.request.partitions or partitions):
                self.pending.append(job)
        ended = (job for job in snapshot.ended if job.id not in self._running)
        self._ended = [(job, nodes) for job in ended if (nodes := len(names.intersection(job.nodes)))]

    def width(self, job: Job) -> int:
        return max(job.request.min_nodes, -(-job.request.cpus // max(1, self._cpus)))

    def tell(self, policy: Forecast, waits: Waits, last_at: float | None, used: int, now: float) -> None:
        """All at this pass's time, in the order in which a scheduler acts: ends, submissions, starts."""
        known = set(policy.memory.signals.running)
        started = [each for job_id, each in self._running.items() if job_id not in known]
        level = max(0, used - sum(nodes for _, nodes in started))
        for job_id in [job_id for job_id in policy.memory.signals.running if job_id not in self._running]:
            policy.job_ended(now, job_id, level)
        is_first = last_at is None
        last_at = now - _FIRST_LOOK_BACK_S if last_at is None else last_at
        brief = [each for each in self._ended if each[0].id not in known and (each[0].start_at or 0) > last_at - 1]
        started = sorted(started + brief[-_MAX_NEWS:], key=lambda each: (each[0].start_at or 0, *arrival(each[0])))
        seen = (*(job for job, _ in started), *self.pending)
        for job in sorted((job for job in seen if last_at < (job.submit_at or 0) <= now), key=arrival)[:_MAX_NEWS]:
            policy.job_submitted(now, self.width(job))
        for job, nodes in started:
            is_brief = job.id not in self._running
            raised = min(self._size if is_brief else used, level + nodes)
            policy.job_placed(now, job.id, nodes, raised, job.request.time_limit_s)
            if self._steers and job.id not in waits.since and (not is_first or (job.start_at or 0) > last_at):
                policy.job_delayed(now, waits.delays.get(job.id, 0))
            if is_brief:
                policy.job_ended(now, job.id, level)
            else:
                level = raised
        # In native mode a job has its nodes before they are up.
        for job_id, delay_s in waits.delays.items():
            if self._steers and job_id in known:
                policy.job_delayed(now, delay_s)
