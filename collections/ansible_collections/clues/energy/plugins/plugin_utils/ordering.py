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

from clues_engine.control import advice, orders, passes, restoring
from clues_engine.control.work import Work
from clues_engine.model.errors import CluesError, InputError
from clues_engine.model.nodeset import fold
from clues_engine.model.plan import Orders, Result
from clues_engine.model.site import Site
from clues_engine.report import summary
from clues_engine.store.store import Store, database_at

from . import door

# Each round is a nested include, of which Ansible can take only so many.
_MOST_ROUNDS = 100


class _Progress(Struct):
    """Travels from round to round as a task's result."""

    pending: set[str] = field(default_factory=set)
    rounds: int = 0
    work: str = ""
    lines: list[str] = field(default_factory=list)
    done: dict[str, list[str]] = field(default_factory=lambda: summary.result_json(Result()))

    def add(self, result: Result, errors: list[str]) -> None:
        self.lines += summary.result_lines(result)
        for key, more in (summary.result_json(result) | {"errors": errors}).items():
            self.done[key] = list(dict.fromkeys([*self.done[key], *more]))

    def told(self) -> dict[str, Any]:
        changed = any(names for key, names in self.done.items() if key != "errors")
        return door.told(self.lines, changed=changed, **self.done)


class _NeedsLoginsError(Exception):
    def __init__(self, work: str, pending: frozenset[str]) -> None:
        self.work, self.pending = work, pending


def advance(verb: str, task_vars: Mapping[str, Any], act: Callable[[Work], Any], *, check: bool) -> dict[str, Any]:
    """``act`` does the controller's part of a pass. An answer with ``work`` asks the playbook for the rest."""
    if check:
        site = door.site_of(task_vars)
        return _rehearsal(site, _order(verb, site, task_vars), task_vars)
    progress = _progress(task_vars)
    try:
        if progress.work:
            _end_round(progress)
        _go_on(verb, task_vars, progress, act)
    except _NeedsLoginsError as needed:
        progress.pending, progress.work = set(needed.pending), needed.work
        return {"work": progress.work, "progress": to_builtins(progress)}
    except CluesError as error:
        progress.add(Result(), [str(error)])
    return progress.told()


def abandon(task_vars: Mapping[str, Any]) -> dict[str, Any]:
    """After a task of the order has failed."""
    progress = _progress(task_vars)
    if progress.work:
        _end_round(progress)
    if not progress.done["errors"]:
        progress.add(Result(), [door.cause_of_rescue(task_vars) or "the order was not carried out to its end"])
    return progress.told()


def _progress(task_vars: Mapping[str, Any]) -> _Progress:
    return convert(task_vars.get("_clues_round", {}).get("progress", {}), _Progress)


def _go_on(verb: str, task_vars: Mapping[str, Any], progress: _Progress, act: Callable[[Work], Any]) -> None:
    site = door.site_of(task_vars)
    order = _order(verb, site, task_vars)
    is_whole_restore = order.only_ours and restoring.is_whole(site, order.names)
    # First, since it may refuse.
    last_words = [_afterwards(site, order, task_vars)] if order.only_ours else []
    if not progress.rounds:
        progress.pending = set(order.names)
        if order.only_ours:
            _begin_restore(site, order.names, progress, retires=_retires(site, order, task_vars))

    def one_pass(wanted: Orders) -> passes.Pass:
        outlook, work = passes.begin(site, wanted, os.getppid())
        if _needs_logins(work):
            raise _NeedsLoginsError(door.saved(work), wanted.limit or frozenset())
        return passes.Pass(outlook, passes.carry_through(work, act))

    for each in orders.pursue(site, replace(order, names=frozenset(progress.pending)), one_pass):
        plan = each.done.outlook.plan
        progress.add(each.done.result, [*each.errors(), *(orders.left_out(plan) if is_whole_restore else ())])
        progress.lines += [text for text in plan.warnings if text not in progress.lines]
    progress.lines += last_words


def _rehearsal(site: Site, order: orders.Order, task_vars: Mapping[str, Any]) -> dict[str, Any]:
    answer = door.rehearsal(site, order.orders(order.names))
    lines = [*answer["lines"], *([f"then {_afterwards(site, order, task_vars)}"] if order.only_ours else [])]
    return door.told(changed=answer["changed"], **answer["summary"] | {"lines": lines})


def _retires(site: Site, order: orders.Order, task_vars: Mapping[str, Any]) -> bool:
    """Whether site.yml is taking these nodes out of a site that goes on."""
    return bool(task_vars.get("_clues_retires")) and not restoring.is_whole(site, order.names)


def _afterwards(site: Site, order: orders.Order, task_vars: Mapping[str, Any]) -> str:
    if not _retires(site, order, task_vars):
        return restoring.until_when(site, order.names)
    url = site.settings.state_url
    if Store.find(url) is None:
        raise InputError(
            f"there is no store at {database_at(url).name} in which to disable {fold(order.names)}; "
            "name the controller with -e site_controller=, or set node_retired if no controller manages them"
        )
    return f"{fold(order.names)} will stay disabled until `clues enable`"


def _order(verb: str, site: Site, task_vars: Mapping[str, Any]) -> orders.Order:
    names = door.limit_of(task_vars)
    if verb == "restore":
        if door.option(task_vars, "order_nodes", _words):
            raise InputError("restore takes no order_nodes; choose its nodes with --limit")
        return orders.Order(names=names, awake=True, wait=True, only_ours=True)
    if node_sets := door.option(task_vars, "order_nodes", _words):
        named = orders.resolve(site, node_sets)
        if outside := named - names:
            raise InputError(f"{fold(outside)}: in order_nodes, but outside --limit; leave one of them out")
        names = named
    elif not task_vars.get("ansible_limit"):
        raise InputError(f"name the nodes to {verb}, with --limit or -e order_nodes=")
    wait, force = (bool(door.option(task_vars, name, _flag)) for name in ("order_wait", "order_force"))
    if force and verb == "sleep":
        raise InputError("order_force is for wake alone: no node is ever forced to sleep; leave it out")
    return orders.Order(names=names, awake=verb == "wake", wait=wait, force=force)


def _words(value: object) -> list[str]:
    return [str(each) for each in value] if isinstance(value, list) else str(value).split()


def _flag(value: object) -> bool:
    try:
        return bool(boolean(value))
    except TypeError:
        raise ValueError("give true or false") from None


def _begin_restore(site: Site, names: frozenset[str], progress: _Progress, *, retires: bool) -> None:
    store = Store.create(site.settings.state_url)
    if retires:
        orders.set_disabled(store, names, True, "removed by site.yml")
    restoring.keep_awake(site, store, names)
    try:
        progress.add(Result(), advice.undo(site, store).errors if restoring.is_whole(site, names) else [])
    except CluesError as error:
        progress.add(Result(), [str(error)])  # Nodes are woken whatever comes of it.


def _end_round(progress: _Progress) -> None:
    _, result = door.end_pass(Path(progress.work))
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
