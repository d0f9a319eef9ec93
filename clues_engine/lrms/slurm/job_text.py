"""scontrol's text for jobs, where users' free text is printed raw between the fields.

A record is a head (ids, then the name), an owner, a body that holds no free text, and a tail (command, paths,
comment, then GRES). Bodies are found first, by their long fixed run of keys; the rest is looked for around them.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from clues_engine.lrms.slurm.records import check_job_count, make_job
from clues_engine.lrms.slurm.request import Asked, request_of
from clues_engine.lrms.slurm.text import NONE
from clues_engine.lrms.slurm.values import Garbled, Times, line_of, pairs
from clues_engine.model.job import Job, Request

HEAD = re.compile(
    r"JobId=(\d+) (?:ArrayJobId=(\d+) ArrayTaskId=(\S+) (?:ArrayTaskThrottle=(\d+) )?)?"
    r"(?:(?:Het|Pack)JobId=(\d+) (?:Het|Pack)JobOffset=\d+ )?JobName="
)
_OWNER = re.compile(r"UserId=([^\s(]*)[^\n]*?\sGroupId=.*?\sPriority=(\d+) Nice=\S+ Account=(.*) QOS=(\S*)", re.DOTALL)
# Fields that we do not need. They differ by version, and never run on into another body.
_SKIP = r"(?:\s++(?!JobState=|{0}=)\S++)*+\s++{0}="
_BODY = re.compile(
    r"JobState=(\S++) Reason=(\S*+)"
    + "".join(
        _SKIP.format(key) + r"(\S*+)"
        for key in (
            "Dependency",
            "BatchFlag",
            "TimeLimit",
            "TimeMin",
            "SubmitTime",
            "EligibleTime",
            "StartTime",
            "EndTime",
        )
    )
    + _SKIP.format("Partition")
    + r"(\S*+)"
    + _SKIP.format("ReqNodeList")
    + r"(\S*+) ExcNodeList=(\S*+)\s++NodeList=(\S*+)"
    + _SKIP.format("NumNodes")
)
_LICENCES = re.compile(r" Licenses=\S*\s")
_TAIL_FIELD = re.compile(r"\s((?:CpusPerTres|MemPerTres|TresPer(?:Job|Node|Socket|Task))=\S*)")


def bodies(text: str, start: int = 0) -> Iterator[tuple[re.Match[str], str, int]]:
    """Each body: its first part, the text of its resource request from NumNodes to Licenses, and where it ends."""
    for body in _BODY.finditer(text, start):
        begin = body.end() - len("NumNodes=")
        if not (last := _LICENCES.search(text, begin)):
            return
        resources = text[begin : last.end()]
        if "JobState=" not in resources:
            yield body, resources, last.end() - 1


def heads(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Whatever looks like the head of a record and starts a line."""
    while (at := text.find("JobId=", start, end)) >= 0:
        if (at == 0 or text[at - 1] == "\n" or _indented(text, at)) and (head := HEAD.match(text, at, end)):
            yield head
        start = at + 1


def _indented(text: str, at: int) -> bool:
    before = text[max(0, at - 40) : at].rstrip(" \t")
    return not before or before.endswith("\n")


def read_jobs(text: str, times: Times) -> list[Job]:
    if (none := NONE.fullmatch(text)) and none[1] == "job":
        return []
    jobs = []
    for head, owner, body, resources, tail in _records(text):
        job_id, array_id, array_tasks, array_limit, het_id = head.groups("")
        user, priority, account, qos = owner.groups()
        (
            state,
            reason,
            dependency,
            _,
            limit,
            least,
            submit,
            eligible,
            start,
            end,
            partition,
            required,
            excluded,
            nodes,
        ) = body.groups()
        jobs.append(
            make_job(
                times,
                _request(resources, tail, partition, required, excluded, limit, least),
                job_id=job_id,
                state=state,
                reason=reason.replace("_", " "),
                priority=priority,
                dependency=dependency,
                array_id=array_id,
                array_tasks=array_tasks,
                array_limit=array_limit,
                het_id=het_id,
                nodes=nodes,
                user=user,
                account=account,
                qos=qos,
                submit=submit,
                eligible=eligible,
                start=start,
                end=end,
            )
        )
        check_job_count(len(jobs))
    return jobs


