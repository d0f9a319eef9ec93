"""The language of SCHED_REQUIREMENTS: comparisons, joined by `!`, `&` and `|` from left to right."""

import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from clues_engine.lrms.opennebula.hosts import CURRENT_VMS

MAX_LENGTH, MAX_DEPTH = 4096, 50

Values = Mapping[str, tuple[str, ...]]
_Test = Callable[[Values], bool]

# OpenNebula's scanner passes over any other character.
_TOKEN = re.compile(r'-?[0-9]+(?:\.[0-9]+)?|[A-Za-z][0-9A-Za-z_]*|"[^"]*"|[@!&|=><()*+/^-]')
_PLAIN_PATH = re.compile(r"/?\w+(/\w+)*", re.ASCII)
# It reads the number with which a value starts.
_INTEGER, _FLOAT = re.compile(r"\s*[-+]?[0-9]+"), re.compile(r"\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)")


class Requirement(NamedTuple):
    names: frozenset[str]  # the attributes that it asks about
    test: _Test


def parse(text: str) -> Requirement:
    """Raises ValueError where OpenNebula would place the VM nowhere, and beyond our limits."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it has over {MAX_LENGTH} characters")
    if not (tokens := _TOKEN.findall(text)):
        return Requirement(frozenset(), lambda _: True)
    parser = _Parser(iter(tokens))
    test = parser.chain(0)
    return Requirement(frozenset(parser.names), test)


class _Parser:
    def __init__(self, tokens: Iterator[str]) -> None:
        self._tokens = tokens
        self.names: set[str] = set()

    def _next(self) -> str:
        return next(self._tokens, "")

    def chain(self, depth: int) -> _Test:
        """Up to the closing bracket or, at depth 0, the end. `&` binds no tighter than `|`."""
        links, joint = [], "&"
        while joint in ("&", "|"):
            links.append((joint, self._operand(depth)))
            joint = self._next()
        if joint != (")" if depth else ""):
            raise _misplaced(joint)

        def test(values: Values) -> bool:
            holds = True
            for joint, link in links:
                holds = (holds and link(values)) if joint == "&" else (holds or link(values))
            return holds

        return test

    def _operand(self, depth: int) -> _Test:
        is_negated = False
        while (token := self._next()) == "!":
            is_negated = not is_negated
        if token == "(" and depth >= MAX_DEPTH:
            raise ValueError(f"its brackets are over {MAX_DEPTH} deep")
        test = self.chain(depth + 1) if token == "(" else self._comparison(token)
        return (lambda values: not test(values)) if is_negated else test

    def _comparison(self, token: str) -> _Test:
        if not _is_string(token):
            raise _misplaced(token)
        name, operator = token.strip('"'), self._next()
        operator += self._next() if operator in ("!", "@") else ""
        if operator not in ("=", "!=", ">", "<", "@>"):
            raise _misplaced(operator)
        value = self._next()
        if not (value[-1:].isdigit() or _is_string(value)) or (_is_string(value) and operator in "<>"):
            raise _misplaced(value)
        if not _PLAIN_PATH.fullmatch(name):  # XPath of the user's own
            return lambda _: True
        self.names.add(name)
        if name == CURRENT_VMS and operator in ("=", "!="):
            return lambda values: (value.strip('"') in values.get(name, ())) == (operator == "=")
        compare = _by_pattern if _is_string(value) else _by_number
        return lambda values: compare(values.get(name, ()), operator, value)


def _is_string(token: str) -> bool:
    return token[:1].isalpha() or token.startswith('"')


def _misplaced(token: str) -> ValueError:
    return ValueError(f"{token[:20]!a} is out of place" if token else "it ends too soon")


def _by_pattern(found: tuple[str, ...], operator: str, value: str) -> bool:
    """An attribute that is missing, like an empty pattern, fails `!=` as well."""
    pattern = value.strip('"').replace("[^", "[!")
    candidates = found if operator == "@>" else found[:1]
    return bool(pattern) and any(fnmatchcase(each, pattern) != (operator == "!=") for each in candidates)


def _by_number(found: tuple[str, ...], operator: str, value: str) -> bool:
    form, wanted = _FLOAT if "." in value else _INTEGER, float(value)
    numbers = [float(match[0]) for each in found if (match := form.match(each))]
    if operator == "@>" or not numbers:
        return wanted in numbers
    first = numbers[0]
    return {"=": first == wanted, "!=": first != wanted, ">": first > wanted, "<": first < wanted}[operator]
