"""The live queue. squeue says which jobs there are, in a form that no user can forge.

It cannot print a job's maximum node count, nor in most versions the nodes that it excludes. Those come from
scontrol's text, which is believed only about jobs that squeue listed, and only past their own free text.
"""

import os
import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from clues_engine.lrms.output import Garbled
from clues_engine.lrms.process import failure
from clues_engine.lrms.slurm.commands import SHOW_JOBS, Commands
from clues_engine.lrms.slurm.job_text import HEAD, asked_in, bodies, tail_fields
from clues_engine.lrms.slurm.records import check_job_count, make_job
from clues_engine.lrms.slurm.request import Asked, request_of
from clues_engine.lrms.slurm.states import JOB_STATES
from clues_engine.lrms.slurm.values import Times, decode, word
from clues_engine.model.errors import SchedulerError
from clues_engine.model.job import Job, JobState, Request

_MAX_SINGLE_ASKS = 10
_MAX_CONFIRMED = 200
_MAX_JOB_ID = 2**31 - 1  # that squeue takes
_STATE = re.compile(r" JobState=(\w+)")


class _Row(NamedTuple):
    """Each attribute but the last is named after its squeue field."""

    jobid: str
    state: str
    reason: str
    prioritylong: str
    dependency: str
    arrayjobid: str
    arraytaskid: str
    hetjobid: str
    nodelist: str
    username: str
    account: str
    qos: str
    submittime: str
    eligibletime: str
    starttime: str
    endtime: str
    name: str  # only to know where it ends in scontrol's text
    asked: str  # the rest of the row, unsplit, since many jobs share it


# In the order of Asked's fields. Every one exists in each release from 20.02 to 26.05.
_ASKED_FIELDS = (
    *("partition", "numnodes", "numcpus", "numtasks", "cpus-per-task", "mincpus"),
    *("ntpernode", "ntpersocket", "ntpercore", "sct", "minmemory", "mintmpdisk", "tres-alloc"),
    *("tres-per-job", "tres-per-node", "tres-per-socket", "tres-per-task", "cpus-per-tres", "mem-per-tres"),
    *("oversubscribe", "contiguous", "feature", "reqnodes", "licenses", "reservation", "timelimit", "mintime"),
)
FIELDS = (*_Row._fields[:-1], *_ASKED_FIELDS)


class _Details(NamedTuple):
    resources: str = ""
    excluded: str = ""
    array_limit: str = ""


class _Report:
    """One reply from scontrol, indexed by every line that starts like a job, true or not."""

    def __init__(self, text: str) -> None:
        if not text.startswith(("JobId=", "No jobs in the system")):
            raise Garbled("it lists no jobs, and does not say that there are none")
        self.text = text = "\n" + text
        self.heads: dict[str, list[re.Match[str]]] = defaultdict(list)
        for line in re.finditer("\nJobId=", text):
            if head := HEAD.match(text, line.start() + 1):
                self.heads[head["id"]].append(head)

    def details(self, row: _Row) -> _Details | None:
        """None if the job is not there, or if a second record claims to be it."""
        found = {details for head in self.heads.get(row.jobid, ()) if (details := self._at(head, row))}
        return found.pop() if len(found) == 1 else None

    def exclusions(self, row: _Row) -> _Details | None:
        """All that is needed of a running job. Few have any, so most are spared the full reading."""
        starts = (self.text.find(" ExcNodeList=", head.end()) for head in self.heads.get(row.jobid, ()))
        if all(self.text.startswith(" ExcNodeList=(null)", at) for at in starts):
            return None
        return (details := self.details(row)) and _Details(excluded=details.excluded)

    def _at(self, head: re.Match[str], row: _Row) -> _Details | None:
        text, at = self.text, head.end()
        # Names are compared only where that matters, since two replies may be decoded differently.
        if "=" in row.name or "\n" in row.name:
            if not text.startswith(row.name, at):
                return None
            at += len(row.name)
        if "=" in row.account:
            account = f" Account={row.account} QOS="
            at = max(at, text.find(account, at, at + len(account) + 4096) + len(account))
        for body, resources, end in bodies(text, at):
            following = text.find("\nJobId=", end)
            tail = tail_fields(text, end, len(text) if following < 0 else following)
            return _Details(f"{resources} {tail}", body["ExcNodeList"], head["limit"] or "")
        return None

    def unfinished_beyond(self, rows: list[_Row]) -> set[str]:
        """Jobs that look alive here and that squeue left out."""
        found = set()
        folded = _waiting_arrays(rows)
        for job_id in self.heads.keys() - {row.jobid for row in rows}:
            head = self.heads[job_id][0]
            state = match[1] if (match := _STATE.search(self.text, head.end())) else ""
            if state in ("RUNNING", "SUSPENDED") or (state == "PENDING" and head["array"] not in folded):
                found.add(job_id)
        return found


