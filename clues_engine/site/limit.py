"""--limit: Ansible's patterns, and folded node sets too."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from clues_engine.model import nodeset
from clues_engine.model.errors import InputError
from clues_engine.model.site import NODE_GROUP

_FOLDED = re.compile(r"[!&]?[\w.-]*(\[[\d,-]+\][\w.-]*)+")
_NAME = re.compile(r"[\w.-]+")


def files(limit: str | None) -> list[str]:
    return [term[1:] for term in nodeset.terms(limit or "") if term.startswith("@")]


def choose(inventory: Any, limit: str, managed: Collection[str]) -> frozenset[str]:
    """As in Ansible: the union of the plain patterns, within each ``&`` one and outside each ``!`` one."""
    found: dict[str, list[set[str]]] = {"": [], "&": [], "!": []}
    for pattern, typed in _patterns(limit):
        sign, rest = (pattern[0], pattern[1:]) if pattern[0] in "!&" else ("", pattern)
        hosts = _matches(inventory, rest)
        # A slip in an exclusion would expose the very node that it was to spare. A file may list retired hosts.
        is_name = _NAME.fullmatch(rest) or _FOLDED.fullmatch(rest)
        if not hosts and typed and is_name and rest not in inventory.groups:
            raise InputError(f"--limit names {rest}, which is no host or group of the inventory; check its spelling")
        found[sign].append(hosts)
    chosen = set(managed).intersection(*found["&"]).difference(*found["!"])
    if found[""]:
        chosen &= set().union(*found[""])
    if not chosen or not any(found.values()):
        raise InputError(f"--limit {limit!r} matches no host in {NODE_GROUP}; name some, or leave it out")
    return frozenset(chosen)


def _patterns(limit: str) -> Iterator[tuple[str, bool]]:
    """Each pattern, and whether it was typed rather than read from a file."""
    for term in nodeset.terms(limit):
        if not term.startswith("@"):
            yield from ((pattern, True) for pattern in _split(term))
            continue
        try:
            lines = Path(term[1:]).read_text("utf-8-sig", errors="replace").splitlines()
        except OSError as error:
            raise InputError(f"--limit cannot read {term[1:]}: {error.strerror}; name a file of hosts") from None
        terms = [each for line in lines for each in nodeset.terms(line.partition("#")[0])]
        if not terms:
            raise InputError(f"--limit names {term[1:]}, which is empty; list hosts there, one on each line")
        yield from ((pattern, False) for each in terms for pattern in _split(each))


def _split(term: str) -> list[str]:
    from ansible.inventory.manager import split_host_pattern

    if "," in term:  # only inside brackets, where Ansible would split too
        return re.findall(r"(?:[^\s:\[]|\[[^\]]*\]?)+", term)
    return [term] if _NAME.fullmatch(term) else list(split_host_pattern(term))


def _matches(inventory: Any, pattern: str) -> set[str]:
    if pattern in inventory.hosts:
        return {pattern}
    # After a group's name, brackets are Ansible's subscript.
    if _FOLDED.fullmatch(pattern) and not (
        re.fullmatch(r"[^\[]+\[-?\d+\]", pattern) and pattern.partition("[")[0] in inventory.groups
    ):
        return {name for name in nodeset.expand(pattern) if name in inventory.hosts}
    try:
        return {str(host.name) for host in inventory.get_hosts([pattern])} if pattern else set()
    except Exception:  # noqa: BLE001  (a bad expression or subscript, each with its own error)
        raise InputError(f"--limit cannot match {pattern!r}; write hosts, groups or a set such as n[01-16]") from None
