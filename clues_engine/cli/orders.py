"""The operator's orders: poweron, poweroff, restore, enable, disable, resetstate, pause and resume."""

from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from clues_engine.cli import options
from clues_engine.cli.advise import undone_lines
from clues_engine.cli.output import complain, say, say_json, warn
from clues_engine.model.errors import CluesError
from clues_engine.model.nodeset import fold
from clues_engine.model.plan import Result
from clues_engine.model.site import Site
from clues_engine.model.state import Mode
from clues_engine.report import summary
from clues_engine.site import cache
from clues_engine.site.source import Source

if TYPE_CHECKING:
    from clues_engine.control.orders import Order
    from clues_engine.store.store import Store

_wait = click.option("--wait", is_flag=True, help="Run passes until the nodes have got there.")
_note = click.option("--reason", default="", metavar="TEXT", help="A note for whoever asks why.")


@click.command()
@options.source
@options.check
@options.as_json
@options.nodes
@_wait
@click.option("--force", is_flag=True, help="Also switch on nodes that someone else closed. They stay closed.")
def poweron(source: Source, check: bool, as_json: bool, nodes: tuple[str, ...], wait: bool, force: bool) -> int:
    """Wake nodes now. A later pass opens them, unless --wait does."""
    from clues_engine.control.orders import Order, resolve

    site = cache.load(source).site
    return _switch(source, site, Order(names=resolve(site, nodes), awake=True, wait=wait, force=force), check, as_json)


@click.command()
@options.source
@options.check
@options.as_json
@options.nodes
@_wait
def poweroff(source: Source, check: bool, as_json: bool, nodes: tuple[str, ...], wait: bool) -> int:
    """Sleep nodes now, if they are empty. Demand wakes them again unless they are disabled."""
    from clues_engine.control.orders import Order, resolve

    site = cache.load(source).site
    return _switch(source, site, Order(names=resolve(site, nodes), awake=False, wait=wait), check, as_json)


@click.command()
@options.source
@options.limit
@options.check
@options.as_json
def restore(source: Source, check: bool, as_json: bool) -> int:
    """Stop all sleeping, then wake and open every node that is ours, as before an uninstall.

    With --limit, those nodes are disabled instead, and the others sleep as before.
    """
    from clues_engine.control.orders import Order

    loaded = cache.load(source)
    names = loaded.limit or frozenset(host.name for host in loaded.site.hosts)
    return _switch(source, loaded.site, Order(names=names, awake=True, wait=True, only_ours=True), check, as_json)


def _switch(source: Source, site: Site, order: "Order", check: bool, as_json: bool) -> int:
    from clues_engine.control import orders, restoring, runner
    from clues_engine.store.store import Store

    store = Store.find(site.settings.state_url)
    if check:
        return _rehearse(site, store, order, as_json)
    if store is None:
        store = Store.create(site.settings.state_url)
        warn([f"made a new store at {store.name}; if cron uses another, set clues_state_url"])
    if order.only_ours:
        restoring.keep_awake(site, store, order.names)
    is_whole_restore = order.only_ours and restoring.is_whole(site, order.names)
    total = _undo_advice(site, store, as_json) if is_whole_restore else Result()
    for each in orders.carry_out(site, order, lambda work: runner.act(source, work)):
        result = each.done.result
        errors = each.errors()
        plan = each.done.outlook.plan
        total = Result(
            woken=total.woken | result.woken,
            slept=total.slept | result.slept,
            opened=total.opened | result.opened,
            errors=(*total.errors, *errors),
            exit_code=max(total.exit_code, result.exit_code, bool(errors)),
        )
        say([] if as_json else summary.result_lines(result))
        complain(*errors)
    if order.only_ours:
        warn(text for text in plan.warnings if "poweron --force" in text)
        for problem in orders.left_out(plan) if is_whole_restore else ():
            total = replace(total, errors=(*total.errors, problem), exit_code=max(1, total.exit_code))
            complain(problem)
    if as_json:
        say_json(summary.result_json(total))
    elif order.only_ours:
        say(
            [
                ("" if total.errors else f"{fold(order.names)}: none is left asleep or closed by us; ")
                + restoring.until_when(site, order.names)
            ]
        )
    elif not (total.woken or total.slept or total.opened or total.errors):
        say(
            [f"{fold(order.names)}: {'awake' if order.awake else 'asleep'}" + ("" if order.wait else ", or on the way")]
        )
    return total.exit_code


