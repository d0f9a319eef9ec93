"""submit, jobs and cancel."""

import re
import shlex
from typing import TYPE_CHECKING, Any

import click

from clues_engine.cli import network as shared
from clues_engine.cli import options
from clues_engine.cli.output import complain, note, say, say_json, say_table
from clues_engine.model.nodeset import fold

if TYPE_CHECKING:
    from clues_engine.sharing import BatchJob, Network

_NOT_KNOWN = 255
_lrms = click.option("--lrms", metavar="NAME", help="Which batch system: slurm, sge, pbspro, torque or lsf.")


@click.command(context_settings=shared.BEFORE_A_COMMAND)
@shared.on_network
@shared.requirement
@click.option("-n", "--tasks", type=click.IntRange(1), default=1, help="How many tasks, each with a CPU.")
@shared.hosts
@click.option("-q", "--queue", metavar="QUEUE", help="The queue, or partition.")
@click.option("-J", "--name", metavar="NAME", help="The job's name.")
@click.option("-o", "--output", metavar="FILE", help="Append its output here, not to clues-%J.out. %J is its number.")
@click.option("-e", "--error", metavar="FILE", help="Append its errors here, not to its output.")
@click.option("-W", "--time-limit", metavar="TIME", help="[HOURS:]MINUTES, or a duration such as 2h.")
@click.option("--after", metavar="ID", multiple=True, help="Start only once this job has succeeded.")
@click.option("-K", "--wait", is_flag=True, help="Wait for its end, and exit as it does.")
@_lrms
@options.check
@options.as_json
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def submit(
    network: "Network",
    command: tuple[str, ...],
    requirement: str,
    hosts: tuple[str, ...],
    time_limit: str | None,
    wait: bool,
    as_json: bool,
    **others: Any,
) -> int:
    """Send a command to the site's batch system, and print the job's id."""
    from dataclasses import asdict

    limit_s = None if time_limit is None else _limit_s(time_limit)
    environment = shared.own_environment()
    sent = network.submit(command, requirement, hosts=hosts or None, time_limit_s=limit_s, env=environment, **others)
    if not as_json:
        say([sent.id] if sent.id else [shlex.join(sent.argv), *sent.script.split("\n")[:-1]])
    ended = None
    if wait and sent.id:
        try:
            ended = network.jobs(sent.id, wait=True)[0]
        except KeyboardInterrupt:
            note(f"job {sent.id} goes on; `clues cancel {sent.id}` ends it")
            raise
    if as_json:
        say_json(asdict(sent) | {"job": ended})
    return _exit_as(ended) if ended else 0


# Here -J is bsub's, and not Ansible's.
next(each for each in submit.params if each.name == "ask_vault").opts.remove("-J")


def _limit_s(text: str) -> float:
    if found := re.fullmatch(r"(?:(\d{1,9}):)?(\d{1,9})", text, re.ASCII):
        return int(found[1] or 0) * 3600 + int(found[2]) * 60
    return options.seconds("-W", text)


def _exit_as(job: "BatchJob") -> int:
    if job.state == "unknown":
        complain(f"the manager no longer knows job {job.id}, so how it ended is not known")
        return _NOT_KNOWN
    if job.state != "done" and (job.state != "failed" or not job.returncode):
        complain(f"job {job.id} ended as {job.state}" + (f" ({job.reason})" if job.reason else ""))
    code = job.returncode or int(job.state != "done")
    return code if code >= 0 else 128 - code


@click.command()
@shared.on_network
@click.option("--all-users", is_flag=True, help="List everyone's jobs.")
@_lrms
@options.as_json
@click.argument("ids", metavar="[ID]...", nargs=-1)
def jobs(network: "Network", ids: tuple[str, ...], all_users: bool, lrms: str | None, as_json: bool) -> int:
    """List your unfinished batch jobs, or tell of these, ended or not."""
    found = network.jobs(ids or None, all_users=all_users, lrms=lrms)
    if as_json:
        say_json({"jobs": found})
    else:
        say_table(("ID", "USER", "STATE", "EXIT", "QUEUE", "HOSTS", "NAME", "REASON"), map(_row, found))
    unknown = [f"the manager does not know job {job.id}" for job in found if job.state == "unknown"]
    complain(*unknown)
    return int(bool(unknown))


def _row(job: "BatchJob") -> list[str]:
    code = "" if job.returncode is None else str(job.returncode) if job.returncode >= 0 else f"signal {-job.returncode}"
    return [
        cell or "-" for cell in (job.id, job.user, job.state, code, job.queue, fold(job.hosts), job.name, job.reason)
    ]


@click.command()
@shared.on_network
@_lrms
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
def cancel(network: "Network", ids: tuple[str, ...], lrms: str | None) -> None:
    """Cancel batch jobs."""
    network.cancel(ids, lrms=lrms)


COMMANDS = (submit, jobs, cancel)
