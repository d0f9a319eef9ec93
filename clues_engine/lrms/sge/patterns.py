"""Wildcard expressions: shell patterns joined by |, & and !, with parentheses."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache

Test = Callable[[str], bool]

_MAX_LENGTH, _MAX_DEPTH = 4096, 50
_TOKEN = re.compile(r"[|&!()]|(?:\[[^\]]{1,100}\]|[^|&!()\s])+")


def is_plain(expression: str) -> bool:
    return not re.search(r"[|&!()*?\[\s]", expression)


@lru_cache(maxsize=4096)
def matcher(expression: str) -> Test:
    """One that is malformed or beyond our limits is true of everything."""
    if is_plain(expression):
        return expression.__eq__
    if len(expression) <= _MAX_LENGTH:
        tokens = _TOKEN.findall(expression)[::-1]
        try:
            test = _any_of(tokens, 0)
        except (IndexError, ValueError):
            return _always
        return _always if tokens else test
    return _always


def _always(_: str) -> bool:
    return True


def _any_of(tokens: list[str], depth: int) -> Test:
    choices = [[_operand(tokens, depth)]]
    while tokens and tokens[-1] in "|&":
        if tokens.pop() == "|":
            choices.append([])
        choices[-1].append(_operand(tokens, depth))
    return lambda value: any(all(test(value) for test in choice) for choice in choices)


def _operand(tokens: list[str], depth: int) -> Test:
    token = tokens.pop()
    if depth > _MAX_DEPTH or token in "|&)":
        raise ValueError(token)
    if token == "!":
        negated = _operand(tokens, depth + 1)
        return lambda value: not negated(value)
    if token != "(":
        return lambda value: fnmatchcase(value, token)
    inner = _any_of(tokens, depth + 1)
    if tokens.pop() != ")":
        raise ValueError(token)
    return inner
