"""The guard's release of its own machine. Whatever talks to Slurm or the store runs in a thread, as it may hang."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from . import tasks, terms
from .processes import Process, Processes
from .slurm import Slurm, SlurmError

# A controller that runs from cron may take a minute to notice that the window has ended.
_MOST_GRACE_S = 90
_KILL_AHEAD_S = 1
_RETRY_S = 2
_WORTH_SAVING_S = 1


class Handback:
    def __init__(self, slurm: Slurm, *, at_once: bool) -> None:
        self._slurm, self._at_once = slurm, at_once
        self._threads: dict[str, threading.Thread] = {}
        self._done: set[str] = set()
        self._stopped: list[Process] = []
        self._removed: set[str] = set()
        self._dealt_with: set[str] = set()
        self._is_allocated = False

    def step(self, now: float, lent: terms.Terms, processes: Processes) -> bool:
        """Returns whether the machine is closed and free."""
        steps, delay_s = processes.steps(), lent.deadline - lent.ends_at
        evict_at = lent.evict_at()
        self._start("close", lambda: self._slurm.close(take_over=False))
        is_due = self._at_once or now >= lent.ends_at + min(_MOST_GRACE_S, delay_s / 3)
        is_taken = bool(steps) or self._is_allocated
        if is_taken and is_due and now < evict_at and not terms.is_held("session"):
            self._start("save", lambda: self._save_alone(evict_at))
        if is_taken and now >= evict_at:
            self._start("evict", self._evict)
        if steps and now >= lent.deadline - _KILL_AHEAD_S:
            self._kill(processes, [each for daemons in steps.values() for each in daemons])
        if not steps:
            # Unless it tracks jobs by cgroup, Slurm misses the processes that have lost their parent.
            _signal(processes.of_jobs(), signal.SIGKILL)
            self._stopped = []
            if "close" in self._done:
                self._start("vacate", self._see_jobs_off)
        return "vacate" in self._done and not steps

    def is_holding_jobs(self) -> bool:
        return bool(self._stopped)

    def _start(self, name: str, work: Callable[[], None]) -> None:
        def until_done() -> None:
            complaint = ""
            while name not in self._done:
                try:
                    work()
                    self._done.add(name)
                except SlurmError as error:
                    if complaint != str(error):
                        terms.note(complaint := str(error))
                    time.sleep(_RETRY_S)

        if name not in self._threads:
            self._threads[name] = threading.Thread(target=until_done, daemon=True)
            self._threads[name].start()

    def _see_jobs_off(self) -> None:
        """An allocation, or a job whose script runs elsewhere, has no process here until it starts a step."""
        while self._slurm.jobs():
            self._is_allocated = True
            time.sleep(_RETRY_S)
        self._is_allocated = False

    def _save_alone(self, until: float) -> None:
        """One image at a time, the most work for its size first. Images are saved even while Slurm is away."""
        processes = Processes()
        for daemons in processes.steps().values():
            for each in (each for daemon in daemons for each in processes.descendants(daemon.pid)):
                with suppress(OSError):
                    os.setpriority(os.PRIO_PROCESS, each.pid, 19)
        self._start("take over", lambda: self._slurm.close(take_over=True))
        doomed = set()
        with suppress(SlurmError):
            doomed = {job.id for job in self._slurm.jobs() if not job.requeues}
        for task in sorted(tasks.running(), key=lambda each: -each.unsaved_cpu_s / max(each.size_mb, 1e-3)):
            is_worth_it = task.unsaved_cpu_s >= _WORTH_SAVING_S and task.job not in doomed
            if is_worth_it and task.id not in self._dealt_with and time.time() < until:
                self._dealt_with.add(task.id)
                saved = tasks.save(task.id, deadline=until, progress=lambda *_: None)
                told = f"saved {saved.cpu_s:.0f} CPU s" if saved.ok else f"not saved: {saved.message}"
                terms.note(f"job {task.job}: {told}")
        self._remove(ending=False)

    def _evict(self) -> None:
        self._remove(ending=True)

    def _remove(self, *, ending: bool) -> None:
        """A job that Slurm refuses holds up no other. The next try finds out whether it is still there."""
        self._slurm.close(take_over=False)
        refusal = None
        for job in self._slurm.jobs():
            try:
                if job.requeues:
                    self._slurm.requeue(job)
                    terms.note(f"job {job.id}: requeued")
                elif ending:
                    self._slurm.end(job)
                    terms.note(f"job {job.id}: ended, as it cannot be requeued")
                self._removed.update([job.id] if job.requeues or ending else [])
            except SlurmError as error:
                refusal = error
        if refusal:
            raise refusal

    def _kill(self, processes: Processes, daemons: list[Process]) -> None:
        """Until Slurm has requeued a job, its slurmstepd is held still, or it would report the job as failed."""
        self._stopped = [each for each in daemons if "evict" not in self._done and each.job not in self._removed]
        _signal(self._stopped, signal.SIGSTOP)
        _signal((each for each in daemons if each not in self._stopped), signal.SIGCONT)
        _signal(processes.of_jobs(), signal.SIGKILL)


def _signal(processes: Iterable[Process], number: int) -> None:
    for each in processes:
        with suppress(ProcessLookupError):
            os.kill(each.pid, number)
