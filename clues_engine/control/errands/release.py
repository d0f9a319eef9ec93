"""A release: measure the jobs, save what fits, requeue them all, and see each machine free.

The deadline does not rest on this. Each workstation's guard is told of it first, and keeps it alone if need be.
"""

import time
from collections import defaultdict
from contextlib import suppress

from ansible_collections.clues.energy.plugins.module_utils.agent.terms import eviction_lead_s
from msgspec.structs import replace

from clues_engine.checkpoint.dispatch import Dispatcher
from clues_engine.control.errands.links import Links, Message
from clues_engine.control.errands.saving import Saving
from clues_engine.control.work import Work
from clues_engine.lrms.slurm.moves import Moves, Running
from clues_engine.model.errand import Handover, HostResult, JobEnd, JobResult
from clues_engine.model.errors import SchedulerError
from clues_engine.model.nodeset import fold
from clues_engine.model.site import Host

_TICK_S = 0.2
_LOOK_EVERY_S = 2
# The plan waits for slow hosts' offers for this long, or for a tenth of the delay.
_OFFERS_S = 5
_AFTERMATH_S = 3
# Even a release that begins too late must stay to tell the guards, and to requeue.
_LEAST_S = 15
# A node stops listening to a controller that is silent for much longer.
_SCHEDULER_TIMEOUT_S = 5


def loan_terms(host: Host, now: float, ends_at: float, deadline: float) -> dict[str, object]:
    assert host.lending
    owner = {"owner_idle_s": host.lending.owner_idle_s, "owner_load": host.lending.owner_load}
    return {"node": host.node_name, "now": now, "ends_at": ends_at, "deadline": deadline, **owner}


