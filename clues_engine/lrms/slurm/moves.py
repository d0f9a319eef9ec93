"""Taking running jobs off their nodes."""

import re
import time
from collections.abc import Collection

from ansible_collections.clues.energy.plugins.module_utils.agent.slurm import name_for_slurm
from msgspec import Struct

from clues_engine.lrms.output import Garbled
from clues_engine.lrms.slurm.commands import Commands
from clues_engine.lrms.slurm.states import JOB_STATES
from clues_engine.lrms.slurm.values import hosts, readable_hosts
from clues_engine.model.errors import SchedulerError
from clues_engine.model.job import FINISHED
from clues_engine.model.scheduler import SlurmAccess

_FIELDS = (
    "jobid",
    "arrayjobid",
    "arraytaskid",
    "hetjobid",
    "requeue",
    "batchflag",
    "restartcnt",
    "state",
    "username",
    "nodelist",
)
_LAYOUT = "--Format=" + ",".join(f"{field}:0|" for field in _FIELDS)
# What Slurm says of a job that has just ended, or that someone else has just requeued.
_GONE = ("already finished", "already completing", "Invalid job id", "pending execution", "presently disabled")
_CLEAN_UP_S = 60


class Running(Struct, frozen=True, kw_only=True):
    id: str
    alias: str  # how to name it to Slurm
    user: str
    nodes: tuple[str, ...]
    requeues: bool
    restarts: int
    state: str


class Moves:
    def __init__(self, access: SlurmAccess) -> None:
        self._commands = Commands(access)

    def running(self) -> dict[str, Running]:
        return self._commands.read(("squeue", "--all", "--local", "--states=R,S,ST,CF", _LAYOUT), _jobs)

    def queued_ids(self) -> set[str]:
        """Every job that may yet run. Without --array, a requeued task would be folded into its array's row."""
        return self._commands.read(("squeue", "--all", "--local", "--array", "--format=%A"), _ids)

    def requeue(self, job: Running) -> bool:
        """Returns False if it is known to be no longer running. Slurm would also run a finished job again."""
        try:
            self._commands.succeed("scontrol", "requeue", "incomplete", job.alias)
        except SchedulerError as error:
            if any(words in str(error) for words in _GONE):
                return False
            raise
        return True

    def were_requeued(self, jobs: Collection[Running]) -> dict[str, bool]:
        """For those of these jobs that have stopped running, and are past COMPLETING."""
        command = ("squeue", "--all", "--local", "--array", "--states=all", _LAYOUT)
        now = self._commands.read(command, _jobs) if jobs else {}
        told = {}
        for job in jobs:
            later = now.get(job.id)
            if later and (later.state == "PENDING" or later.restarts > job.restarts):
                told[job.id] = True
            elif later is None or JOB_STATES.get(later.state) in FINISHED:
                told[job.id] = False
        return told

    def excluded(self, job: Running) -> tuple[str, ...]:
        """Read afresh, and also of a job that is between two runs."""
        shown = self._commands.read(("scontrol", "--oneliner", "show", "job", job.alias), str)
        # A job's name can imitate these fields, and can then only keep its own job off more nodes.
        lists = re.findall(r" ReqNodeList=\S* ExcNodeList=(\S*) NodeList=", shown)
        return tuple(name for text in lists for name in readable_hosts(text))

    def steer(self, job: Running, to: str | None) -> None:
        """For a job that was just requeued, which might otherwise go back."""
        excluded = {*self.excluded(job), *job.nodes[:1]} - {to}
        where = [f"excnodelist={','.join(sorted(excluded))}", *([f"reqnodelist={to}"] if to else [])]
        self._commands.succeed("scontrol", "update", f"jobid={job.alias}", *where)

    def hurry(self, job: Running) -> None:
        """Spare a requeued job its two minutes' wait. Slurm sets that once it has cleaned up, so this waits for it."""
        give_up_at = time.monotonic() + _CLEAN_UP_S
        while (is_back := self.were_requeued([job]).get(job.id)) is None and time.monotonic() < give_up_at:
            time.sleep(0.5)
        if is_back:
            self._commands.run("scontrol", "update", f"jobid={job.alias}", "starttime=now")


def _jobs(text: str) -> dict[str, Running]:
    header, *rows = (line.split("|")[:-1] for line in text.splitlines())
    if header[:1] != ["JOBID"] or not all(len(row) == len(_FIELDS) and (row[0] + row[6]).isdecimal() for row in rows):
        raise Garbled("it is not a list of jobs")
    return {
        job: Running(
            id=job,
            alias=name_for_slurm(job, array, task, leader),
            user=user,
            nodes=hosts(nodes),
            requeues="0" not in (requeue, batch),
            restarts=int(restarts),
            state=state,
        )
        for job, array, task, leader, requeue, batch, restarts, state, user, nodes in rows
    }


def _ids(text: str) -> set[str]:
    header, *ids = text.split() or [""]
    if header != "JOBID" or not all(each.isdecimal() for each in ids):
        raise Garbled("it is not a list of jobs")
    return set(ids)
