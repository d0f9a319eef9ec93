"""One view of the cell from any of its listings."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC
from functools import cache, partial
from math import inf

from msgspec.structs import replace

from clues_engine.lrms.connector import Memory
from clues_engine.lrms.memory import recall
from clues_engine.lrms.output import Output
from clues_engine.lrms.sge.config import START, Config
from clues_engine.lrms.sge.jobs import Jobs, holdings, placed, state_of, task_count
from clues_engine.lrms.sge.limits import Limits
from clues_engine.lrms.sge.machines import DISABLED, Machine
from clues_engine.lrms.sge.matching import Matching
from clues_engine.lrms.sge.memos import NO_MEMO, Memo
from clues_engine.lrms.sge.records import GLOBAL, Booking, Host, Listing
from clues_engine.lrms.sge.requests import Requests
from clues_engine.lrms.sge.resources import Catalogue
from clues_engine.lrms.sge.text_listings import HEADING, read_text
from clues_engine.lrms.sge.values import at_most
from clues_engine.lrms.sge.xml_listings import read_xml
from clues_engine.lrms.times import iso_time
from clues_engine.model.cluster import Node, Partition, Reservation, Snapshot
from clues_engine.model.job import MAX_JOBS, JobState
from clues_engine.model.nodeset import MAX_NODES

_Clock = Callable[[str], float | None]


def understand(outputs: Sequence[Output], memory: Memory, now: float) -> Snapshot:
    listings, configs = [], []
    for output in outputs:
        start = output.start()
        if START.match(start):
            configs.append(output)
        else:
            listings.append(read_text(output) if HEADING.match(start) else read_xml(output))
    # Files that were saved by hand are dated by their last change, which may be long after they were true.
    for detail in (detail for each in listings for detail in each.details.values() if detail.was_early):
        if (detail.begin_at or 0) <= now:
            detail.begin_at = inf
    return assemble(listings, Config(configs), recall(memory, Memo), now)[0]


def assemble(
    listings: Sequence[Listing], config: Config, known: Mapping[str, Memo], now: float
) -> tuple[Snapshot, list[Machine]]:
    of_hosts = [each for each in listings if each.hosts is not None]
    hosts = _merged([each for each in of_hosts if not each.is_text] or of_hosts)
    of_jobs = max((each for each in listings if each.entries is not None), key=lambda each: each.rank, default=None)
    entries = (of_jobs and of_jobs.entries) or []
    if len(hosts) > MAX_NODES + 1 or len(entries) > MAX_JOBS:
        raise listings[0].output.garbled(f"the cell has over {MAX_NODES:,} hosts or {MAX_JOBS:,} jobs")
    catalogue = Catalogue(config, hosts.values())
    shared = _shared(hosts, catalogue)
    hosts.pop(GLOBAL, None)
    started = placed(entries)
    held = holdings(started, catalogue)
    if of_jobs and hosts and not of_jobs.is_text and (unlisted := held.keys() - hosts.keys()):
        raise of_jobs.output.garbled(f"a job runs on {min(unlisted)}, which is not among the hosts")
    machines = [
        Machine(name, host, known.get(name, NO_MEMO), held.get(name, {}), config, catalogue)
        for name, host in hosts.items()
    ]
    stocks: dict[str, dict[str, int]] = defaultdict(dict)
    for machine in machines:
        for name, total in machine.stock().items():
            stocks[name][machine.name] = total
    taken = {each.instance.partition("@")[2] for each in entries if catalogue.is_exclusive(each.resources)}
    has_queues = any(host.instances for host in hosts.values())
    nodes = [each.node(stocks, has_queues, each.name in taken) for each in machines]

    clock = _clock(config)
    matching = Matching(machines, config, catalogue, shared)
    limits = Limits(config, catalogue, shared, sum(node.cpus for node in nodes))
    details = {number: detail for each in listings for number, detail in each.details.items()}
    reader = Jobs(config, matching, Requests(config, catalogue, matching, dict(stocks)), limits, details, clock)
    jobs = [reader.started(lines) for lines in started]
    for entry in entries:
        if of_jobs and state_of(entry) is JobState.PENDING:
            if (count := task_count(entry)) is None:
                raise of_jobs.output.garbled(f"job {entry.number} has the tasks {entry.tasks[:40]!r}")
            jobs.append(reader.waiting(entry, count, now))
    snapshot = Snapshot(
        nodes=_doubted(nodes, hosts, config),
        jobs=tuple(jobs),
        partitions=_partitions(machines, nodes),
        reservations=_reservations(listings, nodes, clock),
        licences=limits.licences(),
        selections=matching.selections,
        version=config.cell.get("release", ""),
        head_nodes=tuple(config.cell.get("master", "").split()),
        whole_cores=False,
        notice_s=config.notice_s(),
        blind=_blind(hosts, of_jobs),
    )
    return snapshot, machines


def _merged(listings: Sequence[Listing]) -> dict[str, Host]:
    """Listings are taken one after another. An instance is disabled only if all say so, and busy if any does."""
    hosts: dict[str, Host] = {}
    for listing in listings:
        for name, seen in (listing.hosts or {}).items():
            host = hosts.get(name) or hosts.setdefault(name, Host())
            host.figures, host.resources = seen.figures | host.figures, seen.resources | host.resources
            host.has_jobs |= seen.has_jobs
            host.has_load = seen.has_load if host.has_load is None else host.has_load
            for queue, instance in seen.instances.items():
                if (earlier := host.instances.get(queue)) is None:
                    host.instances[queue] = instance
                    continue
                letters = "".join(dict.fromkeys(earlier.letters + instance.letters))
                if (DISABLED in earlier.letters) != (DISABLED in instance.letters):
                    letters = letters.replace(DISABLED, "")
                resources = earlier.resources | instance.resources
                host.instances[queue] = replace(earlier, letters=letters, resources=resources)
                # What is left of a consumable goes with the first count of slots, so a later one only marks the host.
                host.has_jobs |= instance.used > 0
    return hosts


def _shared(hosts: Mapping[str, Host], catalogue: Catalogue) -> dict[str, int]:
    """What is left of each consumable of the whole cell."""
    return {
        name: catalogue.counted(name, free)
        for host in ([hosts[GLOBAL]] if GLOBAL in hosts and hosts[GLOBAL].resources else hosts.values())
        for name, (origin, value) in host.resources.items()
        if origin.startswith("g") and name in catalogue.consumed and (free := at_most(value)) is not None
    }


def _clock(config: Config) -> _Clock:
    """The commands print local times. We run them in UTC, and note that with the configuration."""
    zone = UTC if config.cell.get("timezone") == "UTC" else None
    return cache(partial(iso_time, zone=zone))


def _doubted(nodes: Sequence[Node], hosts: Mapping[str, Host], config: Config) -> tuple[Node, ...]:
    """Some releases hide the queues that an account may not use, and their jobs with them."""
    listed = {name.lower(): host.instances for name, host in hosts.items()}
    hidden = {
        name: f"its queue {queue} is not shown to this account; make it a manager with `qconf -am`"
        for queue, settings in config.queues.items()
        for name in config.hosts_in(settings.get("hostlist", ""))
        if queue not in listed.get(name, (queue,))
    }
    return tuple(replace(node, blind=why) if (why := hidden.get(node.name.lower())) else node for node in nodes)


def _blind(hosts: Mapping[str, Host], of_jobs: Listing | None) -> str | None:
    if of_jobs is None or not of_jobs.rank:
        return "there is no listing of jobs; add the output of `qstat -u '*' -f -r -xml`"
    if not any(host.instances for host in hosts.values()):
        return "there is no listing of queue instances; add the output of `qhost -F -q -xml`"
    if of_jobs.is_text:
        return "a table may have been cut short unseen; save qstat's output with -xml"
    for name, host in hosts.items() if of_jobs.hosts is not None else ():
        shown = (of_jobs.hosts or {}).get(name)
        if missing := host.instances.keys() - (shown.instances if shown else ()):
            return f"qstat leaves out {min(missing)}@{name}; take any -q, -l or -U out of the sge_qstat files"
    return None


def _partitions(machines: Sequence[Machine], nodes: Sequence[Node]) -> tuple[Partition, ...]:
    members: dict[str, list[str]] = defaultdict(list)
    most_slots: dict[str, int] = defaultdict(int)
    most_cpus: dict[str, int] = defaultdict(int)
    for machine, node in zip(machines, nodes, strict=True):
        for queue, instance in machine.host.instances.items():
            members[queue] += [node.name] if queue in machine.offers else []
            most_slots[queue] = max(most_slots[queue], instance.slots)
            most_cpus[queue] = max(most_cpus[queue], node.cpus - node.reserved_cpus)
    return tuple(
        Partition(
            name=queue,
            nodes=tuple(names),
            max_cpus_per_node=most_slots[queue] if most_slots[queue] < most_cpus[queue] else None,
        )
        for queue, names in members.items()
    )


def _reservations(listings: Sequence[Listing], nodes: Sequence[Node], clock: _Clock) -> tuple[Reservation, ...]:
    bookings: dict[str, Booking] = {}
    for listing in listings:
        bookings |= {name: each for name, each in listing.bookings.items() if each.slots or name not in bookings}
    sizes = {node.name: node.cpus - node.reserved_cpus for node in nodes}
    reservations = []
    for name, booking in bookings.items():
        slots: dict[str, int] = defaultdict(int)
        for instance, count in booking.slots.items():
            slots[instance.partition("@")[2]] += count
        reservation = Reservation(
            name=name,
            state=booking.letters,
            start_at=clock(booking.start),
            end_at=clock(booking.end),
            nodes=tuple(slots),
            whole_nodes=all(count >= sizes.get(host, 0) for host, count in slots.items()),
        )
        reservations.append(reservation)
    return tuple(reservations)
