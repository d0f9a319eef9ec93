"""One pass: take the lease, observe, decide, act, open, let go. Both doors begin and finish it here."""

import os
import time
from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.control import clock, hooks, log, runs, wishes
from clues_engine.control.advice_pass import advise_if_due
from clues_engine.control.gate import Gate
from clues_engine.control.loans import hand_back, note_emptying
from clues_engine.control.observe import Outlook, observe
from clues_engine.control.outbox import Outbox
from clues_engine.control.work import Journal, Work
from clues_engine.model.errors import CluesError
from clues_engine.model.nodeset import fold
from clues_engine.model.plan import Orders, Result
from clues_engine.model.site import Site
from clues_engine.model.state import Entry, PassResult, Record
from clues_engine.power.lifecycle import Event
from clues_engine.store.holder import ending
from clues_engine.store.store import Store

_NEW = Record()


class Pass(Struct, frozen=True):
    outlook: Outlook
    result: Result


def run_pass(site: Site, orders: Orders, act: Callable[[Work], None], clock_offset_s: float = 0) -> Pass:
    """``act`` runs the playbook, and is called only when there is something for it to do."""
    outlook, work = begin(site, orders, os.getpid(), clock_offset_s)
    return Pass(outlook, carry_through(work, act))


def carry_through(work: Work, act: Callable[[Work], None]) -> Result:
    failure = None
    try:
        if work.actions.needing_ansible():
            act(work)
    except CluesError as error:
        failure = error
    except BaseException:
        Store.require(work.state_url).release(work.token)
        raise
    with ending(work.token):
        return finish(work, failure)


def begin(site: Site, orders: Orders, pid: int, clock_offset_s: float = 0) -> tuple[Outlook, Work]:
    """Take the lease in the name of process ``pid``, decide, and record what was seen."""
    store = Store.create(site.settings.state_url)
    token = store.acquire(pid)
    try:
        clock.follow(store, token)
        outlook = observe(site, store, orders, clock_offset_s, token)
        calls, records = hooks.noticed(site, outlook)
        if kept_s := site.settings.history_retention_s:
            store.forget_before(outlook.moment.at - kept_s, outlook.moment.at)
        _record(store, token, outlook, outlook.plan.records | records)
        _answer_requests(site, store, token, outlook)
        if site.settings.apply_advice:
            advise_if_due(site, orders, store, token, outlook.plan.control.mode, outlook.moment.at)
        outbox, actions = Outbox(store, token), outlook.plan.actions
        outbox.add(calls)
        if records and not actions.release:
            actions = replace(actions, hooks=hooks.due(site, outbox, orders.limit))
    except BaseException as error:
        failure = PassResult(time.time() + clock_offset_s, False, str(error)) if isinstance(error, CluesError) else None
        if failure:
            log.write(site.settings, token, [], failure)
        store.release(token, failure)
        raise
    names = actions.nodes()
    hosts = {host.name: host for host in site.hosts if host.name in names}
    return outlook, Work(
        token=token,
        state_url=store.url,
        managers=site.managers,
        settings=site.settings,
        hosts=hosts,
        hostnames=outlook.hostnames(hosts.values()),
        actions=actions,
        ordered=orders.wake | orders.sleep | orders.release,
        blind=outlook.snapshot.blind,
        clock_offset_s=clock_offset_s,
    )


def _answer_requests(site: Site, store: Store, token: str, outlook: Outlook) -> None:
    """A fault of the desk fails the pass, but only once it has done its work."""
    now = outlook.moment.at
    try:
        wishes.settle(site.settings, store, token, outlook.tray, outlook.plan.answers, now)
        runs.publish(site, outlook.plan, time.time())
    except CluesError as error:
        store.save(token, {}, [Entry(at=now, node=None, event="requests", ok=False, output=str(error))])


def _record(store: Store, token: str, outlook: Outlook, records: dict[str, Record]) -> None:
    plan, state = outlook.plan, outlook.state
    changed = {name: record for name, record in records.items() if record != state.records.get(name, _NEW)}
    brake = plan.control if plan.control != state.control else None
    entries = list(plan.entries)
    if brake:
        problem = f"{brake.note}, so all sleeping is stopped; mend the cause and run `clues resume`"
        entries.append(Entry(at=outlook.moment.at, node=None, event="stop_sleeping", ok=False, output=problem))
    store.save(token, changed, entries, stalls=plan.stalls, learned=plan.learned, brake=brake, tally=plan.tally)


def finish(work: Work, failure: CluesError | None = None) -> Result:
    """Open what can be opened, whatever became of the playbook, and let go of the lease."""
    journal = Journal(work)
    errors = [message for message in (work.blind, str(failure or "")) if message]
    to_release = {}
    try:
        gate = Gate(work, journal)
        to_release = hand_back(work, journal, gate)
        note_emptying(work, journal)
        gate.open()
        gate.tell_power_saving()
    except CluesError as error:
        errors.append(str(error))
    entries = journal.store.history_of_pass(work.token)
    errors = list(dict.fromkeys([*errors, *_failures(entries)]))
    if unlogged := log.write(
        work.settings, work.token, entries, PassResult(journal.now(), not errors, "; ".join(errors))
    ):
        errors.append(unlogged)
    journal.store.release(work.token, PassResult(journal.now(), not errors, "; ".join(errors)))

    step_codes = [entry.exit_code or 0 for entry in entries if entry.node is None]

    def did(action: str, among: dict[str, str]) -> dict[str, str]:
        return {
            each.node: each.cause
            for each in entries
            if each.node and each.node in among and each.event == action and each.ok
        }

    return Result(
        woken=did("power_on", work.actions.wake) | did("power_up", work.actions.power_up),
        slept=did("power_off", work.actions.sleep) | did("power_down", work.actions.sleep),
        opened=did(Event.OPEN, work.actions.open | work.actions.sleep),
        closed=did(Event.WIND_DOWN, work.actions.wind_down),
        to_release=to_release,
        to_empty={} if errors else work.actions.empty,
        failed=frozenset(each.node for each in entries if each.node and not each.ok),
        errors=tuple(errors),
        exit_code=max([int(bool(errors)), failure.exit_code if failure else 0, *step_codes]),
    )


def _failures(entries: list[Entry]) -> list[str]:
    """Nodes that failed in the same words are told of together."""
    nodes = defaultdict(list)
    for entry in entries:
        if not entry.ok:
            nodes[entry.event, entry.output].append(entry.node or "")
    return [
        f"{fold(names)}: {event.replace('_', ' ')}: {output}" if any(names) else output
        for (event, output), names in nodes.items()
    ]
