"""The JSON that PBS prints, which is often none.

Releases leave quotes, backslashes and line ends unescaped, print 005, .5 and nan as numbers, and repeat keys. But all
of them print one member to a line, indented by its depth, and that is enough to read them by.
"""

import json
import re
from typing import Any

from clues_engine.lrms.output import Garbled, Output

_LINE = re.compile(r'\n*([ \t]*)(?:"([^\n]*?)"[ \t]*:[ \t]*)?([^\n]*)')
# A string ends at a quote that the next member or a closing bracket follows.
_NAME, _BRACKET = r'"[^\n]*?"[ \t]*:', r"[}\]],?[ \t]*(?:\n|\Z)"
_QUOTE_AT_END = re.compile(rf'",?[ \t]*\n+(?=([ \t]*)({_NAME}|{_BRACKET}\s*(?:{_NAME}|{_BRACKET}|\Z)))')
_ESCAPE = re.compile(r"\\(.)")
_RECORD_DEPTH = 2


def loads(output: Output) -> dict[str, Any]:
    """Numbers stay text."""
    text = output.text().strip()
    found = _valid(text)
    return _Lines(output, text).read() if found is None else found


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        members = {}
        for key, value in pairs:
            if isinstance(value, dict) and isinstance(members.get(key), dict):
                members[key].update(value)
            else:
                members[key] = value
    return members


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_object, parse_int=str, parse_float=str, parse_constant=str)


def _valid(text: str) -> dict[str, Any] | None:
    try:
        found = _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


class _Lines:
    def __init__(self, output: Output, text: str) -> None:
        self._output, self._text, self._at = output, text, 0
        self._root: dict[str, Any] = {}
        self._stack: list[tuple[int, Any]] = [(-1, self._root)]  # each open bracket's indent, and what it holds
        self._is_aligned = True  # records close at the indent at which they open

    def read(self) -> dict[str, Any]:
        text, stack = self._text, self._stack
        if not text.startswith("{\n"):
            raise self._refusal("expected { alone")
        self._at = 1
        while self._at < len(text) and (line := _LINE.match(text, self._at)):
            self._at, value = line.end(), line[3].rstrip().removesuffix(",")
            if line[2] is None and value in ("}", "]"):
                if self._at == len(text) and (len(stack) == 1 or not line[1]):
                    return self._root
                del stack[max(1, len(stack) - 1) :]
            elif isinstance(stack[-1][1], list):
                stack[-1][1].append(value.strip('"'))
            elif line[2] is not None:
                self._member(line, value)
            elif value:
                raise self._refusal("expected a name")
        raise self._refusal("it ends early")

    def _member(self, line: re.Match[str], value: str) -> None:
        members, key = self._stack[-1][1], line[2]
        if value.startswith('"'):
            members[key] = self._string(line.start(3) + 1, len(line[1]))
        elif value == "{" and (record := self._whole_record(line)) is not None:
            members[key] = record
        elif value in ("{", "["):
            self._open(len(line[1]), key, {} if value == "{" else [])
        else:
            members[key] = re.findall(r'"([^"]*)"', value) if value.startswith("[") else {} if value == "{}" else value

    def _whole_record(self, line: re.Match[str]) -> dict[str, Any] | None:
        """One faulty job must not slow the reading of all."""
        stack, closing = self._stack, f"\n{line[1]}}}"
        if not self._is_aligned or len(stack) != _RECORD_DEPTH or len(line[1]) <= stack[-1][0]:
            return None
        end = self._text.find(closing, self._at)
        self._is_aligned = 0 <= end < self._at + (1 << 20)
        record = _valid(self._text[line.start(3) : end + len(closing)]) if self._is_aligned else None
        if record is not None:
            self._at = end + len(closing)
        return record

    def _open(self, indent: int, key: str, empty: dict[str, Any] | list[str]) -> None:
        """Some releases open "Jobs" again for each job, and close it for none."""
        stack = self._stack
        while len(stack) > 1 and (0 < indent <= stack[-1][0] or stack[-1][1] is self._root.get(key)):
            stack.pop()
        outer = stack[-1][1]
        if type(outer.get(key)) is not type(empty):
            outer[key] = empty
        stack.append((indent, outer[key]))

    def _string(self, start: int, indent: int) -> str:
        """An exported shell function has lines that end in quotes, and braces of its own."""
        for found in _QUOTE_AT_END.finditer(self._text, start):
            depth = len(found[1])
            if depth == indent if found[2].startswith('"') else depth < indent and (depth or len(self._stack) == 1):
                self._at = found.end()
                return _ESCAPE.sub(r"\1", self._text[start : found.start()])
        raise self._refusal("a string never ends")

    def _refusal(self, problem: str) -> Garbled:
        line = self._text.count("\n", 0, self._at) + 1
        return self._output.garbled(f"it is not whole JSON: {problem} at line {line}")
