"""The whole import, and the inventory that it writes."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from clues_engine.model.nodeset import fold
from clues_engine.model.text import printable
from clues_engine.site.draft import host_alias, is_host_name, literal
from clues_engine.site.original.commands import Commands
from clues_engine.site.original.config import Config, Note
from clues_engine.site.original.leftovers import leftovers
from clues_engine.site.original.nodes import disabled
from clues_engine.site.original.power import Variables, translate_power
from clues_engine.site.original.rules import translate_hooks, translate_manager, translate_policies

_DISABLED_GROUP = "disabled_nodes"
_OFF_ALREADY = Note(
    "nodes that are off",
    "they lack the mark of CLUES, so it leaves them off; wake them before the change, or with `clues poweron --force`",
)


class Imported(NamedTuple):
    inventory: str
    hosts: list[str]
    disabled: list[str]
    not_carried_over: list[Note]
    to_check: list[Note]


def translate(
    paths: Sequence[Path], database: Path | None, controller: Variables, encrypt: Callable[[str], str] | None
) -> Imported:
    """With no way to ``encrypt`` a password, the inventory only names the variable that is to hold it."""
    config = Config(paths)
    commands = Commands(config)
    manager, power, held = translate_manager(config), translate_power(config, commands), disabled(config, database)
    settings = {"clues_dry_run": True, **controller, **manager.settings, **translate_policies(config)}
    settings |= power.settings | translate_hooks(config, commands)
    hosts = {name: each for name, each in power.hosts.items() if name not in manager.hosts}
    if strangers := [name for name in held if name not in hosts and name not in manager.hosts]:
        config.lost.append(Note(fold(strangers), "no hosts file has an address for them, so they are left out"))
    if not hosts:
        config.notes.append(Note("clues_nodes", "no hosts file names a node; `clues init` lists the manager's"))
    off_limits = [name for name in hosts if held.get(name)]
    lines = [
        *_groups(hosts, off_limits),
        "  vars:",
        *(f"    {name}: {literal(each)}" for name, each in settings.items()),
    ]
    for name, secret in commands.secrets.items():
        if encrypt:
            lines += [f"    {name}: !vault |", textwrap.indent(encrypt(secret.value).rstrip(), " " * 6)]
        else:
            advice = f"define {name} in a vault, or import again with --vault-password-file"
            config.lost.append(Note(f"the password in {secret.source}", advice))
    if manager.hosts:
        lines += [
            "head_nodes:",
            "  hosts:",
            *(f"    {literal(n)}: {literal(each)}" for n, each in manager.hosts.items()),
        ]
    lost, notes = [*config.lost, *leftovers(config)], [*config.notes, _OFF_ALREADY]
    head = ["# Written by `clues import`. Run `clues doctor` and `clues plan`, then set clues_dry_run to false."]
    for title, listed in (("Not carried over", lost), ("To check", notes)):
        head += ["#", f"# {title}:", *(f"#   {printable(f'{n.about}: {n.text}')}" for n in listed)] if listed else []
    return Imported("\n".join([*head, *lines, ""]), list(hosts), off_limits, lost, notes)


def _groups(hosts: Mapping[str, Variables], off_limits: list[str]) -> Iterator[str]:
    taken = {*hosts, _DISABLED_GROUP}
    names = {name: name if is_host_name(name) else host_alias(name, taken) for name in hosts}
    yield from ("clues_nodes:", "  hosts:")
    for name, variables in hosts.items():
        renamed = {"clues_node_name": name} if names[name] != name else {}
        yield f"    {literal(names[name])}: {literal(variables | renamed)}"
    if off_limits:
        yield from ("  children:", f"    {_DISABLED_GROUP}:  # never slept or woken", "      vars: {clues_power: none}")
        yield from ("      hosts:", *(f"        {literal(names[name])}:" for name in off_limits))
