"""YAML in which every value is text, as it was written, and whose size is bounded whatever its aliases say."""

import re
from collections.abc import Callable
from typing import Any

import yaml

from clues_engine.model.errors import InputError

_DEEPEST, _MOST_VALUES, _VALUE_CHARS = 20, 10_000_000, 50
_NOTHING = ("", "~", "null")


class Mapping(dict[str, Any]):
    line = 0


class _Open:
    """A list or a mapping that has not ended yet."""

    def __init__(self, event: Any, weight: int) -> None:
        self.is_mapping, self.items = isinstance(event, yaml.MappingStartEvent), list[Any]()
        self.anchor, self.line, self.weight_before = event.anchor, event.start_mark.line + 1, weight

    def closed(self) -> Any:
        if not self.is_mapping:
            return self.items
        own, merged = Mapping(), dict[str, Any]()
        own.line = self.line
        for key, value in zip(self.items[::2], self.items[1::2], strict=True):
            if not isinstance(key, str):
                raise ValueError(f"line {self.line}: a key is not text; quote what has braces or brackets")
            if key in own:
                raise ValueError(f"line {self.line}: {key} is given twice; is a `-` missing?")
            if key != "<<":
                own[key] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise ValueError(f"line {self.line}: << takes mappings")
                merged = other | merged
        own.update({key: value for key, value in merged.items() if key not in own})
        return own


def load(name: str, text: str, watch: Callable[[int], None]) -> Any:
    """``watch`` is told the length of a list under a top-level key as that grows, so that it can stop early."""
    try:
        return _built(text, watch)
    except yaml.MarkedYAMLError as error:
        at = error.problem_mark.line if error.problem_mark else 0
        hint = "; indent with spaces, not tabs" if re.match(r" *\t", "".join(text.split("\n")[at : at + 1])) else ""
        raise InputError(f"{name}, line {at + 1} is not YAML: {error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{name} is not YAML: {str(error).splitlines()[0]}") from None
    except ValueError as error:
        raise InputError(f"{name}, {error}") from None


def _built(text: str, watch: Callable[[int], None]) -> Any:
    stack, anchors, documents, weight = list[_Open](), dict[str, tuple[Any, int]](), list[Any](), 0
    event: Any
    for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        before, anchor = weight, None
        if isinstance(event, yaml.ScalarEvent):
            value: Any = None if not event.style and event.value in _NOTHING else event.value
            weight, anchor = weight + 1 + len(event.value) // _VALUE_CHARS, event.anchor
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Open(event, weight))
            if len(stack) > _DEEPEST:
                raise ValueError(f"line {stack[-1].line}: it is nested more than {_DEEPEST} deep")
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            ended = stack.pop()
            value, anchor, before, weight = ended.closed(), ended.anchor, ended.weight_before, weight + 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(f"line {_line(event)}: *{event.anchor} names nothing that is complete above it")
            value, more = anchors[event.anchor]
            weight += more
        else:
            continue
        if weight > _MOST_VALUES:
            raise ValueError(f"line {_line(event)}: with its aliases it holds more than {_MOST_VALUES:,} values")
        if anchor:
            anchors[anchor] = value, weight - before
        (stack[-1].items if stack else documents).append(value)
        if len(stack) == 2 and not stack[1].is_mapping:
            watch(len(stack[1].items))
    if len(documents := [each for each in documents if each is not None]) > 1:
        raise ValueError("it holds several documents; give each graph a file")
    return documents[0] if documents else None


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
