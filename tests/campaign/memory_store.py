"""A store in memory, since SQL would be most of each simulated pass. A test holds it to the real one."""

from collections import defaultdict
from contextlib import contextmanager
from itertools import count
from unittest.mock import patch

from msgspec.structs import replace

from clues_engine.lrms.connector import Scratch
from clues_engine.model.state import Mode, State
from clues_engine.store.database import StoreError
from clues_engine.store.store import Store

_TOKENS = count()


class MemoryStore:
    def __init__(self, url):
        self.url, self._state, self._token = url, State(), None
        self._memos, self._history = defaultdict(Scratch), defaultdict(list)

    def state(self):
        return replace(self._state, records=dict(self._state.records))

    def memos(self, scope, token=None):
        return self._memos[scope]

    def acquire(self, pid):
        self._token = str(next(_TOKENS))
        return self._token

    def release(self, token, result=None):
        self._history.pop(token, None)

    def history_of_pass(self, token):
        return list(self._history[token])

    def save(self, token, records, entries=(), *, stalls=None, learned=None, brake=None, tally=None):
        if token != self._token:
            raise StoreError("this pass no longer holds the lease")
        self._history[token] += entries
        changes = {"records": self._state.records | records}
        if stalls is not None:
            changes["stalls"] = dict(stalls)
        if tally:
            changes |= {"observed_at": tally.at, "waits": dict(tally.waits)}
        if brake and self._state.control.mode is Mode.RUNNING:
            changes["control"] = brake
        self._state = replace(self._state, **changes)

    def add_readings(self, at, readings):
        self._state = replace(self._state, metered_at=at)

    def set_control(self, control, entry):
        self._state = replace(self._state, control=control)


class _Handle:
    """Like a real store's, it is of no use once the store is lost."""

    def __init__(self, stores, url):
        self._stores, self._url = stores, url

    def __getattr__(self, name):
        if self._url not in self._stores:
            raise StoreError("the store is lost")
        return getattr(self._stores[self._url], name)


@contextmanager
def stores_in_memory():
    """Yields them by URL. To lose one, remove it."""
    stores = {}

    def create(url):
        stores[url] = stores.get(url) or MemoryStore(url)
        return find(url)

    def find(url):
        return _Handle(stores, url) if url in stores else None

    with patch.object(Store, "create", create), patch.object(Store, "find", find):
        yield stores
