"""A host's sleep policy and power figures, from whichever of their settings it has."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from clues_engine.model.site import Host
from clues_engine.model.watts import TAURUS, PowerModel
from clues_engine.site.variables import BadVariable, Variables

POLICY_VALUES = frozenset({"clues_policy", "clues_idle_time", "clues_delay_budget"})

_USUAL_BUDGET_S = 30
_STATES = ("busy", "idle", "boot", "stop", "off")


def policy_settings(variables: Variables, settings: Mapping[str, Any]) -> dict[str, Any]:
    """A named policy wins, so that one group can differ from values that all hosts inherit."""
    policy, budget_s = variables.explicit("clues_policy"), settings["clues_delay_budget"]
    if policy is None and budget_s and variables.explicit("clues_idle_time") is not None:
        raise BadVariable(
            variables.host, "clues_idle_time and clues_delay_budget are both set; choose with clues_policy"
        )
    if policy == "forecast" or (policy is None and budget_s):
        return {"clues_policy": "forecast", "clues_delay_budget": budget_s or _USUAL_BUDGET_S, "clues_idle_time": None}
    return {"clues_delay_budget": None}


def with_usual_forecast(host: Host) -> Host:
    return replace(host, pool_settings=replace(host.pool_settings, policy="forecast", delay_budget_s=_USUAL_BUDGET_S))


def busy_watts(host: str, settings: Mapping[str, Any]) -> float | None:
    given: float | None = settings["clues_busy_watts"]
    if not (frequencies := settings["clues_frequencies"]):
        return given
    mhz, at_full_speed = frequencies[0]
    if given not in (None, at_full_speed):
        problem = f"clues_busy_watts is {given:g}, but clues_frequencies has {at_full_speed:g} at {mhz} MHz"
        raise BadVariable(host, f"{problem}; leave out the first")
    if (idle := settings["clues_idle_watts"]) and (least := min(watts for _, watts in frequencies)) < idle:
        raise BadVariable(
            host, f"clues_frequencies has {least:g} W, below clues_idle_watts; give the whole node's draw"
        )
    return float(at_full_speed)


def power_model(host: str, settings: Mapping[str, Any]) -> PowerModel:
    given = {state: value for state in _STATES if (value := settings[f"clues_{state}_watts"]) is not None}
    given |= {"busy": busy} if (busy := busy_watts(host, settings)) else {}
    scale = next((given[state] / getattr(TAURUS, f"{state}_watts") for state in ("idle", "busy") if state in given), 1)
    watts = {state: given.get(state, scale * getattr(TAURUS, f"{state}_watts")) for state in _STATES}
    for low, high in (("idle", "busy"), ("off", "idle"), ("off", "boot"), ("off", "stop")):
        if watts[low] > watts[high]:
            figures = f"clues_{low}_watts ({watts[low]:g}) is above clues_{high}_watts ({watts[high]:g})"
            raise BadVariable(host, f"{figures}; set both as measured")
    times = {"boot_time_s": settings["clues_boot_time"], "stop_time_s": settings["clues_stop_time"]}
    return PowerModel(**{f"{state}_watts": value for state, value in watts.items()}, **times)
