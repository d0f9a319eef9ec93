"""init, doctor and demo."""

import os
from pathlib import Path

import click

from clues_engine.cli import options
from clues_engine.cli.output import say, say_json
from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import fold
from clues_engine.model.scheduler import SlurmAccess
from clues_engine.site import cache
from clues_engine.site.source import Source


@click.command()
@options.as_json
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write it here, not to standard output."
)
@click.option(
    "--from", "saved", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Draft from a capture."
)
def init(as_json: bool, output: Path | None, saved: Path | None) -> None:
    """Draft an inventory from the running Slurm, with clues_dry_run on."""
    import shutil

    from clues_engine.lrms.slurm import Slurm, read_capture
    from clues_engine.site.draft import draft, split_heads
    from clues_engine.store.database import location

    if output and output.exists():
        raise InputError(f"{output} exists already; name another file, or move it away")
    if output and not output.parent.is_dir():
        raise InputError(f"there is no folder {output.parent}; make it first")
    nodes, heads = split_heads(read_capture(saved).snapshot if saved else Slurm(SlurmAccess()).read())
    if not nodes:
        raise InputError("the scheduler has no compute node to manage")
    # Cron's environment is bare, so what this shell knows is written down.
    controller = {"clues_state_url": f"sqlite:///{location(None)}"}
    if not saved and (scontrol := shutil.which("scontrol")):
        controller["clues_slurm_bin_dir"] = str(Path(scontrol).absolute().parent)
    if not saved and (conf := os.environ.get("SLURM_CONF")):
        controller["clues_slurm_conf"] = str(Path(conf).absolute())
    text = draft(nodes, heads, controller)
    if output:
        output.write_text(text)
        say([f"wrote {output}; fill in the power settings, then run `clues doctor -i {output}`"], err=True)
    if as_json:
        import yaml

        say_json(yaml.safe_load(text))
    elif not output:
        click.echo(text, nl=False)


@click.command()
@options.source
@options.limit
@options.as_json
def doctor(source: Source, as_json: bool) -> int:
    """Try the scheduler, the store, each BMC and SSH, and say what to mend. Changes nothing."""
    from clues_engine.control.doctor import examine

    loaded = cache.load_afresh(source)
    findings = []
    for each in examine(loaded.site, source, loaded.limit, lambda line: say([] if as_json else [line], err=True)):
        findings.append(each)
        nodes = f"{fold(each.nodes)}: " if each.nodes else ""
        say([] if as_json else [f"{'ok ' if each.ok else 'FIX'}  {each.subject:<9}  {nodes}{each.message}"])
    healthy = all(each.ok for each in findings)
    if as_json:
        say_json({"ok": healthy, "findings": findings})
    return int(not healthy)


@click.command()
@options.as_json
def demo(as_json: bool) -> None:
    """Watch a simulated cluster through one day. Needs no root, scheduler or hardware."""
    from clues_engine.demo.day import run_day

    outcome = run_day(lambda line: say([line], err=as_json))
    if as_json:
        say_json(outcome)


COMMANDS = (init, doctor, demo)
