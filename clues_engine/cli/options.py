"""Options that several commands share. Those of Ansible keep Ansible's names and meaning."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from clues_engine.model.errors import InputError
from clues_engine.model.scheduler import TITLES
from clues_engine.site.source import Source, memory_file

Command = Callable[..., int | None]
Decorator = Callable[[Command], Command]
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

_T = TypeVar("_T")


def parsed(option: str, text: str, parse: Callable[[str], _T]) -> _T:
    try:
        return parse(text)
    except ValueError as error:
        raise InputError(f"{option} cannot be {text!r}: {error}") from None


def seconds(option: str, text: str) -> float:
    """A duration above zero."""
    from clues_engine.site.values import positive_duration

    return parsed(option, text, positive_duration)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def check_new_file(path: Path | None) -> None:
    if path and path.exists():
        raise InputError(f"{path} exists already; name another file, or move it away")
    check_folder_of(path)


def check_folder_of(path: Path | None) -> None:
    if path and not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}; make it first")


def saved(help: str) -> Decorator:
    return click.option("--from", "saved", type=click.Path(exists=True, file_okay=False, path_type=Path), help=help)


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, alone on standard output.")
check = click.option("-C", "--check", is_flag=True, help="Say what would be done, and touch nothing.")
limit = click.option("-l", "--limit", metavar="HOSTS", help="Act on these alone: an Ansible pattern or a node set.")
lrms = click.option(
    "--lrms",
    "managers",
    metavar="NAME",
    multiple=True,
    callback=lambda _, __, names: tuple(dict.fromkeys(names)),
    type=click.Choice([*TITLES, "own"], case_sensitive=False),
    help=f"The resource manager: {', '.join(TITLES)}.",
)
output = click.option("-o", "--output", type=FILE, help="Write it here, not to standard output.")
public_dir = click.option(
    "--public-dir",
    envvar="CLUES_PUBLIC_DIR",
    type=click.Path(path_type=Path),
    help="The site's clues_public_dir, in place of -i. By default CLUES_PUBLIC_DIR, or /var/lib/clues/public.",
)
nodes = click.argument("nodes", nargs=-1, required=True)

# These mean something else in each process.
_OWN_DESCRIPTORS = ("/dev/stdin", "/dev/fd/", "/proc/self/")

_inventory_options = together(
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
        identities = [*vault_ids, *(f"default@{file}" for file in vault_files), *(["prompt"] if ask_vault else [])]
        chosen = Source(
            inventories=tuple(map(_inventory, inventories)), vault_ids=tuple(map(_vault_id, identities)), limit=limit
        )
        return command(source=chosen, **others)

    return _inventory_options(with_source)


def _inventory(name: str) -> str:
    return name if "," in name and not os.path.exists(name) else _absolute(name)  # noqa: PTH110


def _absolute(name: str) -> str:
    """As Ansible does it: links are kept, so group_vars are looked for beside the link."""
    return os.path.abspath(os.path.expanduser(os.path.expandvars(name)))  # noqa: PTH100, PTH111


def _vault_id(identity: str) -> str:
    """Ansible is started many times, so a password that can be read only once is kept in memory."""
    label, _, origin = identity.partition("@") if "@" in identity else ("", "", identity)
    path = Path(_absolute(origin))
    try:
        if origin == "prompt":
            secret = _ask(label)
        elif path.is_file() and not str(path).startswith(_OWN_DESCRIPTORS):
            return f"{label}@{path}"
        else:
            secret = path.read_bytes()
    except OSError as error:
        remedy = "name a file that holds the password, or a script that prints it"
        raise InputError(f"the vault password file {origin} cannot be read: {error.strerror}; {remedy}") from None
    if not secret.strip():
        raise InputError(f"no vault password came from {origin}; under cron, use --vault-password-file with a file")
    return f"{label}@{click.get_current_context().with_resource(memory_file(secret))}"


def _ask(label: str) -> bytes:
    import getpass
    import warnings

    with warnings.catch_warnings(action="ignore", category=getpass.GetPassWarning):
        try:
            return os.fsencode(getpass.getpass(f"Vault password{f' ({label})' if label else ''}: "))
        except EOFError:
            return b""
