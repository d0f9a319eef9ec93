"""Running LSF's commands."""

import re
import time
from collections.abc import Collection

from clues_engine.lrms.connector import Memory
from clues_engine.lrms.lsf import listings as kinds
from clues_engine.lrms.lsf.listings import Listing, Listings, read
from clues_engine.lrms.lsf.snapshot import assemble, hidden_jobs
from clues_engine.lrms.marks import Marks
from clues_engine.lrms.output import Output
from clues_engine.lrms.tools import Tools
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Snapshot
from clues_engine.model.errors import SchedulerError
from clues_engine.model.scheduler import ToolAccess

# The fields that we need, and those that came with a fix pack. None holds a job's name or command.
_FIELDS = {
    kinds.HOSTS: ("host_name status max njobs run ssusp ususp rsv", "ngpus ngpus_alloc"),
    kinds.JOBS: (
        "jobid stat user queue proj_name job_priority exec_host submit_time start_time specified_start_time",
        "jobindex min_req_proc nreq_slot combined_resreq pend_reason exclusive ask_hosts rsvid gpu_num runtimelimit",
    ),
}
# None of these shows work on a host, so a cluster that will not tell is read without. Each with what is then lost.
_OPTIONAL = {
    kinds.GROUPS: ("bmgroup -r -w", "a host group is taken to hold every host, so a job may wake the wrong ones"),
    kinds.RESERVATIONS: ("brsvs -w", "reservations neither wake their hosts nor keep them awake"),
    kinds.SHARED: ("bhosts -s", "a job that waits for a shared resource may wake hosts"),
    kinds.ARRAYS: ("bjobs -A -w -u all", "an array may wake more hosts than its limit lets it use"),
}
_SETTINGS = re.compile(
    r"^[ \t]*((?:SECURE_JOB_INFO_LEVEL|RESOURCE_RESERVE_PER_\w+|LSF_UNIT_FOR_LIMITS|LSF_MASTER_LIST) = .*)",
    re.MULTILINE,
)
_EMPTY_QUEUE = re.compile(rb"\s*No (unfinished )?job found", re.IGNORECASE)
_NONE_SUCH = re.compile(rb"\s*(\w+: )?No \w")
_NO_JOBS = b'{"COMMAND":"bjobs","JOBS":0,"RECORDS":[]}\n'


