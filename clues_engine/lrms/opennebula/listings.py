"""OpenNebula's XML documents, sorted by what they hold, and the fields of one host or VM."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct

from clues_engine.lrms.output import Garbled, Output
from clues_engine.model.job import MAX_JOBS
from clues_engine.model.nodeset import MAX_NODES

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_KINDS = ("HOST", "VM", "CLUSTER")
_WHOLE = re.compile(r"\s*-?\d{1,19}\s*")
# Before 5.0 a disabled host is not monitored, so its boot could not be seen.
_KNOWN_VERSIONS = re.compile(r"[567]\.\d")


class Server(Struct, frozen=True, kw_only=True):
    """What the listings do not tell."""

    version: str
    account: str
    sees_all: bool
    front_ends: tuple[str, ...]

    def version_problem(self) -> str | None:
        if _KNOWN_VERSIONS.match(self.version):
            return None
        return f"`one.system.version` gives {self.version[:40]!r}, and CLUES knows OpenNebula 5, 6 and 7"

    def account_problem(self) -> str | None:
        remedy = f"run `oneuser addgroup {self.account} oneadmin`"
        return None if self.sees_all else f"the account {self.account} may not see every VM; {remedy}"


class Item(NamedTuple):
    """A host, a VM or a cluster."""

    element: "Element"
    output: Output

    def text(self, *path: str) -> str:
        # One step at a time, as a path with a slash in it is searched far more slowly.
        element: Element | None = self.element
        for tag in path:
            element = element if element is None else element.find(tag)
        return "" if element is None else (element.text or "").strip()

    def all(self, *path: str) -> list["Element"]:
        found = [self.element]
        for tag in path:
            found = [child for each in found for child in each.findall(tag)]
        return found

    def number(self, *path: str) -> int:
        """A field that OpenNebula always fills."""
        if not _WHOLE.fullmatch(text := self.text(*path)):
            raise self.garbled(f"has {text[:40]!r} for {'/'.join(path)}" if text else f"has no {'/'.join(path)}")
        return int(text)

    def garbled(self, problem: str) -> Garbled:
        name = self.text("NAME") if self.element.tag == "HOST" else ""
        return self.output.garbled(f"{self.element.tag} {(name or self.text('ID') or 'without an ID')[:80]} {problem}")


def root_of(output: Output) -> "Element":
    root = output.xml()
    if root.tag.startswith("{"):
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
    return root


class Listings:
    def __init__(self, outputs: Iterable[Output] = ()) -> None:
        self.server: Server | None = None
        self.pools: set[str] = set()  # the kinds that were listed whole
        self.hosts: list[Item] = []
        self.vms: dict[int, Item] = {}
        self.clusters: dict[int, Item] = {}
        for output in outputs:
            self.add(output)

    def add(self, output: Output, expected: str | None = None) -> None:
        if not expected and output.data.lstrip()[:1] == b"{":
            try:
                self.server = msgspec.convert(output.json(), Server)
            except msgspec.ValidationError as error:
                raise output.garbled(str(error)) from None
            return
        root = root_of(output)
        kind = root.tag.removesuffix("_POOL")
        if kind not in _KINDS or expected not in (None, root.tag):
            raise output.garbled(f"it holds <{root.tag[:40]}>, not {expected or 'hosts, VMs or clusters'}")
        if kind != root.tag:
            self.pools.add(kind)
            if strays := [each.tag for each in root if each.tag != kind]:
                raise output.garbled(f"<{root.tag}> holds <{strays[0][:40]}>")
        items = [Item(each, output) for each in ([root] if kind == root.tag else root)]
        if kind == "HOST":
            self.hosts += items
        else:
            known = self.vms if kind == "VM" else self.clusters
            for item in items:
                # A pool has only a VM's last history record, so the VM's own document outranks it.
                if (number := item.number("ID")) not in known or kind == root.tag:
                    known[number] = item
        if len(self.hosts) > MAX_NODES or len(self.vms) > MAX_JOBS:
            raise output.garbled(f"there are over {MAX_NODES:,} hosts or {MAX_JOBS:,} VMs")
