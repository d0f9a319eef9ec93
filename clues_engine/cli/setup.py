"""init, doctor and demo."""

from pathlib import Path

import click

from clues_engine.cli import options
from clues_engine.cli.output import say, say_json
from clues_engine.model.nodeset import fold
from clues_engine.site import cache
from clues_engine.site.source import Source


@click.command()
@options.as_json
@options.output
@options.saved("Draft from a capture.")
@options.lrms
def init(as_json: bool, output: Path | None, saved: Path | None, managers: tuple[str, ...]) -> None:
    """Draft an inventory from the running resource manager, with clues_dry_run on. Repeat --lrms for several."""
    from clues_engine.lrms.discovery import at_hand, settings_of
    from clues_engine.lrms.managers import Managers
    from clues_engine.lrms.saved import managers_in, read_capture
    from clues_engine.site.draft import draft
    from clues_engine.store.place import location

    options.check_new_file(output)
    # Cron's environment is bare, so what this shell knows is written down.
    controller: dict[str, object] = {"clues_state_url": f"sqlite:///{location(None)}"}
    if saved:
        views = {name: read_capture(name, saved).snapshot for name in managers or managers_in(saved)}
    else:
        accesses = at_hand(managers)
        views = {name: Managers(accesses)[name].read() for name in accesses}
        controller |= settings_of(accesses)
    text = draft(views, controller)
    if output:
        output.write_text(text, encoding="utf-8")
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
