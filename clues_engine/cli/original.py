"""For sites that come from the original CLUES: import, and the verbs that it had."""

import re
from collections.abc import Callable
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clues_engine.cli import explain, options, requests
from clues_engine.cli.output import say, say_json
from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import fold
from clues_engine.model.wish import Need
from clues_engine.site.source import Source

if TYPE_CHECKING:
    from clues_engine.store.desk import Desk

# From the original's expressions to a requirement string. Quoted text is matched first, so it stays as it is.
_ORIGINAL_WORDS = re.compile(r"""("[^"]*"|'[^']*')(\s+in\s+queues\b)?|\b(and|or|not|hostname|[Tt]rue|[Ff]alse)\b""")
_OUR_WORDS = {"and": "&&", "or": "||", "not": "!", "hostname": "hname", "true": "1", "false": "0"}


@click.command("import")
@options.as_json
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@options.output
@click.option(
    "--database",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Its SQLite database, if that is not where the configuration says.",
)
@click.option("--vault-password-file", "vault_file", metavar="FILE", help="Encrypt its passwords with this one.")
def import_(
    as_json: bool, paths: tuple[Path, ...], output: Path | None, database: Path | None, vault_file: str | None
) -> None:
    """Turn the original CLUES's configuration into an inventory. PATH is its folder, or its clues2.cfg."""
    from clues_engine.site.original.inventory import translate
    from clues_engine.store.place import location

    options.check_new_file(output)
    controller: dict[str, object] = {"clues_state_url": f"sqlite:///{location(None)}"}
    done = translate(paths, database, controller, _encrypter(vault_file) if vault_file else None)
    if output:
        output.write_text(done.inventory, encoding="utf-8")
    notes = {"not_carried_over": done.not_carried_over, "to_check": done.to_check}
    if as_json:
        say_json(done._asdict() | {key: [note._asdict() for note in each] for key, each in notes.items()})
        return
    if not output:
        click.echo(done.inventory, nl=False)
    for key, each in notes.items():
        say((f"{key.replace('_', ' ')}: {note.about}: {note.text}" for note in each), err=True)
    disabled = f", of which {fold(done.disabled)} disabled" if done.disabled else ""
    then = f"; next, run `clues doctor -i {output}`" if output else ""
    say([f"imported {len(done.hosts)} nodes{disabled}, with clues_dry_run on{then}"], err=True)


def _encrypter(vault_file: str) -> Callable[[str], str]:
    from ansible.errors import AnsibleError
    from ansible.parsing.dataloader import DataLoader
    from ansible.parsing.vault import VaultLib, get_file_vault_secret

    try:
        secret = get_file_vault_secret(vault_file, loader=DataLoader())
        secret.load()
    except AnsibleError as error:
        raise InputError(f"cannot use the vault password file {vault_file}: {' '.join(str(error).split())}") from None
    return lambda password: str(VaultLib().encrypt(password, secret).decode())


@click.command()
@options.source
@options.as_json
@options.nodes
def shownode(source: Source, as_json: bool, nodes: tuple[str, ...]) -> None:
    """The original's name for `why NODES`."""
    explain.why_nodes(source, nodes, as_json)


@click.command()
@options.source
@options.as_json
@options.nodes
@click.option("-x", "--xml", is_flag=True, help="Print XML.")
def nodeinfo(source: Source, as_json: bool, nodes: tuple[str, ...], xml: bool) -> None:
    """The original's name for `why --json NODES`."""
    if as_json or not xml:
        explain.why_nodes(source, nodes, as_json=True)
        return
    from xml.etree import ElementTree

    from clues_engine.model.text import printable

    root = ElementTree.Element("nodes")
    for name, (row, _) in explain.facts_of(source, nodes).items():
        node = ElementTree.SubElement(root, "node", name=name)
        for key, value in row.items():
            ElementTree.SubElement(node, key).text = None if value is None else printable(str(value))
    ElementTree.indent(root)
    click.echo(ElementTree.tostring(root, encoding="unicode"))


@click.command("req_create")
@requests.at_desk
@click.option("-c", "--cpu", type=click.FloatRange(0, requests.MOST), required=True, help="CPUs for each task.")
@click.option("-m", "--memory", metavar="SIZE", required=True, help="Memory for each task; a bare number is MB.")
@click.option("-r", "--request", "expression", default="", metavar="EXPRESSION", help="What the nodes must meet.")
@click.option("-n", "--count", type=click.IntRange(1, requests.MOST), default=1, help="Tasks.")
def req_create(desk: "Desk", cpu: float, memory: str, expression: str, count: int) -> None:
    """The original's form of `request`. It prints the request's number."""
    from clues_engine.control import counter

    need = Need(
        id="",
        seconds=options.seconds("--for", requests.USUAL_TIME),
        cpus=max(1, ceil(max(0, cpu))),
        memory_mb=requests.size_mb("--memory", memory) or None,
        tasks=count,
        requirement=_ORIGINAL_WORDS.sub(lambda word: word[1] or _OUR_WORDS[word[3].lower()], expression),
    )
    say([counter.make(desk, need)])


@click.command("req_wait")
@requests.at_desk
@click.argument("wish_id", metavar="ID")
@click.argument("timeout", required=False)
def req_wait(desk: "Desk", wish_id: str, timeout: str | None) -> int:
    """The original's form of `requests --wait ID`."""
    from clues_engine.control import counter

    timeout_s = options.seconds("TIMEOUT", timeout) if timeout and timeout != "0" else None
    return requests.tell(*counter.wait_for(desk, wish_id, timeout_s), as_json=False, waited=True)


def _renamed(command: click.Command, name: str) -> click.Command:
    words = f"The original's name for `{command.name}`."
    return click.Command(name, params=command.params, callback=command.callback, help=words)


COMMANDS = (import_, shownode, nodeinfo, req_create, req_wait, _renamed(requests.requests, "req_get"))
