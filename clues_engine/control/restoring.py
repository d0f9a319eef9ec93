"""What keeps restored nodes awake, and what ends that. A whole site stops sleeping; a part of one is disabled."""

from collections.abc import Collection

from clues_engine.control.orders import set_disabled, set_mode
from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import fold
from clues_engine.model.site import Site
from clues_engine.model.state import Mode, Phase, State
from clues_engine.store.store import Store

_NOTE = "clues restore"
_NOT_BACK = (Phase.CLOSING, Phase.STOPPING, Phase.ASLEEP, Phase.BOOTING, Phase.READY, Phase.OPENING, Phase.FAILED)


def is_whole(site: Site, names: Collection[str]) -> bool:
    return len(names) == len(site.hosts)


def keep_awake(site: Site, store: Store, names: frozenset[str]) -> None:
    """How a restore begins. A pause stays one, and so does an operator's own `disable`."""
    state = store.state()
    if not is_whole(site, names):
        set_disabled(store, names - state.disabled.keys(), True, _NOTE)
    elif state.control.mode is Mode.RUNNING:
        set_mode(store, Mode.NO_SLEEP, "restore", _NOTE)


def until_when(site: Site, names: frozenset[str]) -> str:
    if is_whole(site, names):
        return "nothing will sleep until `clues resume`"
    return f"{fold(names)} will stay disabled until `clues resume`, while the other nodes sleep as before"


def to_resume(site: Site, state: State, limit: Collection[str] | None) -> frozenset[str]:
    """The nodes that a restore disabled."""
    held = frozenset(name for name, note in state.disabled.items() if _is_a_restores(note))
    if limit is None or is_whole(site, limit):
        return held
    if state.control.mode is not Mode.RUNNING:
        raise InputError("sleeping is stopped for the whole site, and is resumed for all of it; leave out --limit")
    return held.intersection(limit)


def resume(site: Site, store: Store, limit: Collection[str] | None) -> frozenset[str]:
    """Returns the nodes that it enabled."""
    names = to_resume(site, store.state(), limit)
    set_disabled(store, names, False)
    if limit is None or is_whole(site, limit):
        set_mode(store, Mode.RUNNING, "resume")
    return names


def is_let_go(state: State, name: str) -> bool:
    """Whether a node is back, and stays so once its role is removed. A `resume` must not end one node's hold."""
    record = state.records.get(name)
    is_held = _is_a_restores(state.control.note)
    is_held |= name in state.disabled and not _is_a_restores(state.disabled[name])
    return is_held and not (record and record.phase in _NOT_BACK)


def _is_a_restores(note: str) -> bool:
    return note.endswith(f": {_NOTE}")
