"""What we changed in each job, so that nothing compounds and everything can be put back."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.model.advice import Details, Dial, Dials, Queue, Stage
from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import Job

# An update whose caller was killed, or gave up on it, may still arrive.
_IN_FLIGHT_S = 600


class Kept(Struct, frozen=True, array_like=True):
    original: str
    values: tuple[str, ...]  # what it may hold by our doing, the latest last; none once someone else has changed it
    at: float


Record = dict[Dial, Kept]


def settled(record: Record, details: Details, now: float) -> Record:
    """The record, in the light of what the job holds now."""
    found: Record = {}
    for dial, kept in record.items():
        value = details.dials[dial]
        # Slurm shows Prefer only while a job waits.
        if details.stage is not Stage.WAITING and dial is Dial.PREFER:
            found[dial] = kept
        elif value not in kept.values:
            found[dial] = replace(kept, values=())
        elif value != kept.values[-1] and now - kept.at < _IN_FLIGHT_S:
            found[dial] = kept
        elif value != kept.original:
            found[dial] = replace(kept, values=(value,))
    return found


def original(details: Details, record: Record) -> Details:
    """A field that someone else has changed after us stays theirs."""
    dials = details.dials | {dial: kept.original for dial, kept in record.items()}
    return replace(details, dials={dial: dials[dial] for dial in dials if dial not in record or record[dial].values})


def untouched(snapshot: Snapshot, queue: Queue, records: Mapping[str, Record]) -> tuple[Snapshot, Queue]:
    """Both as they would be without our changes."""

    def restored(job: Job) -> Job:
        record, dials = records[job.id], queue.jobs[job.id].dials
        if (kept := record.get(Dial.NICE)) and kept.values and job.priority:
            job = replace(job, priority=max(1, job.priority + int(dials[Dial.NICE]) - int(kept.original)))
        if (kept := record.get(Dial.LIMIT)) and kept.values:
            job = replace(job, request=replace(job.request, time_limit_s=60 * int(kept.original)))
        return job

    jobs = tuple([restored(job) if job.id in records else job for job in snapshot.jobs])
    details = {job: original(queue.jobs[job], record) for job, record in records.items()}
    return replace(snapshot, jobs=jobs), replace(queue, jobs=queue.jobs | details)


def next_change(details: Details, record: Record, wanted: Dials) -> Dials:
    """One update that brings a job nearer to ``wanted``, and its other fields back to their originals."""
    goal = {dial: kept.original for dial, kept in record.items() if kept.values} | wanted
    change = {dial: value for dial, value in goal.items() if value != details.dials[dial]}
    if details.nice_would_release:
        change.pop(Dial.NICE, None)
    if details.stage is not Stage.WAITING:
        # It may be running slowly, so it keeps its time.
        undone = (Dial.NICE, Dial.NOTE) if details.stage is Stage.STARTED else ()
        return {dial: change[dial] for dial in undone if dial in change}
    # A job can start at any moment. It loses time only once it has been seen waiting with nothing that needs it.
    is_cut = Dial.LIMIT in change and int(change[Dial.LIMIT]) < int(details.dials[Dial.LIMIT])
    if is_cut and change.keys() & {Dial.NOTE, Dial.PREFER}:
        del change[Dial.LIMIT]
    return change


def intending(record: Record, details: Details, change: Dials, now: float) -> Record:
    """What to store before the change is made."""
    found = dict(record)
    for dial, value in change.items():
        kept = record.get(dial) or Kept(details.dials[dial], (details.dials[dial],), now)
        found[dial] = Kept(kept.original, (*(each for each in kept.values if each != value), value), now)
    return found
