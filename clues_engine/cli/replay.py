"""replay and tune."""

import os
from pathlib import Path
from typing import Any

import click

from clues_engine.cli import mixed, options
from clues_engine.cli.output import say, say_json, say_table
from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import MAX_NODES
from clues_engine.model.site import Site
from clues_engine.model.units import parse_duration
from clues_engine.site import cache
from clues_engine.site.source import Source

_COUNT = click.IntRange(1, MAX_NODES)


def _duration_option(name: str, help: str) -> options.Decorator:
    def parse(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
        return None if text is None else options.parsed(name, text, parse_duration)

    return click.option(name, f"{name[2:].replace('-', '_')}_s", metavar="TIME", callback=parse, help=help)


_trace = click.argument("path", metavar="TRACE", type=click.Path(path_type=Path))
cluster_options = options.together(
    click.option("--nodes", metavar="N", type=_COUNT, help="The cluster's nodes. Default: as the trace's header says."),
    click.option("--cores-per-node", metavar="N", type=_COUNT, help="Default: as the trace says, or 1."),
    click.option("--power-model", metavar="taurus|FILE", help="A node's watts and boot time. Default: taurus."),
    click.option("--share-nodes", is_flag=True, help="Give jobs cores, not whole nodes."),
    click.option(
        "--mode",
        type=click.Choice(["native", "drain"]),
        default="native",
        help="Whether the scheduler hands out sleeping nodes too (native, the default), or sees only open ones.",
    ),
    _duration_option("--pass-interval", "The time between passes in drain mode. Default: 1m."),
    click.option(
        "--max-cycles-per-day", metavar="N", type=_COUNT, help="Keep a node awake after N boots within 24 hours."
    ),
)
policy_options = options.together(
    click.option("--policy", type=click.Choice(["always-on", "timeout", "forecast"]), help="Default: timeout."),
    _duration_option("--idle-time", "The timeout policy's idle time. Default: 30m."),
    click.option(
        "--spare-nodes", metavar="N", type=click.IntRange(0, MAX_NODES), help="Idle nodes that it keeps awake."
    ),
    _duration_option("--delay-budget", "The mean boot delay that the forecast policy aims at."),
)


def named_site(source: Source) -> Site | None:
    """Only an inventory that is named counts: a trace is often another cluster's."""
    return cache.load(source).site if source.inventories else None


@click.command()
@_trace
@cluster_options
@policy_options
@mixed.OPTIONS
@click.option(
    "--export",
    "folder",
    metavar="DIR",
    type=options.FOLDER,
    help="Write jobs.csv and power.csv there.",
)
@options.source
@options.as_json
def replay(
    source: Source,
    as_json: bool,
    path: Path,
    folder: Path | None,
    policy: str | None,
    idle_time_s: float | None,
    spare_nodes: int | None,
    delay_budget_s: float | None,
    **cluster: Any,
) -> None:
    """Run a recorded workload on a simulated cluster, and say what a policy saves and costs.

    TRACE is in Standard Workload Format, or the output of `sacct -P`; plain or gzipped.
    """
    from clues_engine.replay import progress, request, telling
    from clues_engine.replay.export import export

    choice = request.choose(policy, idle_time_s, spare_nodes, delay_budget_s)
    site = named_site(source)
    if rules := mixed.rules_from(cluster, site):
        from clues_engine.replay.mixed.trial import Trial

        trace, pools = request.read_with_pools(path, request.Request(**cluster), site, choice, is_mixed=True)
        trial = Trial(trace, pools, rules, record=folder is not None)
        _make(folder)
        mixed.replay(trial, folder, as_json)
        return
    scenario = request.prepare(path, request.Request(**cluster), site, choice)
    _make(folder)
    with progress.showing("replaying") as show:
        runs = scenario.run(record=folder is not None, progress=show)
        if folder:
            export(folder, runs, [pool.node_names() for pool in scenario.pools])
    if as_json:
        say_json(telling.replay_json(scenario, runs))
    else:
        say(telling.replay_lines(scenario, runs))


def _make(folder: Path | None) -> None:
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"the folder {folder} cannot be made: {error.strerror}; give --export another") from None


@click.command()
@_trace
@cluster_options
@_duration_option("--delay-budget", "The mean boot delay to allow. Default: that of a 30-minute timeout.")
@click.option("--workers", metavar="N", type=_COUNT, help="Replays at once. Default: one for each CPU, up to 8.")
@options.source
@options.as_json
def tune(
    source: Source, as_json: bool, path: Path, delay_budget_s: float | None, workers: int | None, **cluster: Any
) -> None:
    """Replay a workload under many timeouts, spares and budgets, and recommend settings."""
    from clues_engine.replay import chart, progress, request, telling
    from clues_engine.replay.tune import tune as sweep

    scenario = request.prepare(path, request.Request(**cluster), named_site(source))
    with progress.showing("tuning") as show:
        tuning = sweep(scenario, delay_budget_s, workers or min(os.cpu_count() or 1, 8), show)
    if as_json:
        say_json(telling.tuning_json(scenario, tuning))
        return
    say([*telling.tuning_heading(scenario, tuning), "", *chart.draw(tuning), ""])
    say_table(telling.TABLE_HEADERS, telling.tuning_rows(tuning))
    say(["", *telling.recommendation(scenario, tuning)])


COMMANDS = (replay, tune)
