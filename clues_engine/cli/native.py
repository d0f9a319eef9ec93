"""The commands of Slurm's native mode."""

from pathlib import Path

import click

from clues_engine.cli import options
from clues_engine.cli.output import complain, say, say_json
from clues_engine.model import nodeset
from clues_engine.site import cache
from clues_engine.site.source import Source


@click.group()
def native() -> None:
    """Work through Slurm's own power saving."""


@native.command()
@options.source
@options.check
@options.as_json
@click.argument("folder", metavar="DIR", type=options.FOLDER)
def setup(source: Source, check: bool, as_json: bool, folder: Path) -> None:
    """Write the programs that Slurm calls, and print the lines for slurm.conf. Run it as cron's account."""
    from clues_engine.control.programs import set_up

    done = set_up(cache.load(source).site, source, folder.absolute(), write=not check)
    if as_json:
        say_json(done)
        return
    say([f"# {'would write' if check else 'wrote'} {' and '.join(done.programs)}"])
    say(["# For slurm.conf; then restart slurmctld, and run `clues doctor`:", *done.slurm_conf])
    say(["# For sudoers:", *(f"#   {rule}" for rule in done.sudoers)] if done.sudoers else [])


@native.command()
@options.source
@options.nodes
def suspend(source: Source, nodes: tuple[str, ...]) -> int:
    """Slurm's SuspendProgram: stop those of these nodes that it is powering down."""
    return _for_slurm(source, nodes, wake=False)


@native.command()
@options.source
@options.nodes
def resume(source: Source, nodes: tuple[str, ...]) -> int:
    """Slurm's ResumeProgram: switch these nodes on, even in a pause or a dry run."""
    return _for_slurm(source, nodes, wake=True)


def _for_slurm(source: Source, node_sets: tuple[str, ...], *, wake: bool) -> int:
    """A name that we do not know must not hold up the other nodes."""
    from clues_engine.control import native, runner

    site = cache.load(source).site
    hosts = {host.node_name: host.name for host in site.hosts if host.scheduled}
    asked = {name for text in node_sets for name in nodeset.expand(text)}
    names = frozenset(hosts[name] for name in asked & hosts.keys())
    errors = (native.resume if wake else native.suspend)(site, names, lambda work: runner.act(source, work))
    if unknown := asked - hosts.keys():
        errors.append(f"{nodeset.fold(unknown)}: no managed host has this name in Slurm")
    complain(*errors)
    return int(bool(errors))


COMMANDS = (native,)
