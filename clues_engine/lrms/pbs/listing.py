"""A listing in any of its forms, as records of attributes. A resource goes by `attribute.resource`, as in the text."""

from collections.abc import Iterable
from typing import NamedTuple

from clues_engine.lrms.output import Output
from clues_engine.model.job import MAX_JOBS
from clues_engine.model.nodeset import MAX_NODES

Record = dict[str, str]

# The last is ours. It tells who asked, and in which time zone.
NODES, JOBS, QUEUES, SERVER, RESERVATIONS, ASKER = "node", "job", "queue", "server", "reservation", "asker"
# A job's environment and command line may hold passwords, so they are dropped as they are read.
PRIVATE = frozenset({"Variable_List", "Submit_arguments", "submit_args", "argument_list", "executable", "job_args"})

_NEEDED = {NODES: "state", JOBS: "job_state"}
_MOST = {NODES: 16 * MAX_NODES, JOBS: MAX_JOBS}  # a host may have many vnodes


class Listing(NamedTuple):
    output: Output
    kind: str
    records: dict[str, Record]
    version: str = ""
    server: str = ""
    doubt: str | None = None  # why it may not be whole


def checked(listing: Listing) -> Listing:
    kind, output = listing.kind, listing.output
    if len(listing.records) > _MOST.get(kind, MAX_JOBS):
        raise output.garbled(f"it has over {_MOST.get(kind, MAX_JOBS):,} {kind}s")
    if needed := _NEEDED.get(kind):
        for name, record in listing.records.items():
            if not record.get(needed):
                raise output.garbled(f"the {kind} {name[:80]!r} has no {needed}")
    return listing


class Listings:
    """All that was asked. Of two that list the same kind of thing, the fuller counts."""

    def __init__(self, listings: Iterable[Listing]) -> None:
        self.by_kind: dict[str, Listing] = {}
        for each in sorted(listings, key=lambda each: (not each.doubt, len(each.records))):
            self.by_kind[each.kind] = each
        self.nodes, self.jobs, self.queues = self.of(NODES), self.of(JOBS), self.of(QUEUES)
        self.server = next(iter(self.of(SERVER).values()), {})
        self.account, asker = next(iter(self.of(ASKER).items()), ("", {}))
        self.in_utc = asker.get("timezone") == "UTC"
        versions = (each.version for each in self.by_kind.values())
        self.version = self.server.get("pbs_version") or next(filter(None, versions), "")

    def of(self, kind: str) -> dict[str, Record]:
        return self.by_kind[kind].records if kind in self.by_kind else {}

    def heads(self) -> tuple[str, ...]:
        names = [*self.of(SERVER), self.server.get("server_host", ""), *(each.server for each in self.by_kind.values())]
        return tuple({name.partition(":")[0]: None for name in names if name})
