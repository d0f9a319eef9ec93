"""The tasks that nodes offer, and saving them as a dispatcher says. Releases and migrations share this."""

import time
from collections import defaultdict
from typing import Literal

import msgspec
from msgspec import Struct

from clues_engine.checkpoint.dispatch import Dispatcher
from clues_engine.checkpoint.problem import Bandwidth, Image
from clues_engine.control.errands.links import Links, Message
from clues_engine.control.work import Work
from clues_engine.lrms.slurm.moves import Running
from clues_engine.model.errand import JobEnd, JobResult

_NOT_OPTED_IN = "it does not run under `clues checkpoint run`"


class Task(Struct, kw_only=True):
    """One `clues checkpoint run`."""

    id: str
    job: str
    size_mb: float
    unsaved_cpu_s: float
    host: str = ""
    state: Literal["waiting", "writing", "saved", "failed"] = "waiting"
    reason: str = ""


def dispatcher_for(work: Work) -> Dispatcher:
    settings = work.settings
    bandwidth = Bandwidth(
        aggregate_mb_s=settings.checkpoint_bandwidth,
        size_factors=settings.checkpoint_size_factors,
        link_mb_s={name: host.link_mb_s for name, host in work.hosts.items() if host.link_mb_s},
    )
    return Dispatcher(bandwidth, settings.checkpoint_margin)


class Saving:
    def __init__(self, links: Links, dispatcher: Dispatcher) -> None:
        self.by_job: dict[str, list[Task]] = defaultdict(list)
        self._links, self._dispatcher = links, dispatcher
        self._tasks: dict[str, Task] = {}
        self._until: dict[str, float] = {}

    def offer(self, host: str, message: Message, until: float, jobs: set[str] | None) -> None:
        """``jobs`` are those worth saving; None if that is not known."""
        self._until[host] = until
        for task in msgspec.convert(message["tasks"], list[Task]):
            if jobs is None or task.job in jobs:
                task.host, key = host, f"{host} {task.id}"
                self._tasks[key] = task
                self.by_job[task.job].append(task)
                image = Image(
                    id=key, size_mb=max(0, task.size_mb), unsaved_cpu_s=max(1e-3, task.unsaved_cpu_s), host=host
                )
                self._dispatcher.add(image, until)

    def hear(self, host: str, message: Message) -> None:
        key = f"{host} {message.get('task')}"
        if message["event"] == "error":
            self.fail([task for task in self._tasks.values() if task.host == host], f"{host}: {message['message']}")
        elif not (task := self._tasks.get(key)):
            return
        elif message["event"] == "progress":
            self._dispatcher.progress(key, message["sent_mb"], message["total_mb"], time.time())
        elif message["event"] == "saved" and message["ok"]:
            # A transfer that was cancelled a moment too late counts.
            task.state, task.size_mb, task.unsaved_cpu_s = "saved", message["size_mb"], message["cpu_s"]
            self._dispatcher.remove(key)
        elif message["event"] == "saved":
            self.fail([task], message["message"])

    def fail(self, tasks: list[Task], reason: str) -> None:
        for task in tasks:
            if task.state in ("waiting", "writing"):
                task.state, task.reason = "failed", reason
                self._dispatcher.remove(f"{task.host} {task.id}")

    def advance(self) -> None:
        now = time.time()
        start, cancel = self._dispatcher.decide(now)
        for task in map(self._tasks.__getitem__, cancel):
            self._links.send(task.host, do="cancel", task=task.id)
        for task in map(self._tasks.__getitem__, start):
            task.state = "writing"
            self._links.send(task.host, do="save", task=task.id, within_s=self._until[task.host] - now)
        while self._dispatcher.given_up:
            key, why = self._dispatcher.given_up.popitem()
            self.fail([self._tasks[key]], why)

    def is_over(self) -> bool:
        return self._dispatcher.is_over()

    def is_saved(self, *jobs: str) -> bool:
        return {task.state for job in jobs for task in self.by_job.get(job, ())} == {"saved"}

    def let_go(self, job: str) -> None:
        """Once it is requeued, a saved job is not to run on."""
        for task in self.by_job.get(job, ()):
            self._links.send(task.host, do="requeued", task=task.id)

    def result(self, job: Running, hosts: tuple[str, ...], outcome: JobEnd, unseen: str = "") -> JobResult:
        """``unseen`` says why the job may have had work that no node offered."""
        tasks = self.by_job.get(job.id, [])
        saved = [task for task in tasks if task.state == "saved"]
        unsaved = [task for task in tasks if task.state != "saved"]
        outcome = JobEnd.SAVED if outcome is JobEnd.REQUEUED and self.is_saved(job.id) and not unseen else outcome
        reasons = [task.reason or "the deadline came first" for task in unsaved]
        reasons += [unseen] if unseen else [] if tasks else [_NOT_OPTED_IN]
        loses = outcome in (JobEnd.REQUEUED, JobEnd.ENDED)
        return JobResult(
            id=job.id,
            user=job.user,
            hosts=hosts,
            outcome=outcome,
            reason="" if outcome is JobEnd.FINISHED else "; ".join(dict.fromkeys(reasons)),
            saved_cpu_s=sum(task.unsaved_cpu_s for task in saved),
            lost_cpu_s=(sum(task.unsaved_cpu_s for task in unsaved) if unsaved else None) if loses else 0,
            size_mb=sum(task.size_mb for task in saved),
        )
