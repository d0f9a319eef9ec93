"""What came of a release or a migration, as JSON and as lines of text. The JSON keys are public."""

from collections import defaultdict
from typing import Any

from clues_engine.model.errand import Handover, JobEnd, JobResult
from clues_engine.model.nodeset import fold
from clues_engine.model.units import format_duration
from clues_engine.report.status import moment

_VERBS = {
    JobEnd.SAVED: "saved",
    JobEnd.REQUEUED: "requeued unsaved",
    JobEnd.ENDED: "ended",
    JobEnd.FINISHED: "finished by itself:",
    JobEnd.RUNNING: "left running",
}


def failures(done: Handover) -> list[str]:
    hosts = defaultdict(list)
    for name, host in done.hosts.items():
        hosts[host.error].append(name)
    return [*(f"{fold(names)}: {error}" for error, names in hosts.items() if error), *done.errors]


def as_json(done: Handover) -> dict[str, Any]:
    keys = ("id", "user", "hosts", "outcome", "saved_cpu_s", "lost_cpu_s", "size_mb")
    return {
        "jobs": [{key: getattr(job, key) for key in keys} | {"reason": job.reason or None} for job in done.jobs],
        "hosts": {
            name: {"deadline": moment(host.deadline_at), "free_at": moment(host.free_at), "error": host.error or None}
            for name, host in done.hosts.items()
        },
        "saved_cpu_s": sum(job.saved_cpu_s for job in done.jobs),
        "lost_cpu_s": sum(job.lost_cpu_s or 0 for job in done.jobs),
    }


def lines(done: Handover) -> list[str]:
    told = [_job_line(job) for job in sorted(done.jobs, key=lambda job: (list(JobEnd).index(job.outcome), job.id))]
    if free := {name: host.deadline_at - host.free_at for name, host in done.hosts.items() if host.free_at}:
        spare_s = min(free.values())
        told.append(
            f"free {fold(free)}: {format_duration(abs(spare_s))} {'before' if spare_s >= 0 else 'after'} the deadline"
        )
    return told


def _job_line(job: JobResult) -> str:
    line = f"{_VERBS[job.outcome]} job {job.id} of {job.user} on {fold(job.hosts)}"
    if job.outcome is JobEnd.SAVED:
        return f"{line}: {format_duration(job.saved_cpu_s)} of CPU time in {job.size_mb:,.0f} MB"
    lost = f", losing {format_duration(job.lost_cpu_s)} of CPU time" if job.lost_cpu_s else ""
    return f"{line}{lost}: {job.reason}" if job.reason else line
