"""The tables of qstat, `qstat -f` and qhost. They cut long names and cannot show their end, so no pass reads them."""

import re

from clues_engine.lrms.output import Output
from clues_engine.lrms.sge.records import Entry, Host, Instance, Listing

HEADING = re.compile(r"\s*(queuename\s+qtype|job-ID\s+prior|HOSTNAME\s+ARCH)\b")

_RULE = re.compile(r"[-#\s]*| *- [A-Z ]+ JOBS -.*")
_SLOTS = r"\s+[A-Z]+\s+(?:\d{1,9}/)?(?P<used>\d{1,9})/(?P<slots>\d{1,9})"
_INSTANCE = re.compile(rf"(?P<name>\S+@\S+){_SLOTS}\s+\S+\s+(?P<arch>\S+)\s*(?P<letters>\S*)\s*")
_HOST_QUEUE = re.compile(rf"\s+(?P<name>\S+){_SLOTS}\s*(?P<letters>\S*)\s*")
_JOB = re.compile(
    r"\s*(?P<number>\d+) +(?P<priority>\d+\.\d+) .{1,200}? (?P<user>\S+) +(?P<letters>[A-Za-z]+) +"
    r"(?P<month>\d\d)/(?P<day>\d\d)/(?P<year>\d{4}) (?P<clock>[\d:.]+)(?: +(?P<instance>\S+@\S*))?(?: +[A-Za-z]\S*)?"
    r" +(?P<slots>\d{1,9})(?: +(?P<tasks>[\d,:-]+))?\s*"
)
_COLUMNS = {"ARCH": "arch", "NCPU": "num_proc", "NSOC": "m_socket", "MEMTOT": "mem_total"}
_COLUMNS |= {"LOAD": "load_avg", "NLOAD": "load_avg"}


def read_text(output: Output) -> Listing:
    listing = Listing(output, is_text=True, rank=1)
    lines = [(at, line) for at, line in enumerate(output.text().split("\n"), 1) if not _RULE.fullmatch(line)]
    heading = lines.pop(0)[1].split()
    if heading[0] == "HOSTNAME":
        _read_hosts(heading, lines, listing)
    else:
        _read_queues(lines, listing)
    return listing


def _instance(found: re.Match[str]) -> Instance:
    return Instance(int(found["slots"]), int(found["used"]), found["letters"])


def _read_hosts(heading: list[str], lines: list[tuple[int, str]], listing: Listing) -> None:
    listing.hosts, host = {}, Host()
    for at, line in lines:
        if found := _HOST_QUEUE.fullmatch(line):
            host.instances[found["name"]] = _instance(found)
        elif line[0].isspace():
            host.has_jobs |= line.split()[0].isdigit()
        elif len(words := line.split()) == len(heading):
            pairs = zip(heading, words, strict=True)
            figures = {_COLUMNS[column]: word for column, word in pairs if column in _COLUMNS and word != "-"}
            host = listing.hosts[words[0]] = Host(figures, has_load="load_avg" in figures)
        else:
            raise listing.output.garbled(f"line {at} does not have the {len(heading)} columns of a host")


def _read_queues(lines: list[tuple[int, str]], listing: Listing) -> None:
    listing.entries, instance = [], ""
    for at, line in lines:
        if found := _INSTANCE.fullmatch(line):
            queue, host = listing.host_of(instance := found["name"])
            host.instances[queue] = _instance(found)
        elif found := _JOB.fullmatch(line):
            entry = Entry(
                number=found["number"],
                letters=found["letters"],
                slots=int(found["slots"]),
                tasks=found["tasks"] or "",
                instance="" if "q" in found["letters"] else found["instance"] or instance,
                priority=float(found["priority"]),
                user=found["user"],
                time=f"{found['year']}-{found['month']}-{found['day']}T{found['clock']}",
            )
            listing.entries.append(entry)
        elif not line[0].isspace() or line.split()[0].isdigit():  # the rest is what -r, -F and -explain add
            raise listing.output.garbled(f"line {at} is neither a queue instance nor a job")
