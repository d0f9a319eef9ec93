"""Running a graph as Slurm jobs that depend on each other. Slurm chooses among the nodes that suit a task."""

import threading
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from clues_engine.model.errors import CluesError, SchedulerError
from clues_engine.model.scheduler import SLURM
from clues_engine.placement.graphs.graph import Task
from clues_engine.placement.parser import parse
from clues_engine.sharing.batch.results import BatchJob
from clues_engine.sharing.batch.submitting import order_of, submit
from clues_engine.sharing.batch.tracking import FIRST_PAUSE_S, LONGEST_PAUSE_S, Systems
from clues_engine.sharing.graphs.journal import Attempt
from clues_engine.sharing.graphs.progress import Progress
from clues_engine.sharing.placer import NoHostError
from clues_engine.sharing.running import command_of
from clues_engine.sharing.view import View

_CANCEL_S = 120


class InSlurm:
    def __init__(
        self, view: View, progress: Progress, environment: Mapping[str, str], queue: str | None, stop: threading.Event
    ) -> None:
        self._view, self._progress, self._environment = view, progress, environment
        self._queue, self._stop = queue, stop
        self._note = cache(progress.tell)  # each thing once
        self._systems = Systems(view.around.directory, SLURM, self._note)
        self._names = {node: e.name for e in view.around.directory.members for of, node in e.nodes if of == SLURM}
        self._jobs = {each.task: each for each in progress.open_attempts() if each.in_slurm}
        self._failed_on: dict[str, set[str]] = defaultdict(set)
        self._seen_running: set[str | None] = set()
        self._put_off: set[str] = set()  # refused, perhaps only because the user has too many jobs
        self._has_news = False

    def run(self, order: Sequence[str], hosts: Mapping[str, frozenset[str] | None], at_once: int) -> None:
        """``order`` has each task after its parents. ``hosts`` are those that it is limited to."""
        progress, pause_s = self._progress, FIRST_PAUSE_S
        self._adopt()
        self._cancel([task for task, each in self._jobs.items() if not progress.is_current(each)])
        if self._jobs:
            progress.tell(f"taking up {len(self._jobs)} of its jobs in Slurm")
            self._look()
        while progress.left and not self._stop.is_set():
            if self._has_news or not self._jobs:
                self._put_off.clear()
            self._has_news, refused = False, len(self._put_off)
            for task in (each for each in order if each in progress.left and each not in self._jobs):
                if self._stop.is_set() or len(self._jobs) >= at_once or len(self._put_off) > refused:
                    break
                can_wait = all(each in progress.done or each in self._jobs for each in progress.tasks[task].needs)
                if can_wait and task not in self._put_off:
                    self._submit(progress.tasks[task], hosts[task])
            self._stop.wait(pause_s if self._jobs else 0)
            try:
                self._look()
            except SchedulerError as error:
                self._note(f"still waiting, though Slurm does not answer: {error}")
            pause_s = FIRST_PAUSE_S if self._has_news else min(LONGEST_PAUSE_S, pause_s * 1.2)
        self._cancel(list(self._jobs))

    def _adopt(self) -> None:
        """A job that was submitted, and whose id was never written down, is known by its name."""
        if nameless := [each for each in self._jobs.values() if not each.job]:
            ids = {job.name: job.id for job in self._systems.jobs(None, all_users=False, wait=False)}
            for attempt in nameless:
                self._record(replace(attempt, job=ids.get(_job_name(attempt))))

    def _record(self, attempt: Attempt) -> None:
        self._progress.journal.write(attempt)
        self._jobs[attempt.task] = attempt

    def _found(self, tasks: Sequence[str]) -> dict[str, BatchJob]:
        """Slurm may have given an old id to another job."""
        attempts = [self._jobs[task] for task in tasks]
        ids = [each.job for each in attempts if each.job]
        named = {job.name: job for job in self._systems.jobs(ids, all_users=False, wait=False)}
        return {each.task: named.get(_job_name(each)) or BatchJob(id="", state="unknown") for each in attempts}

    def _submit(self, task: Task, allowed: frozenset[str] | None) -> None:
        progress, elsewhere = self._progress, self._elsewhere(task, allowed)
        attempt = self._jobs[task.id] = progress.begin(task.id, in_slurm=True)
        try:
            try:
                job = self._hand_in(attempt, task, elsewhere or allowed)
            except NoHostError:
                job = self._hand_in(attempt, task, allowed)
        except CluesError as error:
            self._adopt()
            if not self._jobs[task.id].job and not progress.journal.trace(attempt).began:
                progress.withdraw(self._jobs.pop(task.id))
                # Or a parent has ended meanwhile, and the next look tells how.
                if self._jobs:
                    self._put_off.add(task.id)
                    self._note(f"{task.id} is put off until a job ends: {error}")
                else:
                    progress.give_up(task.id, str(error))
        else:
            self._record(replace(attempt, job=job))
            progress.tell(f"{task.id} is job {job}")

    def _elsewhere(self, task: Task, allowed: frozenset[str] | None) -> frozenset[str]:
        """For a retry. It is not left to wait for nodes that are out of service."""
        if not (failed_on := self._failed_on.get(task.id)):
            return frozenset()
        nodes = Systems(self._view.around.directory, SLURM, self._note).managers[SLURM].snapshot.nodes
        away = {self._names.get(each.name) for each in nodes if (each.closed or not each.responding) and not each.ours}
        return frozenset(allowed or self._names.values()) - failed_on - away

    def _hand_in(self, attempt: Attempt, task: Task, hosts: frozenset[str] | None) -> str | None:
        journal, requirement = self._progress.journal, task.requirement
        if task.cpus > 1 and not ((parsed := parse(requirement)).one_host or parsed.per_host):
            requirement += " span[hosts=1]"
        command = command_of(journal.wrapped(attempt, task.command), None, self._environment)
        files = (str(journal.log(task.id)).replace("%", "%%"), None)
        order = order_of(command, requirement, task.cpus, hosts, self._queue, _job_name(attempt), files, None)
        parents = [self._jobs[each].job for each in task.needs if each in self._jobs]
        if None in parents:
            raise CluesError("a parent's job is not known")
        return submit(self._view, order, [each for each in parents if each], SLURM, False, self._note).id

    def _look(self) -> None:
        found = self._found(list(self._jobs))
        # Parents first, so that a job which Slurm cancelled for its parent's failure is not taken for a failure.
        for task in (each for each in self._progress.tasks if each in found and each in self._jobs):
            if _is_over(job := found[task]):
                self._has_news = True
                self._ended(self._jobs.pop(task), job)
            elif job.state == "held":
                self._note(f"{task}: job {job.id} is held: {job.reason}")
            elif job.hosts and job.id not in self._seen_running:
                self._seen_running.add(job.id)
                self._progress.tell(f"{task}: started on {self._names.get(job.hosts[0], job.hosts[0])}")

    def _ended(self, attempt: Attempt, job: BatchJob) -> None:
        """The command's own word needs no accounting, and outlasts MinJobAge."""
        progress, task = self._progress, attempt.task
        trace = progress.journal.trace(attempt)
        node = trace.node or next(iter(job.hosts), "")
        attempt = replace(attempt, host=self._names.get(node, node) or None)
        if trace.status == 0 or job.state == "done":
            progress.succeed(attempt)
            return
        doomed = progress.descendants(task)
        if not progress.is_ready(task) or (job.state == "unknown" and not trace.began):
            progress.withdraw(attempt)
        elif job.state == "cancelled":
            progress.withdraw(attempt)
            progress.give_up(task, f"job {job.id} was cancelled")
        else:
            self._failed_on[task].add(attempt.host or "")
            fate = "its job was lost" if job.state == "unknown" else f"its job ended with {job.reason or job.state}"
            progress.fail(attempt, f"exit status {trace.status}" if trace.status else fate)
        self._cancel([each for each in self._jobs if each in doomed])

    def _cancel(self, tasks: Sequence[str]) -> None:
        """Returns once the jobs have ended. One that succeeded first is done."""
        progress, until, is_asked = self._progress, time.monotonic() + _CANCEL_S, False
        while alive := [job.id for job in self._found(tasks).values() if not _is_over(job)]:
            if time.monotonic() > until:
                raise CluesError(f"Slurm has not ended the jobs {', '.join(alive)}; see `clues jobs`")
            time.sleep(FIRST_PAUSE_S if is_asked else 0)
            # One that has just ended is refused.
            with suppress(CluesError):
                self._systems.cancel(alive[::-1])
            is_asked = True
        for attempt in map(self._jobs.pop, tasks):
            is_done = progress.journal.trace(attempt).status == 0 and progress.is_current(attempt)
            progress.succeed(attempt) if is_done and attempt.task in progress.left else progress.withdraw(attempt)


def _is_over(job: BatchJob) -> bool:
    return job.has_ended or job.state == "unknown"


def _job_name(attempt: Attempt) -> str:
    plain = "".join(char if char.isascii() and char.isalnum() else "_" for char in attempt.task[:40])
    return f"{plain}.{attempt.token}"
