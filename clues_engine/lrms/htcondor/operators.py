"""The ClassAd operators, on values that have been worked out."""

import operator
from collections.abc import Callable
from math import fmod
from typing import Any

from clues_engine.lrms.htcondor.syntax import Odd

UNDEFINED, ERROR, UNKNOWN = Odd.UNDEFINED, Odd.ERROR, Odd.UNKNOWN

_COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
_COMPARISONS |= {">": operator.gt, ">=": operator.ge}
_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_LIMIT = 1 << 63


def _quotient(left: Any, right: Any) -> Any:
    if isinstance(left, float) or isinstance(right, float):
        return left / right
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _remainder(left: Any, right: Any) -> Any:
    return ERROR if isinstance(left, float) or isinstance(right, float) else int(fmod(left, right))


_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_ARITHMETIC |= {"/": _quotient, "%": _remainder}


def oddest(*values: Any) -> Odd | None:
    """What a strict operator or function gives, if any of its operands is not a proper value."""
    return next((odd for odd in (UNKNOWN, ERROR, UNDEFINED) if any(value is odd for value in values)), None)


def truth(value: Any) -> bool | Odd:
    return value if isinstance(value, Odd) else bool(value) if isinstance(value, int | float) else ERROR


def logical(decisive: bool, left: bool | Odd, right: bool | Odd) -> bool | Odd:
    """`&&` if False is decisive, and `||` if True is. ``left`` is neither decisive nor an error."""
    return decisive if right is decisive else oddest(left, right) or not decisive


def unary(symbol: str, value: Any) -> Any:
    if isinstance(value, Odd):
        return value
    if not isinstance(value, int | float):
        return ERROR
    if symbol == "!":
        return not value
    if isinstance(value, bool) or symbol == "~":
        return UNKNOWN
    return -value if symbol == "-" else value


def binary(symbol: str, left: Any, right: Any) -> Any:
    if symbol in ("=?=", "=!=") and left is not UNKNOWN and right is not UNKNOWN:
        return (type(left) is type(right) and left == right) == (symbol == "=?=")
    if isinstance(left, Odd) or isinstance(right, Odd):
        return oddest(left, right)
    if isinstance(left, str) and isinstance(right, str) and symbol in _COMPARISONS:
        return _COMPARISONS[symbol](left.lower(), right.lower())
    if not (isinstance(left, int | float) and isinstance(right, int | float)):
        return ERROR
    if symbol in _COMPARISONS:
        return _COMPARISONS[symbol](left, right)
    if symbol in _BITWISE and type(left) is type(right) is int:
        return _BITWISE[symbol](left, right)
    try:
        result = _ARITHMETIC[symbol](left, right) if symbol in _ARITHMETIC else UNKNOWN
    except (ArithmeticError, ValueError):
        return ERROR
    return UNKNOWN if isinstance(result, int) and abs(result) >= _LIMIT else result
