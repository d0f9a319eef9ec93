"""Parsing a `select`, in the usual form and in the old one, `r15m=1.5:mem=20:-x`."""

import re

from msgspec.structs import replace

from clues_engine.placement.expression import Chain, Constant, Defined, Expression, Name, Unary
from clues_engine.placement.requirement import Term
from clues_engine.placement.resources import BUSYNESS, TEXTS
from clues_engine.placement.scanner import Scanner

SECTION = re.compile(r"(select|order|rusage|span|same|affinity|cu)\s*\[")

# From the loosest to the tightest. A longer symbol stands before one that begins it.
_LEVELS = (("||",), ("&&",), ("==", "!=", "="), ("<=", ">=", "<", ">"), ("+", "-"), ("*", "/"))
_AND, _EQUALITY = 1, 2
_OLD_ITEM = r"(?:-\s*)?[A-Za-z_]\w*(?:\s*=\s*[\w.-]+)?\s*"
_OLD_FORM = re.compile(rf"{_OLD_ITEM}(?:[:,]\s*{_OLD_ITEM})*(?=[\]}}]|$|(?<=\s){SECTION.pattern})", re.ASCII)
_DEFINED = re.compile(r"defined\s*\(")
# What a host's name, type or model may be without quotes.
_WORD = re.compile(r"\w[\w.-]*", re.ASCII)


def read_select(scanner: Scanner) -> list[Term]:
    if scanner.sees(_OLD_FORM):
        return _old_form(scanner)
    start, terms = scanner.at, list[Term]()
    while not terms or scanner.skip("&&"):
        at = scanner.at
        expression = _level(scanner, _AND + 1)
        terms.append(Term(scanner.text[at : scanner.at].strip(), expression))
    if not scanner.skip("||"):
        return terms
    scanner.at = start
    expression = _level(scanner, 0)
    return [Term(scanner.text[start : scanner.at].strip(), expression)]


def _old_form(scanner: Scanner) -> list[Term]:
    """A value means "at least this good"."""
    terms: list[Term] = []
    while not terms or scanner.skip(":", ","):
        at, negated = scanner.at, scanner.skip("-")
        expression: Expression = (name := scanner.resource())
        if scanner.skip("="):
            value = _compared(scanner, name, len(_LEVELS))
            sign = "==" if not isinstance(value, Constant) else "<=" if name.name in BUSYNESS else ">="
            expression = Chain((name, value), (sign,))
        terms.append(Term(scanner.text[at : scanner.at].strip(), Unary("!", expression) if negated else expression))
    return terms


def _level(scanner: Scanner, level: int) -> Expression:
    if level == len(_LEVELS):
        return _operand(scanner)
    operands, operators = [_level(scanner, level + 1)], []
    while sign := scanner.skip(*_LEVELS[level]):
        operators.append("==" if sign == "=" else sign)
        is_equality = level == _EQUALITY
        operands.append(_compared(scanner, operands[-1], level + 1) if is_equality else _level(scanner, level + 1))
    return Chain(tuple(operands), tuple(operators)) if operators else operands[0]


def _compared(scanner: Scanner, left: Expression, level: int) -> Expression:
    """The right side of an equality, where a word may be a value and not a resource."""
    at = scanner.at
    if isinstance(left, Name) and left.name in TEXTS and (word := scanner.take(_WORD)):
        return Name(word[0], at, may_be_text=True)
    right = _level(scanner, level)
    return replace(right, may_be_text=True) if isinstance(left, Name) and isinstance(right, Name) else right


def _operand(scanner: Scanner) -> Expression:
    if sign := scanner.skip("!", "-"):
        with scanner.nested():
            return Unary(sign, _operand(scanner))
    if scanner.take(_DEFINED):
        resource = scanner.resource()
        scanner.expect(")")
        return Defined(resource)
    if scanner.skip("("):
        with scanner.nested():
            inner = _level(scanner, 0)
        scanner.expect(")")
        return inner
    if (number := scanner.number()) is not None:
        return Constant(number)
    if not scanner.sees(SECTION) and (name := scanner.name()):
        return name
    raise scanner.lacking("a resource or a number")
