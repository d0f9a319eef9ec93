"""A plan, and what came of it, as JSON and as lines of text. The JSON keys are public."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from clues_engine.model.nodeset import fold
from clues_engine.model.plan import Plan, Result
from clues_engine.power.vetoes import ORDERED_AWAKE


def plan_json(plan: Plan | None) -> dict[str, Any]:
    if plan is None:
        return {"wake": [], "sleep": [], "open": [], "close": [], "nodes": {}, "warnings": []}
    return {
        "wake": sorted(plan.wake),
        "sleep": sorted(plan.sleep),
        "open": sorted(plan.open),
        "close": sorted(plan.close),
        "nodes": {
            name: {
                "reason": fate.reason.value,
                "explanation": str(fate),
                "phase": plan.records[name].phase.value if name in plan.records else None,
                "pool": plan.pools.get(name),
            }
            for name, fate in plan.fates.items()
        },
        "warnings": list(plan.warnings),
    }


def result_json(result: Result) -> dict[str, Any]:
    done = {"woken": result.woken, "slept": result.slept, "opened": result.opened, "closed": result.closed}
    return {key: sorted(names) for key, names in done.items()} | {"errors": list(result.errors)}


def left_lines(plan: Plan, ordered: Iterable[str]) -> list[str]:
    """Why an order would do nothing to some of its nodes."""
    fates = {name: plan.fates[name] for name in sorted(set(ordered) - {*plan.wake, *plan.sleep, *plan.open})}
    awake = {name for name, fate in fates.items() if fate == ORDERED_AWAKE}
    return grouped("leave", ((name, "it is awake" if name in awake else str(fate)) for name, fate in fates.items()))


def grouped(verb: str, texts: Iterable[tuple[str, str]], most: int = 12) -> list[str]:
    """One line for each text, with its nodes folded. The tail of a long list shares one line."""
    nodes = defaultdict(list)
    for name, text in texts:
        nodes[text].append(name)
    groups = list(nodes.items())
    lines = [f"{verb} {fold(names)}: {text}" for text, names in groups[:most]]
    if rest := [name for _, names in groups[most:] for name in names]:
        lines.append(f"{verb} {fold(rest)}")
    return lines


def plan_lines(plan: Plan, done: Mapping[str, str] | None = None, prefix: str = "would") -> list[str]:
    """What the plan would do, apart from the nodes in ``done``."""
    return [
        line
        for verb, names in (("wake", plan.wake), ("sleep", plan.sleep), ("open", plan.open), ("close", plan.close))
        for line in grouped(
            f"{prefix} {verb}", ((name, str(plan.fates[name])) for name in names if name not in (done or ()))
        )
    ]


def release_lines(plan: Plan) -> list[str]:
    wishes = (
        ("release", plan.actions.release, "save and requeue its jobs"),
        ("empty", plan.actions.empty, "move its jobs to busier nodes"),
    )
    return [f"would {verb} {fold(names)}: {what}" for verb, names, what in wishes if names]


def kept_lines(plan: Plan) -> list[str]:
    acted_on = {*plan.wake, *plan.sleep, *plan.open, *plan.close}
    kept = ((name, fate.reason.sentence) for name, fate in plan.fates.items() if name not in acted_on)
    return grouped("leave", kept, most=len(plan.fates))


def dry_run_lines(plan: Plan) -> list[str]:
    return plan_lines(
        plan,
        plan.actions.wake | plan.actions.power_up | plan.actions.sleep | plan.actions.open | plan.actions.wind_down,
        "dry run: would",
    )


def result_lines(result: Result) -> list[str]:
    done = (("woke", result.woken), ("slept", result.slept), ("closed", result.closed))
    lines = [line for verb, causes in done for line in grouped(verb, causes.items())]
    return lines + ([f"opened {fold(result.opened)}"] if result.opened else [])
