"""How far a run has got, whichever way its tasks are run."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from clues_engine.model.errors import InputError
from clues_engine.placement.graphs.graph import Graph
from clues_engine.sharing.graphs.journal import Attempt, Journal


def check_commands(graph: Graph) -> None:
    for task in graph.tasks:
        if not task.command or any("\0" in word for word in task.command):
            raise InputError(f"{graph.name}: task {task.id!r} has no command that can be run; give it one")


class Progress:
    """Tasks go by their ids. A task is left, done, failed, or skipped because an ancestor failed."""

    def __init__(self, graph: Graph, journal: Journal, retries: int, tell: Callable[[str], None]) -> None:
        self.journal, self._retries, self._tell = journal, retries, tell
        self.tasks = {task.id: task for task in graph.tasks}
        self.children: dict[str, list[str]] = {each: [] for each in self.tasks}
        self.left, self.done = set(self.tasks), set[str]()
        self._digests, self._failed, self._tries = dict[str, str](), dict[str, str](), Counter[str]()
        for task in graph.tasks:
            ancestry = sorted(self._digests[parent] for parent in task.needs)
            self._digests[task.id] = hashlib.sha256(msgspec.json.encode((task.command, ancestry))).hexdigest()[:24]
            for parent in task.needs:
                self.children[parent].append(task.id)
        self._take_in_the_journal()
        self._earlier = frozenset(self.done)

    def _take_in_the_journal(self) -> None:
        journal = self.journal
        for attempt in self.open_attempts():
            if journal.trace(attempt).status == 0:
                journal.write(replace(attempt, state="done"))
        void = []
        for task in self.tasks.values():
            if (last := journal.last.get(task.id)) and last.state == "done":
                if self.is_current(last) and self.is_ready(task.id):
                    self.left.remove(task.id)
                    self.done.add(task.id)
                else:
                    void.append(replace(last, state="over"))
        journal.write(*void)
        if self.done:
            self.tell(f"continuing the run in {journal.folder}" if self.left else "all done already; see --restart")

    def open_attempts(self) -> list[Attempt]:
        return [each for each in self.journal.last.values() if each.state == "open"]

    def is_current(self, attempt: Attempt) -> bool:
        return attempt.digest == self._digests.get(attempt.task)

    def is_ready(self, task: str) -> bool:
        return self.done.issuperset(self.tasks[task].needs)

    def remainder(self, name: str) -> Graph:
        left = (task for task in self.tasks.values() if task.id in self.left)
        return Graph(name, tuple(replace(t, needs={p: s for p, s in t.needs.items() if p in self.left}) for t in left))

    def descendants(self, task: str) -> set[str]:
        found, edge = set[str](), [task]
        while edge:
            edge += (new := [each for each in self.children[edge.pop()] if each not in found and each in self.left])
            found.update(new)
        return found

    def tell(self, text: str) -> None:
        self._tell(f"[{len(self.done)}/{len(self.tasks)}] {text}")

    def begin(self, task: str, *, host: str | None = None, in_slurm: bool = False) -> Attempt:
        """It is written down before it can start."""
        token = os.urandom(8).hex()
        attempt = Attempt(task=task, digest=self._digests[task], token=token, host=host, in_slurm=in_slurm)
        self.journal.write(attempt)
        return attempt

    def withdraw(self, attempt: Attempt) -> None:
        """It is not running, and that is no fault of the task's."""
        self.journal.write(replace(attempt, state="over"))

    def succeed(self, attempt: Attempt) -> None:
        self.journal.write(replace(attempt, state="done"))
        self._tries[attempt.task] += 1
        self.left.remove(attempt.task)
        self.done.add(attempt.task)
        self.tell(f"{attempt.task} is done" + (f", on {attempt.host}" if attempt.host else ""))

    def fail(self, attempt: Attempt, why: str) -> bool:
        """Returns whether it is to be tried again."""
        # What a lost host may still write stays of interest.
        self.journal.write(attempt) if attempt.quiet_at else self.withdraw(attempt)
        self._tries[task := attempt.task] += 1
        why += f" on {attempt.host}" if attempt.host else ""
        if self._tries[task] > self._retries:
            self.give_up(task, f"{why}; see {self.journal.log(task)}")
            return False
        self.tell(f"{task} will be tried again: {why}")
        return True

    def give_up(self, task: str, why: str) -> None:
        self._failed[task] = why
        self.left -= {task, *self.descendants(task)}
        self.tell(f"{task} has failed: {why}")

    def outcome(self) -> list[dict[str, Any]]:
        return [
            {
                "id": task,
                "state": self._state(task),
                "host": last.host if (last := self.journal.last.get(task)) else None,
                "attempts": self._tries[task],
                "earlier": task in self._earlier,
                "why": self._failed.get(task),
                "log": str(self.journal.log(task)),
            }
            for task in self.tasks
        ]

    def _state(self, task: str) -> str:
        if task in self._failed:
            return "failed"
        return "done" if task in self.done else "left" if task in self.left else "skipped"
