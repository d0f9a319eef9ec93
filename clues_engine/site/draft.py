"""A first inventory, drafted from what the scheduler knows."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import filterfalse, groupby

from clues_engine.model.cluster import Node, Snapshot
from clues_engine.model.nodeset import fold

_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")

_TEMPLATE = """\
# Drafted by `clues init`. Fill in how each node's power is reached, then run `clues doctor` and `clues plan`.
{note}clues_nodes:
  children:
{groups}
  vars:
    # Decide and report, but touch nothing. Set it to false once the plans look right.
    clues_dry_run: true
    clues_lrms: slurm
{controller}
    # How long a job may wait for a boot, on average. For a fixed timeout, set clues_idle_time in its place.
    clues_delay_budget: 30s
    clues_spare_nodes: 0

    # ipmi, redfish, wol (with clues_mac) or command
    clues_power: ipmi
    # clues_bmc_address: "{{{{ inventory_hostname }}}}-bmc"
    # clues_bmc_username: admin
    # clues_bmc_password: "{{{{ vault_bmc_password }}}}"
"""


def draft(nodes: Iterable[Node], heads: Iterable[str], controller: Mapping[str, str]) -> str:
    """``controller`` holds the settings that tie the site to this machine, such as the store's address."""
    kinds = defaultdict(list)
    for node in nodes:
        gres = "".join(f", {each.count} {each.type or each.name}" for each in node.gres)
        kind = f"{node.cpus} CPUs, {node.memory_mb} MB{gres}; in {', '.join(node.partitions) or 'no partition'}"
        kinds["".join(char if char.isprintable() else " " for char in kind)].append(node.name)
    taken = {name for names in kinds.values() for name in names}
    groups = []
    for number, (kind, names) in enumerate(kinds.items(), 1):
        groups += [f"    {_unused(f'nodes_{number}', taken)}:  # {kind}", "      hosts:"]
        groups += [f"        {json.dumps(each)}:" for each in _ranges(list(filter(_is_host_name, names)))]
        for name in filterfalse(_is_host_name, names):
            alias = _unused("node-" + re.sub(r"\W", "-", name, flags=re.ASCII), taken)
            groups.append(f"        {alias}: {{clues_node_name: {_quoted(name)}}}")
    left_out = fold(heads)
    return _TEMPLATE.format(
        note=f"# Left out, as the scheduler runs there: {left_out}\n" if left_out else "",
        groups="\n".join(groups),
        controller="".join(f"    {name}: {_quoted(value)}\n" for name, value in controller.items()),
    )


def _is_host_name(name: str) -> bool:
    """Whether Ansible takes it as it is, and not as a group, a setting, a pattern or a host with a port."""
    return bool(re.fullmatch(r"(?!clues_)\w[\w.-]*", name, re.ASCII)) and name not in ("all", "ungrouped")


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _quoted(text: str) -> str:
    """Text that neither YAML nor Jinja changes."""
    return json.dumps(re.sub(r"\{(?=[{%#])", "{{ '{' }}", text), ensure_ascii=False)


def split_heads(snapshot: Snapshot) -> tuple[list[Node], list[str]]:
    heads = [node.name for node in snapshot.nodes if snapshot.is_head(node.name, node.hostname, node.address)]
    return [node for node in snapshot.nodes if node.name not in heads], heads


def _ranges(names: list[str]) -> list[str]:
    """Ansible's own way to fold names: n[01:16]."""
    matches = {name: _NUMBERED.fullmatch(name) for name in names}
    parts = sorted((each[1], each[3], len(each[2]), int(each[2])) for each in matches.values() if each)
    ranges = [name for name, match in matches.items() if not match]
    for (head, tail, width, _), run in groupby(enumerate(parts), key=lambda each: (*each[1][:3], each[1][3] - each[0])):
        numbers = [f"{part[3]:0{width}}" for _, part in run]
        ranges.append(f"{head}[{numbers[0]}:{numbers[-1]}]{tail}" if len(numbers) > 1 else f"{head}{numbers[0]}{tail}")
    return ranges
