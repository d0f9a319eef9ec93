"""LSF: bsub, bjobs and bkill."""

import os
import re
from collections.abc import Sequence
from math import ceil

from clues_engine.sharing.batch.manager import Manager, options
from clues_engine.sharing.batch.order import Order, Plan
from clues_engine.sharing.batch.results import BatchJob, State
from clues_engine.sharing.batch.script import Dialect

_FIELDS = "jobid jobindex stat exit_code exit_reason pend_reason user queue exec_host job_name"
_STATES: dict[str, State] = {
    **dict.fromkeys(("PEND", "WAIT", "PROV"), "pending"),
    **dict.fromkeys(("USUSP", "SSUSP"), "suspended"),
    "PSUSP": "held",
    "DONE": "done",
    "EXIT": "failed",
}
_KILLED = ("TERM_OWNER", "TERM_ADMIN", "TERM_FORCE", "TERM_ORPHAN")
_NO_JOB = rb"is not found|No [\w ]*job found"


class Lsf(Manager):
    CANCEL, SUBMITTED, ID = "bkill", r"^Job <(\d+)> is submitted", r"[1-9]\d*(\[\d+\])?"  # to bkill, 0 is every job
    # Brackets would make an array of it, and a slash a group.
    NOT_IN_NAMES, TAKES_STRINGS = r"[^A-Za-z0-9_.+=, -]", True

    def dialect(self, order: Order, plan: Plan) -> Dialect:
        return Dialect("$LSB_JOBID", r"LSB_\w+|LS_(JOBPID|SUBCWD|EXECCWD)")

    def argv(self, order: Order, plan: Plan, notes: list[str]) -> list[str]:
        given = options(
            ("-J", self.job_name(order, notes)),
            ("-R", order.requirement),
            ("-n", order.tasks),
            ("-m", " ".join(node.name for node in plan.allowed)),
            ("-q", order.queue),
            ("-W", order.time_limit_s and ceil(order.time_limit_s / 60)),
            ("-w", " && ".join(f"done({each})" for each in order.after)),
        )
        # -ti ends a job whose dependency can no longer be met.
        return ["bsub", "-o", os.devnull, *given, *(["-ti"] if order.after else [])]

    def unfinished(self, user: str | None) -> list[BatchJob]:
        return self._listed("-u", user or "all")

    def find(self, ids: Sequence[str]) -> list[BatchJob]:
        return self._listed("-a", *ids)

    def _listed(self, *words: str) -> list[BatchJob]:
        # The exit status for a job that is not found depends on the site, and the reply says it anyway.
        command = ("bjobs", "-X", "-o", _FIELDS, "-json", *words)
        output = self._output(*command, harmless=_NO_JOB + rb'|^\s*([\[\]{}]|"\w+":)')
        if not output.data.strip() or (b"{" not in output.data and re.search(_NO_JOB, output.data)):
            return []
        records = output.json().get("RECORDS", ())
        if errors := [each["ERROR"] for each in records if "not found" not in each.get("ERROR", "not found")]:
            raise output.garbled(errors[0])
        return [_job(each) for each in records if "ERROR" not in each]


def _job(record: dict[str, str]) -> BatchJob:
    state = _STATES.get(record.get("STAT", ""), "running")
    why, code, index = (record.get(field, "").strip("-") for field in ("EXIT_REASON", "EXIT_CODE", "JOBINDEX"))
    if state == "failed":
        state = "timeout" if why.startswith("TERM_RUNLIMIT") else "cancelled" if why.startswith(_KILLED) else state
    places = record.get("EXEC_HOST", "").strip("-").split(":")
    return BatchJob(
        id=record.get("JOBID", "") + (f"[{index}]" if index.strip("0") else ""),
        state=state,
        user=record.get("USER", ""),
        name=record.get("JOB_NAME", ""),
        queue=record.get("QUEUE", ""),
        hosts=tuple({place.rpartition("*")[2]: None for place in places if place}),
        reason=why or record.get("PEND_REASON", "").strip("-"),
        returncode=0 if state == "done" else int(code) if code.isdecimal() else None,
    )
