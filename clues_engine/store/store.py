"""What a pass and an operator read from the store, and write to it."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import asdict
from sqlalchemy import Connection, Select, bindparam, delete, func, insert, select, update

from clues_engine.model.ledger import Reading, Tally
from clues_engine.model.state import Control, Entry, Mode, Pages, PassResult, Record, Stall, State
from clues_engine.store import ledger, schema
from clues_engine.store.database import Database, StoreError
from clues_engine.store.holder import Holder, ending, is_abandoned
from clues_engine.store.memos import Memos
from clues_engine.store.place import is_on_a_server, location
from clues_engine.store.sqlite import SQLite

# Every write renews it. A holder that was killed on this machine is not waited for at all.
LEASE_S = 900
_MAX_OUTPUT = 4000
_FORGOTTEN_AT_ONCE, _STEADY_S = 2000, 86400


class LeaseHeld(StoreError):
    pass


def database_at(url: str | None) -> Database:
    if url and is_on_a_server(url):
        from clues_engine.store.postgresql import PostgreSQL

        return PostgreSQL(url)
    return SQLite(location(url))


class Store:
    def __init__(self, database: Database) -> None:
        self.url, self.name = database.url, database.name
        self.ledger = ledger.Ledger(database)
        self._database = database
        database.open()

    @classmethod
    def find(cls, url: str | None) -> "Store | None":
        database = database_at(url)
        return cls(database) if database.exists() else None

    @classmethod
    def create(cls, url: str | None) -> "Store":
        """For passes only, so that an operator's pause can never land in a store that cron does not read."""
        database = database_at(url)
        if not database.exists():
            database.create()
        store = cls(database)
        database.migrate()
        return store

    @classmethod
    def require(cls, url: str | None) -> "Store":
        if store := cls.find(url):
            return store
        raise StoreError(
            f"there is no store at {database_at(url).name}, and only a pass creates one; "
            "run this as the account that runs `clues reconcile`, with its clues_state_url"
        )

    def state(self) -> State:
        with self._database.transaction(write=False) as connection:
            site = connection.execute(select(schema.site)).one()
            return State(
                records=_records(connection, select(schema.nodes)),
                disabled={row.name: row.note for row in connection.execute(select(schema.disabled))},
                stalls={row.job: Stall(row.since, row.tried_at) for row in connection.execute(select(schema.stalls))},
                control=Control(Mode(site.mode), site.mode_note, site.mode_since),
                waits={row.job: row.since for row in connection.execute(select(schema.waits))},
                observed_at=site.observed_at,
                metered_at=site.metered_at,
            )

    def boots_since(self, at: float) -> dict[str, int]:
        table = schema.history
        query = (
            select(table.c.node, func.count()).where(table.c.event == "wake", table.c.at > at).group_by(table.c.node)
        )
        with self._database.transaction(write=False) as connection:
            return {row[0]: row[1] for row in connection.execute(query)}

    def learned(self) -> dict[str, Pages]:
        pools: dict[str, Pages] = defaultdict(dict)
        with self._database.transaction(write=False) as connection:
            for pool, page, data in connection.execute(select(schema.learned)):
                pools[pool][page] = data
        return dict(pools)

    def memos(self, scope: str, token: str | None = None) -> Memos:
        """Only the holder of the lease's token changes them for good."""
        return Memos(self._database, scope, partial(self._hold, token) if token else None)

    def last_pass(self) -> PassResult | None:
        with self._database.transaction(write=False) as connection:
            site = connection.execute(select(schema.site)).one()
        return (
            PassResult(site.last_pass_at, not site.last_pass_error, site.last_pass_error) if site.last_pass_at else None
        )

    def last_success_at(self) -> float | None:
        with self._database.transaction(write=False) as connection:
            at: float | None = connection.scalar(select(schema.site.c.last_success_at))
            return at

    def forget_before(self, at: float, now: float) -> None:
        """A little with each pass, the oldest first. A pass whose clock has jumped ahead forgets nothing."""
        with self._database.transaction(write=True) as connection:
            observed_at = connection.scalar(select(schema.site.c.observed_at))
            if observed_at is None or now - observed_at > _STEADY_S:
                return
            for table in (schema.history, schema.delays, schema.readings):
                oldest = select(table.c.id).order_by(table.c.id).limit(_FORGOTTEN_AT_ONCE).scalar_subquery()
                connection.execute(delete(table).where(table.c.id.in_(oldest), table.c.at < at))
            first = connection.scalar(select(func.min(schema.uses.c.at))) or at
            connection.execute(delete(schema.uses).where(schema.uses.c.at < min(at, first + _STEADY_S)))

    def history(self, node: str, most: int) -> list[Entry]:
        table = schema.history
        return self._entries(select(table).where(table.c.node == node).order_by(table.c.id.desc()).limit(most))[::-1]

    def history_of_pass(self, token: str) -> list[Entry]:
        return self._entries(
            select(schema.history).where(schema.history.c.pass_id == token).order_by(schema.history.c.id)
        )

    def _entries(self, query: Select[Any]) -> list[Entry]:
        with self._database.transaction(write=False) as connection:
            return msgspec.convert(connection.execute(query).all(), list[Entry], from_attributes=True)

    def acquire(self, pid: int) -> str:
        """Take the lease for this process, and return the token that every write of the pass must show."""
        with self._database.transaction(write=True) as connection:
            held, now = connection.execute(select(schema.lease)).one(), self._database.now(connection)
            if held.token and not is_abandoned(held.token) and 0 < held.expires_at - now <= 2 * LEASE_S:
                holder = msgspec.json.decode(held.holder, type=Holder)
                if not holder.is_gone(names_are_unique=not self._database.is_shared):
                    raise LeaseHeld(f"another pass is running ({holder})")
            token, holder_json = secrets.token_hex(8), msgspec.json.encode(Holder.of(pid)).decode()
            connection.execute(update(schema.lease).values(token=token, holder=holder_json, expires_at=now + LEASE_S))
            return token

    def release(self, token: str, result: PassResult | None = None) -> None:
        with ending(token), self._database.transaction(write=True) as connection:
            released = connection.execute(update(schema.lease).where(schema.lease.c.token == token).values(token=None))
            if not released.rowcount or result is None:
                return
            # A loop that keeps failing in one way says so once.
            if result.error and result.error != connection.scalar(select(schema.site.c.last_pass_error)):
                _append(
                    connection, [Entry(at=result.at, node=None, event="pass", ok=False, output=result.error)], token
                )
            success = {"last_success_at": result.at} if result.ok else {}
            connection.execute(
                update(schema.site).values(last_pass_at=result.at, last_pass_error=result.error, **success)
            )

    def save(
        self,
        token: str,
        records: Mapping[str, Record],
        entries: Iterable[Entry] = (),
        *,
        stalls: Mapping[str, Stall] | None = None,
        learned: Mapping[str, Pages] | None = None,
        brake: Control | None = None,
        tally: Tally | None = None,
    ) -> None:
        """Write in one transaction, and only while the lease is still ours."""
        with self._database.transaction(write=True) as connection:
            self._hold(token, connection)
            _replace(connection, schema.nodes, {name: asdict(record) for name, record in records.items()})
            _append(connection, entries, token)
            if stalls is not None:
                connection.execute(delete(schema.stalls))
                if stalls:
                    connection.execute(
                        insert(schema.stalls), [{"job": job, **asdict(each)} for job, each in stalls.items()]
                    )
            for pool, pages in (learned or {}).items():
                table = schema.learned
                connection.execute(delete(table).where(table.c.pool == pool, table.c.page.in_(pages)))
                connection.execute(
                    insert(table), [{"pool": pool, "page": n, "data": data} for n, data in pages.items()]
                )
            if tally:
                _add_tally(connection, tally)
            if brake:
                # An operator's pause, given meanwhile, stands.
                connection.execute(update(schema.site).where(schema.site.c.mode == Mode.RUNNING).values(**_mode(brake)))

    def add_readings(self, at: float, readings: Iterable[Reading]) -> None:
        """With none, it still notes that the BMCs were asked."""
        with self._database.transaction(write=True) as connection:
            connection.execute(update(schema.site).values(metered_at=at))
            ledger.append(connection, schema.readings, readings)

    def add_history(self, entries: Iterable[Entry]) -> None:
        """For work that goes on beside the passes, and holds no lease."""
        with self._database.transaction(write=True) as connection:
            _append(connection, entries, None)

    def set_control(self, control: Control, entry: Entry) -> None:
        with self._database.transaction(write=True) as connection:
            connection.execute(update(schema.site).values(**_mode(control)))
            _append(connection, [entry], None)

    def set_disabled(self, names: Collection[str], note: str | None, entries: Iterable[Entry]) -> None:
        """Disable nodes with a note, or with None enable them."""
        with self._database.transaction(write=True) as connection:
            _replace(connection, schema.disabled, dict.fromkeys(names, None if note is None else {"note": note}))
            _append(connection, entries, None)

    def _hold(self, token: str, connection: Connection) -> None:
        renewal = update(schema.lease).where(schema.lease.c.token == token)
        if not connection.execute(renewal.values(expires_at=self._database.now(connection) + LEASE_S)).rowcount:
            raise StoreError("this pass no longer holds the lease, so it stops; the next pass carries on")


