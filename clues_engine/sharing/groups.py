"""One command on several hosts."""

import resource
import signal
from collections.abc import Sequence

from msgspec.structs import replace

from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import MAX_NODES
from clues_engine.model.sharing import Member
from clues_engine.placement.choice import Ask
from clues_engine.sharing.placer import NoHostError
from clues_engine.sharing.results import Finished
from clues_engine.sharing.running import Runner
from clues_engine.sharing.session import Command

_FILES_FOR_EACH, _FILES_BESIDES = 7, 64
_INTERRUPTED = {code for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) for code in (-number, 128 + number)}


def tasks_for(count: int | None, named: int | None, ask: Ask, *, parallel: bool) -> int:
    if count is None and named is None:
        raise InputError("say on how many hosts it is to run, or on which")
    tasks = count if count is not None else (named or 0) * (ask.requirement.per_host or 1)
    if not 1 <= tasks <= MAX_NODES:
        raise InputError(f"it cannot run {tasks:,} times; the limit is {MAX_NODES:,}")
    allowed = (resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _FILES_BESIDES) // _FILES_FOR_EACH
    if parallel and 0 < allowed < tasks:
        raise InputError(f"{tasks:,} tasks at once need more open files than you may have; raise `ulimit -n`")
    return tasks


def in_turn(runner: Runner, command: Command, ask: Ask, members: Sequence[Member]) -> list[Finished]:
    """The hosts are chosen together and kept awake throughout. Each task then reserves what it needs by itself."""
    holding, _ = runner.place(replace(ask, requirement=replace(ask.requirement, rusage=())), members, None)
    by_name, places = {each.name: each for each in members}, {each.name: n for n, each in enumerate(members)}
    finished: list[Finished] = []
    with holding:
        for name in sorted(holding.claim.hosts, key=places.__getitem__):
            try:
                finished += runner.run(command, replace(ask, tasks=1), [by_name[name]])
            except NoHostError as error:
                finished.append(Finished(host=name, returncode=1, note=f"it was not run: {error}"))
            if finished[-1].returncode in _INTERRUPTED:
                break
    return finished
