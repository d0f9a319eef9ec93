"""The Python API of load sharing. docs/sharing-api.md describes it, and it is public."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from clues_engine.model.errors import InputError
from clues_engine.model.sharing import Strategy
from clues_engine.sharing import listing
from clues_engine.sharing.batch.results import BatchJob, Submission
from clues_engine.sharing.results import Discovery, Finished, HostInfo, HostLoad, HostLostError, Licence
from clues_engine.sharing.running import Manner, Runner, Stream, Word, command_of
from clues_engine.sharing.surroundings import find
from clues_engine.sharing.view import View
from clues_engine.site.source import Source

Hosts = str | Iterable[str] | None
_PathName = str | os.PathLike[str]


def _say_nothing(_: str) -> None:
    pass


class Network:
    """The hosts of one site. Several threads may use it at once."""

    def __init__(
        self,
        inventory: _PathName | Sequence[_PathName] = (),
        *,
        public_dir: _PathName | None = None,
        vault_ids: Sequence[str] = (),
        on_note: Callable[[str], None] = _say_nothing,
    ) -> None:
        names = [os.fspath(each) for each in ([inventory] if isinstance(inventory, str | os.PathLike) else inventory)]
        paths = tuple(name if "," in name else str(Path(name).absolute()) for name in names)
        folder = public_dir or os.environ.get("CLUES_PUBLIC_DIR")
        source = Source(inventories=paths, vault_ids=tuple(vault_ids))
        self._around, self._on_note = find(source, Path(folder) if folder else None), on_note

    def hosts(self, requirement: str = "", *, hosts: Hosts = None) -> list[HostInfo]:
        view = View(self._around)
        return listing.hosts(view, view.ask(requirement), view.members(hosts))

    def load(self, requirement: str = "", *, hosts: Hosts = None, patient: bool = False) -> list[HostLoad]:
        """Measured now, the best first."""
        view = View(self._around)
        return listing.loads(view, view.ask(requirement), view.members(hosts), patient=patient)

    def licences(self) -> list[Licence]:
        return listing.licences(View(self._around))

    def reserves_licences(self, requirement: str) -> bool:
        view = View(self._around)
        return any(
            each.resource.name in view.licences
            for choice in view.ask(requirement).requirement.rusage
            for each in choice
        )

    def discover(
        self,
        *,
        hosts: Hosts = None,
        strategy: str | None = None,
        exponent: float | None = None,
        time_s: float | None = None,
        from_home: bool = False,
        seed: int | None = None,
    ) -> Discovery:
        if strategy is not None and strategy not in tuple(Strategy):
            raise InputError(f"there is no strategy called {strategy}; they are {', '.join(Strategy)}")
        if exponent is not None and not 1 < exponent <= 3:
            raise InputError(f"the exponent cannot be {exponent:g}: it is above 1, and at most 3")
        view = View(self._around)
        view.refresh()
        members = view.members(hosts)
        probed = view.scout.search(
            [each for each in listing.reachable(view, members) if each.name not in view.standings],
            lambda member: view.seen(member).is_idle(),
            time_s=view.settings.search_time_s if time_s is None else time_s,
            strategy=Strategy(strategy) if strategy else None,
            exponent=exponent,
            from_home=from_home,
            seed=seed,
        )
        return Discovery(
            probed=tuple(each.name for each in probed),
            idle=tuple(each.name for each in probed if view.seen(each).is_idle()),
            matrix=tuple(listing.ranked(view, view.ask(""), [each for each in members if view.seen(each).reading])),
            published=view.matrix.publish(),
        )

    def run(
        self,
        argv: Sequence[Word],
        requirement: str = "",
        *,
        hosts: Hosts = None,
        cwd: Word | None = None,
        env: Mapping[str, str] | None = None,
        stdin: Stream = 0,
        stdout: Stream = 1,
        stderr: Stream = 2,
        input: bytes | None = None,
        capture_output: bool = False,
        terminal: bool = False,
        pass_signals: bool = False,
        wait: bool = False,
        timeout_s: float | None = None,
        on_start: Callable[[str], None] = _say_nothing,
    ) -> Finished:
        """Run on the best host. Raises NoHostError if nothing was run, and HostLostError if its end is not known."""
        view = View(self._around)
        manner = Manner((stdin, stdout, stderr), input, capture_output, terminal, False, pass_signals, wait, timeout_s)
        runner = Runner(view, manner, self._on_note, on_start)
        (finished,) = runner.run(command_of(argv, cwd, env), view.ask(requirement), view.members(hosts))
        if finished.returncode is None:
            raise HostLostError(finished)
        return finished

    def run_many(
        self,
        argv: Sequence[Word],
        requirement: str = "",
        *,
        hosts: Hosts = None,
        count: int | None = None,
        parallel: bool = True,
        cwd: Word | None = None,
        env: Mapping[str, str] | None = None,
        stdout: Stream = 1,
        stderr: Stream = 2,
        capture_output: bool = False,
        label: bool = False,
        pass_signals: bool = False,
        wait: bool = False,
        timeout_s: float | None = None,
        on_start: Callable[[str], None] = _say_nothing,
    ) -> list[Finished]:
        """Run ``count`` tasks on the best hosts; with no count, one on each of ``hosts``. None has any input."""
        from clues_engine.sharing.groups import in_turn, tasks_for

        view = View(self._around)
        command, members, ask = command_of(argv, cwd, env), view.members(hosts), view.ask(requirement)
        ask = replace(ask, tasks=tasks_for(count, None if hosts is None else len(members), ask, parallel=parallel))
        manner = Manner((None, stdout, stderr), None, capture_output, False, label, pass_signals, wait, timeout_s)
        runner = Runner(view, manner, self._on_note, on_start)
        return runner.run(command, ask, members) if parallel else in_turn(runner, command, ask, members)

    def make(
        self,
        arguments: Sequence[str] = (),
        requirement: str = "",
        *,
        hosts: Hosts = None,
        cwd: Word | None = None,
        env: Mapping[str, str] | None = None,
        lag_s: float = 1,
        timeout_s: float | None = None,
    ) -> int:
        """Run GNU make with its recipes placed across hosts, and return its status."""
        from clues_engine.sharing.making.build import prepared

        with prepared(
            self._around,
            arguments,
            os.environ if env is None else env,
            self._on_note,
            requirement=requirement,
            hosts=hosts,
            lag_s=lag_s,
            timeout_s=timeout_s,
        ) as launch:
            return launch.run(cwd)

    def shell(
        self, command: str | None = None, *, cwd: Word | None = None, env: Mapping[str, str] | None = None
    ) -> int:
        """Run bash, placing the commands that are listed or marked, and return its status."""
        from clues_engine.sharing.shell.starting import prepared

        with prepared(self._around, command, os.environ if env is None else env, self._on_note) as launch:
            return launch.run(cwd)

    def submit(
        self,
        argv: Sequence[Word],
        requirement: str = "",
        *,
        tasks: int = 1,
        hosts: Hosts = None,
        queue: str | None = None,
        name: str | None = None,
        output: Word | None = None,
        error: Word | None = None,
        time_limit_s: float | None = None,
        after: str | Iterable[str] = (),
        lrms: str | None = None,
        cwd: Word | None = None,
        env: Mapping[str, str] | None = None,
        check: bool = False,
    ) -> Submission:
        """Send a job to the site's batch system. It starts only once the jobs in ``after`` have succeeded."""
        from clues_engine.sharing.batch.submitting import order_of, submit

        view, command = View(self._around), command_of(argv, cwd, env)
        named = None if hosts is None else frozenset(each.name for each in view.members(hosts))
        order = order_of(command, requirement, tasks, named, queue, name, (output, error), time_limit_s)
        return submit(view, order, after, lrms, check, self._on_note)

    def jobs(
        self,
        ids: str | Iterable[str] | None = None,
        *,
        all_users: bool = False,
        lrms: str | None = None,
        wait: bool = False,
    ) -> list[BatchJob]:
        """These jobs, ended or not; with no ids, the unfinished ones. ``wait`` returns once they have ended."""
        from clues_engine.sharing.batch.tracking import Systems

        systems = Systems(self._around.directory, lrms, self._on_note)
        return systems.jobs(ids, all_users=all_users, wait=wait)

    def cancel(self, ids: str | Iterable[str], *, lrms: str | None = None) -> None:
        """Tries them all, and then raises CluesError with the manager's refusals."""
        from clues_engine.sharing.batch.tracking import Systems

        Systems(self._around.directory, lrms, self._on_note).cancel(ids)
