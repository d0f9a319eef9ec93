"""What the commands of load sharing have in common."""

import functools
import os
from pathlib import Path
from typing import Any

import click

from clues_engine.cli import options
from clues_engine.cli.output import say
from clues_engine.site.source import Source

requirement = click.option(
    "-R", "--requirement", default="", metavar="STRING", help="Which hosts will do, such as 'swp>100 order[r1m]'."
)
hosts = click.option("-m", "--hosts", metavar="HOSTS", multiple=True, help="Only these: names, node sets or clusters.")
# Whatever follows the first word that is no option belongs to the user's command.
BEFORE_A_COMMAND = {"allow_interspersed_args": False}


def on_network(command: options.Command) -> options.Command:
    """Give a command the ``network`` that its options lead to."""

    @options.source
    @options.public_dir
    @functools.wraps(command)
    def with_network(source: Source, public_dir: Path | None, **others: Any) -> int | None:
        from clues_engine.sharing import Network

        network = Network(source.inventories, public_dir=public_dir, vault_ids=source.vault_ids, on_note=_note)
        return command(network=network, **others)

    return with_network


def _note(text: str) -> None:
    say([f"clues: {text}"], err=True)


def own_environment() -> dict[str, str]:
    """As it was handed to us. Python has since added to it, and so have we."""
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return dict(os.environ)
    pairs = (os.fsdecode(entry).partition("=") for entry in reversed(entries))
    return dict(reversed([(name, value) for name, equals, value in pairs if name and equals]))
