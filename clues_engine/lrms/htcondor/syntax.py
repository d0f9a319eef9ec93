"""The ClassAd expression language, from text to a tree. Users write these, so size and depth are bounded."""

import re
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

MAX_LENGTH, MAX_DEPTH = 65536, 50

STRING = r'"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(
    rf"\s*+({STRING}|'(?:[^'\\]|\\.)*+'|[A-Za-z_]\w*|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
    r"|=\?=|=!=|>>>|[=!<>]=|&&|\|\||<<|>>|\?:|\S)",
    re.ASCII | re.DOTALL,
)
# From the loosest to the tightest.
_LEVELS = ("||", "&&", "|", "^", "&", "== != =?= =!=", "< <= > >=", "<< >> >>>", "+ -", "* / %")
_BINDING = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_SPELLINGS = {"is": "=?=", "isnt": "=!="}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "'": "'", "\\": "\\"}


class Odd(Enum):
    UNDEFINED = "undefined"
    ERROR = "error"
    UNKNOWN = "unknown"  # HTCondor may know the value, and we do not


class Tree(NamedTuple):
    """``kind`` is an operator, or one of: value, name, my, target, call, list, ad, chain, select, index."""

    kind: str
    value: Any = None
    parts: tuple["Tree", ...] = ()
    text: str = ""  # kept for the operands of a chain


_WORDS = {"true": True, "false": False, "undefined": Odd.UNDEFINED, "error": Odd.ERROR}


@lru_cache(maxsize=65536)
def parse(text: str) -> Tree:
    """What cannot be parsed has an unknown value."""
    try:
        return _Parser(text).whole()
    except (ValueError, IndexError, RecursionError):
        return Tree("value", Odd.UNKNOWN)


def unquoted(token: str) -> str:
    """The old syntax escapes only quotes, so any other backslash stays."""
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), token[1:-1])


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


@lru_cache(maxsize=65536)
def references(text: str) -> frozenset[tuple[str, str]]:
    """The attributes that an expression mentions, each after its scope: name, my or target."""

    def walk(tree: Tree) -> Iterator[tuple[str, str]]:
        if tree.kind in ("name", "my", "target"):
            yield tree.kind, tree.value
        for part in tree.parts:
            yield from walk(part)

    return frozenset(walk(parse(text)))


@lru_cache(maxsize=65536)
def clauses(text: str) -> tuple[str, ...]:
    """The expressions that must all be true for this one to be."""
    tree = parse(text)
    if tree.kind == "chain" and tree.value[0] == "&&":
        return tuple(clause for part in tree.parts for clause in clauses(part.text))
    return (text,)


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError("too long")
        self._text, self._at, self._depth = text, 0, 0
        self._found = list(_TOKEN.finditer(text.rstrip()))
        self._tokens = [*(_SPELLINGS.get(each[1].lower(), each[1]) for each in self._found), ""]

    def whole(self) -> Tree:
        tree = self._expression()
        self._expect("")
        return tree

    def _takes(self, token: str) -> bool:
        found = self._tokens[self._at] == token
        self._at += found
        return found

    def _expect(self, token: str) -> None:
        if not self._takes(token):
            raise ValueError(f"expected {token}")

    def _next(self) -> str:
        self._at += 1
        return self._tokens[self._at - 1]

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ValueError("too deep")

    def _expression(self) -> Tree:
        depth = self._depth
        self._descend()
        tree = self._binary(0)
        if self._takes("?"):
            if self._takes(":"):
                tree = Tree("?:", parts=(tree, self._expression()))
            else:
                chosen = self._expression()
                self._expect(":")
                tree = Tree("?", parts=(tree, chosen, self._expression()))
        self._depth = depth
        return tree

    def _binary(self, least: int) -> Tree:
        """Operators of one level make one flat chain, so that a long list of hosts is not a deep tree."""
        start, tree = self._at, self._unary()
        while (level := _BINDING.get(self._tokens[self._at], -1)) >= least:
            operators, parts = [], [self._with_text(tree, start)]
            while _BINDING.get(self._tokens[self._at]) == level:
                operators.append(self._next())
                begins = self._at
                parts.append(self._with_text(self._binary(level + 1), begins))
            tree = Tree("chain", tuple(operators), tuple(parts))
        return tree

    def _with_text(self, tree: Tree, start: int) -> Tree:
        return tree._replace(text=self._text[self._found[start].start(1) : self._found[self._at - 1].end()])

    def _unary(self) -> Tree:
        depth = self._depth
        if self._tokens[self._at] in ("!", "-", "+", "~"):
            self._descend()
            tree = Tree("unary", self._next(), (self._unary(),))
        else:
            tree = self._primary()
        while (token := self._tokens[self._at]) in (".", "[", "?:"):
            self._descend()
            self._next()
            if token == "[":
                tree = Tree("index", parts=(tree, self._expression()))
                self._expect("]")
            elif token == "?:":  # it binds this tightly in current releases, and loosely in 23
                tree = Tree("?:", parts=(tree, self._unary()))
            elif tree.kind == "name" and tree.value in ("my", "target"):
                tree = Tree(tree.value, self._name())
            else:
                tree = Tree("select", self._name(), (tree,))
        self._depth = depth
        return tree

    def _name(self) -> str:
        token = self._next()
        if not token.isidentifier() and not (token.startswith("'") and token[1:]):
            raise ValueError("expected a name")
        return (token if token.isidentifier() else unquoted(token)).lower()

    def _primary(self) -> Tree:
        token = self._next()
        if token == "(":
            tree = self._expression()
            self._expect(")")
            return tree
        if token == "{":
            return Tree("list", parts=self._listed("}"))
        if token == "[":
            return self._ad()
        if token[0] == '"' and token[1:]:
            return Tree("value", unquoted(token))
        if token[0] in "0123456789.":
            return Tree("value", int(token) if token.isdigit() else float(token))
        if token.lower() in _WORDS:
            return Tree("value", _WORDS[token.lower()])
        self._at -= 1
        name = self._name()
        return Tree("call", name, self._listed(")")) if self._takes("(") else Tree("name", name)

    def _listed(self, end: str) -> tuple[Tree, ...]:
        parts: list[Tree] = []
        while not self._takes(end):
            if parts:
                self._expect(",")
            parts.append(self._expression())
        return tuple(parts)

    def _ad(self) -> Tree:
        names, parts = [], []
        while not self._takes("]"):
            names.append(self._name())
            self._expect("=")
            parts.append(self._expression())
            self._takes(";")
        return Tree("ad", tuple(names), tuple(parts))
