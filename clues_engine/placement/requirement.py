"""A requirement string, parsed."""

from collections.abc import Collection, Iterator

from msgspec import Struct

from clues_engine.model.errors import InputError
from clues_engine.model.text import did_you_mean
from clues_engine.placement.expression import Expression, Facts, Name, holds, names_in

_SHOWN = 60


class RequirementError(InputError):
    def __init__(self, text: str, at: int, problem: str) -> None:
        start = max(0, at - _SHOWN)
        line = "".join(char if char.isprintable() else " " for char in text[start : at + _SHOWN])
        super().__init__(f"in the requirement, at column {at + 1}: {problem}")
        self.at, self.excerpt = at, (f"  {line}", f"  {' ' * (at - start)}^")


class Term(Struct, frozen=True):
    """One of the conditions that a host must all meet."""

    text: str
    expression: Expression


class Usage(Struct, frozen=True, kw_only=True):
    resource: Name
    amount: float
    per: str | None = None  # job, host or task, where the string says
    duration_s: float | None = None
    decays: bool = False


class Rank(Struct, frozen=True):
    resource: Name
    worst_first: bool = False


class Requirement(Struct, frozen=True, kw_only=True):
    text: str = ""
    select: tuple[Term, ...] = ()
    order: tuple[Rank, ...] = ()
    rusage: tuple[tuple[Usage, ...], ...] = ()  # any one of them
    one_host: bool = False
    per_host: int | None = None  # ptile
    same: tuple[Name, ...] = ()

    def selected_by(self) -> frozenset[str]:
        """The resources that ``admits`` may read."""
        return frozenset(each.name for term in self.select for each in names_in(term.expression))

    def admits(self, facts: Facts, local: Facts | None = None) -> bool:
        """Whether a host may meet the `select`. What cannot be known now counts as met."""
        return not self.unmet(facts, local)

    def unmet(self, facts: Facts, local: Facts | None = None) -> list[Term]:
        return [term for term in self.select if holds(term.expression, facts, local or {}) is False]

    def refuse_unknown(self, known: Collection[str]) -> None:
        for each in self._names():
            if each.name not in known and not each.may_be_text:
                near = did_you_mean(each.name, known, 0.4)
                raise RequirementError(self.text, each.at, f"there is no resource called {each.name}{near}")

    def _names(self) -> Iterator[Name]:
        for term in self.select:
            yield from names_in(term.expression)
        yield from (each.resource for each in self.order)
        yield from (each.resource for choice in self.rusage for each in choice)
        yield from self.same


class Share(Struct, frozen=True):
    """A term of a compound requirement: so many of a job's slots, or with None the rest, and what they need."""

    slots: int | None
    requirement: Requirement