def _undo_advice(site: Site, store: "Store", as_json: bool) -> Result:
    """Nodes are woken whatever comes of it."""
    from clues_engine.control import advice

    try:
        outcome = advice.undo(site, store)
    except CluesError as error:
        outcome = advice.Outcome(errors=[str(error)])
    say([] if as_json else undone_lines(outcome))
    complain(*outcome.errors)
    return Result(errors=tuple(outcome.errors), exit_code=int(bool(outcome.errors)))


def _rehearse(site: Site, store: "Store | None", order: "Order", as_json: bool) -> int:
    from clues_engine.control.observe import observe

    plan = observe(site, store, order.orders(order.names)).plan
    if as_json:
        say_json(summary.plan_json(plan))
    else:
        say([*summary.plan_lines(plan), *summary.left_lines(plan, order.names)])
    return 0


def _store_and_names(source: Source, nodes: tuple[str, ...] = ()) -> tuple["Store", frozenset[str]]:
    from clues_engine.control.orders import resolve
    from clues_engine.store.store import Store

    site = cache.load(source).site
    names = resolve(site, nodes) if nodes else frozenset()
    return Store.require(site.settings.state_url), names


def _tell(as_json: bool, document: dict[str, object], line: str) -> None:
    if as_json:
        say_json(document)
    else:
        say([line])


@click.command()
@options.source
@options.as_json
@options.nodes
@_note
def disable(source: Source, as_json: bool, nodes: tuple[str, ...], reason: str) -> None:
    """Leave nodes as they are: neither sleep nor wake them."""
    from clues_engine.control.orders import set_disabled

    store, names = _store_and_names(source, nodes)
    set_disabled(store, names, True, reason)
    _tell(as_json, {"disabled": sorted(names)}, f"disabled {fold(names)}")


@click.command()
@options.source
@options.as_json
@options.nodes
def enable(source: Source, as_json: bool, nodes: tuple[str, ...]) -> None:
    """Manage disabled nodes again."""
    from clues_engine.control.orders import set_disabled

    store, names = _store_and_names(source, nodes)
    set_disabled(store, names, False)
    _tell(as_json, {"enabled": sorted(names)}, f"enabled {fold(names)}")


@click.command()
@options.source
@options.as_json
@options.nodes
def resetstate(source: Source, as_json: bool, nodes: tuple[str, ...]) -> None:
    """Forget nodes' failures, which ends their back-off and quarantine."""
    from clues_engine.control.orders import forget_failures

    store, names = _store_and_names(source, nodes)
    forget_failures(store, names)
    _tell(as_json, {"reset": sorted(names)}, f"forgot the failures of {fold(names)}")


@click.command()
@options.source
@options.as_json
@_note
def pause(source: Source, as_json: bool, reason: str) -> None:
    """Stop everything: no node is slept, woken or opened until `clues resume`."""
    from clues_engine.control.orders import set_mode

    set_mode(_store_and_names(source)[0], Mode.PAUSED, "pause", reason)
    _tell(as_json, {"mode": Mode.PAUSED}, "paused; sleeping nodes stay asleep until `clues resume`")


@click.command()
@options.source
@options.limit
@options.as_json
def resume(source: Source, as_json: bool) -> None:
    """Carry on after `pause`, `restore` or too many failed boots."""
    from clues_engine.control import restoring
    from clues_engine.store.store import Store

    loaded = cache.load(source)
    enabled = restoring.resume(loaded.site, Store.require(loaded.site.settings.state_url), loaded.limit)
    _tell(as_json, {"mode": Mode.RUNNING}, f"resumed, and enabled {fold(enabled)}" if enabled else "resumed")


COMMANDS = (poweron, poweroff, restore, disable, enable, resetstate, pause, resume)
