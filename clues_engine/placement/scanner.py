"""A place in a requirement string, and the words that can be read from there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from clues_engine.placement.expression import Name
from clues_engine.placement.requirement import RequirementError
from clues_engine.placement.resources import ALIASES, MEGABYTES

MAX_BYTES, MAX_DEPTH = 4096, 50

_SPACE = re.compile(r"\s*")
_NUMBER = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?)(?:([KMGTPE])B?)?(?!\w)", re.ASCII | re.IGNORECASE)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


class Scanner:
    def __init__(self, text: str) -> None:
        self.text, self.at, self._depth = text, 0, 0
        if len(text.encode(errors="replace")) > MAX_BYTES:
            raise RequirementError(text, 0, f"it is longer than {MAX_BYTES} bytes")
        self.take(_SPACE)

    def sees(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.at)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := self.sees(pattern):
            self.at = len(self.text) - len(self.text[found.end() :].lstrip())
        return found

    def skip(self, *symbols: str) -> str | None:
        """Pass the first of these that comes next."""
        symbol = next((each for each in symbols if self.text.startswith(each, self.at)), None)
        if symbol:
            self.at += len(symbol)
            self.take(_SPACE)
        return symbol

    def expect(self, symbol: str) -> None:
        if not self.skip(symbol):
            raise self.lacking(symbol)

    def is_done(self) -> bool:
        return self.at == len(self.text)

    def number(self) -> float | None:
        """A size with a unit becomes MB."""
        found = self.take(_NUMBER)
        return float(found[1]) * MEGABYTES[(found[2] or "M").upper()] if found else None

    def name(self) -> Name | None:
        at = self.at
        if found := self.take(_NAME):
            return Name(ALIASES.get(found[0], found[0]), at)
        if found := self.take(_QUOTED):
            return Name(found[1] or found[2] or "", at)
        return None

    def resource(self) -> Name:
        if (name := self.name()) is None:
            raise self.lacking("the name of a resource")
        return name

    def amount(self) -> float:
        if (number := self.number()) is None:
            raise self.lacking("a number")
        return number

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self.error(f"it is nested more than {MAX_DEPTH} deep")
        yield
        self._depth -= 1

    def lacking(self, wanted: str) -> RequirementError:
        rest = self.text[self.at :]
        if rest[:1] in ("'", '"') and not self.sees(_QUOTED):
            return self.error("this quote is never closed")
        return self.error(f"expected {wanted}, but " + (f"found {rest.split()[0][:20]!r}" if rest else "it ends"))

    def error(self, problem: str, at: int | None = None) -> RequirementError:
        return RequirementError(self.text, self.at if at is None else at, problem)
