"""Options that several commands share. Those of Ansible keep Ansible's names and meaning."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from clues_engine.model.errors import InputError
from clues_engine.site.source import Source, memory_file

Command = Callable[..., int | None]

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, alone on standard output.")
check = click.option("-C", "--check", is_flag=True, help="Say what would be done, and touch nothing.")
limit = click.option("-l", "--limit", metavar="HOSTS", help="Act on these alone: an Ansible pattern or a node set.")
nodes = click.argument("nodes", nargs=-1, required=True)

_INVENTORY_OPTIONS = (
    click.option(
        "-i", "--inventory", "inventories", metavar="PATH", multiple=True, help="The inventory; as in Ansible."
    ),
    click.option("--vault-id", "vault_ids", metavar="ID", multiple=True, help="A vault identity; as in Ansible."),
    click.option(
        "--vault-password-file",
        "--vault-pass-file",
        "vault_files",
        metavar="FILE",
        multiple=True,
        help="As in Ansible.",
    ),
    click.option("-J", "--ask-vault-password", "--ask-vault-pass", "ask_vault", is_flag=True, help="Ask for it."),
)


def source(command: Command) -> Command:
    """Give a command the inventory and vault options, and --limit if it has that, as one ``source``."""

    @functools.wraps(command)
    def with_source(
        inventories: tuple[str, ...],
        vault_ids: tuple[str, ...],
        vault_files: tuple[str, ...],
        ask_vault: bool,
        limit: str | None = None,
        **others: Any,
    ) -> int | None:
        identities = [*vault_ids, *(f"@{file}" for file in vault_files), *(["prompt"] if ask_vault else [])]
        chosen = Source(
            inventories=tuple(map(_inventory, inventories)), vault_ids=tuple(map(_vault_id, identities)), limit=limit
        )
        return command(source=chosen, **others)

    decorated: Command = with_source
    for option in reversed(_INVENTORY_OPTIONS):
        decorated = option(decorated)
    return decorated


def _inventory(name: str) -> str:
    return name if "," in name and not Path(name).exists() else os.path.abspath(Path(name).expanduser())  # noqa: PTH100


def _vault_id(identity: str) -> str:
    """Ansible is started many times, so a password that can be read only once is kept in memory."""
    label, _, origin = identity.partition("@") if "@" in identity else ("", "", identity)
    path = Path(origin).expanduser()
    if origin == "prompt":
        secret = str(
            click.prompt(f"Vault password{f' ({label})' if label else ''}", hide_input=True, err=True)
        ).encode()
    elif path.is_file() and not origin.startswith("/dev/"):
        return f"{label or 'default'}@{path.absolute()}"
    elif path.exists():
        secret = path.read_bytes()
    else:
        raise InputError(f"there is no vault password file at {origin}")
    return f"{label or 'default'}@{click.get_current_context().with_resource(memory_file(secret))}"
