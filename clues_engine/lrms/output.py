"""What a manager printed, and reading it as text, JSON or XML. Whatever cannot be used is refused with its place."""

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from clues_engine.model.errors import SchedulerError
from clues_engine.model.text import encoding_of, with_whole_characters

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# XML allows none of these, and managers copy them from job names all the same.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Garbled(SchedulerError):
    """Output that is cut short, or not what we know."""


class _RootReached(Exception):
    pass


class Output(NamedTuple):
    source: str  # for messages: a file's path, or "the reply to `qhost -xml`"
    data: bytes

    def garbled(self, problem: str) -> Garbled:
        """``problem`` names the place: a line, a node or a job."""
        return Garbled(f"cannot use {self.source}: {problem}")

    def text(self) -> str:
        """One stray byte in a job's name must not hide the queue."""
        return self.data.decode(encoding_of(self.data), errors="replace").replace("\r\n", "\n")

    def start(self, size_bytes: int = 400) -> str:
        """Enough of the text to tell its form by."""
        return self._replace(data=self.data[:size_bytes]).text()

    def json(self) -> Any:
        try:
            return json.loads(with_whole_characters(self.text()), strict=False)
        except json.JSONDecodeError as error:
            raise self._malformed("JSON", f"{error.msg} at line {error.lineno}, column {error.colno}") from None
        except (RecursionError, ValueError) as error:
            raise self._malformed("JSON", str(error)) from None

    def xml(self) -> "Element":
        """The root element. A document that declares entities is refused, so none is ever expanded or fetched."""
        from xml.etree import ElementTree
        from xml.parsers import expat

        def refuse(name: str, *_: object) -> None:
            raise self.garbled(f"it declares the XML entity {name[:40]!r}, which no resource manager does")

        def stop(*_: object) -> None:
            raise _RootReached

        text, prolog = _NOT_XML.sub("?", self.text()).lstrip(), expat.ParserCreate()
        prolog.EntityDeclHandler, prolog.StartElementHandler = refuse, stop
        try:
            with suppress(_RootReached):
                prolog.Parse(text, True)
            return ElementTree.fromstring(text)
        except (expat.ExpatError, ElementTree.ParseError) as error:
            raise self._malformed("XML", str(error)) from None

    def _malformed(self, language: str, problem: str) -> Garbled:
        return self.garbled(f"it is not whole {language}: {problem}" if self.data.strip() else "it is empty")
