"""The JSON that PBS prints, which is often none.

Releases leave quotes, backslashes and line ends unescaped, print 005, .5 and nan as numbers, and repeat keys. But all
of them print one member to a line, indented by its depth, and that is enough to read them by.
"""

import json
import re
from contextlib import suppress
from typing import Any

from clues_engine.lrms.output import Output

_LINE = re.compile(r'\n*([ \t]*)(?:"([^\n]*?)"[ \t]*:[ \t]*)?')
_REST = re.compile(r"[^\n]*")
# A string ends at a quote that the next member or a closing bracket follows.
_NAME, _BRACKET = r'"[^\n]*?"[ \t]*:', r"[}\]],?[ \t]*(?:\n|\Z)"
_QUOTE_AT_END = re.compile(rf'",?[ \t]*\n+(?=([ \t]*)({_NAME}|{_BRACKET}\s*(?:{_NAME}|{_BRACKET}|\Z)))')
_ESCAPE = re.compile(r"\\(.)")


def loads(output: Output) -> dict[str, Any]:
    """Numbers stay text."""
    text = output.text().strip()
    with suppress(ValueError, RecursionError):
        found = json.loads(
            text, strict=False, object_pairs_hook=_object, parse_int=str, parse_float=str, parse_constant=str
        )
        if isinstance(found, dict):
            return found
    return _by_lines(output, text)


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


def _by_lines(output: Output, text: str) -> dict[str, Any]:
    def refusal(problem: str) -> Exception:
        return output.garbled(f"it is not whole JSON: {problem} at line {text.count(chr(10), 0, at + 1) + 1}")

    root: dict[str, Any] = {}
    stack: list[tuple[int, Any]] = [(-1, root)]  # each open bracket's indent, and what it holds
    at = 0
    if not text.startswith("{\n"):
        raise refusal("expected { alone")
    at = 1
    while at < len(text) and (line := _LINE.match(text, at)) and (rest := _REST.match(text, line.end())):
        indent, key, value = len(line[1]), line[2], rest[0].rstrip().removesuffix(",")
        end = rest.end()
        if key is None and value in ("}", "]"):
            if end == len(text) and (len(stack) == 1 or not indent):
                return root
            if len(stack) > 1:
                stack.pop()
        elif isinstance(stack[-1][1], list):
            stack[-1][1].append(value.strip('"'))
        elif key is None:
            if value:
                raise refusal("expected a name")
        elif value in ("{", "["):
            _open(stack, indent, key, {} if value == "{" else [])
        elif value.startswith('"'):
            if not (closing := _end_of_string(text, line.end() + 1, indent, len(stack) == 1)):
                raise refusal("a string never ends")
            stack[-1][1][key] = _ESCAPE.sub(r"\1", text[line.end() + 1 : closing.start()])
            end = closing.end()
        else:
            stack[-1][1][key] = _bare(value)
        at = end
    raise refusal("it ends early")


def _bare(value: str) -> object:
    """What is no string, and stands on one line."""
    return re.findall(r'"([^"]*)"', value) if value.startswith("[") else {} if value == "{}" else value


def _open(stack: list[tuple[int, Any]], indent: int, key: str, empty: dict[str, Any] | list[str]) -> None:
    """Some releases open "Jobs" again for each job, and close it for none."""
    while len(stack) > 1 and (0 < indent <= stack[-1][0] or stack[-1][1] is stack[0][1].get(key)):
        stack.pop()
    outer = stack[-1][1]
    if type(outer.get(key)) is not type(empty):
        outer[key] = empty
    stack.append((indent, outer[key]))


def _end_of_string(text: str, start: int, indent: int, is_outermost: bool) -> re.Match[str] | None:
    """An exported shell function has lines that end in quotes, and braces of its own."""
    for found in _QUOTE_AT_END.finditer(text, start):
        depth = len(found[1])
        if found[2].startswith('"'):
            if depth == indent:
                return found
        elif depth < indent and (depth or is_outermost):
            return found
    return None
