"""Running a graph, from where its journal says that it stopped."""

import threading
from collections.abc import Mapping, Sequence
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from clues_engine.model.errors import InputError
from clues_engine.model.scheduler import SLURM
from clues_engine.model.sharing import Member
from clues_engine.placement.graphs.graph import Graph
from clues_engine.placement.graphs.lists import by_rank, upward_ranks
from clues_engine.sharing import listing
from clues_engine.sharing.graphs.in_slurm import InSlurm
from clues_engine.sharing.graphs.journal import Journal
from clues_engine.sharing.graphs.on_hosts import OnHosts
from clues_engine.sharing.graphs.planning import Method, Tell, problem_of, servers
from clues_engine.sharing.graphs.progress import Progress, check_commands
from clues_engine.sharing.graphs.strays import Strays
from clues_engine.sharing.graphs.worker import Worker
from clues_engine.sharing.placer import PROBED_WHOLE
from clues_engine.sharing.running import warn_of_sleepers
from clues_engine.sharing.scout import THOROUGH_S
from clues_engine.sharing.view import View

_ON_HOSTS_AT_ONCE, _IN_SLURM_AT_ONCE = 64, 500


class Run(NamedTuple):
    view: View
    graph: Graph
    method: Method
    hosts: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    stop: threading.Event  # set, it ends all that is running
    tell: Tell
    in_slurm: bool = False
    queue: str | None = None
    retries: int = 2
    at_once: int | None = None
    patience_s: float = 600
    restart: bool = False

    def carry_out(self) -> list[dict[str, Any]]:
        check_commands(self.graph)
        members = servers(self.view, self.hosts)
        if self.in_slurm and not (members := [each for each in members if SLURM in dict(each.nodes)]):
            raise InputError("none of the hosts is a node of Slurm; leave out --slurm")
        with Journal(self.folder) as journal:
            if self.restart:
                journal.forget()
            progress = Progress(self.graph, journal, self.retries, self.tell)
            for attempt in () if self.in_slurm else progress.open_attempts():
                if attempt.in_slurm and not journal.trace(attempt).ended:
                    raise InputError(f"task {attempt.task!r} may still be a job in Slurm; continue with --slurm")
            Strays(progress, self.view.settings.silence_timeout_s).outwait(self.stop)
            if self.in_slurm:
                # Even with nothing to begin, there may be jobs to cancel.
                order, hosts = self._for_slurm(progress, members) if progress.left else ([], {})
                slurm = InSlurm(self.view, progress, self.environment, self.queue, self.stop)
                slurm.run(order, hosts, self.at_once or _IN_SLURM_AT_ONCE)
            elif progress.left and not self.stop.is_set():
                self._on_hosts(progress, members)
            return progress.outcome()

    def _on_hosts(self, progress: Progress, members: list[Member]) -> None:
        view = self.view
        view.refresh()
        awake = [each for each in listing.reachable(view, members) if each.name not in view.standings]
        if len(awake) <= PROBED_WHOLE:
            view.scout.probe(awake, THOROUGH_S)
        else:
            view.scout.search(awake, lambda each: view.seen(each).is_idle(), time_s=view.settings.search_time_s)
        warn_of_sleepers(view, members, self.tell)
        problem = problem_of(view, [progress.remainder(self.graph.name)], members, "live", self.tell)
        worker = Worker(view.around, self.environment, self.stop)
        schedule = self.method.schedule(problem)
        if schedule.makespan_s > (self.method.deadline_s or inf):
            self.tell("no plan was found that meets the deadline; it runs all the same")
        runner = OnHosts(view, members, problem, schedule, progress, worker)
        runner.run(self.at_once or _ON_HOSTS_AT_ONCE, self.patience_s)

    def _for_slurm(
        self, progress: Progress, members: list[Member]
    ) -> tuple[list[str], dict[str, frozenset[str] | None]]:
        """Jobs are handed in by rank, so that the critical path is first in the queue."""
        problem = problem_of(self.view, [progress.remainder(self.graph.name)], members, "slurm", lambda _: None)
        named, hosts = frozenset(each.name for each in members) if self.hosts else None, {}
        for number, task in enumerate(problem.tasks):
            hosts[task.id] = named
            if task.times_s and task.time_s is None:
                times = zip(members, problem.durations(number), strict=True)
                hosts[task.id] = frozenset(member.name for member, time_s in times if time_s < inf)
        return [problem.tasks[each].id for each in by_rank(upward_ranks(problem, problem.mean_s))], hosts
