"""Slurm: sbatch, squeue, sacct and scancel."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import ceil

from clues_engine.lrms.output import Output
from clues_engine.lrms.slurm.values import hosts
from clues_engine.model.errors import SchedulerError
from clues_engine.sharing.batch.manager import Manager
from clues_engine.sharing.batch.order import GPU, MEMORY, Order, OutputPath, Plan
from clues_engine.sharing.batch.results import BatchJob, State
from clues_engine.sharing.batch.script import Dialect

_OF_SQUEUE = ("JobArrayID", "State", "exit_code", "UserName", "Partition", "NodeList", "Reason", "Name")
_OF_SACCT = "JobID,State,ExitCode,User,Partition,NodeList,Reason,JobName"
_STATES: dict[str, State] = {
    **dict.fromkeys(("PENDING", "REQUEUED", "REQUEUE_FED"), "pending"),
    **dict.fromkeys(("REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"), "held"),
    **dict.fromkeys(("SUSPENDED", "STOPPED"), "suspended"),
    **dict.fromkeys(("FAILED", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "PREEMPTED"), "failed"),
    **dict.fromkeys(("TIMEOUT", "DEADLINE"), "timeout"),
    **dict.fromkeys(("CANCELLED", "REVOKED"), "cancelled"),
    "COMPLETED": "done",
}


class Slurm(Manager):
    CANCEL, SUBMITTED, ID = "scancel", r"^(\d+)(?:;\S+)?$", r"\d+([_+]\d+)?"

    def dialect(self, order: Order, plan: Plan) -> Dialect:
        # A backslash turns off Slurm's patterns, and is dropped.
        redirects = "\\" not in "".join((*order.output, *(order.error or ())))
        # To sbatch it is a maximum, and srun warns if a node has fewer.
        before = "unset SLURM_NTASKS_PER_NODE" if plan.tasks % (plan.tile or 1) else ""
        return Dialect("$SLURM_JOB_ID", r"SLURMD?_\w+", carries_environment=True, redirects=redirects, before=before)

    def argv(self, order: Order, plan: Plan, notes: list[str]) -> list[str]:
        redirects = self.dialect(order, plan).redirects
        values = {
            "job-name": self.job_name(order, notes),
            "chdir": os.fsdecode(order.command.directory),
            "export": "ALL",
            "output": _pattern(order.output) if redirects else os.devnull,
            "error": _pattern(order.error) if redirects and order.error else None,
            "open-mode": "append",
            "partition": order.queue,
            "time": order.time_limit_s and ceil(order.time_limit_s / 60),
            "ntasks": plan.tasks,
            "nodes": plan.tile and ceil(plan.tasks / plan.tile),
            "ntasks-per-node": plan.tile if plan.tile != plan.tasks else None,
            # --nodelist would ask for all of its nodes.
            "exclude": ",".join(node.name for node in plan.excluded),
            **self._reserved(plan, notes),
            "licenses": ",".join(f"{name}:{ceil(count)}" for name, count in plan.licences.items()),
            "dependency": order.after and ":".join(("afterok", *order.after)),
            "kill-on-invalid-dep": order.after and "yes",
        }
        return ["sbatch", "--parsable", *(f"--{option}={value}" for option, value in values.items() if value)]

    def _reserved(self, plan: Plan, notes: list[str]) -> dict[str, object]:
        values: dict[str, object] = {}
        generic = []
        for need in plan.needs:
            if need.name == MEMORY and not self.snapshot.counts_memory:
                notes.append("this Slurm does not count memory, so other jobs may use what rusage asks for")
            if plan.tile is None and not need.per_host and need.name in (MEMORY, GPU):
                values["mem-per-cpu" if need.name == MEMORY else "gpus-per-task"] = ceil(need.per_task)
                continue
            amount = ceil(need.on_host(plan.tile_for(need) if need.per_task else 0))
            if need.name == MEMORY:
                values["mem"] = amount
            else:
                generic.append(f"{need.name}:{amount}")
        return values | {"gres": ",".join(generic)}

    def default_queue(self) -> str | None:
        listed = self._output("sinfo", "--noheader", "--format=%P").text().split()
        return os.environ.get("SBATCH_PARTITION") or next((each[:-1] for each in listed if each.endswith("*")), None)

    def unfinished(self, user: str | None) -> list[BatchJob]:
        return self._queue(*([f"--user={user}"] if user else []))

    def find(self, ids: Sequence[str]) -> list[BatchJob]:
        jobs = self._queue("--states=all", "--array", f"--jobs={','.join(ids)}")
        listed = {part for job in jobs for part in (job.id, job.id.partition("_")[0], job.id.partition("+")[0])}
        if older := [each for each in ids if each not in listed]:
            mark = _mark()
            # A site need keep no accounts.
            with suppress(SchedulerError):
                asked = (f"--delimiter={mark}", f"--format={_OF_SACCT}", f"--jobs={','.join(older)}")
                jobs += _read(self._output("sacct", "--allocations", "--noheader", "--parsable", *asked), mark)
        return jobs

    def _queue(self, *filters: str) -> list[BatchJob]:
        mark = _mark()
        fields = ",".join(f"{field}:{mark}" for field in _OF_SQUEUE)
        command = ("squeue", "--all", "--noheader", f"--Format={fields}", *filters)
        return list(_read(self._output(*command, harmless=rb"Invalid job id"), mark))


def _pattern(path: OutputPath) -> str:
    return "%j".join(piece.replace("%", "%%") for piece in path)


def _mark() -> str:
    """It ends each field, and no job's name can hold it."""
    return f"|{secrets.token_hex(8)}|"


def _read(output: Output, mark: str) -> Iterator[BatchJob]:
    *cells, rest = output.text().split(mark)
    if rest.strip() or len(cells) % len(_OF_SQUEUE):
        raise output.garbled("it stops in the middle of a job")
    for at in range(0, len(cells), len(_OF_SQUEUE)):
        *plain, name = cells[at : at + len(_OF_SQUEUE)]
        job_id, words, status, user, queue, nodes, reason = (cell.strip() for cell in plain)
        word = words.partition(" ")[0]
        state = "held" if word == "PENDING" and reason.startswith("JobHeld") else _STATES.get(word, "running")
        code = _returncode(status) if state in ("done", "failed", "cancelled", "timeout") else None
        yield BatchJob(
            id=job_id,
            state=state,
            user=user,
            name=name,
            queue=queue,
            hosts=hosts(nodes) if nodes and nodes != "None assigned" else (),
            reason=word if state == "failed" and word != "FAILED" else "" if reason == "None" else reason,
            returncode=code if code or state == "done" else None,
        )


def _returncode(text: str) -> int | None:
    """Either STATUS:SIGNAL, or the two as wait() packs them."""
    status, colon, signal = text.partition(":")
    if not (status + signal).isdecimal():
        return None
    return (-int(signal) or int(status)) if colon else (-(int(status) & 0x7F) or int(status) >> 8 & 0xFF)
