"""Parsing LSF's requirement strings: `select[…] order[…] rusage[…] span[…] same[…]`."""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from clues_engine.placement.requirement import Rank, Requirement, Share, Usage
from clues_engine.placement.scanner import Scanner
from clues_engine.placement.select import SECTION, read_select

_T = TypeVar("_T")

_OTHER_SECTION = re.compile(r"\w+\s*\[")
_END = re.compile(r"\}|$")
_REST_OF_SECTION = re.compile(r"[^\]]*")
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?)([smh]?)(?!\w)", re.ASCII)
_SECONDS = {"s": 1, "m": 60, "": 60, "h": 3600}
_COUNT = re.compile(r"\d{1,9}(?!\d)", re.ASCII)
_COMPOUND = re.compile(r"(\d+\s*\*\s*)?\{|\(\s*\d+\s*\*\s*\{", re.ASCII)
_DELAY = re.compile(r"@\s*\d+", re.ASCII)
_PER = re.compile(r"/\s*(job|host|task)\b")
# A ptile that depends on the host, such as '!',HP:8
_PTILE_BY_HOST = re.compile(r"'!'[^\]:]*(:\d+[^\]:]*)*|[A-Za-z_]\w*:\d+(,\w+:\d+)*", re.ASCII)


def parse(text: str) -> Requirement:
    """A simple requirement. A leading bare expression is the `select`."""
    scanner = Scanner(text)
    if scanner.sees(_COMPOUND):
        raise scanner.error("a compound requirement cannot be used here; write a single one, without braces")
    requirement = _simple(scanner)
    if not scanner.is_done():
        raise scanner.lacking("a section such as select[...]")
    return requirement


def parse_for_job(text: str) -> tuple[tuple[Share, ...], ...]:
    """What a batch job may have: alternatives, `{…} || {…}`, each of which may be a compound, `2*{…} + {…}`."""
    scanner = Scanner(text)
    if not scanner.sees(_COMPOUND):
        return ((Share(None, parse(text)),),)
    alternatives = tuple(_separated(scanner, _compound, "||"))
    if not scanner.is_done():
        raise scanner.lacking("+ or ||")
    return alternatives


def _separated(scanner: Scanner, read: Callable[[Scanner], _T], *separators: str) -> Iterator[_T]:
    yield read(scanner)
    while scanner.skip(*separators):
        yield read(scanner)


def _compound(scanner: Scanner) -> tuple[Share, ...]:
    opened = scanner.skip("(")
    shares = tuple(_separated(scanner, _share, "+"))
    if opened:
        scanner.expect(")")
    scanner.take(_DELAY)
    return shares


def _share(scanner: Scanner) -> Share:
    if slots := scanner.take(_COUNT):
        scanner.expect("*")
    scanner.expect("{")
    start = scanner.at
    requirement = _simple(scanner)
    requirement = replace(requirement, text=scanner.text[start : scanner.at].strip())
    scanner.expect("}")
    return Share(int(slots[0]) if slots else None, requirement)


def _simple(scanner: Scanner) -> Requirement:
    found: dict[str, Any] = {"select": ()}
    if not (scanner.sees(_OTHER_SECTION) or scanner.sees(_END)):
        found["select"] = tuple(read_select(scanner))
    seen = set()
    while not scanner.sees(_END):
        at = scanner.at
        if not (section := scanner.take(SECTION)):
            raise scanner.lacking("select[, order[, rusage[, span[ or same[")
        if section[1] in seen and section[1] != "select":
            raise scanner.error(f"there are two {section[1]} sections; join them", at)
        seen.add(section[1])
        if not scanner.skip("]"):
            found |= _section(section[1], scanner, found)
            scanner.expect("]")
    return Requirement(text=scanner.text, **found)


def _section(name: str, scanner: Scanner, found: dict[str, Any]) -> dict[str, Any]:
    match name:
        case "select":
            return {"select": (*found["select"], *read_select(scanner))}
        case "order":
            scanner.skip("!")
            return {"order": tuple(_separated(scanner, _rank, ":", ","))}
        case "rusage":
            return {"rusage": tuple(_separated(scanner, _usages, "||"))}
        case "span":
            return {key: value for each in _separated(scanner, _span, ":", ",") for key, value in each.items()}
        case "same":
            return {"same": tuple(_separated(scanner, Scanner.resource, ":", ","))}
    # Affinity and compute units choose among a host's cores, and among groups of hosts, which LSF alone knows.
    scanner.take(_REST_OF_SECTION)
    return {}


def _rank(scanner: Scanner) -> Rank:
    worst_first = bool(scanner.skip("-"))
    return Rank(scanner.resource(), worst_first)


def _usages(scanner: Scanner) -> tuple[Usage, ...]:
    return tuple(usage for group in _separated(scanner, _group, ",") for usage in group)


def _group(scanner: Scanner) -> list[Usage]:
    """Resources joined by colons share a duration and a decay."""
    usages: list[Usage] = []
    timing: dict[str, Any] = {}
    while not (usages or timing) or scanner.skip(":"):
        resource = scanner.resource()
        scanner.expect("=")
        if resource.name == "duration":
            if not (length := scanner.take(_DURATION)):
                raise scanner.lacking("minutes, or a time such as 30s or 2h")
            timing["duration_s"] = float(length[1]) * _SECONDS[length[2]]
        elif resource.name == "decay":
            timing["decays"] = scanner.amount() == 1
        else:
            amount, per = scanner.amount(), scanner.take(_PER)
            usages.append(Usage(resource=resource, amount=amount, per=per[1] if per else None))
    return [replace(usage, **timing) for usage in usages]


def _span(scanner: Scanner) -> dict[str, Any]:
    key = scanner.resource()
    if key.name == "stripe":
        if scanner.skip("="):
            scanner.amount()
        return {}
    if key.name not in ("hosts", "ptile", "block", "gtile"):
        raise scanner.error("span takes hosts=1 or ptile=N", key.at)
    scanner.expect("=")
    at = scanner.at
    if key.name != "hosts" and scanner.take(_PTILE_BY_HOST):
        return {}
    sign, count = scanner.skip("-"), scanner.take(_COUNT)
    value = int(count[0]) if count else 0
    if key.name == "hosts" and value != 1:
        raise scanner.error("hosts can be only 1, or -1 for any number", at)
    if key.name != "hosts" and (sign or not value):
        raise scanner.error(f"{key.name} must be a whole number above 0", at)
    if key.name == "hosts":
        return {"one_host": not sign}
    return {"per_host": value} if key.name == "ptile" else {}
