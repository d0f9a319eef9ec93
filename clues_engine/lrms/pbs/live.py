"""Running the commands. The two lines differ in their options and in what they print."""

import socket
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection

from msgspec.structs import replace

from clues_engine.lrms.connector import Memory
from clues_engine.lrms.marks import Marks
from clues_engine.lrms.output import Output
from clues_engine.lrms.pbs.listing import JOBS, SERVER, Listing, Listings
from clues_engine.lrms.pbs.machines import Handle, comment_to_keep
from clues_engine.lrms.pbs.server import hidden_jobs, is_staff
from clues_engine.lrms.pbs.text import read_text
from clues_engine.lrms.tools import Tools
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Snapshot
from clues_engine.model.errors import SchedulerError
from clues_engine.model.scheduler import ToolAccess, title

View = tuple[Snapshot, dict[str, Handle]]


class Live(ABC):
    # The options of pbsnodes that open a host and set its comment. The comment's must come second.
    OPEN: str
    COMMENT: str

    def __init__(self, access: ToolAccess, memory: Memory) -> None:
        self._tools, self._memory = Tools(access, {"TZ": "UTC0"}), memory
        self._title = title(access.manager)
        self._handles: dict[str, Handle] = {}  # as last read
        self._account = ""

    @abstractmethod
    def _ask_server(self) -> Listing: ...

    @abstractmethod
    def _ask(self) -> dict[str, Listing]:
        """By file name. Nodes are asked for before jobs."""

    @abstractmethod
    def _assemble(self, listings: Listings, marks: Marks, now: float) -> View: ...

    @abstractmethod
    def _written(self, jobs: Listing) -> bytes:
        """A listing of jobs in its own form again, without what was dropped as private."""

    def read(self, expected: Collection[str] = ()) -> Snapshot:
        with in_bulk():
            listings = Listings([self._asker(), *self._ask().values()])
            marks = Marks(self._memory)
            snapshot, self._handles = self._assemble(listings, marks, time.time())
        marks.save()
        return snapshot

    def close(self, names: Collection[str], reason: str) -> None:
        marks = Marks(self._memory)
        batches = self._tools.batches([each for name in names for each in self._handle(name).names])
        for name in names:
            marks.closing(name, comment_to_keep(self._handles[name].comment), time.time())
        marks.save()
        for batch in batches:
            self._tools.output("pbsnodes", "-o", self.COMMENT, reason, *batch)

    def open(self, names: Collection[str]) -> None:
        marks, by_comment = Marks(self._memory), defaultdict[str, list[str]](list)
        for name in names:
            by_comment[marks[name].displaced] += self._handle(name).names
        for comment, hosts in by_comment.items():
            for batch in self._tools.batches(hosts):
                self._tools.output("pbsnodes", self.OPEN, self.COMMENT, comment, *batch)

    def capture(self) -> dict[str, bytes]:
        listings = {"asker.txt": self._asker(), **self._ask()}
        return {name: self._written(each) if each.kind == JOBS else each.output.data for name, each in listings.items()}

    def advice(self) -> list[tuple[bool, str]]:
        listings = Listings([self._asker(), self._ask_server()])
        findings = [(True, f"{self._title} is {listings.version or 'of an unknown version'}")]
        if is_staff(listings):
            return [*findings, (True, f"{listings.account} may close nodes and see all jobs")]
        remedy = f"run `qmgr -c 'set server operators += {listings.account}'`"
        findings.append((False, f"{listings.account} is no operator or manager, so it cannot close nodes; {remedy}"))
        return findings + ([(False, hidden)] if (hidden := hidden_jobs(listings)) else [])

    def _expect(self, kind: str, listing: Listing) -> Listing:
        if listing.doubt:
            raise listing.output.garbled("it is cut short")
        if (listing.kind != kind and listing.records) or (kind == SERVER and not listing.records):
            raise listing.output.garbled(f"it lists no {kind}")
        return listing._replace(kind=kind)

    def _handle(self, name: str) -> Handle:
        if name not in self._handles:
            raise SchedulerError(f"{self._title} has no node {name}")
        return self._handles[name]

    def _asker(self) -> Listing:
        if not self._account:
            access = self._tools.access
            if access.login:
                host = Tools(replace(access, bin_dir=None, sudo=False)).output("hostname", "-f").text().strip()
            else:
                host = socket.getfqdn(socket.gethostname())
                host = socket.gethostname() if host.startswith("localhost") else host
            self._account = f"{self._tools.account()}@{host}"
        return read_text(Output("the account's name", f"Asker: {self._account}\n    timezone = UTC\n\n".encode()))