class Releasing:
    def __init__(self, work: Work, deadlines: dict[str, float], links: Links, dispatcher: Dispatcher) -> None:
        self._links, self._saving, self._hosts = links, Saving(links, dispatcher), work.hosts
        self._moves = Moves(replace(work.slurm, timeout_s=min(work.slurm.timeout_s, _SCHEDULER_TIMEOUT_S)))
        self._began_at = now = time.time()
        self._results = {name: HostResult(deadline_at=at) for name, at in deadlines.items()}
        self._evict_at = {name: at - eviction_lead_s(at - now) for name, at in deadlines.items()}
        self._by_node = {work.hosts[name].node_name: name for name in deadlines}
        self._unheard = set(deadlines)
        self._jobs: dict[str, Running] = {}
        # Slurm requeues the components of a heterogeneous job together, wherever they run. They share an alias.
        self._components: dict[str, dict[str, Running]] = defaultdict(dict)
        self._ends: dict[str, JobEnd] = {}
        self._errors: dict[str, None] = {}
        self._looked_at = float("-inf")

    def run(self) -> Handover:
        for name, result in self._results.items():
            self._links.open(
                name, release=loan_terms(self._hosts[name], time.time(), self._began_at, result.deadline_at)
            )
        deadlines = [each.deadline_at for each in self._results.values()]
        plan_at = self._began_at + min(_OFFERS_S, (min(deadlines) - self._began_at) / 10)
        self._look()
        end_at = max(max(deadlines) + _AFTERMATH_S, self._began_at + _LEAST_S)
        while time.time() < end_at and not self._is_done():
            for name, message in self._links.poll(_TICK_S):
                self._hear(name, message)
            if time.time() - self._looked_at >= _LOOK_EVERY_S:
                self._look()
            if not self._unheard or time.time() >= plan_at:
                self._saving.advance()
                self._requeue()
        self._look()
        self._confirm()
        return self._handover()

    def _confirm(self) -> None:
        """So far the ends are judged from when jobs went. Slurm knows better, once it has cleaned up after them."""
        with suppress(SchedulerError):
            for job_id, was_requeued in self._moves.were_requeued(self._jobs.values()).items():
                was_ended = self._ends.get(job_id) is JobEnd.ENDED
                self._ends[job_id] = JobEnd.REQUEUED if was_requeued else JobEnd.ENDED if was_ended else JobEnd.FINISHED

    def _is_done(self) -> bool:
        is_free = (each.free_at is not None or bool(each.error) for each in self._results.values())
        return all(is_free) and self._jobs.keys() <= self._ends.keys()

    def _hear(self, name: str, message: Message) -> None:
        result = self._results[name]
        if message["event"] == "offer":
            self._unheard.discard(name)
            requeueing = {job.id for job in self._jobs.values() if job.requeues} if self._jobs else None
            if message["evict_in_s"] is not None:
                self._evict_at[name] = min(self._evict_at[name], time.time() + message["evict_in_s"] - _TICK_S)
            self._saving.offer(name, message, self._evict_at[name], requeueing)
        elif message["event"] == "free":
            self._results[name] = replace(result, free_at=time.time(), notes=tuple(map(str, message["notes"])))
        elif message["event"] == "error" and result.free_at is None and not result.error:
            self._unheard.discard(name)
            self._results[name] = replace(result, error=str(message["message"]))
        self._saving.hear(name, message)

    def _on(self, job: Running) -> tuple[str, ...]:
        return tuple(self._by_node[node] for node in job.nodes if node in self._by_node)

    def _look(self) -> None:
        """Learn of jobs that have ended by themselves, or by a guard's hand."""
        try:
            everywhere = self._moves.running().values()
        except SchedulerError as error:
            self._errors[str(error)] = None
            return
        finally:
            self._looked_at = time.time()
        running = {job.id: job for job in everywhere if self._on(job)}
        self._jobs = running | self._jobs
        aliases = {job.alias for job in running.values()}
        for job in everywhere:
            if job.alias in aliases:
                self._components[job.alias].setdefault(job.id, job)
        for job_id in self._jobs.keys() - running.keys() - self._ends.keys():
            self._gone(self._jobs[job_id])

    def _gone(self, job: Running) -> None:
        by_guard = any(time.time() >= self._evict_at[name] or self._results[name].error for name in self._on(job))
        self._ends[job.id] = (JobEnd.REQUEUED if job.requeues else JobEnd.ENDED) if by_guard else JobEnd.FINISHED
        self._saving.fail(self._saving.by_job.get(job.id, []), "the deadline came first" if by_guard else "it ended")

    def _requeue(self) -> None:
        """A job that cannot be requeued runs for as long as it may, and is then ended by the guard."""
        started_at = time.time()
        for job in self._jobs.values():
            if job.id in self._ends or not job.requeues or not self._is_due(job):
                continue
            try:
                if self._moves.requeue(job):
                    for job_id in self._components[job.alias]:
                        self._ends[job_id] = JobEnd.REQUEUED
                        self._saving.let_go(job_id)
                else:
                    self._gone(job)
            except SchedulerError as error:
                self._errors[str(error)] = None
                # It goes to the back, so that a job which Slurm keeps refusing holds up no other.
                self._jobs[job.id] = self._jobs.pop(job.id)
                return
            if time.time() - started_at > _TICK_S:
                return

    def _is_due(self, job: Running) -> bool:
        components = self._components[job.alias]
        hosts = [name for each in components.values() for name in self._on(each)]
        if any(time.time() >= self._evict_at[name] for name in hosts):
            return True
        # The guard of a host that we cannot reach may be saving its part.
        unreached = {name for name in hosts if name in self._unheard or self._results[name].error}
        if self._saving.is_saved(*components):
            return unreached <= {task.host for each in components for task in self._saving.by_job.get(each, ())}
        return self._saving.is_over() and not unreached

    def _handover(self) -> Handover:
        hosts = dict(self._results)
        staying = {name: job for job in self._jobs.values() if job.id not in self._ends for name in self._on(job)}
        for name, each in self._results.items():
            if name in staying and not each.error:
                hosts[name] = replace(each, free_at=None, error=f"job {staying[name].id} still held it at the deadline")
            elif not (each.free_at or each.error):
                hosts[name] = replace(each, error="it was not seen to be free by the deadline")
        return Handover(
            jobs=tuple(map(self._job_result, self._jobs.values())),
            hosts=hosts,
            errors=tuple(self._errors),
        )

    def _job_result(self, job: Running) -> JobResult:
        return self._saving.result(job, self._on(job), self._ends.get(job.id, JobEnd.RUNNING), self._unseen(job))

    def _unseen(self, job: Running) -> str:
        if not job.requeues:
            return "it is interactive, or was submitted with --no-requeue"
        offered = {task.host for task in self._saving.by_job.get(job.id, ())}
        if cut_off := next((name for name in self._on(job) if self._results[name].error and name not in offered), None):
            return f"{cut_off}: {self._results[cut_off].error}"
        if silent := self._unheard.intersection(self._on(job)):
            return f"{fold(silent)} did not answer"
        others = {node for each in self._components[job.alias].values() for node in each.nodes} - self._by_node.keys()
        return f"what it ran on {fold(others)} was not saved" if others and offered else ""
