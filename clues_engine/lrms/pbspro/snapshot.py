"""One view of the complex from any of its listings."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from clues_engine.lrms.connector import Memory
from clues_engine.lrms.marks import Marks
from clues_engine.lrms.output import Output
from clues_engine.lrms.pbs import server
from clues_engine.lrms.pbs.jobs import Jobs
from clues_engine.lrms.pbs.listing import RESERVATIONS, Listings, Record
from clues_engine.lrms.pbs.live import View
from clues_engine.lrms.pbs.machines import Names, with_work
from clues_engine.lrms.pbs.values import moment, units
from clues_engine.lrms.pbspro.hosts import ASSIGNED, AVAILABLE, Machine, consumables, machines_of
from clues_engine.lrms.pbspro.listings import read
from clues_engine.lrms.pbspro.requests import Requests
from clues_engine.lrms.pieces import queues_by_node
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Licence, Partition, Reservation, Snapshot

LIST_NODES, LIST_JOBS = ("pbsnodes", "-av", "-F", "json"), ("qstat", "-f", "-t", "-F", "json")
_RELEASES = {*range(10, 27), *range(2020, 2028)}
_NOT_SHARED = ("default_excl", "force_excl")


def understand(outputs: Sequence[Output], memory: Memory, now: float) -> Snapshot:
    with in_bulk():
        return assemble(Listings(map(read, outputs)), Marks(memory), now)[0]


def assemble(listings: Listings, marks: Marks, now: float) -> View:
    machines, shared = machines_of(listings)
    names, counted = Names((each.name, each.aliases()) for each in machines), consumables(listings)
    booked = {each.get("queue", name.partition(".")[0]): name for name, each in listings.of(RESERVATIONS).items()}
    requests = Requests(listings, machines, names, counted, booked)
    jobs = Jobs(listings, names, requests, now)
    partitions = tuple(each for each in _partitions(listings, machines) if each.name not in booked)
    queues = queues_by_node(partitions)
    nodes = (
        replace(each.node(counted, marks, listings.in_utc, shared), partitions=queues[each.name]) for each in machines
    )
    sharing = [vnode.get("sharing", "") for vnode in listings.nodes.values()]
    totals = listings.server
    snapshot = Snapshot(
        nodes=with_work(nodes, jobs.held),
        jobs=jobs.all,
        partitions=partitions,
        reservations=tuple(_reservations(listings, names)),
        licences=tuple(
            Licence(name=name, total=units(totals[AVAILABLE + name]), used=units(totals.get(ASSIGNED + name)))
            for name in requests.pools
        ),
        selections=requests.selections.found,
        version=listings.version,
        head_nodes=listings.heads(),
        whole_cores=False,
        whole_nodes=len(sharing) == len(machines) > 0 and all(each.startswith(_NOT_SHARED) for each in sharing),
        blind=server.blind(listings, _RELEASES, (" ".join(LIST_NODES), " ".join(LIST_JOBS))) or jobs.doubt,
    )
    return snapshot, {each.name: each.handle() for each in machines}


def _partitions(listings: Listings, machines: Sequence[Machine]) -> tuple[Partition, ...]:
    """A queue that has vnodes of its own uses no others. The rest share those of their scheduler that no queue has."""
    own, common = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for machine in machines:
        for queue, partition in machine.places():
            (own[queue] if queue else common[partition if listings.queues else ""]).append(machine.name)

    def members(name: str, queue: Record) -> tuple[str, ...]:
        return tuple(dict.fromkeys(own.get(name) or common[queue.get("partition", "")]))

    return server.partitions(listings, members)


def _reservations(listings: Listings, names: Names) -> Iterator[Reservation]:
    for name, record in listings.of(RESERVATIONS).items():
        vnodes = re.findall(r"[(+]([^:+()]+)", record.get("resv_nodes", ""))
        yield Reservation(
            name=name,
            state=record.get("reserve_state", ""),
            start_at=moment(record.get("reserve_start"), listings.in_utc),
            end_at=moment(record.get("reserve_end"), listings.in_utc),
            nodes=tuple({names.get(each) or each: None for each in vnodes}),
            whole_nodes="excl" in record.get("Resource_List.place", ""),
            maintenance=name.startswith("M"),
        )