def _records(connection: Connection, query: Select[Any]) -> dict[str, Record]:
    return {row.name: msgspec.convert(row, Record, from_attributes=True) for row in connection.execute(query)}


def _add_tally(connection: Connection, tally: Tally) -> None:
    connection.execute(update(schema.site).values(observed_at=tally.at))
    connection.execute(delete(schema.waits))
    if tally.waits:
        connection.execute(insert(schema.waits), [{"job": job, "since": at} for job, at in tally.waits.items()])
    ledger.add_uses(connection, tally.uses)
    ledger.append(connection, schema.delays, tally.delays)


def _mode(control: Control) -> dict[str, Any]:
    return {"mode": control.mode, "mode_note": control.note, "mode_since": control.since}


def _replace(connection: Connection, table: Any, rows: Mapping[str, dict[str, Any] | None]) -> None:
    if rows:
        connection.execute(delete(table).where(table.c.name == bindparam("key")), [{"key": name} for name in rows])
    if new := [{"name": name, **row} for name, row in rows.items() if row]:
        connection.execute(insert(table), new)


def _append(connection: Connection, entries: Iterable[Entry], token: str | None) -> None:
    if rows := [asdict(entry) | {"pass_id": token, "output": entry.output[:_MAX_OUTPUT]} for entry in entries]:
        connection.execute(insert(schema.history), rows)
