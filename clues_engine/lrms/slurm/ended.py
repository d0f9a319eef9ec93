"""Jobs that have ended, which Slurm lists for MinJobAge. No safety rule rests on them."""

import re
from contextlib import suppress

from clues_engine.lrms.slurm.commands import Commands
from clues_engine.lrms.slurm.values import Times, decode, hosts, seconds
from clues_engine.model.errors import SchedulerError
from clues_engine.model.job import Job, JobState, Request

# None of these fields is a user's text.
_COMMAND = (
    "squeue",
    "--all",
    "--local",
    "--noheader",
    "--states=CD,CA,F,TO,OOM",
    "--format=%A %F %K %V %S %e %D %l %N",
)
_ROW = re.compile(r"^(\d+) (\d+) (\S+) (\S+) (\S+) (\S+) (\d{1,9}) (\S+) (\S+)$", re.MULTILINE)


def read_ended(commands: Commands, since: float) -> list[Job]:
    jobs, times = [], Times()
    with suppress(SchedulerError):
        for row in _ROW.findall(decode(commands.run(*_COMMAND).stdout)):
            job_id, array_id, task, submit, start, end, width, limit, nodes = row
            if (end_at := times[end]) and end_at >= since:
                job = Job(
                    id=job_id,
                    state=JobState.COMPLETED,
                    request=Request(min_nodes=int(width), time_limit_s=seconds(limit)),
                    array_id=array_id if task.isdecimal() else None,
                    nodes=hosts(nodes),
                    submit_at=times[submit],
                    start_at=times[start],
                    end_at=end_at,
                )
                jobs.append(job)
    return jobs
