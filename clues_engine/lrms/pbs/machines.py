"""What the two have in common about nodes: their states, whose they are, and the names that jobs know them by."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.lrms.marks import Marks
from clues_engine.model.cluster import Condition, Node
from clues_engine.model.nodeset import short_name

OFFLINE, _BY_MOM = "offline", "offline_by_mom"
FULL = frozenset({"job-busy", "job-exclusive", "job-sharing", "resv-exclusive", "reserve", "busy", "maintenance"})
SILENT = frozenset({"down", "state-unknown", "unresolvable", "initializing", "mom-list-not-sent", "stale", "sleep"})

_CONDITIONS = {
    "unresolvable": Condition.INVALID,
    "provisioning": Condition.REBOOTING,
    "wait-provisioning": Condition.REBOOTING,
    "sleep": Condition.POWER_SAVING,
}
_KNOWN = FULL | SILENT | {"free", OFFLINE, _BY_MOM, *_CONDITIONS}
_SERVERS_OWN = "node down"


class Part(Struct):
    """A vnode, or the whole of a node."""

    states: frozenset[str]
    comment: str


class Handle(Struct):
    """What it takes to close a machine."""

    names: list[str]  # for pbsnodes
    comment: str


def states_of(text: str) -> frozenset[str]:
    return frozenset(each.strip() for each in text.lower().split(","))


def with_state(node: Node, parts: Sequence[Part], marks: Marks) -> Node:
    """pbsnodes closes and opens all parts at once, so a machine is ours only if no one else has closed any of them."""
    states = frozenset().union(*(part.states for part in parts))
    closed = [part for part in parts if part.states & {OFFLINE, _BY_MOM}]
    foreign = [part for part in closed if _BY_MOM in part.states or not marks.is_ours(node.name, part.comment)]
    if not closed:
        marks.seen_open(node.name, parts[0].comment)
    ours = bool(closed) and not foreign
    # A vnode that its host no longer reports stays stale beside those that work.
    live = [part for part in parts if "stale" not in part.states] or parts
    conditions = (_CONDITIONS[state] for state in sorted(states) if state in _CONDITIONS)
    return replace(
        node,
        busy=node.busy or bool(states & FULL),
        closed=bool(closed),
        ours=ours,
        half_open=ours and len(closed) < len(parts),
        responding=not any(part.states & SILENT for part in live),
        maintenance="maintenance" in states,
        condition=node.condition or next(conditions, None) if states <= _KNOWN else Condition.UNRECOGNISED,
        reason=(foreign or closed or parts)[0].comment if closed or states & SILENT else "",
        reason_at=marks[node.name].closed_at if ours else None,
    )


def comment_to_keep(comment: str) -> str:
    return "" if comment.startswith(_SERVERS_OWN) else comment


class Names:
    """From any name for a machine, or for a part of it, to the machine's."""

    def __init__(self, aliases: Iterable[tuple[str, Collection[str]]]) -> None:
        self._exact: dict[str, str] = {}
        self._short: dict[str, str | None] = {}
        for name, others in aliases:
            self._exact |= {other: name for other in others if other not in self._exact} | {name: name}
            for short in {short_name(each) for each in (name, *others)}:
                self._short[short] = None if short in self._short else name

    def get(self, name: str) -> str | None:
        return self._exact.get(name) or self._short.get(short_name(name))


def with_work(nodes: Iterable[Node], held: Collection[str]) -> tuple[Node, ...]:
    """A suspended job is missing from its nodes' own lists, and one may start between the two listings."""
    return tuple(replace(node, busy=True) if node.name in held and not node.busy else node for node in nodes)