def _records(text: str) -> Iterator[tuple[re.Match[str], re.Match[str], re.Match[str], str, str]]:
    """Each job's head, owner, body, resources and the fields of its tail."""
    last = None
    after = 0  # the end of the last body
    last_path = "JobId="  # the last free text that the last record is sure to have
    for body, resources, end in bodies(text):
        owner = _owner(text, after, body.start())
        if not owner:
            continue
        stop = owner.start()
        head = next(heads(text, max(after, text.find(last_path, after, stop) if last else 0), stop), None)
        head = head or next(heads(text, after, stop), None)
        if not head:
            continue  # a copy of a body in the last job's comment
        if (lost := next(heads(text, head.end(), stop), None)) and _has_owner(text, head.end(), lost.start()):
            raise _cut_short(text, head.start())
        if last:
            yield *last, _tail(text, after, head.start())
        last, after = (head, owner, body, resources), end
        last_path = "WorkDir=" if body[4] == "0" else "StdOut="
    _check_end(text, after, last_path if last else None)
    if last:
        yield *last, _tail(text, after, len(text))


def _owner(text: str, start: int, end: int) -> re.Match[str] | None:
    """The last owner before a body: any earlier one is part of the name."""
    at = end
    while (at := text.rfind("UserId=", start, at)) >= 0:
        if owner := _OWNER.match(text, at, end):
            return owner
    return None


def _has_owner(text: str, start: int, end: int) -> bool:
    return _owner(text, start, end) is not None and text.find(" Requeue=", start, end) >= 0


def _check_end(text: str, after: int, last_path: str | None) -> None:
    if last_path is None:
        if (at := text.find("JobId=")) < 0:
            raise Garbled("it lists no jobs, and does not say that there are none")
        raise _cut_short(text, at)
    if (at := text.rfind(last_path, after)) < 0 and (at := text.rfind("WorkDir=", after)) < 0:
        raise _cut_short(text, after)
    if rest := re.compile(r"\n[ \t]*(?=JobId=)").search(text, at):
        lines = text[rest.end() :]
        # A path can hold a line that starts like a record, but then scontrol ends that line itself.
        if not lines.endswith("\n") or " GroupId=" in lines or (HEAD.match(lines) and "\n\n" in text[at : rest.end()]):
            raise _cut_short(text, rest.end())


def _cut_short(text: str, position: int) -> Garbled:
    return Garbled(f"the job at {line_of(text, position)} is cut short or garbled")


def _tail(text: str, start: int, end: int) -> str:
    """The GRES fields, which come after the comment and the paths."""
    if text.find("Tres", start, end) < 0:
        return ""
    start = max(start, *(text.rfind(key, start, end) for key in ("WorkDir=", "StdOut=", " Power=")))
    return " ".join(_TAIL_FIELD.findall(text, start, end))


@lru_cache(maxsize=16384)
def _request(
    resources: str, tail: str, partition: str, required: str, excluded: str, limit: str, least: str
) -> Request:
    asked = asked_in(f"{resources} {tail}")
    return request_of(
        asked._replace(partition=partition, required=required, excluded=excluded, time_limit=limit, time_min=least)
    )


@lru_cache(maxsize=4096)
def asked_in(resources: str) -> Asked:
    fields = pairs(resources)

    def get(key: str) -> str:
        return fields.get(key, "")

    nodes, _, max_nodes = get("NumNodes").partition("-")
    _, _, cores, threads, *_ = f"{get('ReqB:S:C:T')}:::".split(":")
    per_node, _, per_socket, per_core, *_ = f"{get('NtasksPerN:B:S:C')}:::".split(":")
    memory_per = next((unit for unit in ("CPU", "Node", "TRES") if f"MinMemory{unit}" in fields), "")
    return Asked(
        nodes=nodes,
        max_nodes=max_nodes,
        cpus=get("NumCPUs").partition("-")[0],
        tasks=get("NumTasks"),
        cpus_per_task=get("CPUs/Task"),
        min_cpus=get("MinCPUsNode"),
        tasks_per_node=per_node,
        tasks_per_socket=per_socket,
        tasks_per_core=per_core,
        sockets=get("Socks/Node"),
        cores=cores,
        threads=threads,
        memory=get(f"MinMemory{memory_per}"),
        memory_per=memory_per,
        tmp_disk=get("MinTmpDiskNode"),
        tres=get("ReqTRES") or get("TRES"),
        per_job=get("TresPerJob"),
        per_node=get("TresPerNode"),
        per_socket=get("TresPerSocket"),
        per_task=get("TresPerTask"),
        cpus_per_tres=get("CpusPerTres"),
        memory_per_tres=get("MemPerTres"),
        oversubscribe=get("OverSubscribe"),
        exclusive=get("Exclusive"),
        contiguous=get("Contiguous"),
        features=get("Features"),
        licences=get("Licenses"),
        reservation=get("Reservation"),
    )
