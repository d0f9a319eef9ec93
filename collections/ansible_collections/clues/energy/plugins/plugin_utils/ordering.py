"""The playbooks wake, sleep and restore.

An order may take many passes. Those that the controller can do alone run within one task. One that must log in
somewhere is handed to the playbook as a round, which then comes back here.
"""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean
from msgspec import Struct, convert, field, to_builtins
from msgspec.structs import replace

from clues_engine.control import advice, orders, passes
from clues_engine.control.work import Work
from clues_engine.model.errors import CluesError, InputError
from clues_engine.model.nodeset import fold
from clues_engine.model.plan import Orders, Result
from clues_engine.model.site import Site
from clues_engine.report import summary
from clues_engine.store.store import Store

from . import door

# Each round is a nested include, of which Ansible can take only so many.
_MOST_ROUNDS = 100


class _Progress(Struct):
    """Travels from round to round as a task's result."""

    pending: set[str]
    rounds: int = 0
    work: str = ""
    lines: list[str] = field(default_factory=list)
    done: dict[str, list[str]] = field(default_factory=lambda: summary.result_json(Result()))

    def add(self, result: Result, errors: list[str]) -> None:
        self.lines += summary.result_lines(result)
        for key, more in (summary.result_json(result) | {"errors": errors}).items():
            self.done[key] = list(dict.fromkeys([*self.done[key], *more]))


class _NeedsLoginsError(Exception):
    def __init__(self, work: Work, pending: frozenset[str]) -> None:
        self.work, self.pending = work, pending


def advance(verb: str, task_vars: Mapping[str, Any], act: Callable[[Work], Any], *, check: bool) -> dict[str, Any]:
    """``act`` does the controller's part of a pass. An answer with ``work`` asks the playbook for the rest."""
    site = door.site_of(task_vars)
    order = _order(verb, site, task_vars)
    if check:
        return door.rehearsal(site, order.orders(order.names))
    is_whole_restore = order.only_ours and len(order.names) == len(site.hosts)
    if earlier := task_vars.get("_clues_round", {}).get("progress"):
        progress = convert(earlier, _Progress)
        _end_round(progress)
    else:
        progress = _Progress(set(order.names))
        if order.only_ours:
            _begin_restore(site, progress, undoes_advice=is_whole_restore)

    def one_pass(wanted: Orders) -> passes.Pass:
        outlook, work = passes.begin(site, wanted, os.getppid())
        if _needs_logins(work):
            raise _NeedsLoginsError(work, wanted.limit or frozenset())
        return passes.Pass(outlook, passes.carry_through(work, act))

    try:
        for each in orders.pursue(site, replace(order, names=frozenset(progress.pending)), one_pass):
            plan = each.done.outlook.plan
            progress.add(each.done.result, [*each.errors(), *(orders.left_out(plan) if is_whole_restore else ())])
            progress.lines += [text for text in plan.warnings if text not in progress.lines]
    except _NeedsLoginsError as needed:
        progress.pending, progress.work = set(needed.pending), door.saved(needed.work)
        return {"work": progress.work, "progress": to_builtins(progress)}
    changed = any(names for key, names in progress.done.items() if key != "errors")
    if order.only_ours:
        progress.lines.append("nothing will sleep until `clues resume`, or the playbook of that name")
    return door.told(progress.lines, changed=changed, **progress.done)


def _order(verb: str, site: Site, task_vars: Mapping[str, Any]) -> orders.Order:
    names = door.limit_of(task_vars)
    if verb == "restore":
        return orders.Order(names=names, awake=True, wait=True, only_ours=True)
    if node_sets := door.option(task_vars, "order_nodes", _words):
        named = orders.resolve(site, node_sets)
        if outside := named - names:
            raise InputError(f"{fold(outside)}: in order_nodes, but outside --limit; leave one of them out")
        names = named
    elif not task_vars.get("ansible_limit"):
        raise InputError(f"name the nodes to {verb}, with --limit or -e order_nodes=")
    return orders.Order(names=names, awake=verb == "wake", wait=bool(door.option(task_vars, "order_wait", _flag)))


def _words(value: object) -> list[str]:
    return [str(each) for each in value] if isinstance(value, list) else str(value).split()


def _flag(value: object) -> bool:
    try:
        return bool(boolean(value))
    except TypeError:
        raise ValueError("give true or false") from None


def _begin_restore(site: Site, progress: _Progress, *, undoes_advice: bool) -> None:
    store = Store.create(site.settings.state_url)
    orders.stop_sleeping(store)
    try:
        progress.add(Result(), advice.undo(site, store).errors if undoes_advice else [])
    except CluesError as error:
        progress.add(Result(), [str(error)])  # Nodes are woken whatever comes of it.


def _end_round(progress: _Progress) -> None:
    result = passes.finish(door.taken(Path(progress.work)))
    progress.add(result, list(result.errors))
    progress.pending -= result.failed
    progress.rounds += 1
    if progress.pending and (progress.rounds >= _MOST_ROUNDS or (result.errors and not result.failed)):
        progress.add(Result(), [f"{fold(progress.pending)}: the order was not carried out to its end; run this again"])
        progress.pending = set()


def _needs_logins(work: Work) -> bool:
    actions = work.actions
    return (
        bool(actions.check)
        or any(work.hosts[name].stops_itself for name in (*actions.sleep, *actions.stop_again))
        or any(work.hosts[name].wol_relay for name in (*actions.wake, *actions.wake_again))
    )
