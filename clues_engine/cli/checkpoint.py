"""The `clues checkpoint` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from clues_engine.cli import options
from clues_engine.cli.output import complain, say, say_json, say_table, warn
from clues_engine.model.errand import Calibration, Errand, Listing
from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import fold
from clues_engine.model.units import format_duration
from clues_engine.site import cache
from clues_engine.site.source import Source

if TYPE_CHECKING:
    from clues_engine.control.work import Outcome


@click.group()
def checkpoint() -> None:
    """Save jobs, so that they can continue on another node."""


@checkpoint.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.pass_context
def run(context: click.Context) -> int:
    """In a job script: run a command so that it can be saved, and continue it after a requeue."""
    from ansible_collections.clues.energy.plugins.module_utils.agent.main import main

    return main(["run", *context.args])


def _keep_arguments(context: click.Context, arguments: list[str]) -> list[str]:
    """Click would drop the ``--``."""
    context.args = arguments
    return arguments


run.parse_args = _keep_arguments  # type: ignore[method-assign, assignment]


@checkpoint.command()
@options.as_json
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.option(
    "--margin", default="0%", show_default=True, metavar="SHARE", help="The share of the time to keep in hand."
)
def plan(as_json: bool, file: Path, margin: str) -> None:
    """Choose which jobs in a file to save before its deadline, and when to start each. Touches nothing."""
    from clues_engine.checkpoint import planner
    from clues_engine.report import images
    from clues_engine.site.amounts import margin as parse_margin
    from clues_engine.site.problem_file import read_problem

    jobs, bandwidth, deadline_s = read_problem(file)
    steps = planner.plan(jobs, bandwidth, deadline_s * (1 - options.parsed("--margin", margin, parse_margin)))
    document = images.plan_json(jobs, steps, planner.bound(jobs, bandwidth, deadline_s))
    if as_json:
        say_json(document)
        return
    if steps:
        say_table(("JOB", "START", "END", "MB", "CPU TIME"), images.plan_rows(steps))
    say([images.plan_headline(document)])


@checkpoint.command()
@options.source
@options.limit
@options.check
@options.as_json
def setup(source: Source, check: bool, as_json: bool) -> int:
    """Install clues-checkpoint on the workstations, and on the nodes that have a store. They must be awake."""
    from clues_engine.control.errands.installing import install

    loaded = cache.load(source)
    return tell_set_up(install(loaded.site, source, loaded.limit, check), check, as_json)


def tell_set_up(outcomes: "dict[str, Outcome]", check: bool, as_json: bool) -> int:
    errors = {name: each.message for name, each in outcomes.items() if not each.ok}
    changed = sorted(name for name, each in outcomes.items() if each.ok and each.sent)
    same = sorted(outcomes.keys() - errors.keys() - set(changed))
    if as_json:
        say_json({"changed": changed, "unchanged": same, "errors": errors})
    else:
        verb = "would set up" if check else "set up"
        say([*([f"{verb} {fold(changed)}"] if changed else []), *([f"{fold(same)}: up to date"] if same else [])])
    complain(
        *(f"{fold(name for name in errors if errors[name] == text)}: {text}" for text in dict.fromkeys(errors.values()))
    )
    return int(bool(errors))


def _through_nodes(source: Source, errand: Errand) -> Any:
    from clues_engine.control.errands.images import hosts_with_a_store
    from clues_engine.control.errands.sending import send

    loaded = cache.load(source)
    return send(loaded.site, source, hosts_with_a_store(loaded.site, loaded.limit), errand)


def _say_images(found: list[dict[str, Any]], as_json: bool, key: str, none: str) -> None:
    from clues_engine.report import images

    if as_json:
        say_json({key: found})
    elif found:
        say_table(("JOB", "USER", "KIND", "MB", "CPU TIME", "WRITTEN", "ON"), images.listing_rows(found))
    else:
        say([none])


@checkpoint.command(name="list")
@options.source
@options.limit
@options.as_json
def list_images(source: Source, as_json: bool) -> int:
    """List the images in the store. On a node and without -i, your own."""
    from ansible_collections.clues.energy.plugins.module_utils.agent.config import PROGRAM
    from ansible_collections.clues.energy.plugins.module_utils.agent.main import main

    if not source.inventories and PROGRAM.exists():
        return main(["list", *(["--json"] if as_json else [])])
    _say_images(_through_nodes(source, Listing()), as_json, "images", "the store holds no image")
    return 0


@checkpoint.command()
@options.source
@options.limit
@options.check
@options.as_json
def prune(source: Source, check: bool, as_json: bool) -> None:
    """Remove the images of jobs that have left the queue. Each release does so too."""
    removed = _through_nodes(source, Listing(prune=True, check=check))
    say([] if as_json or not removed else ["would remove:" if check else "removed:"])
    _say_images(removed, as_json, "removed", "nothing to remove")


@checkpoint.command()
@options.source
@options.limit
@options.as_json
@click.option("--size", default="1G", show_default=True, metavar="SIZE", help="What each writer writes.")
@click.option("--writers", type=click.IntRange(1), default=32, show_default=True, help="The most to try at once.")
def calibrate(source: Source, as_json: bool, size: str, writers: int) -> None:
    """Measure how fast the store takes images from 1, 2, 4, ... awake nodes, and print the inventory's lines."""
    from clues_engine.report import images
    from clues_engine.site.amounts import megabytes

    if (size_mb := options.parsed("--size", size, megabytes)) < 1:
        raise InputError(f"--size cannot be {size!r}: less than 1M would measure only the login")
    found = _through_nodes(source, Calibration(size_mb=size_mb, most_writers=writers))
    warn(f"{name} took no part: {why}" for name, why in found["unreachable"].items())
    if as_json:
        say_json(found)
        return
    rows = [
        (
            str(each["writers"]),
            f"{each['total_mb']:,.0f}",
            f"{each['mb_s']:,.1f}",
            format_duration(each["total_mb"] / each["mb_s"]),
        )
        for each in found["measurements"]
    ]
    say_table(("WRITERS", "MB", "MB/S", "TOOK"), rows)
    say(["", *images.inventory_lines(found)])


COMMANDS = (checkpoint,)
