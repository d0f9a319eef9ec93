"""capture and inspect."""

from pathlib import Path

import click

from clues_engine.cli import options
from clues_engine.cli.output import say, say_json, say_table
from clues_engine.model.errors import InputError
from clues_engine.model.scheduler import SLURM
from clues_engine.site import cache
from clues_engine.site.source import Source


@click.command()
@options.source
@options.as_json
@options.lrms
@click.argument("folder", metavar="DIR", type=options.FOLDER)
def capture(source: Source, as_json: bool, managers: tuple[str, ...], folder: Path) -> None:
    """Save the scheduler's output in DIR, for `plan --from` or a bug report. Needs no inventory."""
    from clues_engine.control.observe import managers_with
    from clues_engine.lrms.discovery import at_hand
    from clues_engine.lrms.merge import managers_of
    from clues_engine.lrms.saved import save
    from clues_engine.store.store import Store

    try:
        site = cache.load(source).site
    except InputError:
        if source.inventories:
            raise
        accesses, store = at_hand(managers), None
    else:
        names = managers or managers_of(site.hosts) or [SLURM]
        accesses = {name: site.managers.get(name) or at_hand([name])[name] for name in names}
        store = Store.find(site.settings.state_url) if names != [SLURM] else None
    files = save(folder, managers_with(accesses, store), accesses)
    if as_json:
        say_json({"files": [str(file) for file in files]})
    else:
        say([f"saved {len(files)} files in {folder}; they hold users' names and their jobs' names and paths"])


@click.command()
@options.as_json
@options.lrms
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def inspect(as_json: bool, managers: tuple[str, ...], files: tuple[Path, ...]) -> None:
    """Show how saved scheduler output is understood. Without --lrms, the files say whose they are."""
    from clues_engine.lrms.saved import read_files
    from clues_engine.report import listing

    snapshot = read_files(managers[-1] if managers else None, files)
    if as_json:
        say_json(listing.snapshot_json(snapshot))
        return
    tables = listing.snapshot_tables(snapshot)
    for headers, rows in tables:
        say_table(headers, rows)
    say([] if tables else ["no nodes, jobs, partitions, reservations or licences"])


COMMANDS = (capture, inspect)
