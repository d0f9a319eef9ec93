"""What the commands print with -l, and the cluster's settings."""

import re
from collections.abc import Iterator

from clues_engine.lrms.lsf.tables import Row
from clues_engine.lrms.output import Output

_WRAP = "\n" + " " * 21
_JOB_FIELDS = {
    "USER": r"User <([^>]*)>",
    "STAT": r", Status <(\w+)>",
    "QUEUE": r", Queue <([^>]*)>",
    "PROJ_NAME": r", Project <([^>]*)>",
    "NREQ_SLOT": r"[ ,](\d+)(?:-\d+)? (?:Task\(s\)|Processors Requested)",
    "COMBINED_RESREQ": r"\n *Combined: (.*)",
    "RES_REQ": r"Requested Resources <(.*?)>[,;]",
    "PEND_REASON": r"PENDING REASONS:\s*((?:.+\n)+)",
    "EXCLUSIVE": r", (Exclusive) Execution",
}
_STARTED_ON = re.compile(r"(?:[Ss]tarted|Dispatched)(?: [^<\n]{0,60})? (?:on|to) [^<\n]{0,40}((?:<[^>\n]*> ?)+)")
_SETTINGS = {
    "VERSION": r"\A\s*(.*?),",
    "MASTER": r"^My (?:master|management host) name is (\S+)",
    "CLUSTER": r"^My cluster name is (\S+)",
}


def _blocks(text: str, start: str) -> list[str]:
    return re.split(rf"^ *(?={start})", text, flags=re.MULTILINE)[1:]


def _under(heading: str, block: str) -> Row:
    """A line of headings that begins so, with the line of figures below it."""
    found = re.search(rf"^ *({heading} .*)\n(.*)", block, re.MULTILINE)
    return dict(zip(found[1].upper().split(), found[2].split(), strict=False)) if found else {}


def hosts(_: Output, text: str) -> Iterator[Row]:
    for block in _blocks(text, r"HOST +\S+\s+STATUS "):
        row = _under("STATUS", block) | {"HOST_NAME": block.split(None, 2)[1]}
        if loads := re.search(r"^ *(r15s .*)\n *Total .*\n *Reserved (.*)", block, re.MULTILINE):
            row["RESERVED_MEM"] = dict(zip(loads[1].split(), loads[2].split(), strict=False)).get("mem", "")
        if comments := re.search(r"ADMIN ACTION COMMENTS?:?\s*((?:.+\n?)*)", block):
            row["COMMENTS"] = comments[1].strip()
        yield row


def static(_: Output, text: str) -> Iterator[Row]:
    for block in _blocks(text, "HOST_NAME:"):
        row = _under("type", block) | {"HOST_NAME": "".join(block.removeprefix("HOST_NAME:").split()[:1])}
        yield row | ({"RESOURCES": found[1]} if (found := re.search(r"RESOURCES: *(\(.*\))", block)) else {})


def queues(_: Output, text: str) -> Iterator[Row]:
    for block in _blocks(text, "QUEUE: "):
        row = _under("PRIO", block) | {"QUEUE_NAME": "".join(block.split()[1:2])}
        yield row | ({"HOSTS": found[1]} if (found := re.search(r"^ *HOSTS: *(.*)", block, re.MULTILINE)) else {})


def jobs(_: Output, text: str) -> Iterator[Row]:
    for block in _blocks(text.replace(_WRAP, ""), r"Job <\d+(?:\[\d+\])?>"):
        row = {key: found[1].strip() for key, field in _JOB_FIELDS.items() if (found := re.search(field, block))}
        started_on = "".join(_STARTED_ON.findall(block)[-1:])
        yield row | {"JOBID": block[5 : block.index(">")], "EXEC_HOST": ":".join(re.findall(r"<(.*?)>", started_on))}


def settings(_: Output, text: str) -> Iterator[Row]:
    """Of lsid, `bparams -a` or `badmin showconf`, or of several one after another."""
    row = dict(re.findall(r"^[ \t]*([A-Z_]+) = *(.*?) *$", text, re.MULTILINE))
    for key, field in _SETTINGS.items() if "My cluster name is " in text else ():
        row |= {key: found[1]} if (found := re.search(field, text, re.MULTILINE)) else {}
    yield row