def read_queue(commands: Commands, release: tuple[int, ...], times: Times) -> list[Job]:
    report = commands.read(SHOW_JOBS, _Report)
    mark = f"|{os.urandom(6).hex()}|"
    layout = ",".join(f"{field}:0{mark}" for field in FIELDS)
    command = ("squeue", "--all", "--local", "--noconvert", "--sort=i", f"--Format={layout}")
    rows = commands.read(command, lambda text: _rows(text, mark))
    if left_out := _still_queued(commands, report.unfinished_beyond(rows), rows):
        # Free text can name a job that is about to be submitted, so only a second omission counts.
        rows = commands.read(command, lambda text: _rows(text, mark))
        if left_out := _still_queued(commands, left_out - {row.jobid for row in rows}, rows):
            raise SchedulerError(f"the reply to `squeue` is half-printed: it leaves out job {min(left_out)}")
    details = _details(commands, report, [row for row in rows if JOB_STATES.get(row.state) is JobState.PENDING])
    details |= {row.jobid: found for row in rows if row.state == "RUNNING" and (found := report.exclusions(row))}
    # From 26.05 squeue prints OverSubscribe=NO for ordinary jobs too.
    exclusive = "NO" if release >= (26, 5) else ""
    requests = lru_cache(maxsize=16384)(lambda asked, more: _request(asked.split(mark), more, exclusive))
    try:
        return [_job(row, more := details.get(row.jobid, _Details()), requests(row.asked, more), times) for row in rows]
    except Garbled as error:
        raise SchedulerError(f"cannot use the reply to `squeue`: {error}") from None


def _rows(text: str, mark: str) -> list[_Row]:
    # A value may start with a newline, so rows are told apart by counting marks rather than by lines.
    check_job_count(text.count(mark) // len(FIELDS) - 1)
    value = rf"([^|]*+(?:(?!{re.escape(mark)})\|[^|]*+)*+){re.escape(mark)}"
    rest = value.replace("(", "(?:", 1)
    pattern = re.compile(rf"{value * (len(_Row._fields) - 1)}((?:{rest}){{{len(_ASKED_FIELDS)}}})\n")
    rows: list[_Row] = []
    at = 0
    while at < len(text):
        match = pattern.match(text, at)
        if not match or not (match[1].isdecimal() if rows else match[1] == "JOBID"):
            raise Garbled(f"row {len(rows)} is cut short or garbled" if rows else "it does not start with its header")
        rows.append(_Row._make(match.groups()))
        at = match.end()
    return rows[1:]


def _still_queued(commands: Commands, job_ids: set[str], rows: list[_Row]) -> set[str]:
    """Jobs missing from the rows have just ended, or are a name's invention, unless squeue stopped early."""
    possible = sorted(each for each in job_ids if len(each) <= 10 and 0 < int(each) <= _MAX_JOB_ID)
    if not possible:
        return set()
    asked = ",".join(possible[:_MAX_CONFIRMED])
    options = ("--all", "--local", "--noheader", "--states=PD,R,S", "--format=%A %T %F", f"--jobs={asked}")
    done = commands.run("squeue", *options)
    # It fails so when it knows none of them, which is the answer that we hope for.
    if done.status and b"Invalid job id" not in done.stderr:
        raise SchedulerError(failure("squeue", done))
    found = re.findall(r"^(\d+) (\w+) (\S+)$", decode(done.stdout), re.MULTILINE)
    folded = _waiting_arrays(rows)
    return job_ids & {job_id for job_id, state, array in found if state != "PENDING" or array not in folded}


def _waiting_arrays(rows: list[_Row]) -> set[str]:
    """squeue folds the waiting tasks of these into one row."""
    return {row.arrayjobid for row in rows if row.state == "PENDING" and word(row.arraytaskid)}


def _details(commands: Commands, report: _Report, rows: list[_Row]) -> dict[str, _Details]:
    """A job that stays in doubt is judged by squeue's fields alone."""
    found = {row.jobid: details for row in rows if (details := report.details(row))}
    doubtful = [row for row in rows if row.jobid not in found]
    if len(doubtful) > _MAX_SINGLE_ASKS:
        report = commands.read(SHOW_JOBS, _Report)
        found |= {row.jobid: details for row in doubtful if (details := report.details(row))}
        doubtful = [row for row in doubtful if row.jobid not in found]
    for row in doubtful[:_MAX_SINGLE_ASKS]:
        # Asked for alone, a job comes with nobody else's text.
        text = decode(commands.run(*SHOW_JOBS, row.jobid).stdout)
        if text.startswith("JobId=") and (details := _Report(text).details(row)):
            found[row.jobid] = details
    return found


def _request(values: list[str], details: _Details, exclusive: str) -> Request:
    shape = _ASKED_FIELDS.index("sct")
    values[shape : shape + 1] = f"{values[shape]}::".split(":")[:3]
    asked = Asked(*values[:-1])._replace(exclusive=exclusive, excluded=details.excluded)
    if details.resources:
        more = asked_in(details.resources)
        asked = asked._replace(
            max_nodes=more.max_nodes,
            memory=more.memory,
            memory_per=more.memory_per,
            tres=more.tres,
            tasks_per_gpu=more.tasks_per_gpu,
            exclusive=more.exclusive,
            oversubscribe=more.oversubscribe,
        )
    return request_of(asked)


def _job(row: _Row, details: _Details, request: Request, times: Times) -> Job:
    tasks = word(row.arraytaskid)
    return make_job(
        times,
        request,
        job_id=row.jobid,
        state=row.state,
        reason=row.reason,
        priority=row.prioritylong,
        dependency=row.dependency,
        array_id=row.arrayjobid if tasks else "",
        array_tasks=tasks,
        array_limit=details.array_limit,
        het_id=word(row.hetjobid),
        nodes=row.nodelist,
        user=row.username,
        account=row.account,
        qos=row.qos,
        submit=row.submittime,
        eligible=row.eligibletime,
        start=row.starttime,
        end=row.endtime,
    )
