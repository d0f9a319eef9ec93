"""The expression of a `select`, and its value on one host.

A host's facts map a resource to a number or a text. A resource that is missing is one that the host lacks: it is false,
and so is any comparison with it but ``!=``. None is one that cannot be known now, such as a sleeping host's load, and
leaves unknown whatever depends on it.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from math import isnan, nan
from typing import Any

from msgspec import Struct

Value = float | str | None
Facts = Mapping[str, Value]

_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: left / right if right else nan,
}
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Constant(Struct, frozen=True):
    value: float | str


class Name(Struct, frozen=True):
    name: str
    at: int = 0  # its place in the string
    # It is quoted, or is compared with a name, so it stands for itself if it is no resource's.
    may_be_text: bool = False


class Defined(Struct, frozen=True):
    resource: Name


class Unary(Struct, frozen=True):
    operator: str
    operand: "Expression"


class Chain(Struct, frozen=True):
    """Operators of one precedence, taken from the left. It is flat, so that a long one nests no deeper."""

    operands: tuple["Expression", ...]
    operators: tuple[str, ...]


Expression = Constant | Name | Defined | Unary | Chain


def names_in(expression: Expression) -> Iterator[Name]:
    match expression:
        case Name():
            yield expression
        case Defined(resource):
            yield resource
        case Unary(_, operand):
            yield from names_in(operand)
        case Chain(operands, _):
            for each in operands:
                yield from names_in(each)


def holds(expression: Expression, facts: Facts, local: Facts) -> bool | None:
    """``local`` describes the host that asks, for ``type==local``."""
    return _truth(_value(expression, facts, local))


def _truth(value: Value) -> bool | None:
    return None if value is None else bool(value) and (isinstance(value, str) or not isnan(value))


def _value(expression: Expression, facts: Facts, local: Facts) -> Value:
    match expression:
        case Constant(constant):
            return constant
        case Name(name, _, _):
            return facts.get(name, nan)
        case Defined(resource):
            return resource.name in facts
        case Unary(sign, operand):
            value = _value(operand, facts, local)
            if value is None:
                return None
            return not _truth(value) if sign == "!" else -_number(value)
        case _:
            return _chain(expression, facts, local)


def _chain(chain: Chain, facts: Facts, local: Facts) -> Value:
    values = [_value(each, facts, local) for each in chain.operands]
    if chain.operators[0] in ("&&", "||"):
        decisive, truths = chain.operators[0] == "||", list(map(_truth, values))
        return decisive if decisive in truths else None if None in truths else not decisive
    left, right = chain.operands[:2]
    if chain.operators[0] in ("==", "!=") and isinstance(left, Name) and isinstance(right, Name) and right.may_be_text:
        values[1] = _meant(right.name, left.name, facts, local)
    result = values[0]
    for sign, value in zip(chain.operators, values[1:], strict=True):
        result = None if result is None or value is None else _apply(sign, result, value)
    return result


def _meant(word: str, resource: str, facts: Facts, local: Facts) -> Value:
    """What a word stands for when a resource is compared with it."""
    if word == "any":
        return facts.get(resource)
    if word == "local":
        return local.get(resource)
    return facts[word] if word in facts and not isinstance(facts.get(resource), str) else word


def _apply(sign: str, left: float | str, right: float | str) -> float:
    if sign in _ARITHMETIC:
        return _ARITHMETIC[sign](_number(left), _number(right))
    if isinstance(left, str) and isinstance(right, str):
        return _COMPARISONS[sign](left.casefold(), right.casefold())
    return _COMPARISONS[sign](_number(left), _number(right))


def _number(value: float | str) -> float:
    try:
        return float(value)
    except ValueError:
        return nan
