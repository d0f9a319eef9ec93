"""The store's rows for reports."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Connection, Executable, Integer, Table, case, cast, func, insert, select, update

from clues_engine.model.ledger import PERIOD_S, Delay, Reading, Use
from clues_engine.model.state import Entry
from clues_engine.store import schema
from clues_engine.store.database import Database

_Row = TypeVar("_Row", Use, Delay, Reading, Entry)
_SLICE_S = 30 * 86400


class Meter(NamedTuple):
    """The sums of a pool's readings in one state."""

    readings: int = 0
    nodes: int = 0
    watts: float = 0
    load: float = 0


class Ledger:
    """Each method covers the rows from ``start`` up to ``end``. Whole rows come in order of time.

    A year has millions, so reports read them summed, or packed as plain numbers.
    """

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

    def extent(self) -> tuple[float, float] | None:
        """The first and the last moment that passes saw."""
        table = schema.uses

        def period(edge: Any) -> Any:
            at = select(edge(table.c.at)).scalar_subquery()
            return self._rows(select(func.max(table.c.at), func.max(table.c.seconds)).where(table.c.at == at))[0]

        (first, first_s), (last, last_s) = period(func.min), period(func.max)
        if first is None:
            return None
        ((observed_at,),) = self._rows(select(schema.site.c.observed_at))
        end = min(last + PERIOD_S, max(last + last_s, observed_at or 0))
        return max(first, min(first + PERIOD_S, end) - first_s), end

    def packed_uses(self, columns: Iterable[str], start: float, end: float) -> dict[tuple[str, ...], "array[float]"]:
        """By pool and host, those columns of one row after another."""
        return self._packed(schema.uses, ("pool", "host"), columns, _slices(start, end))

    def packed_delays(self, start: float, end: float) -> dict[tuple[str, ...], "array[float]"]:
        """By pool, the start and the delay of one job after another."""
        # With no index on their time, each slice would read them all.
        return self._packed(schema.delays, ("pool",), ("at", "delay_s"), [(start, end)])

    def longest_delays(self, most: int, start: float, end: float) -> list[Delay]:
        table = schema.delays
        query = select(table).where(_within(table, start, end)).order_by(table.c.delay_s.desc(), table.c.at)
        return [msgspec.convert(row, Delay, from_attributes=True) for row in self._rows(query.limit(most))]

    def meters(self, start: float, end: float) -> dict[tuple[str, str], Meter]:
        """By pool and state. A BMC that has no meter, or none while its node is off, often says 0 W: no reading."""
        table = schema.readings
        state = case((table.c.load.is_(None), "asleep"), (table.c.load > 0, "busy"), else_="idle").label("state")
        counts = func.count(), func.count(table.c.node.distinct())
        query = select(table.c.pool, state, *counts, func.sum(table.c.watts), func.coalesce(func.sum(table.c.load), 0))
        query = query.where(_within(table, start, end), table.c.watts > 0).group_by(table.c.pool, state)
        return {(pool, state): Meter(*sums) for pool, state, *sums in self._rows(query)}

    def events_by_node(self, names: Collection[str], start: float, end: float) -> dict[str, int]:
        return self._count_events(schema.history.c.node, names, start, end)

    def events_by_period(self, names: Collection[str], start: float, end: float) -> dict[float, int]:
        periods = schema.history.c.at / PERIOD_S
        # PostgreSQL rounds where SQLite truncates.
        whole = func.floor(periods) if self._database.is_shared else cast(periods, Integer)
        return self._count_events(whole * PERIOD_S, names, start, end)

    def last_events(self, names: Iterable[str], start: float, end: float) -> list[Entry]:
        """The latest of each node."""
        table = schema.history
        latest = select(func.max(table.c.id)).where(_events(names, start, end)).group_by(table.c.node)
        rows = self._rows(select(table).where(table.c.id.in_(latest)))
        return [msgspec.convert(row, Entry, from_attributes=True) for row in rows]

    def _count_events(
        self, key: ColumnElement[Any], names: Collection[str], start: float, end: float
    ) -> dict[Any, int]:
        counts: Counter[Any] = Counter()
        query = select(key.label("key"), func.count()).where(key.is_not(None)).group_by("key")
        for span in _slices(start, end):
            counts.update(dict(self._rows(query.where(_events(names, *span)))))
        return counts

    def _packed(
        self, table: Table, keys: tuple[str, ...], columns: Iterable[str], spans: Iterable[tuple[float, float]]
    ) -> dict[tuple[str, ...], "array[float]"]:
        packed: dict[tuple[str, ...], array[float]] = defaultdict(lambda: array("d"))
        query, split = select(*(table.c[name] for name in (*keys, *columns))), len(keys)
        for span in spans:
            with self._database.transaction(write=False) as connection:
                for row in connection.execute(query.where(_within(table, *span))):
                    packed[row[:split]].extend(row[split:])
        return packed

    def _rows(self, query: Executable) -> list[Any]:
        with self._database.transaction(write=False) as connection:
            return list(connection.execute(query).all())

    def _between(
        self, table: Table, kind: type[_Row], start: float, end: float, events: list[str] | None = None
    ) -> list[_Row]:
        query = select(table).where(_within(table, start, end)).order_by(table.c.at)
        rows = self._rows(query if events is None else query.where(table.c.event.in_(events)))
        return [msgspec.convert(row, kind, from_attributes=True) for row in rows]


def _slices(start: float, end: float) -> Iterator[tuple[float, float]]:
    """A reader holds up a pass that wants to write, so no transaction takes all of a long history."""
    while start < end:
        yield start, min(end, start + _SLICE_S)
        start += _SLICE_S


def _within(table: Table, start: float, end: float) -> ColumnElement[bool]:
    return (table.c.at >= start) & (table.c.at < end)


def _events(names: Iterable[str], start: float, end: float) -> ColumnElement[bool]:
    return schema.history.c.event.in_(list(names)) & _within(schema.history, start, end)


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
