"""Running a graph on the site's hosts, through load sharing."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from clues_engine.model.sharing import Aim, Claim, Member
from clues_engine.model.units import format_duration
from clues_engine.placement.graphs.dispatch import Dispatcher
from clues_engine.placement.graphs.problem import Problem, Schedule
from clues_engine.sharing.graphs.journal import Attempt
from clues_engine.sharing.graphs.progress import Progress
from clues_engine.sharing.graphs.strays import Strays
from clues_engine.sharing.graphs.worker import Ending, Worker
from clues_engine.sharing.view import View
from clues_engine.store.claims import Holding

_TICK_S, _REFRESH_S = 0.25, 1
_SHUNNED_S, _LOST_S = 10, 60
_PASS_S = 60  # until a pass sees a claim
_LOGINS_AT_ONCE = 6  # to one host; sshd begins to refuse at 10


class OnHosts:
    def __init__(
        self,
        view: View,
        members: Sequence[Member],
        problem: Problem,
        schedule: Schedule,
        progress: Progress,
        worker: Worker,
    ) -> None:
        self._view, self._members, self._progress, self._worker = view, members, progress, worker
        self._tasks, self._dispatcher = problem.tasks, Dispatcher(problem, schedule)
        self._numbers = {task.id: number for number, task in enumerate(problem.tasks)}
        self._wanted = set(self._numbers.values())
        self._waits_for = {task.id: len(task.needs) for task in problem.tasks}
        self._strays = Strays(progress, view.settings.silence_timeout_s)
        self._running: dict[int, tuple[Attempt, int]] = {}
        self._events: SimpleQueue[tuple[int, Ending | Exception | str]] = SimpleQueue()
        self._doors = [threading.Semaphore(_LOGINS_AT_ONCE) for _ in members]
        self._holdings: dict[int, Holding] = {}
        self._asleep: set[int] = set()
        self._refusals: dict[int, str] = {}
        self._moved_at = time.time()

    def run(self, at_once: int, patience_s: float) -> None:
        progress, stop, refreshed_at = self._progress, self._worker.stop, 0.0
        for number, task in enumerate(self._tasks):
            if not task.needs:
                self._dispatcher.add(number)
        try:
            while progress.left and not stop.is_set():
                if is_due := time.time() - refreshed_at > _REFRESH_S:
                    refreshed_at = time.time()
                    self._refresh()
                for number, host in self._dispatcher.starts(time.time(), self._asleep, at_once):
                    self._start(number, host)
                if is_due:
                    self._claim_ahead()
                self._hear()
                for name in self._strays.settled():
                    self._go_on_from(name)
                if self._strays.attempts:
                    self._moved_at = time.time()
                elif not self._running and time.time() - self._moved_at > patience_s:
                    self._give_up_waiting(patience_s)
        finally:
            stop.set()
            for holding in self._holdings.values():
                holding.close()
            while self._running:
                self._hear()

    def _refresh(self) -> None:
        self._progress.journal.beat()
        self._view.refresh()
        seen = (self._view.seen(each, may_wake=True) for each in self._members)
        self._asleep = {number for number, host in enumerate(seen) if host.is_asleep}

    def _claim_ahead(self) -> None:
        """A host is woken a boot and a pass before it is due, and from then on is kept awake."""
        aims = {}
        for host, due_s in self._dispatcher.next_needs(time.time(), self._wanted).items():
            member = self._members[host]
            if due_s <= member.watts.boot_time_s + _PASS_S and host in self._asleep:
                aims[host] = Aim.WAKE
            elif due_s <= member.watts.boot_time_s + _PASS_S and member.may_sleep:
                aims |= {} if member.name in self._view.standings else {host: Aim.RUN}
        earlier, self._holdings = self._holdings, {}
        for host, aim in aims.items():
            if host in earlier and earlier[host].claim.aim is aim:
                self._holdings[host] = earlier.pop(host)
            else:
                self._holdings[host] = self._view.around.claims.hold(Claim(aim=aim, hosts=(self._members[host].name,)))
        for holding in earlier.values():
            holding.close()

    def _start(self, number: int, host: int) -> None:
        task, member, journal = self._tasks[number], self._members[host], self._progress.journal
        attempt = self._progress.begin(task.id, host=member.name)

        def tell(news: Ending | Exception | str) -> None:
            self._events.put((number, news))

        def work() -> None:
            try:
                argv, log = journal.wrapped(attempt, task.command), journal.log(task.id)
                tell(self._worker.attempt(argv, task.requirement, member, log, self._doors[host], tell))
            except Exception as error:  # noqa: BLE001  (the main thread raises it)
                tell(error)

        threading.Thread(target=work, daemon=True).start()
        self._running[number] = attempt, host

    def _hear(self) -> None:
        with suppress(Empty):
            number, news = self._events.get(timeout=_TICK_S)
            while True:
                if isinstance(news, str):
                    self._progress.tell(f"{self._tasks[number].id}: {news}")
                elif isinstance(news, Ending):
                    self._ended(number, news)
                else:
                    del self._running[number]
                    if not self._worker.stop.is_set():
                        raise news
                number, news = self._events.get_nowait()

    def _ended(self, number: int, ending: Ending) -> None:
        (attempt, host), progress, now = self._running.pop(number), self._progress, time.time()
        trace = progress.journal.trace(attempt)
        succeeded = ending.status == 0 or trace.status == 0
        self._dispatcher.ended(number, failed=ending.began and not succeeded)
        self._moved_at = now if ending.began else self._moved_at
        if succeeded:
            progress.succeed(attempt)
        elif self._worker.stop.is_set():
            is_over = not ending.began or trace.ended or ending.status is not None
            progress.withdraw(attempt) if is_over else progress.journal.write(self._strays.lost(attempt, now))
            return
        elif not ending.began:
            progress.withdraw(attempt)
            self._dispatcher.shun(host, now + _SHUNNED_S, None if ending.is_hosts_fault else number)
            if number not in self._refusals:
                progress.tell(f"{attempt.task} cannot start on {attempt.host}: {_cause(ending.note)}")
            self._refusals[number] = _cause(ending.note)
        elif ending.status is None:
            self._dispatcher.shun(host, now + _LOST_S)
            attempt = self._strays.lost(attempt, now)
            if progress.fail(attempt, f"it was lost ({ending.note})"):
                self._strays.add(attempt)
                return
        else:
            status = f"{'exit status' if ending.status > 0 else 'signal'} {abs(ending.status)}"
            progress.fail(attempt, ending.note or status)
        self._go_on_from(attempt.task)

    def _go_on_from(self, task: str) -> None:
        progress = self._progress
        if task in progress.left:
            self._dispatcher.add(self._numbers[task])
        elif task in progress.done:
            for child in progress.children[task]:
                self._waits_for[child] -= 1
                if not self._waits_for[child]:
                    self._dispatcher.add(self._numbers[child])
        else:
            self._wanted = {self._numbers[each] for each in progress.left}

    def _give_up_waiting(self, patience_s: float) -> None:
        for number in self._dispatcher.waiting:
            why = self._refusals.get(number) or next(reversed(self._refusals.values()), "its hosts were lost")
            self._progress.give_up(self._tasks[number].id, f"no host took it in {format_duration(patience_s)}: {why}")
        self._dispatcher.drop_waiting()


def _cause(refusal: str) -> str:
    return refusal.removeprefix("the one host will not do: ")
