"""frequency setup."""

import click

from clues_engine.cli import options
from clues_engine.cli.checkpoint import tell_set_up
from clues_engine.cli.output import say, warn
from clues_engine.model.nodeset import fold
from clues_engine.site import cache
from clues_engine.site.source import Source


@click.group()
def frequency() -> None:
    """Let advice set the CPU frequency of jobs that hold whole nodes."""


@frequency.command()
@options.source
@options.limit
@options.check
@options.as_json
def setup(source: Source, check: bool, as_json: bool) -> int:
    """Check clues_frequencies on Slurm's nodes, and install the prolog and epilog. They must be awake."""
    from ansible_collections.clues.energy.plugins.module_utils.cpufreq import PROGRAM

    from clues_engine.control.errands.frequencies import install

    loaded = cache.load(source)
    outcomes = install(loaded.site, source, loaded.limit, check)
    failed = tell_set_up(outcomes, check, as_json)
    notes = dict.fromkeys(note for each in outcomes.values() for note in each.notes)
    warn(f"{fold(name for name, each in outcomes.items() if note in each.notes)}: {note}" for note in notes)
    if not (failed or check or as_json):
        caution = "once every node of the cluster has it, add to slurm.conf, or call it from your own scripts:"
        say([caution, f"Prolog={PROGRAM}", f"Epilog={PROGRAM}"])
    return failed


COMMANDS = (frequency,)
