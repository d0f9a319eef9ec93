"""Attempts run in forked workers that the kernel kills at their time-out.

Threads would not do: one that hangs cannot be stopped, and might deliver a command after we had
reported that none was sent. pyghmi also shares its sessions between threads, and can deadlock there.
"""

from __future__ import annotations

import contextlib
import gc
import heapq
import os
import signal
import time
from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import NoReturn, Optional, Union

from .switch import Action, Report, Switch, attempt, meter

# Lets a switch that keeps its own deadline clean up, and say more than "no answer".
GRACE_S = 1.0
# A fork costs as much as several quick attempts. After the first few, workers are added only while one waits.
EAGER_WORKERS, SLOW_S = 8, 0.2


@dataclass
class Pause:
    seconds: float


# A script yields a pause, an action to attempt or None to read, and is sent the attempt's report.
Step = Union[Pause, Action, None]
Script = Generator[Step, Report, None]
Job = tuple[int, Optional[Action]]


@dataclass
class _Worker:
    pid: int
    node: int = -1
    report: Report | None = None
    began: float = 0


class Workers:
    """Plays one script per switch. A pausing script holds no worker."""

    def __init__(self, switches: Sequence[Switch], *, parallel: int, timeout_s: float, check_mode: bool) -> None:
        self._switches = switches
        self._parallel = parallel
        self._timeout_s = timeout_s
        self._check_mode = check_mode
        self._workers: dict[Connection, _Worker] = {}
        self._idle: list[Connection] = []
        self._queue: deque[Job] = deque()
        self._paused: list[tuple[float, int]] = []
        self._scripts: Sequence[Script] = ()

    def play(self, scripts: Sequence[Script]) -> None:
        self._scripts = scripts
        gc.freeze()  # or each worker's collector would touch, and so copy, every page that it shares
        try:
            for node in range(len(scripts)):
                self._advance(node)
            while self._queue or self._paused or len(self._idle) < len(self._workers):
                while self._paused and self._paused[0][0] <= time.monotonic():
                    self._advance(heapq.heappop(self._paused)[1])
                self._dispatch()
                self._listen()
        finally:
            for worker in self._workers.values():
                os.kill(worker.pid, signal.SIGKILL)
            for pipe in list(self._workers):
                self._retire(pipe)

    def _advance(self, node: int, report: Report | None = None) -> None:
        script = self._scripts[node]
        try:
            step = next(script) if report is None else script.send(report)
        except StopIteration:
            return
        if isinstance(step, Pause):
            heapq.heappush(self._paused, (time.monotonic() + step.seconds, node))
        else:
            self._queue.append((node, step))

    def _dispatch(self) -> None:
        while self._queue and (self._idle or self._may_fork()):
            try:
                pipe = self._idle.pop() if self._idle else self._fork()
            except OSError as error:
                if self._workers:  # out of processes or descriptors: make do with those we have
                    return
                self._advance(self._queue.popleft()[0], Report(error=f"cannot start a worker: {error}"))
                continue
            job = self._queue.popleft()
            self._workers[pipe].node, self._workers[pipe].report = job[0], Report()
            self._workers[pipe].began = time.monotonic()
            with contextlib.suppress(OSError):  # a dead worker is noticed when we listen
                pipe.send(job)
            if self._idle or len(self._workers) < self._parallel:
                # Forking is slow, and a worker may be free again already.
                self._hear(wait(list(self._workers), 0))

    def _may_fork(self) -> bool:
        slow = (each.report and time.monotonic() - each.began > SLOW_S for each in self._workers.values())
        return len(self._workers) < self._parallel and (len(self._workers) < EAGER_WORKERS or any(slow))

    def _listen(self) -> None:
        if self._queue and not self._idle and len(self._workers) < self._parallel:
            self._hear(wait(list(self._workers), SLOW_S / 4))
        elif self._paused:
            self._hear(wait(list(self._workers), max(0.0, self._paused[0][0] - time.monotonic())))
        elif len(self._idle) < len(self._workers):
            self._hear(wait(list(self._workers)))

    def _hear(self, pipes: Sequence[object]) -> None:
        for pipe in pipes:
            assert isinstance(pipe, Connection)
            worker = self._workers[pipe]
            try:
                finished, worker.report = pipe.recv()
            except (EOFError, OSError):
                self._bury(pipe)
                continue
            if finished:
                report, worker.report = worker.report, None
                if report is not None and report.error:
                    self._retire(pipe)  # a library that has failed is not trusted with the next node
                else:
                    self._idle.append(pipe)
                self._advance(worker.node, report)

    def _bury(self, pipe: Connection) -> None:
        worker = self._workers[pipe]
        status = self._retire(pipe)
        if worker.report is None:
            return
        if worker.report.error is None:
            worker.report.transient = True
            if status == -signal.SIGALRM:
                worker.report.error = f"no answer from {self._switches[worker.node].label} in {self._timeout_s:g} s"
            else:
                worker.report.error = f"the worker process died with status {status}"
        self._advance(worker.node, worker.report)

    def _retire(self, pipe: Connection) -> int:
        if pipe in self._idle:
            self._idle.remove(pipe)
        pipe.close()
        return os.waitstatus_to_exitcode(os.waitpid(self._workers.pop(pipe).pid, 0)[1])

    def _fork(self) -> Connection:
        ours, theirs = Pipe()
        with theirs:
            pid = os.fork()
            if pid == 0:
                self._serve(theirs, inherited=[ours, *self._workers])
        self._workers[ours] = _Worker(pid)
        return ours

    def _serve(self, pipe: Connection, inherited: Sequence[Connection]) -> NoReturn:
        try:
            for other in inherited:
                other.close()
            # Standard output carries the module's JSON, and pyghmi prints.
            nowhere = os.open(os.devnull, os.O_RDWR)
            for descriptor in (0, 1, 2):
                os.dup2(nowhere, descriptor)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
            while True:
                node, action = pipe.recv()
                switch = self._switches[node]
                switch.deadline = time.monotonic() + self._timeout_s
                signal.setitimer(signal.ITIMER_REAL, self._timeout_s + GRACE_S)
                # With the module gone, publishing fails, so an orphan sends nothing new.
                report = attempt(switch, action, self._check_mode, lambda report: pipe.send((False, report)))
                meter(switch, report)
                with contextlib.suppress(Exception):
                    switch.close()
                signal.setitimer(signal.ITIMER_REAL, 0)
                pipe.send((True, report))
        finally:
            os._exit(0)
