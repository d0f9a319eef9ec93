"""What the commands of load sharing have in common."""

import functools
import os
import sys
from pathlib import Path
from typing import Any

import click

from clues_engine.cli import options
from clues_engine.cli.output import note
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

        _stand_in_for_closed_streams()
        network = Network(source.inventories, public_dir=public_dir, vault_ids=source.vault_ids, on_note=note)
        return command(network=network, **others)

    return with_network


def _stand_in_for_closed_streams() -> None:
    """Or files of ours would take their numbers."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115


def own_environment() -> dict[str, str]:
    """As it was handed to us. Python has since added to it, and so have we."""
    from clues_engine.sharing.making.wrapper import given_environment

    return given_environment()
