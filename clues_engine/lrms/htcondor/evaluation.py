"""The value of an expression of one ad that is being matched with another."""

from collections.abc import Mapping
from typing import Any

from clues_engine.lrms.htcondor import functions
from clues_engine.lrms.htcondor.ads import Expr
from clues_engine.lrms.htcondor.operators import ERROR, UNDEFINED, UNKNOWN, binary, logical, oddest, truth, unary
from clues_engine.lrms.htcondor.syntax import Odd, Tree, parse

_MAX_STEPS = 20_000

_Scope = Mapping[str, Any]


class _TooLong(Exception):
    pass


def evaluate(text: str, my: _Scope, target: _Scope, now: float) -> Any:
    """A number, string, truth value, tuple, dict or Odd."""
    try:
        return _Evaluation(now).of(parse(text), my, target)
    except (_TooLong, RecursionError):
        return UNKNOWN


def may_hold(text: str, my: _Scope, target: _Scope, now: float) -> bool:
    """What we cannot work out counts as met: a wasted boot is better than a job that never starts."""
    return truth(evaluate(text, my, target, now)) in (True, UNKNOWN)


class _Evaluation:
    def __init__(self, now: float) -> None:
        self._now, self._steps = int(now), 0
        self._open: set[tuple[int, str]] = set()

    def of(self, tree: Tree, my: _Scope, target: _Scope) -> Any:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise _TooLong
        match tree.kind:
            case "value":
                return tree.value
            case "name" | "my" | "target":
                return self._attribute(tree, my, target)
            case "chain":
                return self._chain(tree, my, target)
            case "?" | "call" if tree.value in (None, "ifthenelse") and len(tree.parts) == 3:
                verdict = truth(self.of(tree.parts[0], my, target))
                return verdict if isinstance(verdict, Odd) else self.of(tree.parts[2 - verdict], my, target)
            case "?:":
                value = self.of(tree.parts[0], my, target)
                return self.of(tree.parts[1], my, target) if value is UNDEFINED else value
            case "call" if tree.value == "countmatches" and len(tree.parts) == 2:
                return self._count_matches(tree, my, target)
        return self._strict(tree, [self.of(part, my, target) for part in tree.parts])

    def _strict(self, tree: Tree, values: list[Any]) -> Any:
        match tree.kind, *values:
            case "call", *_:
                return self._now if tree.value == "time" else functions.call(tree.value, values)
            case "unary", value:
                return unary(tree.value, value)
            case "list", *_:
                return tuple(values)
            case "ad", *_:
                return dict(zip(tree.value, values, strict=True))
            case "select", dict(ad):
                return ad.get(tree.value, UNDEFINED)
            case "index", dict(ad), str(name):
                return ad.get(name.lower(), UNDEFINED)
            case "index", tuple(items), int(place) if 0 <= place < len(items):
                return items[place]
        return oddest(*values) or ERROR

    def _attribute(self, tree: Tree, my: _Scope, target: _Scope) -> Any:
        name = tree.value
        if tree.kind == "target" or (tree.kind == "name" and name not in my):
            my, target = target, my
        value = my.get(name, self._now if name == "currenttime" else UNDEFINED)
        if not isinstance(value, Expr):
            return value
        if (key := (id(my), name)) in self._open:
            return ERROR
        self._open.add(key)
        value = self.of(parse(value.text), my, target)
        self._open.remove(key)
        return value

    def _chain(self, tree: Tree, my: _Scope, target: _Scope) -> Any:
        value = self.of(tree.parts[0], my, target)
        for symbol, part in zip(tree.value, tree.parts[1:], strict=True):
            if symbol in ("&&", "||"):
                value, decisive = truth(value), symbol == "||"
                if value is decisive or value is ERROR:
                    break
                value = logical(decisive, value, truth(self.of(part, my, target)))
            else:
                value = binary(symbol, value, self.of(part, my, target))
        return value

    def _count_matches(self, tree: Tree, my: _Scope, target: _Scope) -> Any:
        """How many of a list of ads, such as a machine's GPUs, meet a test."""
        test, ads = tree.parts[0], self.of(tree.parts[1], my, target)
        if test.kind in ("name", "my") and isinstance(named := my.get(test.value), Expr):
            test = parse(named.text)
        if not isinstance(ads, tuple) or not all(isinstance(ad, dict) for ad in ads):
            return 0 if ads is UNDEFINED else UNKNOWN
        verdicts = [truth(self.of(test, ad, my)) for ad in ads]
        return UNKNOWN if UNKNOWN in verdicts else verdicts.count(True)
