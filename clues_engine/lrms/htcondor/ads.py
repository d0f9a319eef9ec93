"""Ads, in every form that HTCondor's tools print: -xml, -json, -long and -long:new."""

import re
from collections.abc import Iterator, Mapping
from math import isfinite
from typing import TYPE_CHECKING, Any, NamedTuple

from clues_engine.lrms.htcondor.syntax import STRING, Tree, parse, quoted
from clues_engine.lrms.output import Output

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


class Expr(NamedTuple):
    """Anything but a plain number, string or truth value."""

    text: str


Value = bool | int | float | str | Expr
# Names are in lower case, and an attribute that is undefined is left out.
Ad = dict[str, Value]

_ASSIGNMENT = re.compile(r"\s*('[^']+'|[A-Za-z_][\w.]*)\s*=\s*(\S.*)", re.ASCII | re.DOTALL)
_PUNCTUATION = re.compile(rf'{STRING}|[\[\];"]', re.DOTALL)
_ENDS = re.compile(r"\A[\s,{}]*\Z")
_HEADING = re.compile(r"^-- (Schedd|Submitter): .*", re.MULTILINE)
_JSON_START = re.compile(r'\s*(\[\s*[{\]]|\{\s*")')


class Listing(NamedTuple):
    output: Output
    ads: list[Ad]
    has_end: bool = True  # so that we would have seen if it were cut short


def read(output: Output) -> Listing:
    start = _HEADING.sub("", output.start(2000)).lstrip()
    try:
        # `condor_q -global` may print a heading and a whole document for each schedd.
        if start.startswith("<") or not output.data.strip():
            documents = re.split(r"(?<=</classads>)\s*(?=\S)", _HEADING.sub("", output.text()))
            return Listing(output, [ad for each in documents for ad in _from_xml(Output(output.source, each.encode()))])
        if _JSON_START.match(start):
            joined = re.sub(r"\n\]\s*\n\[\n", "\n,\n\n", _HEADING.sub("", output.text()))
            found = Output(output.source, joined.encode()).json()
            return Listing(output, [from_json(each) for each in (found if isinstance(found, list) else [found])])
        if start.startswith(("[", "{")):
            text = output.text().strip()
            return Listing(output, list(_from_new(text)), has_end=text[0] + text[-1] == "{}")
        return Listing(output, list(_from_long(output.text())), has_end=False)
    except (ValueError, RecursionError) as error:
        raise output.garbled(str(error)) from None


def number(ad: Ad, name: str) -> float | None:
    value = ad.get(name)
    return value if isinstance(value, int | float) and abs(value) < 1 << 63 else None


def words(ad: Ad, name: str) -> str:
    value = ad.get(name)
    return value if isinstance(value, str) else ""


def to_json(ad: Ad) -> dict[str, Any]:
    return {name: f"/Expr({value.text})/" if isinstance(value, Expr) else value for name, value in ad.items()}


def from_json(found: object) -> Ad:
    if not isinstance(found, Mapping):
        raise ValueError("it is not a list of ads")
    return {name.lower(): _json_value(value) for name, value in found.items() if value is not None}


def _json_value(value: Any) -> Value:
    if isinstance(value, str):
        return Expr(value[6:-2]) if value.startswith("/Expr(") and value.endswith(")/") else value
    if isinstance(value, list):
        return _list([_json_value(each) for each in value])
    if isinstance(value, dict):
        return _nested(from_json(value))
    return Expr("undefined") if value is None else value


def _text(value: Value) -> str:
    return value.text if isinstance(value, Expr) else quoted(value) if isinstance(value, str) else str(value)


def _list(values: list[Value]) -> Expr:
    return Expr(f"{{{','.join(map(_text, values))}}}")


def _nested(ad: Ad) -> Expr:
    return Expr(f"[{';'.join(f'{name}={_text(value)}' for name, value in ad.items())}]")


def _from_xml(output: Output) -> list[Ad]:
    root = output.xml()
    if root.tag != "classads":
        raise ValueError(f"its root element is <{root.tag[:40]}>, not <classads>")
    ads = []
    for place, element in enumerate(root, 1):
        try:
            ads.append(_xml_ad(element))
        except (ValueError, IndexError, KeyError):
            raise ValueError(f"ad {place} has an attribute with no name or no proper value") from None
    return ads


def _xml_ad(element: "Element") -> Ad:
    return {each.attrib["n"].lower(): _xml_value(each[0]) for each in element if each[0].tag != "un"}


def _xml_value(element: "Element") -> Value:
    text = element.text or ""
    match element.tag:
        case "s":
            return text
        case "i":
            return int(text)
        case "e":
            return Expr(text)
        case "b":
            return element.get("v") == "t"
        case "r" if isfinite(float(text)):
            return float(text)
        case "l":
            return _list([_xml_value(each) for each in element])
        case "c":
            return _nested(_xml_ad(element))
    return Expr({"un": "undefined", "er": "error"}.get(element.tag, "?"))


def _assign(ad: Ad, text: str) -> bool:
    if not (found := _ASSIGNMENT.fullmatch(text.rstrip())):
        return False
    match parse(found[2]):
        case Tree("value", bool() | int() | float() | str() as value):
            ad[found[1].lower()] = value
        case Tree("unary", "-", (Tree("value", int() | float() as amount),)):
            ad[found[1].lower()] = -amount
        case _ if found[2].lower() != "undefined":
            ad[found[1].lower()] = Expr(found[2])
    return True


def _from_long(text: str) -> Iterator[Ad]:
    """An attribute on each line, and a blank line after each ad."""
    ad: Ad = {}
    for place, line in enumerate([*text.split("\n"), ""], 1):
        if not line.strip() or line.startswith("***") or _HEADING.match(line):
            if ad:
                yield ad
            ad = {}
        elif not line.startswith("#") and not _assign(ad, line):
            raise ValueError(f"line {place} is not an attribute of an ad")


def _from_new(text: str) -> Iterator[Ad]:
    """Each ad in square brackets, with semicolons between its attributes."""
    ad: Ad = {}
    depth = start = 0
    for found in _PUNCTUATION.finditer(text):
        mark, piece, is_sound = found[0], "", found[0] != '"'
        if mark == "[" and not depth:
            ad, is_sound, start = {}, bool(_ENDS.match(text[start : found.start()])), found.end()
        elif mark in (";", "]") and depth <= 1:
            piece, start = text[start : found.start()], found.end()
            is_sound = depth == 1 and (not piece.strip() or _assign(ad, piece))
        if not is_sound:
            raise ValueError(f"line {text.count(chr(10), 0, found.start()) + 1} is not part of an ad")
        depth += (mark == "[") - (mark == "]")
        if mark == "]" and not depth:
            yield ad
    if depth or not _ENDS.match(text[start:]) or text.startswith("{") != text.endswith("}"):
        raise ValueError(f"it breaks off at line {text.count(chr(10)) + 1}")
