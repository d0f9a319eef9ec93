"""Enough of make's command line to tell its options from their values."""

import re
from collections.abc import Iterator, Sequence

_SWITCHES = "bBdehikLmnpqrRsStvw"
_SHORT_WITH_VALUE = re.compile(f"-[{_SWITCHES}]*[CEfIoW]")
_LONG_WITH_VALUE = {
    *("--directory", "--eval", "--file", "--makefile", "--include-dir"),
    *("--old-file", "--assume-old", "--what-if", "--new-file", "--assume-new"),
}
_RUNS_NOTHING = re.compile(f"-[{_SWITCHES}]*[hnqtv].*|--(just-print|dry-run|recon|question|touch|version|help)")


def takes_value(word: str) -> bool:
    """Whether the next word belongs to this one."""
    return word in _LONG_WITH_VALUE or bool(_SHORT_WITH_VALUE.fullmatch(word))


def options_in(arguments: Sequence[str]) -> Iterator[str]:
    words = iter(arguments)
    for word in words:
        if word == "--":
            return
        if takes_value(word):
            next(words, None)
        if word.startswith("-"):
            yield word


def runs_no_recipes(arguments: Sequence[str]) -> bool:
    return any(map(_RUNS_NOTHING.fullmatch, options_in(arguments)))
