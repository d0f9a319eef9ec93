"""Which hooks a node's changes call, and with which arguments."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from clues_engine.model.cluster import Condition, Node
from clues_engine.model.hook import Call, Hook
from clues_engine.model.site import Host
from clues_engine.model.state import Entry, Phase, Record
from clues_engine.model.wish import Wish
from clues_engine.power.lifecycle import Event


def call(host: Host, hook: Hook, *more: object) -> list[Call]:
    """The call, if the host has that hook."""
    wanted = hook in host.hooks and not host.dry_run
    return [Call(host.name, hook, (host.node_name, *map(str, more)))] if wanted else []


def after_switch(host: Host, hook: Hook, ok: bool) -> list[Call]:
    return call(host, hook, int(ok), host.node_name if ok else None)


def after_move(host: Host, entry: Entry, record: Record) -> list[Call]:
    match entry.event, entry.before:
        case Event.STOPPED, _:
            return call(host, Hook.POWEREDOFF)
        case Event.CAME_UP | Event.RETURNED, Phase.BOOTING | Phase.FAILED:
            return call(host, Hook.POWEREDON)
        case Event.CAME_UP | Event.RETURNED, Phase.ASLEEP:
            return call(host, Hook.UNEXPECTED_POWERON)
        case Event.BOOT_FAILED, _:
            return call(host, Hook.OFFERR, record.boot_failures)
        case Event.NOT_STOPPED | Event.STOP_HUNG, _:
            return call(host, Hook.ONERR, record.stop_failures)
        case _, Phase.CLOSING if entry.after not in (Phase.CLOSING, Phase.STOPPING):
            return after_switch(host, Hook.POST_POWEROFF, False)
    return []


def after_look(
    host: Host, node: Node | None, before: Record, after: Record, entries: Iterable[Entry]
) -> tuple[list[Call], Record]:
    """The calls for what a pass has found, and the record with what the next must compare with."""
    if node is None:
        return call(host, Hook.UNKNOWN) if before.was_busy is not None else [], replace(after, was_busy=None)
    calls = [
        each for entry in entries for each in (*after_move(host, entry, after), *_others(host, node, before, entry))
    ]
    is_busy = node.busy if node.responding else None
    if {before.was_busy, is_busy} == {True, False}:
        calls += call(host, Hook.USED if is_busy else Hook.IDLE)
    return calls, replace(after, was_busy=is_busy)


def _others(host: Host, node: Node, before: Record, entry: Entry) -> Iterator[Call]:
    """What someone else did to a node."""
    if entry.event == Event.TAKEN and node.condition is Condition.UNRECOGNISED:
        yield from call(host, Hook.UNKNOWN)
    elif entry.event == Event.TAKEN and not node.responding and entry.before is Phase.AWAKE:
        yield from call(host, Hook.UNEXPECTED_POWEROFF) if before.was_busy is not None else ()
    elif entry.event == Event.RETURNED and entry.before is Phase.FOREIGN and before.was_busy is None:
        yield from call(host, Hook.UNEXPECTED_POWERON)


def after_wishes(hosts: Mapping[str, Host], wishes: Iterable[Wish]) -> list[Call]:
    """The first host that has the hook lends its variables."""
    host = next((each for each in hosts.values() if Hook.REQUEST in each.hooks and not each.dry_run), None)
    return [Call(host.name, Hook.REQUEST, _arguments(wish)) for wish in wishes] if host else []


def _arguments(wish: Wish) -> tuple[str, ...]:
    """Its id, CPUs and memory for each task, tasks, the most tasks on a node, and its requirement."""
    need = wish.need
    tasks = need.tasks or need.nodes or 1
    cpus = (need.cpus or 1) if need.tasks else -(-(need.cpus or 1) // tasks)
    return (need.id, *map(str, (cpus, need.memory_mb or 0, tasks, 1 if need.nodes else tasks)), need.requirement)
