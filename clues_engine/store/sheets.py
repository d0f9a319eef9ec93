"""CSV files that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable
from pathlib import Path


def write_sheet(path: Path, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Cells that hold anyone's words must have been through ``inert``."""
    with path.open("w", newline="", encoding="utf-8") as file:
        sheet = csv.writer(file, lineterminator="\n")
        sheet.writerow(columns)
        sheet.writerows(rows)


def inert(text: str) -> str:
    """Text that no spreadsheet takes for a formula, not even one that splits cells at semicolons."""
    parts = "".join(char if char.isprintable() else " " for char in text).split(";")
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(("=", "+", "-", "@")) else part for part in parts)
