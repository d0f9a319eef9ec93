"""A pool's watts in each state: from its BMCs' readings where those are enough, and otherwise from its model."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from clues_engine.model.watts import PowerModel
from clues_engine.report.facts import Array, Series
from clues_engine.store.ledger import Meter

ENOUGH_READINGS = 10
# Readings of nodes that are nearly idle say little of a full one, so their loads must add up to this many full nodes.
_ENOUGH_LOAD = 5
# Each state, and the amount that holds its node-seconds.
STATES = {"busy": "busy_s", "idle": "idle_s", "booting": "booting_s", "stopping": "stopping_s", "asleep": "off_s"}

Watts = dict[str, float]  # by state; busy is at full load


def measured(meters: Mapping[str, Meter], pool: Sequence[Series]) -> Watts:
    """The states that a pool's readings cover."""
    enough = {state: meter for state, meter in meters.items() if meter.readings >= ENOUGH_READINGS}
    watts = {state: meter.watts / meter.readings for state, meter in enough.items()}
    if (busy := enough.get("busy")) and busy.load >= _ENOUGH_LOAD:
        weights = [each.amounts["busy_s"].sum() + 1 for each in pool]
        idle = watts.get("idle") or min(watts["busy"], fmean([each.power.idle_watts for each in pool], weights))
        # The line from idle to full load that gives the readings their own mean.
        watts["busy"] = idle + max(0, busy.watts - idle * busy.readings) / busy.load
    else:
        watts.pop("busy", None)
    return watts


def blend(model: PowerModel, known: Watts) -> Watts:
    """A modelled figure gives way where a measured one contradicts it: no node draws less busy than idle, or asleep."""
    idle = known.get("idle", min(max(model.idle_watts, known.get("asleep", 0)), known.get("busy", float("inf"))))
    asleep = known.get("asleep", min(model.off_watts, idle))
    return {
        "busy": known.get("busy", max(model.busy_watts, idle)),
        "idle": idle,
        "booting": max(model.boot_watts, asleep),
        "stopping": max(model.stop_watts, asleep),
        "asleep": asleep,
    }


def joules(amounts: Mapping[str, Array], watts: Watts) -> dict[str, Array]:
    """By state. A busy node draws between idle and full load, by the share of its CPUs in use."""
    used = {state: amounts[name] * watts[state] for state, name in STATES.items()}
    used["busy"] = amounts["busy_s"] * watts["idle"] + amounts["work_s"] * (watts["busy"] - watts["idle"])
    return used
