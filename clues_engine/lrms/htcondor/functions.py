"""The ClassAd functions that requirements commonly call. The value of any other call is unknown."""

import math
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from clues_engine.lrms.htcondor.operators import ERROR, UNDEFINED, UNKNOWN, binary, oddest
from clues_engine.lrms.htcondor.syntax import MAX_LENGTH

_MAX_PATTERN_STEPS = 50_000_000
_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL}
_ODD = {"isundefined": UNDEFINED, "iserror": ERROR}
_OF_UNDEFINED: dict[str, Any] = dict.fromkeys(("floor", "ceiling", "round", "quantize"), ERROR)
_OF_UNDEFINED |= dict.fromkeys(("stringlistmember", "stringlistimember"), False)
_TYPES = {"isstring": str, "isinteger": int, "isreal": float, "isboolean": bool, "islist": tuple, "isclassad": dict}


def _regexp(pattern: str, subject: str, options: str = "") -> Any:
    """A user's pattern must not hold up the pass, so one that could backtrack for long is not run."""
    repeats, groups = len(re.findall(r"[*+{]", pattern)), max(1, pattern.count("("))
    ways = (pattern.count("|") + 1) ** groups * 2 ** pattern.count("?") * (len(subject) + 1) ** (repeats + 1)
    is_foreign = re.search(r"\)[*+{]|\\\d|\[:|\(\?[^:i]", pattern) or not set(options.lower()) <= _FLAGS.keys()
    if is_foreign or ways > _MAX_PATTERN_STEPS:
        return UNKNOWN
    with warnings.catch_warnings(action="ignore"):
        return bool(re.search(pattern, subject, sum({_FLAGS[letter] for letter in options.lower()})))


def _items(text: str, separators: str = " ,") -> tuple[str, ...]:
    return tuple(each.strip() for each in re.split(f"[{re.escape(separators)}]", text) if each.strip())


def _string(value: Any) -> str:
    if not isinstance(value, str | int):
        raise TypeError
    return str(value).lower() if isinstance(value, bool) else str(value)


def _exactly(kind: type, *values: Any) -> None:
    if any(type(value) is not kind for value in values):
        raise TypeError


def _substring(text: str, start: int, length: int = MAX_LENGTH) -> str:
    _exactly(int, start, length)
    return _string(text)[start:][:length]


def _quantize(value: Any, steps: Any) -> Any:
    """Of whole numbers, as requests are."""
    *smaller, last = steps if isinstance(steps, tuple) else (steps,)
    _exactly(int, value, *smaller, last)
    rounded = -(-value // last) * last
    return next((step for step in steps if step >= value), rounded) if isinstance(steps, tuple) else rounded


def _extreme(choose: Callable[[Any], Any], values: Any) -> Any:
    return sum(each * 0 for each in values) + choose(values)  # a real, if any of them is


def _is_listed(value: str, *listed: str) -> bool:
    _exactly(str, value, *listed)
    return value in _items(*listed)


_STRICT: dict[str, Callable[..., Any]] = {
    "int": lambda value: int(float(value) if isinstance(value, str) else value),
    "real": float,
    "string": _string,
    "floor": math.floor,
    "ceiling": math.ceil,
    "round": round,
    "quantize": _quantize,
    "min": partial(_extreme, min),
    "max": partial(_extreme, max),
    "sum": sum,
    "size": len,
    "strcat": lambda *values: "".join(map(_string, values)),
    "substr": _substring,
    "toupper": str.upper,
    "tolower": str.lower,
    "split": _items,
    "regexp": _regexp,
    "member": lambda value, values: any(binary("==", value, each) is True for each in values),
    "stringlistsize": lambda *listed: len(_items(*listed)),
    "stringlistmember": _is_listed,
    "stringlistimember": lambda *texts: _is_listed(*map(str.lower, texts)),
    "stringlistsintersect": lambda left, right, *by: not set(_items(left, *by)).isdisjoint(_items(right, *by)),
}


def call(name: str, values: list[Any]) -> Any:
    if any(value is UNKNOWN or (isinstance(value, tuple) and UNKNOWN in value) for value in values):
        return UNKNOWN
    if len(values) == 1 and name in (*_ODD, *_TYPES):
        return type(values[0]) is _TYPES[name] if name in _TYPES else values[0] is _ODD[name]
    if name not in _STRICT:
        return UNKNOWN
    if odd := oddest(*values):
        return odd if odd is ERROR else _OF_UNDEFINED.get(name, odd)
    try:
        result = _STRICT[name](*values)
    except (TypeError, ValueError, AttributeError, ArithmeticError, IndexError, RecursionError, re.error):
        return UNKNOWN  # HTCondor converts more than we do
    return UNKNOWN if isinstance(result, str) and len(result) > MAX_LENGTH else result
