"""What OpenPBS and Torque have in common."""

import os
from abc import abstractmethod
from collections.abc import Iterator

from clues_engine.lrms.pbs.listing import Listing
from clues_engine.model.nodeset import fold
from clues_engine.sharing.batch.manager import Manager, clock, options
from clues_engine.sharing.batch.order import Order, Plan
from clues_engine.sharing.batch.results import BatchJob, State
from clues_engine.sharing.batch.script import Dialect

_STATES: dict[str, State] = {
    **dict.fromkeys("QWTM", "pending"),
    **dict.fromkeys("SU", "suspended"),
    "H": "held",
}
_ENDED = ("F", "C", "X")
_SIGNALLED = 256  # added to the signal, in an exit status
_TERMINATED = "91"  # the substate of a job that was deleted


class Pbs(Manager):
    CANCEL, SUBMITTED, ID = "qdel", r"^(\d+(?:\.\S+)?)$", r"\d+(\[\d*\])?(\.[\w.-]+)?"
    NOT_IN_NAMES = r"[^A-Za-z0-9_.+-]"
    OUT_OF_TIME: int  # the exit status of a job that was

    @abstractmethod
    def _resources(self, plan: Plan, notes: list[str]) -> list[str]: ...

    def dialect(self, order: Order, plan: Plan) -> Dialect:
        return Dialect("${PBS_JOBID%%.*}", r"PBS_(?!CONF_FILE$|DEFAULT$|SERVER$)\w+|NCPUS")

    def argv(self, order: Order, plan: Plan, notes: list[str]) -> list[str]:
        limit = [f"walltime={clock(order.time_limit_s)}"] if order.time_limit_s else []
        return [
            *("qsub", "-S", "/bin/sh", "-o", os.devnull, "-j", "oe"),
            *options(
                ("-N", self.job_name(order, notes)),
                ("-q", order.queue),
                *(("-l", each) for each in (*self._resources(plan, notes), *limit)),
                ("-W", order.after and ":".join(("depend=afterok", *order.after))),
            ),
        ]

    def _pinned(self, plan: Plan, notes: list[str]) -> dict[str, int]:
        if len(plan.picked) < len(plan.allowed):
            notes.append(
                f"{self.title} takes no list of hosts to choose from, so the job is tied to {fold(plan.picked)}"
            )
        return plan.picked

    def _jobs(self, listing: Listing) -> Iterator[BatchJob]:
        for job_id, record in listing.records.items():
            letter, text = record["job_state"], record.get("Exit_status") or record.get("exit_status", "")
            status = int(text) if letter in _ENDED and text.removeprefix("-").isdecimal() else None
            state = _STATES.get(letter, "running")
            if letter in _ENDED:
                state = "done" if status == 0 else "timeout" if status == self.OUT_OF_TIME else "failed"
                if state != "timeout" and (status is None or record.get("substate") == _TERMINATED):
                    state = "cancelled"
            places = record.get("exec_host", "").split("+")
            yield BatchJob(
                id=job_id,
                state=state,
                user=record.get("Job_Owner", "").partition("@")[0],
                name=record.get("Job_Name", ""),
                queue=record.get("queue", ""),
                hosts=tuple({place.partition("/")[0]: None for place in places if place}),
                reason=record.get("comment", "") if state not in ("running", "done") else "",
                returncode=_returncode(status),
            )


def _returncode(status: int | None) -> int | None:
    """A negative status is the manager's own failure."""
    if status is None or status < 0:
        return None
    return _SIGNALLED - status if status > _SIGNALLED else status
