"""A first inventory, drafted from what the scheduler knows."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import filterfalse, groupby

from clues_engine.model.cluster import Node, Snapshot
from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import fold, short_name

_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")

_TEMPLATE = """\
# Drafted by `clues init`. Fill in how each node's power is reached, then run `clues doctor` and `clues plan`.
{note}clues_nodes:
  children:
{groups}
  vars:
    # Decide and report, but touch nothing. Set it to false once the plans look right.
    clues_dry_run: true
    clues_lrms: {managers}
{controller}
    # How long a job may wait for a boot, on average. For a fixed timeout, set clues_idle_time in its place.
    clues_delay_budget: 30s
    clues_spare_nodes: 0

    # ipmi, redfish, wol (with clues_mac), libvirt or opennebula (with clues_vm), or command
    clues_power: ipmi
    # clues_bmc_address: "{{{{ inventory_hostname }}}}-bmc"
    # clues_bmc_username: admin
    # clues_bmc_password: "{{{{ vault_bmc_password }}}}"
"""


def draft(views: Mapping[str, Snapshot], controller: Mapping[str, object]) -> str:
    """``controller`` holds the settings that tie the site to this machine, such as the store's address."""
    members: dict[str, dict[str, Node]] = defaultdict(dict)
    heads = set()
    for manager, view in views.items():
        # Managers that share a machine often differ on whether its name has the domain.
        known = Counter(map(short_name, members))
        earlier = {short_name(name): name for name in members if known[short_name(name)] == 1}
        for node in view.nodes:
            alike = earlier.get(short_name(node.name), node.name)
            name = alike if "." not in alike or "." not in node.name else node.name
            members[name][manager] = node
            if view.is_head(node.name, node.hostname, node.address):
                heads.add(name)
    kinds = defaultdict(list)
    for name, share in members.items():
        if name not in heads:
            kinds[_kind(next(iter(share.values()))), tuple(share)].append(name)
    if not kinds:
        raise InputError("the scheduler has no compute node to manage")
    usual = next(iter(kinds))[1]
    taken, groups = set(members), []
    for number, ((kind, managers), names) in enumerate(kinds.items(), 1):
        groups += [f"    {_unused(f'nodes_{number}', taken)}:  # {kind}"]
        groups += [f"      vars: {{clues_lrms: {_listed(managers)}}}"] if managers != usual else []
        groups += ["      hosts:"]
        groups += [f"        {json.dumps(each)}:" for each in _ranges(list(filter(is_host_name, names)))]
        for name in filterfalse(is_host_name, names):
            groups.append(f"        {host_alias(name, taken)}: {{clues_node_name: {literal(name)}}}")
    return _TEMPLATE.format(
        note=f"# Left out, as the scheduler runs there: {fold(heads)}\n" if heads else "",
        groups="\n".join(groups),
        managers=_listed(usual),
        controller="".join(f"    {name}: {literal(value)}\n" for name, value in controller.items()),
    )


def _kind(node: Node) -> str:
    gres = "".join(f", {each.count} {each.type or each.name}" for each in node.gres)
    kind = f"{node.cpus} CPUs, {node.memory_mb} MB{gres}; in {', '.join(node.partitions) or 'no partition'}"
    return "".join(char if char.isprintable() else " " for char in kind)


def _listed(managers: tuple[str, ...]) -> str:
    return managers[0] if len(managers) == 1 else f"[{', '.join(managers)}]"


def is_host_name(name: str) -> bool:
    """Whether Ansible takes it as it is, and not as a group, a setting, a pattern or a host with a port."""
    return bool(re.fullmatch(r"(?!clues_)\w[\w.-]*", name, re.ASCII)) and name not in ("all", "ungrouped")


def host_alias(name: str, taken: set[str]) -> str:
    return _unused("node-" + re.sub(r"\W", "-", name, flags=re.ASCII), taken)


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


class Template(str):
    """Text that is meant for Jinja."""

    @classmethod
    def of(cls, *pieces: str) -> "Template":
        """Pieces that are no templates stay text."""
        marked = (
            each if isinstance(each, Template) else re.sub(r"\{(?=[{%#]|$)", "{{ '{' }}", each) for each in pieces
        )
        return cls("".join(marked))


def literal(value: object) -> str:
    """A value on one line, in a form that neither YAML nor Jinja changes."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {literal(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    return json.dumps(Template.of(value) if isinstance(value, str) else value, ensure_ascii=False)


def _ranges(names: list[str]) -> list[str]:
    """Ansible's own way to fold names: n[01:16]."""
    matches = {name: _NUMBERED.fullmatch(name) for name in names}
    parts = sorted((each[1], each[3], len(each[2]), int(each[2])) for each in matches.values() if each)
    ranges = [name for name, match in matches.items() if not match]
    for (head, tail, width, _), run in groupby(enumerate(parts), key=lambda each: (*each[1][:3], each[1][3] - each[0])):
        numbers = [f"{part[3]:0{width}}" for _, part in run]
        ranges.append(f"{head}[{numbers[0]}:{numbers[-1]}]{tail}" if len(numbers) > 1 else f"{head}{numbers[0]}{tail}")
    return ranges
