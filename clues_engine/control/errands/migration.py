"""Moving running jobs: save, requeue, and steer away. A job that cannot be saved runs on where it is."""

import time
from collections.abc import Iterable

from clues_engine.checkpoint.dispatch import Dispatcher
from clues_engine.control.errands.links import Links
from clues_engine.control.errands.saving import Saving
from clues_engine.control.work import Work
from clues_engine.lrms.slurm import Slurm
from clues_engine.lrms.slurm.moves import Moves, Running
from clues_engine.model.errand import Handover, JobEnd, Migration
from clues_engine.model.errors import InputError, SchedulerError
from clues_engine.model.nodeset import fold
from clues_engine.model.scheduler import SLURM, SlurmAccess
from clues_engine.model.site import Site
from clues_engine.power.consolidation import has_another_place

_LOGIN_S = 30


def migrate(work: Work, errand: Migration, links: Links, dispatcher: Dispatcher) -> Handover:
    moves, saving = Moves(work.slurm), Saving(links, dispatcher)
    jobs = [job for job in moves.running().values() if job.id in errand.jobs]
    by_node = {host.node_name: name for name, host in work.hosts.items()}
    for name in work.hosts:
        links.open(name)
    until, refusal = time.time() + errand.within_s, ""
    for name, message in links.ask(list(work.hosts), "offer", _LOGIN_S).items():
        if message["event"] == "error":
            refusal = f"{name}: {message['message']}"
        else:
            saving.offer(name, message, until, set(errand.jobs))
    if refusal := refusal or _unsavable(jobs, saving) or _nowhere_to_go(work.slurm, jobs, errand.to):
        saving.fail([task for tasks in saving.by_job.values() for task in tasks], refusal)
    ends = {}
    while not saving.is_over() and time.time() < until:
        saving.advance()
        for name, message in links.poll(0.2):
            saving.hear(name, message)
        for job in jobs:
            if job.id not in ends and saving.is_saved(job.id):
                ends[job.id] = _move(moves, job, errand.to)
                # One that Slurm would not requeue may still be there, and must not stay frozen.
                if ends[job.id] is JobEnd.REQUEUED:
                    saving.let_go(job.id)
    for job in jobs:
        if ends.get(job.id) is JobEnd.REQUEUED:
            moves.hurry(job)
    results = (
        saving.result(
            job,
            tuple(by_node[node] for node in job.nodes if node in by_node),
            ends.get(job.id, JobEnd.RUNNING),
            refusal,
        )
        for job in jobs
    )
    return Handover(jobs=tuple(results))


def _unsavable(jobs: list[Running], saving: Saving) -> str:
    for job in jobs:
        if not job.requeues:
            return f"job {job.id} cannot be requeued"
        if not saving.by_job.get(job.id):
            return f"job {job.id} does not run under `clues checkpoint run`"
    return ""


def _move(moves: Moves, job: Running, to: str | None) -> JobEnd:
    if not moves.requeue(job):
        return JobEnd.FINISHED
    try:
        moves.steer(job, to)
    except SchedulerError:
        if moves.were_requeued([job]).get(job.id, True):
            raise
        return JobEnd.FINISHED
    return JobEnd.REQUEUED


def prepare(site: Site, job: str, to: str | None, within_s: float) -> tuple[list[str], Migration]:
    """The hosts of a job that an operator names, and the errand that moves it."""
    if not isinstance(access := site.managers[SLURM], SlurmAccess):
        raise InputError("only Slurm's jobs can be moved")
    running = Moves(access).running().values()
    found = next((each for each in running if job in (each.id, each.alias)), None)
    if found is None:
        raise InputError(f"no running job has the id {job!r}")
    if not found.requeues:
        raise InputError(f"job {job} cannot be requeued: it is interactive, or was submitted with --no-requeue")
    if any(each.alias == found.alias and each is not found for each in running):
        raise InputError(f"job {job} is heterogeneous, and such a job cannot be moved")
    names = [host.name for host in site.hosts if host.node_name in found.nodes and host.keeps_images]
    if not names:
        raise InputError(f"job {job} runs on {fold(found.nodes)}, where clues_checkpoint_store is not set")
    target = next((host for host in site.hosts if to in (host.name, host.node_name)), None)
    if to and (target is None or not target.keeps_images or target.node_name in found.nodes):
        raise InputError(f"--to cannot be {to!r}; name another managed host that has clues_checkpoint_store")
    if nowhere := _nowhere_to_go(access, [found], target.node_name if target else None):
        raise InputError(f"{nowhere}, so it is left where it is")
    if not target and _could_stray(site, access, found):
        raise InputError(f"job {job} could land on a node that has no store, and start again; choose one with --to")
    return names, Migration(jobs=(found.id,), within_s=within_s, to=target.node_name if target else None)


def _could_stray(site: Site, access: SlurmAccess, job: Running) -> bool:
    with_a_store = (host.node_name for host in site.hosts if host.keeps_images)
    excluded = (*Moves(access).excluded(job), *with_a_store)
    return has_another_place(Slurm(access).read(), job.id, excluded, None, time.time())


def _nowhere_to_go(access: SlurmAccess, jobs: Iterable[Running], to: str | None) -> str:
    snapshot, moves = Slurm(access).read(), Moves(access)
    stuck = (job for job in jobs if not has_another_place(snapshot, job.id, moves.excluded(job), to, time.time()))
    return next((f"job {job.alias} could not run on {to or 'any other node'}" for job in stuck), "")
