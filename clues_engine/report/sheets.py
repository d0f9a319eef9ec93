"""A report as CSV files."""

from collections.abc import Iterable
from datetime import tzinfo
from pathlib import Path

from msgspec import Struct

from clues_engine.model.ledger import Delay
from clues_engine.report.clock import local
from clues_engine.report.facts import NodeRow
from clues_engine.report.figures import DelayRow, PoolRow, Report, Span, WattsRow
from clues_engine.store.sheets import inert, write_sheet

_MOMENTS = {"start", "end", "at", "last_failure_at"}
_TABLES: dict[str, type[Struct]] = {
    "timeline": Span,
    "pools": PoolRow,
    "watts": WattsRow,
    "delays": DelayRow,
    "longest_delays": Delay,
    "nodes": NodeRow,
}
_ONLY_IN_SUMMARY = ("unobserved_s", "measured_share", "p95_boot_delay_s", "max_node_boots")


def write_sheets(folder: Path, report: Report, zone: tzinfo | None) -> None:
    summary = (*Span.__struct_fields__, *_ONLY_IN_SUMMARY)
    _write(folder / "summary.csv", summary, [report] if report.timeline else [], zone)
    for name, kind in _TABLES.items():
        _write(folder / f"{name}.csv", kind.__struct_fields__, getattr(report, name), zone)


def _write(path: Path, columns: tuple[str, ...], rows: Iterable[Struct], zone: tzinfo | None) -> None:
    write_sheet(path, columns, ([_cell(name, getattr(row, name), zone) for name in columns] for row in rows))


def _cell(column: str, value: str | float | None, zone: tzinfo | None) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return inert(value)
    if column in _MOMENTS:
        return local(value, zone).isoformat(timespec="seconds")
    return f"{value:.6f}".rstrip("0").rstrip(".")
