"""One view of the cluster from any of its listings."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from clues_engine.lrms.connector import Memory, Scratch
from clues_engine.lrms.lsf import listings as kinds
from clues_engine.lrms.lsf.groups import Groups
from clues_engine.lrms.lsf.hosts import Machine
from clues_engine.lrms.lsf.jobs import job_of
from clues_engine.lrms.lsf.listings import Listings, read
from clues_engine.lrms.lsf.requests import Requests
from clues_engine.lrms.lsf.tables import Row
from clues_engine.lrms.lsf.values import count, local_time, number
from clues_engine.lrms.marks import Marks
from clues_engine.lrms.output import Output
from clues_engine.lrms.pieces import queues_by_node
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Licence, Partition, Reservation, Snapshot
from clues_engine.model.nodeset import short_name

_OF_HOSTS = (kinds.HOSTS, kinds.DETAILS, kinds.STATIC, kinds.LOADS)
_HIDING_LEVELS = ("2", "3", "4")
_CUT_NAMES = "its name is listed twice, as LSF cuts names short; save the output with -w"
_ONE_TIME = re.compile(r"(?:(\d{4})/)?(\d\d?)/(\d\d?)/(\d\d?)/(\d\d?)")


def understand(outputs: Sequence[Output], memory: Memory, now: float) -> Snapshot:
    with in_bulk():
        return assemble(Listings(map(read, outputs)), Marks(memory), now)


def assemble(listings: Listings, marks: Marks, now: float) -> Snapshot:
    machines, settings = _machines(listings, marks), listings.settings
    names = Counter(each.name for each in machines)
    groups, licences = Groups(list(names), listings[kinds.GROUPS]), _licences(listings[kinds.SHARED])
    requests = Requests(machines, groups, {each.name for each in licences}, settings)
    limits = {row["JOBID"]: count(row["LIMIT"]) for row in listings[kinds.ARRAYS]}
    jobs = tuple(job_of(row, requests, groups, limits, now) for row in listings[kinds.JOBS])
    reservations = tuple(_reservations(listings[kinds.RESERVATIONS], groups, now))
    held = {name for job in jobs for name in job.nodes}
    # A recurring reservation does not tell us when to wake its hosts.
    reserved = {name for each in reservations if each.start_at is None for name in each.nodes}
    partitions = tuple(_partition(row, groups) for row in listings[kinds.QUEUES])
    queues = queues_by_node(partitions)
    nodes = (
        each.node(
            is_held=each.name in held,
            is_reserved=each.name in reserved,
            doubt=_CUT_NAMES if names[each.name] > 1 else None,
        )
        for each in machines
    )
    heads = [*settings.get("MASTER", "").split(), *settings.get("LSF_MASTER_LIST", "").strip('"').split()]
    return Snapshot(
        nodes=tuple(replace(node, partitions=queues[node.name]) for node in nodes),
        jobs=jobs,
        partitions=partitions,
        reservations=reservations,
        licences=licences,
        selections=requests.selections.found,
        version=settings.get("VERSION", ""),
        head_nodes=tuple(dict.fromkeys([*heads, *(each.name for each in machines if "mg" in each.features)])),
        whole_cores=False,
        blind=_blind(listings),
    )


def _machines(listings: Listings, marks: Marks) -> list[Machine]:
    """The hosts of the best listing that there is. lshosts also has clients, which run nothing."""
    best = next((kind for kind in _OF_HOSTS if kind in listings.by_kind), kinds.HOSTS)
    details = {row["HOST_NAME"]: row for row in listings[kinds.DETAILS]}
    static = {name: row for row in listings[kinds.STATIC] for name in (short_name(row["HOST_NAME"]), row["HOST_NAME"])}

    def machine(row: Row) -> Machine:
        name = row["HOST_NAME"]
        if best == kinds.STATIC:
            # Names that were cut short are alike, so nothing of one is carried to the next.
            return Machine(row, {}, row, Marks(Scratch()))
        return Machine(row, details.get(name, {}), static.get(name) or static.get(short_name(name), {}), marks)

    return list(map(machine, listings[best]))


def _partition(queue: Row, groups: Groups) -> Partition:
    """A closed queue takes no new jobs, but starts those that it has."""
    state = queue.get("STATUS", "")
    return Partition(
        name=queue["QUEUE_NAME"],
        state=state,
        schedules="inact" not in state.lower(),
        nodes=groups.members(queue.get("HOSTS") or "all"),
        tier=count(queue.get("PRIO") or queue.get("PRIORITY")),
    )


def _licences(rows: Sequence[Row]) -> tuple[Licence, ...]:
    """Resources of which the cluster has one stock. TOTAL is what is left of it."""
    stocks = Counter(row["RESOURCE"] for row in rows)
    return tuple(
        Licence(name=row["RESOURCE"], total=count(row["TOTAL"]) + count(row["RESERVED"]), used=count(row["RESERVED"]))
        for row in rows
        if stocks[row["RESOURCE"]] == 1 and "LOCATION" in row and number(row["TOTAL"]) is not None
    )


def _reservations(rows: Sequence[Row], groups: Groups, now: float) -> Iterator[Reservation]:
    def moment(text: str) -> float | None:
        if not (found := _ONE_TIME.fullmatch(text)):
            return None
        return local_time((int(found[2]), int(found[3]), int(found[4]), int(found[5])), count(found[1]), now)

    for row in rows:
        start, _, end = row["TIME_WINDOW"].partition("-")
        yield Reservation(
            name=row["RSVID"],
            state=row["STATE"],
            start_at=None if row["STATE"] else moment(start),
            end_at=moment(end),
            nodes=tuple(groups.host(name) or name for name in row["RSV_HOSTS"].split()),
            whole_nodes=row["TYPE"] == "sys",
            maintenance=row["TYPE"] == "sys",
        )


def hidden_jobs(settings: Row) -> str | None:
    level, admin = settings.get("SECURE_JOB_INFO_LEVEL", "0"), settings.get("PRIMARY_ADMIN")
    if level not in _HIDING_LEVELS or (admin and admin == settings.get("ACCOUNT")):
        return None
    remedy = f"run the commands as {admin or 'the primary administrator'}, or set it to 0, 1 or 5"
    return f"SECURE_JOB_INFO_LEVEL is {level}, so other users' jobs may be hidden; {remedy}"


def _blind(listings: Listings) -> str | None:
    if not listings.by_kind.keys() & {kinds.HOSTS, kinds.DETAILS}:
        return "there is no listing of batch hosts; add the output of `bhosts -l`"
    if kinds.JOBS not in listings.by_kind:
        return "there is no listing of jobs; add the output of `bjobs -u all -w`"
    if (version := listings.settings.get("VERSION")) and not re.search(r"LSF\D* ([6-9]|10)\.\d", version):
        return f"the cluster runs {version[:60]}, which this release of CLUES does not know"
    return next(filter(None, (each.doubt for each in listings.by_kind.values())), hidden_jobs(listings.settings))
