"""The store's rows for reports."""

from collections.abc import Iterable
from typing import TypeVar

import msgspec
from msgspec.structs import asdict
from sqlalchemy import Connection, Table, insert, select, update

from clues_engine.model.ledger import Delay, Reading, Use
from clues_engine.model.state import Entry
from clues_engine.store import schema
from clues_engine.store.database import Database

_Row = TypeVar("_Row", Use, Delay, Reading, Entry)


class Ledger:
    """Each method returns the rows from ``start`` up to ``end``, in order of time."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def uses(self, start: float, end: float) -> list[Use]:
        return self._between(schema.uses, Use, start, end)

    def delays(self, start: float, end: float) -> list[Delay]:
        return self._between(schema.delays, Delay, start, end)

    def readings(self, start: float, end: float) -> list[Reading]:
        return self._between(schema.readings, Reading, start, end)

    def events(self, names: Iterable[str], start: float, end: float) -> list[Entry]:
        return self._between(schema.history, Entry, start, end, list(names))

    def _between(
        self, table: Table, kind: type[_Row], start: float, end: float, events: list[str] | None = None
    ) -> list[_Row]:
        query = select(table).where(table.c.at >= start, table.c.at < end).order_by(table.c.at)
        with self._database.transaction(write=False) as connection:
            rows = connection.execute(query if events is None else query.where(table.c.event.in_(events)))
            return [msgspec.convert(row, kind, from_attributes=True) for row in rows]


def add_uses(connection: Connection, uses: Iterable[Use]) -> None:
    table = schema.uses
    for use in uses:
        amounts = asdict(use)
        key = [column == amounts.pop(column.name) for column in table.primary_key]
        sums = {name: table.c[name] + amount for name, amount in amounts.items()}
        if not connection.execute(update(table).where(*key).values(sums)).rowcount:
            connection.execute(insert(table), asdict(use))


def append(connection: Connection, table: Table, rows: Iterable[Delay | Reading]) -> None:
    if values := [asdict(row) for row in rows]:
        connection.execute(insert(table), values)
