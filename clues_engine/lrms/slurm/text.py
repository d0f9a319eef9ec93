"""scontrol's text for nodes, partitions, reservations and licences, on one line each or on several."""

import re
from collections.abc import Iterator

from clues_engine.lrms.output import Garbled
from clues_engine.lrms.slurm.records import make_licence, make_node, make_partition, make_reservation
from clues_engine.lrms.slurm.values import Times, line_of, pairs
from clues_engine.model.cluster import Licence, Node, Partition, Reservation
from clues_engine.model.nodeset import MAX_NODES

# What scontrol prints in place of an empty list.
NONE = re.compile(r"\s*No (node|job|partition|reservation|license)s (?:in the system|configured in Slurm\.)\s*")

_NODE = re.compile(r"\n[ \t]*(?=NodeName=\S+\s+(?:Arch|CpuBind|CoresPerSocket)=|NodeName=\S*(?: \w*)?\s*\Z)")
_FREE_TEXT = re.compile(r"\s(Reason|Comment|Extra)=")
_STAMPED = re.compile(r"([^\n]*?) \[[^\s\[\]]*@([^\[\]@\n]*)\]")
_UNSTAMPED = re.compile(r"[^\r\n]*?(?= (?:Comment|Extra|InstanceId|ReservationName)=|[\r\n]|\Z)")


def _records(
    text: str, start: re.Pattern[str], kind: str, required: tuple[str, ...]
) -> Iterator[tuple[dict[str, str], str]]:
    """Each record's fields, and the free text that follows them, which is never searched for fields."""
    if (none := NONE.fullmatch(text)) and none[1] == kind:
        return
    text = "\n" + text
    starts = [match.end() for match in start.finditer(text)]
    if not starts:
        raise Garbled(f"it lists no {kind}s, and does not say that there are none")
    if len(starts) > MAX_NODES:
        raise Garbled(f"it lists {len(starts):,} {kind}s; the limit is {MAX_NODES:,}")
    for begin, end in zip(starts, [*starts[1:], len(text)], strict=True):
        free = _FREE_TEXT.search(text, max(begin, text.find("CfgTRES=", begin, end)), end)
        cut = free.start() if free else end
        fields = pairs(text[begin:cut])
        for key in required:
            if key not in fields:
                raise Garbled(f"the {kind} at {line_of(text[1:], begin - 1)} is cut short: it has no {key}")
        # A record cut within its first words leaves them joined to a neighbour.
        if kind != "reservation" and text.count(f"{required[0]}=", begin, cut) > 1:
            raise Garbled(f"the {kind} at {line_of(text[1:], begin - 1)} runs into the next one")
        yield fields, text[cut + 1 : end]


def read_nodes(text: str, times: Times) -> list[Node]:
    nodes = []
    for fields, free in _records(text, _NODE, "node", ("NodeName", "CPUTot", "RealMemory", "State", "AllocTRES")):
        if free.startswith("Reason="):
            if stamped := _STAMPED.match(free, len("Reason=")):
                fields["Reason"], fields["ReasonTime"] = stamped.groups()
            elif unstamped := _UNSTAMPED.match(free, len("Reason=")):
                fields["Reason"] = unstamped[0].rstrip()
        nodes.append(make_node(fields, times))
    return nodes


def read_partitions(text: str) -> list[Partition]:
    start = re.compile(r"\n[ \t]*(?=PartitionName=)")
    return [
        make_partition(fields)
        for fields, _ in _records(text, start, "partition", ("PartitionName", "Nodes", "TotalNodes"))
    ]


def read_reservations(text: str, times: Times) -> list[Reservation]:
    start = re.compile(r"\n[ \t]*(?=ReservationName=)")
    records = _records(text, start, "reservation", ("ReservationName", "StartTime", "Nodes", "State"))
    return [make_reservation(fields, times) for fields, _ in records]


def read_licences(text: str) -> list[Licence]:
    start = re.compile(r"\n[ \t]*(?=LicenseName=)")
    return [
        make_licence(fields) for fields, _ in _records(text, start, "license", ("LicenseName", "Total", "Used", "Free"))
    ]
