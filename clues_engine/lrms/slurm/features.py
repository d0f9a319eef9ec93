"""A job's --constraint, evaluated as slurmctld does: from left to right, with no precedence between & and |."""

import re
from functools import lru_cache
from itertools import combinations

from clues_engine.lrms.slurm.values import word
from clues_engine.model.job import FeatureChoice, FeatureTest

MAX_LENGTH = 4096
MAX_DEPTH = 50
_MAX_COMBINED = 4
ANY_NODE = (FeatureChoice(),)

_TOKEN = re.compile(r"[&|()\[\]]|\*\d{0,9}|[^&|()\[\]*]+")
_BRACKETED = "["  # stands in a test for whichever bracketed alternative is chosen

# An operator that joins it to what went before, a test, and how many nodes must pass (0 for all).
_Term = tuple[str, FeatureTest, int]


@lru_cache(maxsize=1024)
def feature_choices(text: str) -> tuple[FeatureChoice, ...]:
    """An expression that we cannot read rules out no node: better a needless boot than a job that never starts."""
    if not word(text) or len(text) > MAX_LENGTH:
        return ANY_NODE
    parser = _Parser(text)
    try:
        outer = parser.terms(closer="", depth=0)
    except ValueError:
        return ANY_NODE
    inner = parser.bracketed
    counts = tuple((test, count) for _, test, count in outer + inner if count)
    if counts:
        # Once there is a count, slurmctld ignores uncounted terms. It fills a list in brackets from that list alone.
        listed = _join([("|", test, 0) for _, test, _ in inner]) if len(inner) > 1 else ()
        return (FeatureChoice(listed, counts + _kept_apart(inner)),)
    every = _join(outer)
    if not inner:
        return (FeatureChoice(every),)
    at = every.index(_BRACKETED)
    return tuple(FeatureChoice(every[:at] + test + every[at + 1 :]) for _, test, _ in inner)


def _kept_apart(terms: list[_Term]) -> tuple[tuple[FeatureTest, int], ...]:
    """A node serves only one of the counts in brackets, so any few of them together need the sum of their nodes."""
    counted = [("|", test, count) for _, test, count in terms if count]
    sizes = range(2, len(counted) + 1) if len(counted) <= _MAX_COMBINED else [len(counted)]
    subsets = [list(subset) for size in sizes for subset in combinations(counted, size)]
    return tuple((_join(subset), sum(count for _, _, count in subset)) for subset in subsets)


def _join(terms: list[_Term]) -> FeatureTest:
    joined: list[str] = []
    for operator, test, _ in terms:
        joined += (*test, operator) if joined else test
    return tuple(joined)


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = _TOKEN.findall(text.replace(",", "&"))[::-1]
        self.bracketed: list[_Term] = []

    def _next(self) -> str:
        return self._tokens.pop() if self._tokens else ""

    def terms(self, closer: str, depth: int) -> list[_Term]:
        found: list[_Term] = []
        token = "&"
        while token in ("&", "|"):
            operator, test, count = token, self._operand(depth), 0
            token = self._next()
            if token.startswith("*"):
                count, token = int(token[1:]), self._next()
            found.append((operator, test, count))
        if token != closer:
            raise ValueError(token)
        return found

    def _operand(self, depth: int) -> FeatureTest:
        token = self._next()
        if token == "(" and depth < MAX_DEPTH:
            return _join(self.terms(")", depth + 1))
        if token == "[" and depth == 0 and not self.bracketed:
            self.bracketed = self.terms("]", depth + 1)
            return (_BRACKETED,)
        if not token or token[0] in "&|()[]*":
            raise ValueError(token)
        return (token,)
