"""release and migrate."""

import click

from clues_engine.cli import options
from clues_engine.cli.output import complain, say, say_json
from clues_engine.model.errors import CluesError, InputError
from clues_engine.model.nodeset import fold
from clues_engine.site import cache
from clues_engine.site.source import Source


@click.command()
@options.source
@options.limit
@options.check
@options.as_json
@click.option("--delay", metavar="DURATION", help="How soon they must be free. By default, clues_release_delay.")
def release(source: Source, check: bool, as_json: bool, delay: str | None) -> int:
    """End the workstations' window now: close them, save what fits, and requeue their jobs."""
    from clues_engine.control import orders, passes, runner
    from clues_engine.control.errands.sending import follow_up
    from clues_engine.control.observe import observe
    from clues_engine.model.errand import Handover
    from clues_engine.report import handover, summary
    from clues_engine.store.store import Store

    delay_s = None if delay is None else options.seconds("--delay", delay)
    loaded = cache.load(source)
    site, asked = loaded.site, orders.to_release(loaded.site, loaded.limit, delay_s)
    dry = sorted(host.name for host in site.hosts if host.name in asked.release and host.dry_run)
    errors = [f"{fold(dry)}: clues_dry_run is on, so nothing was touched"] if dry and not check else []
    if check:
        plan = observe(site, Store.find(site.settings.state_url), asked).plan
        closed, busy, done = sorted(plan.actions.wind_down), sorted(plan.actions.release), Handover()
        told = [*summary.plan_lines(plan), *summary.release_lines(plan)]
    else:
        result = orders.when_free(lambda: passes.run_pass(site, asked, lambda work: runner.act(source, work))).result
        told = summary.result_lines(result)
        say([] if as_json else told)
        closed, busy = sorted(result.closed), sorted(result.to_release)
        done = follow_up(site, source, result) or Handover()
        errors += [*result.errors, *handover.failures(done)]
        told = handover.lines(done)
    if as_json:
        say_json({"closed": closed, "released": busy, **handover.as_json(done), "errors": errors})
    else:
        say(told or ([] if errors else [f"{fold(asked.release)}: no job runs there"]))
    complain(*errors)
    return int(bool(errors))


@click.command()
@options.source
@options.check
@options.as_json
@click.argument("job")
@click.option("--to", metavar="NODE", help="Where it is to continue. By default, on any other node.")
@click.option("--timeout", metavar="DURATION", default="30m", show_default=True, help="How long saving may take.")
def migrate(source: Source, check: bool, as_json: bool, job: str, to: str | None, timeout: str) -> int:
    """Save a running job, and have it continue on another node. If it cannot be saved, it runs on."""
    import msgspec

    from clues_engine.control.errands.migration import prepare
    from clues_engine.control.errands.sending import send
    from clues_engine.model.errand import Handover, JobEnd
    from clues_engine.report import handover

    site = cache.load(source).site
    names, errand = prepare(site, job, to, options.seconds("--timeout", timeout))
    if check:
        if as_json:
            say_json({"jobs": [], "errors": []})
        else:
            say([f"would move job {job} from {fold(names)} to {to or 'another node'}"])
        return 0
    if any(host.dry_run for host in site.hosts if host.name in names):
        raise CluesError(f"{fold(names)}: clues_dry_run is on, so nothing was touched")
    done = msgspec.convert(send(site, source, names, errand), Handover)
    if not done.jobs:
        raise InputError(f"job {job} is no longer running")
    errors = [
        f"job {job} is not moved, and runs on: {each.reason}" for each in done.jobs if each.outcome is JobEnd.RUNNING
    ]
    if as_json:
        say_json({"jobs": handover.as_json(done)["jobs"], "errors": errors})
    elif not errors:
        say(handover.lines(done))
    complain(*errors)
    return int(bool(errors))


COMMANDS = (release, migrate)
