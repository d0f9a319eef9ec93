"""scontrol's text for jobs, where users' free text is printed raw between the fields.

A record is a head (ids, then the name), an owner, a body that holds no free text, and a tail (command, paths,
comment, then GRES). Bodies are found first, by their long fixed run of keys; the rest is looked for around them.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from clues_engine.lrms.output import Garbled
from clues_engine.lrms.slurm.records import check_job_count, make_job
from clues_engine.lrms.slurm.request import Asked, request_of
from clues_engine.lrms.slurm.text import NONE
from clues_engine.lrms.slurm.values import Times, line_of, pairs
from clues_engine.model.job import Job, Request


def _pattern(source: str) -> re.Pattern[str]:
    # Slurm separates fields with ASCII spaces only.
    return re.compile(source, re.DOTALL | re.ASCII)


HEAD = _pattern(
    r"JobId=(?P<id>\d+) (?:ArrayJobId=(?P<array>\d+) ArrayTaskId=(\S+) (?:ArrayTaskThrottle=(?P<limit>\d+) )?)?"
    r"(?:(?:Het|Pack)JobId=(\d+) (?:Het|Pack)JobOffset=\d+ )?JobName="
)
_OWNER = _pattern(r"UserId=([^ (]*+)[^=]*+(?<=GroupId)=.*?\sPriority=(\d++) Nice=\S++ Account=(.*) QOS=(\S*+)")
# Fields that we do not need. They differ by version, and never run on into another body.
_SKIP = r"(?:\s++(?!JobState=|{0}=)\S++)*+\s++{0}="
_BODY_KEYS = "Dependency BatchFlag TimeLimit TimeMin SubmitTime EligibleTime StartTime EndTime Partition ReqNodeList"
_BODY = _pattern(
    r"JobState=(?P<JobState>\S++) Reason=(?P<Reason>\S*+)"
    + "".join(rf"{_SKIP.format(key)}(?P<{key}>\S*+)" for key in _BODY_KEYS.split())
    + r" ExcNodeList=(?P<ExcNodeList>\S*+)\s++NodeList=(?P<NodeList>\S*+)"
    + _SKIP.format("NumNodes")
)
_LICENCES = _pattern(r" Licenses=\S*+(?=\s)")
_TAIL_FIELD = _pattern(r"\s((?:CpusPerTres|MemPerTres|NtasksPerTRES|TresPer(?:Job|Node|Socket|Task))=\S*)")
_LINE_HEAD = _pattern(r"\n[ \t]*+" + HEAD.pattern)


def bodies(text: str, start: int = 0) -> Iterator[tuple[re.Match[str], str, int]]:
    """Each body: its first part, the text of its resource request from NumNodes to Licenses, and where it ends."""
    for body in _BODY.finditer(text, start):
        begin = body.end() - len("NumNodes=")
        if not (last := _LICENCES.search(text, begin)):
            return
        end = last.end()
        resources = text[begin:end]
        if "JobState=" not in resources:
            yield body, resources, end


def read_jobs(text: str, times: Times) -> list[Job]:
    if (none := NONE.fullmatch(text)) and none[1] == "job":
        return []
    check_job_count(text.count("\nJobId=") + 1)
    jobs = []
    for head, owner, body, resources, tail in _records(text):
        job_id, array_id, array_tasks, array_limit, het_id = head.groups("")
        user, priority, account, qos = owner.groups()
        values = body.groups()
        state, reason, dependency, _, limit, least, submit, eligible, start, end = values[:10]
        partition, required, excluded, nodes = values[10:]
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
    return jobs


def _records(text: str) -> Iterator[tuple[re.Match[str], re.Match[str], re.Match[str], str, str]]:
    """Each job's head, owner, body, resources and the fields of its tail."""
    last = None
    after = 0  # the end of the last body
    last_path = ""  # the key of the last free text that the last record is sure to have
    for body, resources, end in bodies(text):
        if not (owner := _owner(text, after, body.start())):
            continue
        stop = owner.start()
        head = _LINE_HEAD.search(text, after, stop) if last else HEAD.search(text, 0, stop)
        if not head:
            continue  # a copy of a body, in the last job's comment
        if text.find("JobId=", head.end(), stop) >= 0:
            head = _true_head(text, head, max(after, text.find(last_path, after, stop)), stop)
        if last:
            yield *last, tail_fields(text, after, head.start())
        last, after = (head, owner, body, resources), end
        last_path = "WorkDir=" if body["BatchFlag"] == "0" else "StdOut="
    _check_end(text, after, last_path)
    if last:
        yield *last, tail_fields(text, after, len(text))


def _true_head(text: str, first: re.Match[str], start: int, stop: int) -> re.Match[str]:
    """Of several heads, those before ``start`` are in the last job's free text, and later ones in this job's name."""
    head = (first.start() < start and _LINE_HEAD.search(text, start, stop)) or first
    if (later := _LINE_HEAD.search(text, head.end(), stop)) and _has_owner(text, head.end(), later.start()):
        raise _cut_short(text, head.start("id"))
    return head


def _owner(text: str, start: int, end: int) -> re.Match[str] | None:
    """The last owner before a body: any earlier one is part of the name."""
    at = end
    while (at := text.rfind("UserId=", start, at)) >= 0:
        if owner := _OWNER.match(text, at, end):
            return owner
    return None


def _has_owner(text: str, start: int, end: int) -> bool:
    return _owner(text, start, end) is not None and text.find(" Requeue=", start, end) >= 0


def _check_end(text: str, after: int, last_path: str) -> None:
    if not last_path:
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


def tail_fields(text: str, start: int, end: int) -> str:
    """The GRES fields, which come after the comment and the paths."""
    if text.find("Tres", start, end) < 0 and text.find("PerTRES", start, end) < 0:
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
        tasks_per_gpu=get("NtasksPerTRES"),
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