class Lsf:
    def __init__(self, access: ToolAccess, memory: Memory) -> None:
        self._tools, self._memory = Tools(access), memory
        self._newer = {kind: fields[1].split() for kind, fields in _FIELDS.items()}
        self._hosts: set[str] = set()  # as last read
        self._unread: dict[str, str] = {}  # the kinds of listing that we did without, each with why

    def read(self, expected: Collection[str] = ()) -> Snapshot:
        with in_bulk():
            listings = Listings(self._ask().values())
            marks = Marks(self._memory)
            snapshot = assemble(listings, marks, time.time())
        marks.save()
        self._hosts = {node.name for node in snapshot.nodes}
        return snapshot

    def close(self, names: Collection[str], reason: str) -> None:
        batches, marks = self._batches(names), Marks(self._memory)
        for name in names:
            marks.closing(name, "", time.time())
        marks.save()
        for batch in batches:
            self._tools.output("badmin", "hclose", "-C", reason, *batch)

    def open(self, names: Collection[str]) -> None:
        marks = Marks(self._memory)
        for batch in self._batches(names):
            self._tools.output("badmin", "hopen", *batch)
            # Where LSF shows no comment the store alone says whose a host is, and anyone may close it next.
            for name in batch:
                marks.seen_open(name, "")
            marks.save()

    def _batches(self, names: Collection[str]) -> list[list[str]]:
        """badmin also takes the name of a group, and "all"."""
        if strangers := [name for name in names if name not in self._hosts or name == "all"]:
            raise SchedulerError(f"LSF has no host {strangers[0]}")
        return list(self._tools.batches(names))

    def capture(self) -> dict[str, bytes]:
        return {name: each.output.data for name, each in self._ask().items()}

    def advice(self) -> list[tuple[bool, str]]:
        settings = self._settings().rows[0]
        findings = [(True, f"the cluster runs {settings.get('VERSION', 'an unknown release')}")]
        account, admins = self._tools.account(), self._admins(settings.get("CLUSTER", ""))
        if account in ("root", *admins):
            findings.append((True, f"{account} may close hosts"))
        else:
            remedy = "add it to ClusterAdmins in lsf.cluster, or set clues_lsf_sudo"
            findings.append((False, f"{account} is no LSF administrator, so it may be unable to close hosts; {remedy}"))
        for kind in _OPTIONAL:
            self._if_any(kind)
        findings += [(False, f"{error}; {_OPTIONAL[kind][1]}") for kind, error in self._unread.items()]
        return findings + ([(False, hidden)] if (hidden := hidden_jobs(settings)) else [])

    def _admins(self, cluster: str) -> list[str]:
        """The primary one is first."""
        text = self._tools.run("lsclusters", "-l", *([cluster] if cluster else [])).stdout.decode(errors="replace")
        found = re.search(r"^ *LSF administrators: *(.*)", text, re.MULTILINE)
        return found[1].split() if found else []

    def _ask(self) -> dict[str, Listing]:
        asked = {
            "lsid.txt": self._settings(),
            "lshosts.txt": self._listing(kinds.STATIC, "lshosts", "-w"),
            "bqueues.txt": self._listing(kinds.QUEUES, "bqueues", "-l"),
            "bmgroup.txt": self._if_any(kinds.GROUPS),
            "brsvs.txt": self._if_any(kinds.RESERVATIONS),
            "bhosts-s.txt": self._if_any(kinds.SHARED),
            "bhosts-l.txt": (details := self._listing(kinds.DETAILS, "bhosts", "-l")),
            # -X keeps condensed groups from standing in for their hosts.
            "bhosts.json": (hosts := self._json(kinds.HOSTS, "-X")),
            "bjobs.json": (jobs := self._json(kinds.JOBS, "-u", "all", "-X")),
        }
        # A host that has only just joined is in the later listing alone.
        described = {row["HOST_NAME"] for row in details.rows}
        if lost := [row for row in hosts.rows if row["STATUS"] != "ok" and row["HOST_NAME"] not in described]:
            raise details.output.garbled(f"it ends before the host {lost[0]['HOST_NAME']}")
        if any(row["STAT"] == "PEND" and row.get("JOBINDEX", "").strip("0-") for row in jobs.rows):
            asked["bjobs-A.txt"] = self._if_any(kinds.ARRAYS)
        return {name: listing for name, listing in asked.items() if listing}

    def _settings(self) -> Listing:
        """What lsid prints, and the few settings that matter. Others may hold what a capture should not."""
        identity = self._tools.output("lsid")
        # Only an administrator is shown the daemon's configuration.
        text = self._tools.output("bparams", "-a").text()
        text += self._tools.run("badmin", "showconf", "mbd").stdout.decode(errors="replace")
        lines = [identity.text().rstrip(), *_SETTINGS.findall(text), ""]
        listing = _expect(kinds.SETTINGS, read(Output(identity.source, "\n".join(lines).encode())))
        if hidden_jobs(listing.rows[0]):
            primary = "".join(self._admins(listing.rows[0].get("CLUSTER", ""))[:1])
            more = f"ACCOUNT = {self._tools.account()}\nPRIMARY_ADMIN = {primary}\n"
            return read(Output(identity.source, listing.output.data + more.encode()))
        return listing

    def _listing(self, kind: str, *command: str) -> Listing:
        return _expect(kind, read(self._tools.output(*command)))

    def _if_any(self, kind: str) -> Listing | None:
        """LSF takes an empty list for an error."""
        command = tuple(_OPTIONAL[kind][0].split())
        self._unread.pop(kind, None)
        try:
            done = self._tools.run(*command)
            if not _NONE_SUCH.match(done.stdout or done.stderr) and (done.status or done.stdout.strip()):
                return _expect(kind, read(self._tools.checked(command, done)))
        except SchedulerError as error:
            self._unread[kind] = str(error)
        return None

    def _json(self, kind: str, *options: str) -> Listing:
        """A field that this fix pack refuses by name is left out."""
        while True:
            command = (kind, *options, "-o", " ".join([_FIELDS[kind][0], *self._newer[kind]]), "-json")
            done = self._tools.run(*command)
            if kind == kinds.JOBS and _EMPTY_QUEUE.match(done.stdout or done.stderr):
                done = done._replace(status=0, stdout=_NO_JOBS)
            said = set(re.findall(r"\w+", done.stderr.decode(errors="replace").lower())) if done.status else set()
            if not said.intersection(self._newer[kind]):
                return _expect(kind, read(self._tools.checked(command, done)))
            self._newer[kind] = [field for field in self._newer[kind] if field not in said]


def _expect(kind: str, listing: Listing) -> Listing:
    if listing.kind != kind:
        raise listing.output.garbled(f"it is not what `{kind}` prints")
    if listing.doubt:
        raise listing.output.garbled("it is cut short")
    return listing
