"""Choosing a manager for an order, and handing it over."""

import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from math import ceil
from pathlib import Path

from msgspec.structs import replace

from clues_engine.model.cluster import Node
from clues_engine.model.errors import CluesError, InputError
from clues_engine.placement.parser import parse, parse_for_job
from clues_engine.sharing.batch import script
from clues_engine.sharing.batch.manager import Manager
from clues_engine.sharing.batch.order import Order, OutputPath, Plan
from clues_engine.sharing.batch.planning import Planner
from clues_engine.sharing.batch.results import Submission
from clues_engine.sharing.batch.tracking import Systems, found_by
from clues_engine.sharing.placer import NoHostError
from clues_engine.sharing.running import Word
from clues_engine.sharing.session import Command
from clues_engine.sharing.view import View

_MOST_TASKS, _LONGEST_S = 10**7, 10**9


def order_of(
    command: Command,
    requirement: str,
    tasks: int,
    hosts: frozenset[str] | None,
    queue: str | None,
    name: str | None,
    files: tuple[Word | None, Word | None],
    time_limit_s: float | None,
) -> Order:
    if not 1 <= tasks <= _MOST_TASKS:
        raise InputError(f"a job cannot have {tasks} tasks: it has 1 to {_MOST_TASKS:,}")
    if time_limit_s is not None and not 0 < time_limit_s <= _LONGEST_S:
        raise InputError(f"a job's time limit cannot be {time_limit_s:g} s")
    if queue is not None and not re.fullmatch(r"[\w*@][\w.,*@ -]*", queue):
        raise InputError(f"{queue!r} is not the name of a queue")
    if name is not None and (not name or "\0" in name):
        raise InputError("a job's name cannot be empty, or hold a null byte")
    if not Path(folder := os.fsdecode(command.directory)).is_dir():
        raise InputError(f"the working directory, {folder}, is not there")
    output, error = files
    return Order(
        command=command,
        requirement=requirement.strip(),
        tasks=tasks,
        hosts=hosts,
        queue=queue,
        name=name,
        output=_output_path("clues-%J.out" if output is None else output, folder),
        error=None if error is None else _output_path(error, folder),
        time_limit_s=None if time_limit_s is None else ceil(time_limit_s),
    )


def _output_path(name: Word, folder: str) -> OutputPath:
    """%J is the job's number and %% a percent sign. A job that cannot open its output could not say so."""
    text, pieces = os.fsdecode(name), [""]
    if not text or "\0" in text:
        raise InputError("the name of an output file cannot be empty, or hold a null byte")
    for token in re.split(r"(%[%J])", text):
        pieces[-1:] = [pieces[-1], ""] if token == "%J" else [pieces[-1] + ("%" if token == "%%" else token)]
    if not text.startswith("/"):
        pieces[0] = f"{folder.rstrip('/')}/{pieces[0]}"
    path = Path("%J".join(pieces))
    if path.is_dir() or text.endswith("/"):
        raise InputError(f"{path} is a folder; name a file for the job's output")
    if not path.parent.is_dir():
        raise InputError(f"the job could not write {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"the job could not write {path}; name another file with -o or -e")
    return tuple(pieces)


def submit(
    view: View, order: Order, after: str | Iterable[str], lrms: str | None, check: bool, on_note: Callable[[str], None]
) -> Submission:
    parse_for_job(order.requirement)
    systems = Systems(view.around.directory, lrms, on_note)
    earlier = systems.owners(after)
    if len(earlier) > 1:
        raise InputError("a job can wait only for jobs of its own manager, and these are of several")
    view.matrix.load(time.time())
    manager, plan, notes = _choose(list(earlier or systems.managers.values()), view, order)
    order = replace(order, after=_awaited(manager, earlier.get(manager, ()), notes))
    argv, dialect = manager.argv(order, plan, notes), manager.dialect(order, plan)
    notes = list(dict.fromkeys(notes))
    for note in notes:
        on_note(note)
    job_id = None
    if not check:
        own_id, warning = manager.submit(argv, script.written(order, dialect), order.command.environment)
        job_id = systems.public_id(manager, own_id)
        if warning:
            notes.append(warning)
            on_note(warning)
    shown = script.written(order, dialect, with_environment=False).decode(errors="replace")
    return Submission(id=job_id, manager=manager.name, argv=tuple(argv), script=shown, notes=tuple(notes))


def _choose(managers: Sequence[Manager], view: View, order: Order) -> tuple[Manager, Plan, list[str]]:
    able, failures = [], {}
    for manager in managers:
        notes: list[str] = []
        try:
            able.append((manager, _plan(manager, view, order, notes, is_compared=len(managers) > 1), notes))
        except (InputError, NoHostError) as error:
            failures[manager.title] = error
    if len(able) > 1:
        choices = " or ".join(f"--lrms {manager.name}" for manager, _, _ in able)
        raise InputError(f"several managers have hosts that will do; choose with {choices}")
    if able:
        return able[0]
    if len(set(map(str, failures.values()))) == 1:
        raise next(iter(failures.values()))
    kind = InputError if all(isinstance(each, InputError) for each in failures.values()) else NoHostError
    raise kind("no manager can take it. " + ". ".join(f"{title}: {error}" for title, error in failures.items()))


def _plan(manager: Manager, view: View, order: Order, notes: list[str], *, is_compared: bool) -> Plan:
    if manager.TAKES_STRINGS:
        shares = [share for choice in parse_for_job(order.requirement) for share in choice]
        if is_compared and len(shares) == 1:
            Planner(manager, view, order, replace(shares[0].requirement, rusage=())).plan([])
        members = [each for each in view.around.directory.members if each.name in (order.hosts or ())]
        nodes = tuple(Node(name=name) for each in members for of, name in each.nodes if of == manager.name)
        if order.hosts and not nodes:
            raise NoHostError(f"none of the hosts named belongs to {manager.title}")
        return Plan(tasks=order.tasks, tile=None, allowed=nodes)
    if not (order.requirement or order.hosts or is_compared) and order.tasks == 1:
        return Plan(tasks=1, tile=1)  # which needs no look at the nodes
    return Planner(manager, view, order, parse(order.requirement)).plan(notes)


def _awaited(manager: Manager, ids: Sequence[str], notes: list[str]) -> tuple[str, ...]:
    """Managers differ over a job that has ended or that they do not know, and some take it for a success."""
    awaited = []
    for each in found_by(manager, ids):
        if each.state == "unknown" and manager.LAG_S:
            notes.append(f"{manager.title} does not list job {each.id}; this one runs only if that has just succeeded")
        elif each.state == "unknown":
            raise InputError(f"{manager.title} does not know job {each.id}, so no job can wait for it")
        elif each.has_ended and each.state != "done":
            raise CluesError(f"job {each.id} did not succeed ({each.state}), so this one could never start")
        awaited += [] if each.state == "done" else [each.id]
    # Tasks of an array that wait together have no id that a manager takes.
    return tuple(
        dict.fromkeys(each if re.fullmatch(manager.ID, each) else re.split(r"\D", each)[0] for each in awaited)
    )
