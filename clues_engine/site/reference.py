"""Prints docs/settings.md: ``python -m clues_engine.site.reference``."""

import sys

from clues_engine.site.settings import SECTIONS

_INTRODUCTION = """\
<!-- Generated from clues_engine/site/settings.py and reference.py by `make docs`. Edit those. -->
# Settings

CLUES manages the hosts of the Ansible group `clues_nodes`. Every setting is an ordinary inventory variable, so it can
differ by group or host, be a template or be vaulted. [inventory/](../inventory) has example sites.

A wrong inventory is refused with exit status 2 before anything is touched. That includes an unknown `clues_*`
variable, and two hosts with one BMC, MAC address or node name. The `clues` command also refuses what Ansible would
drop with a warning, such as a misspelt `vars` or a key given twice. A host that only lacks its address or login is
reported and left awake, and the others proceed.

## Values

| Kind | Forms |
|---|---|
| Duration | `90s`, `30m`, `1h30m`, `1.5 hours`, `2d`, `1w`, `1:30:00`, `1-12:00:00`. A bare number is seconds. |
| Boolean | `true`, `yes`, `on` or `1`; `false`, `no`, `off` or `0`; in any case |
| List | A YAML list, or `debug, test` |
| MAC address | `52:54:00:ab:cd:ef`, `52-54-00-AB-CD-EF`, `5254.00ab.cdef` or `525400abcdef` |
| Hours | `Mon-Fri 08:00-12:00, 14:00-18:00; Sat`, or a YAML list of such entries. `22:00-06:00` runs overnight. |
| Dates | A list of `2026-12-24`, `2026-12-24 13:00-18:00`, `2026-08-01 .. 2026-08-16` (both whole), \
or `2026-12-24 13:00 .. 2027-01-02 07:00` |
| Rate | `110MB/s` or `1Gbit/s`. A bare number is MB/s. |
| Command | A list of arguments, or a line that is split as a shell would split it |

An empty value means the default, except that an empty `clues_dry_run` or `clues_lrms` is refused.

Numbers count as they are written: `010` is ten, although YAML makes it eight, and `1:30` is refused as ambiguous.
That cannot be done inside a file that is encrypted whole, so quote numeric passwords there.

## Scopes

| Scope | Meaning |
|---|---|
| site | One value for the whole site. Hosts that set it must agree. |
| pool | One value for each pool. Hosts with the same `clues_pool` must agree. |
| host | May differ for each host. |
| secret | May differ for each host, and is read only when that host is acted on or `clues doctor` tries it. |

## Secrets

Secrets never reach the cache. `--vault-password-file`, `--vault-id`, `--ask-vault-pass` and `ansible.cfg` work as in
Ansible. With inline `!vault` secrets, `clues plan` and `clues status` need no vault password. A file that is encrypted
whole needs it whenever the inventory is read afresh. Mark a password that holds `{{`, `{%` or `{#` as `!unsafe`.

## Limiting a command

`--limit` takes Ansible's patterns (`gpu:&rack1`, `!n07`, `@file`) and folded node sets (`n[01-16,20]`), by inventory
name. A name that is not in the inventory is refused, unless it comes from a file.

## The cache

The `clues` command keeps the validated site in `clues/` under `XDG_CACHE_HOME` (by default `~/.cache`). It is safe to
delete, and a damaged or unwritable cache only costs time.

| When | The inventory is read afresh |
|---|---|
| A source, `group_vars`, `host_vars`, `ansible.cfg`, an `ANSIBLE_*` variable, Ansible or CLUES changes | At once |
| A setting other than a secret uses a lookup, the clock, chance, the environment or the file system | Every time |
| There is an inventory script or plugin, a vars plugin or a fact cache | After `clues_inventory_max_age` |
| `clues doctor` and `ansible-playbook` | Every time |

Filters from other collections are assumed to depend on their arguments alone. `clues_dry_run` is read once more
just before a node is switched, so it holds even while a dynamic inventory's earlier answer is in use.
"""


def page() -> str:
    lines = [_INTRODUCTION]
    for title, settings in SECTIONS.items():
        lines += [f"## {title}", "", "| Variable | Scope | Default | Meaning |", "|---|---|---|---|"]
        for name, setting in settings.items():
            default = setting.default[1:-1] if setting.default.startswith("(") else f"`{setting.default}`"
            lines.append(f"| `{name}` | {setting.scope} | {default} | {setting.meaning} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    sys.stdout.write(page())
