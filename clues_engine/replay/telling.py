"""The results of a replay and of a tuning, as text and as JSON."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from clues_engine.model.text import count
from clues_engine.model.units import format_duration
from clues_engine.replay import tune
from clues_engine.replay.chart import amount
from clues_engine.replay.jobs import Skip
from clues_engine.replay.outcome import Figures, Run, figures
from clues_engine.replay.scenario import Pool, Replayed, Scenario
from clues_engine.replay.setup import Choice
from clues_engine.replay.trace import describe_skipped
from clues_engine.replay.tune import Point, Tuning

if TYPE_CHECKING:
    from clues_engine.replay.mixed.trial import Comparison

TABLE_HEADERS = ("policy", "boot delay, s", "wait, s", "waste, kWh", "energy, kWh", "boots")


def replay_json(scenario: Replayed, runs: Sequence[Run]) -> dict[str, Any]:
    pools = [
        {
            "name": pool.name,
            "nodes": pool.cluster.nodes,
            "cores_per_node": pool.cluster.cores_per_node,
            **asdict(pool.choice),
            **asdict(figures([run])),
        }
        for pool, run in zip(scenario.pools, runs, strict=True)
    ]
    return {**_scenario_json(scenario), **asdict(figures(runs)), "pools": pools}


def tuning_json(scenario: Scenario, tuning: Tuning) -> dict[str, Any]:
    return {
        **_scenario_json(scenario),
        "delay_budget_s": tuning.delay_budget_s,
        "points": [_point_json(point) for point in tuning.points],
        "recommended": _point_json(tuning.best),
        "inventory": _inventory(scenario, tuning),
    }


def _scenario_json(scenario: Replayed) -> dict[str, Any]:
    cluster = scenario.pools[0].cluster
    return {
        "jobs": scenario.jobs,
        "skipped": {why.value: scenario.skipped[why] for why in Skip},
        "nodes": sum(pool.cluster.nodes for pool in scenario.pools),
        "mode": "drain" if cluster.pass_interval_s else "native",
        "share_nodes": cluster.share_nodes,
    }


def _point_json(point: Point) -> dict[str, Any]:
    return {**asdict(point.choice), **asdict(point.figures)}


def _inventory(scenario: Scenario, tuning: Tuning) -> dict[str, str | int]:
    return tune.inventory(tuning.best.choice, max(pool.cluster.nodes for pool in scenario.pools))


def replay_lines(scenario: Replayed, runs: Sequence[Run]) -> list[str]:
    found = figures(runs)
    pools = [f"{_pool_words(pool)}: {_choice_words(pool.choice)}" for pool in scenario.pools]
    return [
        *_scenario_lines(scenario, found),
        *_labelled("cluster", pools),
        *_labelled("energy", [_energy_words(found)]),
        *_labelled("waste", [f"{amount(found.waste_kwh)} kWh spent idle, booting or stopping"]),
        *_labelled("boot delay", [_delay_words(found)]),
        *_labelled("wait", [f"{amount(found.mean_wait_s)} s on average, queueing included"]),
        *_labelled("boots", [f"{found.boots:,}, and at most {found.max_node_boots:,} of one node"]),
    ]


def comparison_lines(compared: "Comparison", runs: Sequence[Run]) -> list[str]:
    steps = f" ({', '.join(compared.steps) or 'no step'})" if compared.scheduler == "energy" else ""
    change = figures(runs).energy_kwh / compared.reference_energy_kwh - 1 if compared.reference_energy_kwh else 0
    kept = "within" if compared.slowdown <= compared.slowdown_limit else "BEYOND"
    lines = [
        f"{compared.scheduler}{steps}: {change:+.1%} energy, against first come, first served on the fastest nodes",
        f"{compared.slowdown:+.1%} turnaround, {kept} the limit of {100 * compared.slowdown_limit:g}%",
        f"{compared.slowed_jobs:,} jobs at a lower frequency, for at most {compared.max_stretch - 1:.1%} longer",
    ]
    lines += [f"{compared.late_jobs:,} jobs missed their deadline"] * bool(compared.late_jobs)
    lines += [f"{compared.over_cap_jobs:,} jobs cannot run under the power cap"] * bool(compared.over_cap_jobs)
    return _labelled("scheduler", lines)


def tuning_heading(scenario: Scenario, tuning: Tuning) -> list[str]:
    pools = [_pool_words(pool) for pool in scenario.pools]
    return [*_scenario_lines(scenario, tuning.usual.figures), *_labelled("cluster", pools)]


def tuning_rows(tuning: Tuning) -> list[list[str]]:
    """The timeouts that no other beats, the usual one, and every forecast."""
    timeouts = tune.unbeaten([point for point in tuning.points if point.choice.policy != "forecast"])
    return [
        [
            _choice_words(point.choice) + (" *" if point is tuning.best else ""),
            *map(amount, (found.mean_boot_delay_s, found.mean_wait_s, found.waste_kwh, found.energy_kwh)),
            f"{found.boots:,}",
        ]
        for point in tuning.points
        if point in timeouts or point is tuning.usual or point.choice.policy == "forecast"
        for found in (point.figures,)
    ]


def recommendation(scenario: Scenario, tuning: Tuning) -> list[str]:
    best, usual = tuning.best.figures, tuning.usual.figures
    return [
        f"For a mean boot delay of {amount(tuning.delay_budget_s)} s, the best tried is "
        f"{_choice_words(tuning.best.choice)}.",
        f"It wastes {amount(best.waste_kwh)} kWh at {amount(best.mean_boot_delay_s)} s; "
        f"a 30-minute timeout wastes {amount(usual.waste_kwh)} kWh at {amount(usual.mean_boot_delay_s)} s.",
        "Set in the inventory, for the group clues_nodes:",
        "",
        *(f"{name}: {value}" for name, value in _inventory(scenario, tuning).items()),
    ]


def _labelled(label: str, texts: Sequence[str]) -> list[str]:
    return [f"{'' if place else label:12}{text}" for place, text in enumerate(texts)]


def _scenario_lines(scenario: Replayed, found: Figures) -> list[str]:
    cluster, skipped = scenario.pools[0].cluster, scenario.skipped
    interval_s = cluster.pass_interval_s
    mode = f"drain mode, a pass every {format_duration(interval_s)}" if interval_s else "native mode"
    return [
        *_labelled("jobs", [f"{found.jobs:,} in {format_duration(found.duration_s)}"]),
        *_labelled("skipped", [f"{count(skipped.total(), 'row')}: {describe_skipped(skipped)}"] if skipped else []),
        *_labelled("model", [f"{mode}; jobs {'share nodes' if cluster.share_nodes else 'take whole nodes'}"]),
    ]


def _pool_words(pool: Pool) -> str:
    shape = f"{count(pool.cluster.nodes, 'node')} of {count(pool.cluster.cores_per_node, 'core')}"
    return f"{pool.name}, {shape}" if pool.hosts else shape


def _choice_words(choice: Choice) -> str:
    if choice.delay_budget_s is not None:
        return f"forecast, budget {choice.delay_budget_s:g}s"
    if choice.idle_time_s is None:
        return "always on"
    spares = f", {count(choice.spare_nodes, 'spare')}" if choice.spare_nodes else ""
    return f"timeout {format_duration(choice.idle_time_s)}{spares}"


def _energy_words(found: Figures) -> str:
    saved = found.always_on_energy_kwh - found.energy_kwh
    if abs(saved) <= 1e-4 * found.always_on_energy_kwh:
        return f"{amount(found.energy_kwh)} kWh, as much as always on"
    change = f"{abs(saved) / found.always_on_energy_kwh:.1%} {'less' if saved > 0 else 'more'}"
    return f"{amount(found.energy_kwh)} kWh, {change} than always on ({amount(found.always_on_energy_kwh)} kWh)"


def _delay_words(found: Figures) -> str:
    return (
        f"{amount(found.mean_boot_delay_s)} s on average, {amount(found.p95_boot_delay_s)} s at the 95th percentile; "
        f"{count(found.delayed_jobs, 'job')} delayed"
    )
