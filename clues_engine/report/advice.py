"""Advice, as text and JSON."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from clues_engine.model.nodeset import fold
from clues_engine.model.units import JOULES_PER_KWH, format_duration
from clues_engine.power.advice.counsel import Counsel, Line

HEADERS = ("ORDER", "JOB", "CLASS", "MHZ", "STARTS IN", "RUNS", "SLOWER", "CHANGES")


def _saving(found: Counsel) -> float:
    advice = found.advice
    return 1 - advice.schedule.joules / advice.reference.joules if advice.reference.joules else 0


def _nodes(found: Counsel) -> dict[str, str]:
    return {name: fold(node.name for node in nodes) for name, nodes in found.fleet.members.items()}


def as_json(found: Counsel) -> dict[str, Any]:
    advice = found.advice
    return {
        "classes": _nodes(found),
        "jobs": [_job(order, line) for order, line in enumerate(found.lines, 1)],
        "kwh": round(advice.schedule.joules / JOULES_PER_KWH, 4),
        "reference_kwh": round(advice.reference.joules / JOULES_PER_KWH, 4),
        "saving": round(_saving(found), 4),
        "slowdown": round(advice.slowdown, 4),
        "late": _late(found),
        "unplaceable": found.unplaceable,
    }


def _job(order: int, line: Line) -> dict[str, Any]:
    placement = line.placement
    return {
        "order": order,
        "id": line.job,
        "seats": [{"class": seat.kind, "cpus": seat.cpus, "mhz": seat.mhz} for seat in placement.seats],
        "start_s": round(placement.start),
        "end_s": round(placement.end),
        "slowdown": round(placement.stretch - 1, 4),
        "fields": line.dials,
        "left": line.left or None,
    }


def _late(found: Counsel) -> list[str]:
    return [line.job for line in found.lines if line.placement.end > line.placement.task.deadline]


def rows(found: Counsel, most: int | None) -> Iterator[tuple[str, ...]]:
    for order, line in enumerate(found.lines[:most], 1):
        each = line.placement
        yield (
            str(order),
            line.job,
            "+".join(seat.kind for seat in each.seats),
            "+".join(str(seat.mhz or "full") for seat in each.seats),
            format_duration(each.start),
            format_duration(each.end - each.start),
            f"{each.stretch - 1:.1%}",
            " ".join(f"{dial}={value}" for dial, value in line.dials.items()),
        )


def summary(found: Counsel) -> Iterator[str]:
    advice = found.advice
    yield from (f"{name} is {nodes}" for name, nodes in _nodes(found).items())
    ours, theirs = (each.joules / JOULES_PER_KWH for each in (advice.schedule, advice.reference))
    yield (
        f"expected: {ours:,.2f} kWh against {theirs:,.2f} in Slurm's order on the fastest nodes at full speed; "
        f"saving {_saving(found):.1%}, slowdown {advice.slowdown:+.1%}"
    )


def warnings(found: Counsel) -> Iterator[str]:
    for why, count in Counter(line.left for line in found.lines if line.left).items():
        first = next(line.job for line in found.lines if line.left == why)
        yield f"{_some(first, count)}: left to Slurm, so the saving may be less: {why}"
    if late := _late(found):
        yield f"{_some(late[0], len(late))}: expected to end after the deadline"
    if lost := found.unplaceable:
        yield f"{_some(lost[0], len(lost))}: no advice, as no class holds it within clues_power_cap"


def _some(first: str, count: int) -> str:
    return f"job {first}" + (f" and {count - 1:,} more" if count > 1 else "")
