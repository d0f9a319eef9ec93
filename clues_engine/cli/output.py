"""What the commands print. Standard output carries the answer alone; the rest goes to standard error."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import click
import msgspec

from clues_engine.model.text import printable, with_whole_characters


def say(lines: Iterable[str], *, err: bool = False) -> None:
    for line in lines:
        click.echo(printable(line), err=err)


def note(text: str) -> None:
    """A terminal that has gone must not keep a run from ending its tasks."""
    with suppress(OSError):
        say([f"clues: {text}"], err=True)


def warn(warnings: Iterable[str]) -> None:
    say((f"clues: warning: {warning}" for warning in warnings), err=True)


def complain(*errors: str) -> None:
    say((f"clues: error: {error}" for error in errors), err=True)


def say_json(document: Any, *, one_line: bool = False) -> None:
    try:
        data = msgspec.json.encode(document, order="deterministic")
    except UnicodeEncodeError:
        # A path or an argument that is not UTF-8 must not cost the answer, which may hold a new job's id.
        import json

        text = json.dumps(msgspec.to_builtins(document, order="deterministic"), separators=(",", ":"))
        data = with_whole_characters(text).encode()
    click.echo(data if one_line else msgspec.json.format(data))


def say_table(headers: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 100_000  # A row stays one line, for grep.
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))
