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
from clues_engine.power.forecast.policy import Forecast
from clues_engine.power.forecast.storage import Watch, changed_pages, read_pages
from clues_engine.power.policy import Advice, PoolLoad
from clues_engine.power.pools import Standing
from clues_engine.power.survey import View

_FOR_A_BOOT = (JobReason.WAKES, JobReason.BOOTING)
_FOR_BUSY_NODES = (JobReason.NODES_BUSY, JobReason.GATHERING)
_MAX_SUBMISSIONS = 1000


class Answer(Struct, frozen=True):
    advice: Advice
    note: str  # for `clues why`
    pages: Pages


def consult(
    pool: list[View],
    usable: list[Standing],
    snapshot: Snapshot,
    fates: Mapping[str, JobFate],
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
    standing, blocked = policy.memory.advice, watch.blocked_since
    queue.tell(policy, watch, used, now)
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
    # A fast loop writes only when there is news, or while a job's wait is being timed.
    news = advice is not standing or blocked or watch.blocked_since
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
        self._cpus, self._fates = max(view.node.cpus for view in pool), fates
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

    def width(self, job: Job) -> int:
        return max(job.request.min_nodes, -(-job.request.cpus // max(1, self._cpus)))

    def tell(self, policy: Forecast, watch: Watch, used: int, now: float) -> None:
        """All at this pass's time, in the order in which a scheduler acts: ends, submissions, starts."""
        known = policy.memory.signals.running
        last_at = None if watch.at is None else min(watch.at, now)
        started = [(job, nodes) for job, nodes in self._running.values() if job.id not in known]
        level = max(0, used - sum(nodes for _, nodes in started))
        for job_id in [job_id for job_id in known if job_id not in self._running]:
            policy.job_ended(now, job_id, level)
        if last_at is not None:
            new = (
                job for job in (*(job for job, _ in started), *self.pending) if last_at < (job.submit_at or 0) <= now
            )
            for job, _ in zip(new, range(_MAX_SUBMISSIONS), strict=False):
                policy.job_submitted(now, self.width(job))
        for job, nodes in started:
            level = min(used, level + nodes)
            policy.job_placed(now, job.id, nodes, level, job.request.time_limit_s)
            if last_at is not None and self._steers:
                start_at = job.start_at or now
                policy.job_delayed(now, max(0, start_at - watch.blocked_since.get(job.array_id or job.id, start_at)))
        watch.blocked_since = self._blocked(watch.blocked_since, now if last_at is None else last_at, now)
        watch.at = now

    def _blocked(self, before: Mapping[str, float], last_at: float, now: float) -> dict[str, float]:
        """A job's boot delay runs from when closed nodes alone stood in its way: from its submission if it is new."""
        blocked = {}
        for job in self.pending:
            key, reason = job.array_id or job.id, self._fates[job.id].reason
            if key in before and reason not in _FOR_BUSY_NODES:
                blocked[key] = before[key]
            elif reason in _FOR_A_BOOT:
                eligible_at = job.eligible_at or job.submit_at or now
                blocked[key] = eligible_at if eligible_at > last_at else now
        return blocked
