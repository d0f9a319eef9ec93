"""A workstation's calendar and terms, from its settings."""

import os
from collections.abc import Mapping
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from clues_engine.checkpoint.calendar import public_holidays
from clues_engine.model.hours import DAY_MINUTES, WEEK_MINUTES
from clues_engine.model.lending import Lending
from clues_engine.model.site import Power, SlurmMode
from clues_engine.model.units import format_duration
from clues_engine.site import values
from clues_engine.site.variables import BadVariable, Variables

_CALENDAR = ("clues_lend", "clues_lend_holidays", "clues_lend_also")
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def lending_of(variables: Variables, settings: Mapping[str, Any]) -> Lending | None:
    """None for a host that is no workstation. `clues_lend: never` makes one that is not lent."""
    if all(settings[name] is None for name in _CALENDAR):
        if settings["clues_lend_except"]:
            raise BadVariable(variables.host, "clues_lend_except is set without clues_lend; say when the host is lent")
        return None
    lending = Lending(
        timezone=settings["clues_timezone"] or _own_zone(variables.host),
        weekly=settings["clues_lend"] or (),
        holidays=settings["clues_lend_holidays"],
        also=tuple(each.stretch for each in settings["clues_lend_also"] or ()),
        never=tuple(each.stretch for each in settings["clues_lend_except"] or ()),
        release_delay_s=settings["clues_release_delay"],
        close_ahead_s=settings["clues_close_ahead"],
        sleeps_after=settings["clues_after_release"] == "asleep",
        owner_idle_s=settings["clues_owner_idle_time"],
        owner_load=settings["clues_owner_load"],
    )
    if problem := _clash(settings) or _flaw(lending) or _unsafe(variables, settings):
        raise BadVariable(variables.host, problem)
    return lending


def _own_zone(host: str) -> str:
    """By name, since a deadline may lie beyond a change of the clocks."""
    name = os.environ.get("TZ", "").lstrip(":") or str(Path("/etc/localtime").resolve())
    try:
        return values.timezone(name.rpartition("zoneinfo/")[2])
    except ValueError:
        raise BadVariable(host, "this machine's time zone has no name that we know; set clues_timezone") from None


def _clash(settings: Mapping[str, Any]) -> str | None:
    for also, never in product(settings["clues_lend_also"] or (), settings["clues_lend_except"] or ()):
        if also.stretch.start < never.stretch.end and never.stretch.start < also.stretch.end:
            return f"{also.text!r} in clues_lend_also overlaps {never.text!r} in clues_lend_except; choose one"
    return None


@lru_cache(maxsize=256)
def _flaw(lending: Lending) -> str | None:
    try:
        if lending.holidays:
            public_holidays(lending.holidays, ())
    except NotImplementedError:
        return (
            f"clues_lend_holidays is {lending.holidays}, a place that is not known; write ISO codes, like ES or ES-VC"
        )
    lent = {(each.start_minute + step) % WEEK_MINUTES for each in lending.weekly for step in range(each.minutes)}
    for first in sorted(minute for minute in lent if (minute - 1) % WEEK_MINUTES not in lent):
        minutes = next(step for step in range(WEEK_MINUTES + 1) if (first + step) % WEEK_MINUTES not in lent)
        if 60 * minutes <= lending.close_ahead_s:
            start, ahead = (
                f"{_DAYS[first // DAY_MINUTES]} {first // 60 % 24:02}:{first % 60:02}",
                format_duration(lending.close_ahead_s),
            )
            return f"the window of clues_lend from {start} would close before it opens; clues_close_ahead is {ahead}"
    return None


def _unsafe(variables: Variables, settings: Mapping[str, Any]) -> str | None:
    if settings["clues_slurm_mode"] is SlurmMode.NATIVE:
        return "a workstation is closed by draining it; set clues_slurm_mode: drain for it"
    if settings["clues_hard_off"]:
        return "clues_hard_off could cut the power under a workstation's owner; set it to false for this host"
    if settings["clues_power"] == Power.COMMAND and "clues_power_status_command" not in variables.given:
        return "a power command with no status could switch off a workstation in use; set clues_power_status_command"
    return None
