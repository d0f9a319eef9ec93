"""The settings of the energy-aware scheduler."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from clues_engine.model.energy import Frequencies, Profile
from clues_engine.model.text import did_you_mean
from clues_engine.placement.energy.gears import fit_cpu_bound
from clues_engine.site import values
from clues_engine.site.amounts import NUMBER, share
from clues_engine.site.setting import Scope, Setting

_SITE, _HOST = Scope.SITE, Scope.HOST
_LEAST_MHZ, _MOST_MHZ = 100, 20_000


def megahertz(value: object) -> int:
    found = re.fullmatch(rf"{NUMBER}\s*(?:([mg])hz)?", str(value).strip().lower())
    mhz = round(float(found[1]) * (1000 if found[2] == "g" else 1)) if found else 0
    if not _LEAST_MHZ <= mhz <= _MOST_MHZ:
        raise ValueError(f"{value} is no frequency; write MHz, such as 2300, or 2.3GHz")
    return mhz


def _frequencies(value: object) -> Frequencies:
    pairs = [(megahertz(mhz), values.watts(watts)) for mhz, watts in values.pairs(value, "{2300: 171, 1900: 151}")]
    if len(dict(pairs)) < len(pairs):
        raise ValueError("it has one frequency twice")
    return tuple(sorted(pairs, reverse=True))


def _up_to_all(value: object) -> float:
    if (found := share(value)) > 1:
        raise ValueError("write a share from 0 to 1")
    return found


def power_cap(value: object) -> float:
    found = re.fullmatch(rf"{NUMBER}\s*(?:([kM]?)[Ww])?", str(value).strip().replace("KW", "kW"))
    if not found or not float(found[1]):
        raise ValueError("write watts, such as 9000 or 9kW")
    return float(found[1]) * {"k": 1e3, "M": 1e6}.get(found[2], 1)


def _runs(value: object) -> float:
    example = "{2300: 31.7s, 1500: 48.1s}"
    times = (
        (mhz, each)
        for mhz, some in values.pairs(value, example)
        for each in (some if isinstance(some, list) else [some])
    )
    runs = [(megahertz(mhz), values.positive_duration(each)) for mhz, each in times]
    if len({mhz for mhz, _ in runs}) < 2:
        raise ValueError(f"give run times at two frequencies or more, such as {example}")
    return fit_cpu_bound(runs)


# Each key of a profile, with its field and parser.
_PROFILE: dict[str, tuple[str, Callable[[object], Any]]] = {
    **{key: (key, values.text) for key in ("name", "account", "comment")},
    "cpu_bound": ("cpu_bound", _up_to_all),
    "runs": ("cpu_bound", _runs),
    "intensity": ("intensity", _up_to_all),
    "length": ("length_s", values.positive_duration),
    "deadline": ("deadline_s", values.positive_duration),
}


def _profiles(value: object) -> tuple[Profile, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(each, Mapping) for each in value):
        raise ValueError("write a list of mappings, such as [{name: vasp*, cpu_bound: 0.1}]")
    return tuple(_profile(number, each) for number, each in enumerate(value, 1))


def _profile(number: int, given: Mapping[Any, Any]) -> Profile:
    fields = {}
    for key, value in given.items():
        if key not in _PROFILE:
            raise ValueError(f"profile {number} has the unknown key {key}{did_you_mean(str(key), _PROFILE, 0)}")
        field, parse = _PROFILE[key]
        if field in fields:
            raise ValueError(f"profile {number} has both cpu_bound and runs; keep one")
        try:
            fields[field] = parse(value)
        except ValueError as error:
            raise ValueError(f"in profile {number}, {key}: {error}") from None
    if not fields.keys() & {"name", "account", "comment"}:
        raise ValueError(f"profile {number} needs a name, account or comment; '*' matches every job")
    return Profile(**fields)


ENERGY = {
    "clues_frequencies": Setting(
        _HOST,
        _frequencies,
        "(full speed alone)",
        "The whole node's watts under load at each CPU frequency, such as `{2300: 171, 1900: 151}`. "
        "The highest is full speed, and stands for `clues_busy_watts`.",
    ),
    "clues_job_profiles": Setting(
        _SITE, _profiles, "(none)", "What is [known of jobs](energy.md#jobs). The first profile that matches counts."
    ),
    "clues_slowdown_limit": Setting(_SITE, share, "5%", "How much [longer](energy.md#the-limits) jobs may take."),
    "clues_power_cap": Setting(_SITE, power_cap, "(none)", "The most that all nodes may draw together, such as `9kW`."),
    "clues_max_overtake": Setting(
        _SITE, values.duration, "48h", "A job is passed only by jobs that were submitted within so long of it."
    ),
    "clues_apply_advice": Setting(_SITE, values.boolean, "false", "Whether passes carry out [advice](advice.md)."),
    "clues_advice_interval": Setting(_SITE, values.positive_duration, "1m", "The least time between two that do."),
    "clues_advice_priority_span": Setting(
        _SITE, values.count, "1000", "The most by which advice changes a job's priority. With 0, the order stays."
    ),
    "clues_advice_despite_limits": Setting(
        _SITE, values.boolean, "false", "Whether advice may [slow jobs](advice.md#time-timelimit) under QOS limits."
    ),
    "clues_sysfs_root": Setting(
        _HOST, values.absolute_path, "/sys", "Where the node's [frequency](advice.md#cpu-frequency) is read and set."
    ),
}
