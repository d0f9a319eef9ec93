"""replay and tune."""

from pathlib import Path
from typing import Any

import click

from clues_engine.cli import options
from clues_engine.cli.output import say, say_json
from clues_engine.model.units import parse_duration


class _Duration(click.ParamType):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return parse_duration(str(value))
        except ValueError as error:
            self.fail(f"{value!r}: {error}", param, ctx)


@click.command()
@click.argument("path", metavar="TRACE", type=click.Path(path_type=Path))
@click.option("--nodes", type=click.IntRange(1, 100_000))
@click.option("--cores-per-node", type=click.IntRange(1, 100_000))
@click.option("--power-model", default="taurus")
@click.option("--share-nodes", is_flag=True)
@click.option("--max-cycles-per-day", type=click.IntRange(1))
@click.option("--policy", type=click.Choice(["always-on", "timeout", "forecast"]))
@click.option("--idle-time", type=_Duration())
@click.option("--spare-nodes", type=click.IntRange(0))
@click.option("--delay-budget", type=_Duration())
@click.option("--export", "folder", type=click.Path(file_okay=False, path_type=Path))
@options.as_json
def replay(path: Path, folder: Path | None, as_json: bool, **given: Any) -> None:
    """Run a recorded workload on a simulated cluster, and say what a policy saves and costs."""
    from msgspec.structs import asdict

    from clues_engine.replay import setup
    from clues_engine.replay.export import export
    from clues_engine.replay.outcome import figures
    from clues_engine.replay.power_file import read_power_model
    from clues_engine.replay.scenario import Pool, Scenario
    from clues_engine.replay.trace import read_trace

    trace = read_trace(path)
    cores = given["cores_per_node"] or trace.cores_per_node
    cluster = setup.Cluster(
        nodes=given["nodes"] or trace.nodes or (trace.cpus or cores) // cores,
        cores_per_node=cores,
        power=read_power_model(given["power_model"]),
        share_nodes=given["share_nodes"],
        max_cycles_per_day=given["max_cycles_per_day"],
    )
    choice = setup.timeout(1800 if given["idle_time"] is None else given["idle_time"], given["spare_nodes"] or 0)
    if given["policy"] == "always-on":
        choice = setup.ALWAYS_ON
    elif given["delay_budget"] is not None:
        choice = setup.forecast(given["delay_budget"])
    scenario = Scenario(trace, [Pool(name="all", cluster=cluster, choice=choice)])
    runs = scenario.run(record=folder is not None)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        export(folder, runs, [pool.node_names() for pool in scenario.pools])
    found = asdict(figures(runs))
    if as_json:
        say_json(found)
    else:
        say(f"{key}: {value}" for key, value in found.items())


COMMANDS = (replay,)
