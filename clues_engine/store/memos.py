"""Notes by name that the store keeps for others: what a connector must remember of a node, or a pass of a request."""

from collections.abc import Callable, Mapping

from sqlalchemy import Connection, bindparam, delete, insert, select

from clues_engine.store import schema
from clues_engine.store.database import Database


class Memos:
    def __init__(self, database: Database, scope: str, hold: Callable[[Connection], None] | None) -> None:
        """``hold`` proves the lease. Without it, what is remembered is not written."""
        self._database, self._scope, self._hold = database, scope, hold
        self._known: dict[str, str] | None = None

    def recall(self) -> Mapping[str, str]:
        if self._known is None or self._hold:
            table = schema.memos
            with self._database.transaction(write=False) as connection:
                rows = connection.execute(select(table.c.name, table.c.data).where(table.c.scope == self._scope))
                self._known = {row.name: row.data for row in rows}
        return self._known

    def remember(self, memos: Mapping[str, str | None]) -> None:
        known, table = self.recall(), schema.memos
        changed = {name: data for name, data in memos.items() if data != known.get(name)}
        if changed and self._hold:
            with self._database.transaction(write=True) as connection:
                self._hold(connection)
                old = delete(table).where(table.c.scope == self._scope, table.c.name == bindparam("key"))
                connection.execute(old, [{"key": name} for name in changed])
                rows = [{"scope": self._scope, "name": name, "data": data} for name, data in changed.items()]
                if rows := [row for row in rows if row["data"] is not None]:
                    connection.execute(insert(table), rows)
        self._known = {name: data for name, data in {**known, **changed}.items() if data is not None}
