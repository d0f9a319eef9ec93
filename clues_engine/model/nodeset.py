"""Folded node sets, such as ``n[001-016]``."""

import re
from collections.abc import Iterable
from functools import lru_cache

from clues_engine.model.errors import InputError

MAX_NODES = 100_000

_TERM = re.compile(r"(?:[^,\[]|\[[^\]]*\]?)+")
_BRACKETS = re.compile(r"\[([^\]]*)\]")
_RANGE = re.compile(r"(\d{1,18})(?:-(\d{1,18}))?")
# Names that come back unchanged from folding.
_PLAIN = re.compile(r"(?!.*\d{19})[\w.:+-]+", re.ASCII)


def terms(text: str) -> list[str]:
    """Split a node set at the commas outside its brackets."""
    return [term for match in _TERM.findall(text) if (term := match.strip())]


def _count(term: str) -> int:
    total = 1
    for ranges in _BRACKETS.findall(term):
        size = 0
        for part in ranges.split(","):
            bounds = _RANGE.fullmatch(part.strip())
            if not bounds or int(bounds[2] or bounds[1]) < int(bounds[1]):
                raise InputError(f"{part!r} in {term!r} is not a range; write it like n[01-16,20]")
            size += int(bounds[2] or bounds[1]) - int(bounds[1]) + 1
        total *= size
    return total


@lru_cache(maxsize=4096)
def expand(text: str) -> tuple[str, ...]:
    """List the names in a node set, after checking that they are not too many."""
    parts = terms(text)
    if (size := sum(map(_count, parts))) > MAX_NODES:
        raise InputError(f"{text[:80]!r} names {size:,} nodes; the limit is {MAX_NODES:,}")
    names: list[str] = []
    for part in parts:
        names.extend(_expand_term(part) if "[" in part or "]" in part else [part])
    return tuple(dict.fromkeys(names))


def _expand_term(term: str) -> Iterable[str]:
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    try:
        return list(NodeSet(term, resolver=RESOLVER_NOGROUP))
    except (NodeSetException, AssertionError, ValueError):
        raise InputError(f"{term[:80]!r} is not a node set; write it like n[01-16,20]") from None


def short_name(name: str) -> str:
    """A host name without its domain. An address stays whole."""
    first = name.lower().partition(".")[0]
    return name if first.isdigit() else first


def fold(names: Iterable[str]) -> str:
    """Print names as one node set."""
    unique = sorted(set(names))
    if len(unique) < 2 or not all(_PLAIN.fullmatch(name) for name in unique):
        return ",".join(unique)
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet

    return str(NodeSet.fromlist(unique, resolver=RESOLVER_NOGROUP))
