"""capture and inspect."""

from pathlib import Path

import click

from clues_engine.cli import options
from clues_engine.cli.output import say, say_json, say_table
from clues_engine.model.errors import InputError
from clues_engine.model.scheduler import SlurmAccess
from clues_engine.site import cache
from clues_engine.site.source import Source


@click.command()
@options.source
@options.as_json
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def capture(source: Source, as_json: bool, folder: Path) -> None:
    """Save the scheduler's output in DIR, for `plan --from` or a bug report. Needs no inventory."""
    from clues_engine.lrms.slurm import Slurm

    try:
        access = cache.load(source).site.access
    except InputError:
        if source.inventories:
            raise
        access = SlurmAccess()
    assert isinstance(access, SlurmAccess)
    files = Slurm(access).capture(folder)
    if as_json:
        say_json({"files": [str(file) for file in files]})
    else:
        say([f"saved {len(files)} files in {folder}; they hold users' names and their jobs' names and paths"])


@click.command()
@options.as_json
@click.option("--lrms", type=click.Choice(["slurm"]), default="slurm", expose_value=False, help="Whose output it is.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def inspect(as_json: bool, files: tuple[Path, ...]) -> None:
    """Show how saved scheduler output is understood."""
    from clues_engine.lrms.slurm import read_capture, read_files
    from clues_engine.report import listing

    snapshot = read_capture(files[0]).snapshot if len(files) == 1 and files[0].is_dir() else read_files(files)
    if as_json:
        say_json(listing.snapshot_json(snapshot))
        return
    tables = listing.snapshot_tables(snapshot)
    for headers, rows in tables:
        say_table(headers, rows)
    say([] if tables else ["no nodes, jobs, partitions, reservations or licences"])


COMMANDS = (capture, inspect)
