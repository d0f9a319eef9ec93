"""Moving a trailing @host to the front of its command, where bash can act on it. Nothing else in the text changes."""

import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from clues_engine.model.errors import InputError
from clues_engine.sharing.view import View

_BLANK = re.compile(r"(?:[ \t]|\\\n)+|#[^\n]*")
_REDIRECTION = re.compile(r"(?:\d*(?:<<<|<<-?|<[&>]?|>[>&|]?)|&>>?)(?!\()")
_OPERATOR = re.compile(r"[;&|\n()]")
_ATOM = re.compile(r"""\\.|'[^']*'|\$'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`|.""", re.DOTALL)
_ASSIGNMENT = re.compile(r"\w+(\[.*\])?\+?=.*", re.DOTALL)
_BEFORE_A_COMMAND = {"!", "{", "do", "elif", "else", "if", "then", "time", "until", "while"}
_NO_COMMAND = {"[[", "case", "for", "function", "select"}
_CLOSERS = {"(": ")", "{": "}", '"': '"'}


class _Word(NamedTuple):
    start: int
    text: str


def moved(text: str, view: View) -> str:
    edits = []
    for words in _commands(text, lambda rest: _is_requirement(rest, view)):
        while words and (words[0].text in _BEFORE_A_COMMAND or _ASSIGNMENT.fullmatch(words[0].text)):
            is_timed = words.pop(0).text == "time"
            words = words[1:] if is_timed and words and words[0].text == "-p" else words
        if len(words) > 1 and (mark := _mark(words[0].text, words[-1].text, view)):
            edits += [(words[0].start, 0, f"{mark} "), (words[-1].start, len(words[-1].text), "")]
    for start, length, new in reversed(edits):
        is_at_end = not new and text[start + length : start + length + 1] in ("", "\n")
        text = (text[:start].removesuffix(" ") if is_at_end else text[:start]) + new + text[start + length :]
    return text


def _mark(command: str, last: str, view: View) -> str | None:
    if not last.startswith("@") or command.startswith("@") or command in _NO_COMMAND:
        return None
    name, members = last[1:], view.around.directory.members
    # To git, @ is the latest commit. To dig, @host is the server to ask.
    if Path(command).name == ("dig" if name else "git"):
        return None
    if name.startswith("/"):
        return f"@ -R {shlex.quote(name[1:])}" if _is_requirement(last, view) else None
    is_known = name in ("", "local") or any(name in (each.name, each.share.cluster) for each in members)
    return last if is_known else None


def _is_requirement(mark: str, view: View) -> bool:
    """And not a file, as in `curl -d @/tmp/form`."""
    with suppress(InputError, OSError):
        if not Path(mark[1:]).exists():
            view.ask(mark[2:])
            return True
    return False


def _commands(text: str, is_requirement: Callable[[str], bool]) -> Iterator[list[_Word]]:
    """The words of each simple command, without its redirections."""
    at, redirection, words, documents = 0, "", list[_Word](), list[str]()
    while at < len(text):
        if found := _BLANK.match(text, at):
            at = found.end()
        elif found := _REDIRECTION.match(text, at):
            at, redirection = found.end(), found[0].lstrip("0123456789")
        elif _OPERATOR.match(text, at) and not text.startswith("((", at):
            yield words
            at, words = at + 1, []
            while documents and text[at - 1] == "\n":
                found = re.compile(rf"^\t*{re.escape(documents.pop(0))}\n", re.MULTILINE).search(text, at)
                at = found.end() if found else len(text)
        else:
            # A requirement has the shell's own signs in it, so it takes the rest of the line.
            rest = text[at:].partition("\n")[0].rstrip() if words and text.startswith("@/", at) else ""
            word = rest if rest and is_requirement(rest) else text[at : _end_of_word(text, at)]
            if redirection in ("<<", "<<-"):
                documents.append(re.sub(r"""["'\\]""", "", word))
            elif not redirection:
                words.append(_Word(at, word))
            at, redirection = at + len(word), ""
    yield words


def _end_of_word(text: str, at: int) -> int:
    start, awaited = at, list[str]()
    while at < len(text):
        char, before = text[at], text[at - 1] if at > start else ""
        is_quoted = awaited[-1:] == ['"']
        if awaited and char == awaited[-1]:
            awaited.pop()
        elif char == '"' or (char in "({" and before == "$"):
            awaited.append(_CLOSERS[char])
        elif char == "(" and not is_quoted and (awaited or before in "<>=@?*+!"):
            awaited.append(")")
        elif not awaited and char in " \t\n;&|()<>" and at > start:
            break
        elif (atom := _ATOM.match(text, at)) and (not is_quoted or char in "\\`"):
            at = atom.end() - 1
        at += 1
    return at
