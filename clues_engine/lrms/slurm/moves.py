"""Taking running jobs off their nodes."""

import re
from collections.abc import Collection

from msgspec import Struct

from clues_engine.lrms.slurm.commands import Commands
from clues_engine.lrms.slurm.values import Garbled, hosts, word
from clues_engine.model.errors import SchedulerError
from clues_engine.model.scheduler import SlurmAccess

_FIELDS = ("jobid", "requeue", "batchflag", "username", "nodelist", "arrayjobid", "arraytaskid")
_LAYOUT = "--Format=" + ",".join(f"{field}:0|" for field in _FIELDS)
_ROW = re.compile(r"^(\d+)\|(\d+)\|(\d+)\|([^|]*)\|([^|]*)\|(\d+)\|([^|]*)\|$", re.MULTILINE)
# What Slurm says of a job that has just ended, or that someone else has just requeued.
_GONE = ("already finished", "already completing", "Invalid job id", "pending execution", "presently disabled")


class Running(Struct, frozen=True, kw_only=True):
    id: str
    alias: str  # as users write an array's task
    user: str
    nodes: tuple[str, ...]
    requeues: bool


class Moves:
    def __init__(self, access: SlurmAccess) -> None:
        self._commands = Commands(access)

    def running(self) -> dict[str, Running]:
        return self._commands.read(("squeue", "--all", "--local", "--states=R,S,ST,CF", _LAYOUT), _running)

    def queued_ids(self) -> set[str]:
        """Every job that may yet run. Without --array, a requeued task would be folded into its array's row."""
        return self._commands.read(("squeue", "--all", "--local", "--array", "--format=%A"), _ids)

    def requeue(self, job: str) -> bool:
        """Returns False if it was no longer running."""
        try:
            self._commands.succeed("scontrol", "requeue", job)
        except SchedulerError as error:
            if any(words in str(error) for words in _GONE):
                return False
            raise
        return True

    def excluded(self, job: str) -> tuple[str, ...]:
        """A snapshot has these for waiting jobs only."""
        shown = self._commands.read(("scontrol", "--oneliner", "show", "job", job), str)
        # A job's name can imitate these fields, and can then only keep its own job off more nodes.
        lists = re.findall(r" ReqNodeList=\S* ExcNodeList=(\S*) NodeList=", shown)
        return tuple(name for text in lists if word(text) for name in hosts(text))

    def steer(self, job: str, *, away_from: Collection[str], to: str | None) -> None:
        """For a job that was just requeued, which would otherwise wait two minutes, and might go back."""
        excluded = {*self.excluded(job), *away_from} - {to}
        where = [f"excnodelist={','.join(sorted(excluded))}", *([f"reqnodelist={to}"] if to else [])]
        self._commands.succeed("scontrol", "update", f"jobid={job}", *where)
        self._commands.succeed("scontrol", "update", f"jobid={job}", "starttime=now")


def _running(text: str) -> dict[str, Running]:
    rows = _ROW.findall(text)
    if not text.startswith("JOBID") or len(rows) != text.count("\n") - 1:
        raise Garbled("it is not a list of jobs")
    return {
        job: Running(
            id=job,
            alias=f"{array}_{task}" if task.isdecimal() else job,
            user=user,
            nodes=hosts(nodes) if nodes else (),
            requeues="0" not in (requeue, batch),
        )
        for job, requeue, batch, user, nodes, array, task in rows
    }


def _ids(text: str) -> set[str]:
    header, *ids = text.split()
    if header != "JOBID" or not all(each.isdecimal() for each in ids):
        raise Garbled("it is not a list of jobs")
    return set(ids)
