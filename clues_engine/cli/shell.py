"""shell."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from clues_engine.cli import network as shared
from clues_engine.cli import options

if TYPE_CHECKING:
    from clues_engine.sharing import Network


@click.command()
@shared.on_network
@click.option("-c", "--command", metavar="TEXT", help="Run this, and end.")
@click.option(
    "--remote-list",
    type=options.FILE,
    help="Your list of commands to place. By default ~/.config/clues/remote-commands.",
)
@click.option("--norc", is_flag=True, help="Do not read ~/.bashrc.")
def shell(network: "Network", command: str | None, remote_list: Path | None, norc: bool) -> None:
    """Run bash, placing the commands that are on your remote list or marked @HOST."""
    from clues_engine.sharing.shell.starting import prepared

    around, environment = network._around, shared.own_environment()
    with prepared(
        around, command, environment, network._on_note, list_file=remote_list, reads_own_rcfile=not norc
    ) as launch:
        launch.become()


COMMANDS = (shell,)
