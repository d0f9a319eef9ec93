"""run."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from clues_engine.cli import network as shared
from clues_engine.cli import options
from clues_engine.cli.output import complain, note, warn
from clues_engine.model.errors import InputError

if TYPE_CHECKING:
    from clues_engine.sharing import Finished, Network


@click.command(context_settings=shared.BEFORE_A_COMMAND)
@shared.on_network
@shared.requirement
@shared.hosts
@click.option("-f", "--host-file", type=options.FILE, help="A file that lists hosts.")
@click.option("-n", "--count", type=click.IntRange(1), help="Run it so many times, each on a host of its own.")
@click.option("--each", is_flag=True, help="Run it on each of the hosts named.")
@click.option("-p", "--parallel", is_flag=True, help="On several hosts: all at once, and not in turn.")
@click.option("--label", is_flag=True, help="On several hosts: start each line of output with the host.")
@click.option("-P", "--terminal", is_flag=True, help="Give it a terminal even where you have none.")
@click.option("-l", "--local-fallback", is_flag=True, help="If no host will do, run it here.")
@click.option("--wait", is_flag=True, help="If no host will do, wait for one.")
@click.option("--timeout", metavar="DURATION", help="Give up if it has not begun after so long.")
@click.option("-v", "--verbose", is_flag=True, help="Say where it runs.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(
    network: "Network",
    requirement: str,
    hosts: tuple[str, ...],
    host_file: Path | None,
    count: int | None,
    each: bool,
    parallel: bool,
    label: bool,
    terminal: bool,
    local_fallback: bool,
    wait: bool,
    timeout: str | None,
    verbose: bool,
    command: tuple[str, ...],
) -> int:
    """Run a command on the best host, as if it ran here. It exits as the command does."""
    from clues_engine.sharing import NoHostError
    from clues_engine.sharing.handover import die_if_signal

    is_group = bool(count or each)
    if (parallel or label) and not is_group:
        raise InputError("--parallel and --label are for several hosts; give --count or --each too")
    if is_group and (terminal or local_fallback):
        raise InputError("--terminal and --local-fallback are for one host; leave out --count and --each")
    environment = shared.own_environment()
    common: dict[str, Any] = {
        "hosts": [*hosts, *(_listed(host_file) if host_file else ())] if hosts or host_file else None,
        "env": environment,
        "pass_signals": True,
        "wait": wait,
        "timeout_s": options.seconds("--timeout", timeout) if timeout else None,
        "on_start": lambda host: note(f"running on {host}") if verbose else None,
    }
    try:
        if is_group:
            group: dict[str, Any] = {"count": count, "parallel": parallel, "label": label}
            return _exit_as(network.run_many(command, requirement, **group, **common))
        return _exit_as([network.run(command, requirement, terminal=terminal, **common)])
    except KeyboardInterrupt:
        # Before it began. A shell's loop goes on after a command that only exits.
        return die_if_signal(-signal.SIGINT)
    except NoHostError as error:
        if not local_fallback or network.reserves_licences(requirement):
            raise
        warn([f"it runs here, as {error}"] if verbose else [])
    return _run_here(command, environment)


def _run_here(command: tuple[str, ...], environment: dict[str, str]) -> int:
    from clues_engine.sharing.launch import Launch

    try:
        Launch(command, environment).become()
    except OSError as error:
        complain(f"{command[0]}: {error.strerror}")
        return 127 if isinstance(error, FileNotFoundError) else 126


def _listed(path: Path) -> list[str]:
    from clues_engine.sharing.user_files import lines_of

    return [line.partition("#")[0] for line in lines_of(path)]


def _exit_as(results: "list[Finished]") -> int:
    """The first failure counts. A shell can tell a death by signal from an exit, so we die by the same one."""
    from clues_engine.sharing import HostLostError
    from clues_engine.sharing.handover import die_if_signal

    for each in results:
        if each.returncode is None:
            complain(str(HostLostError(each)))
        elif each.note:
            complain(f"{each.host}: {each.note}")
        elif each.returncode and len(results) > 1:
            complain(f"{each.host}: {'exit status' if each.returncode > 0 else 'signal'} {abs(each.returncode)}")
    lost = HostLostError.exit_code
    code = next((lost if each.returncode is None else each.returncode for each in results if each.returncode != 0), 0)
    sys.stderr.flush()
    return die_if_signal(code)


COMMANDS = (run,)
