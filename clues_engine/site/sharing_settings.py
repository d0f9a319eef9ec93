"""The settings for load sharing, and what they come to."""

import re
from collections.abc import Mapping
from functools import lru_cache
from math import isfinite
from typing import Any

from clues_engine.model.sharing import Share, Strategy
from clues_engine.placement.parser import parse
from clues_engine.placement.requirement import RequirementError
from clues_engine.placement.resources import ALIASES, LOAD_INDICES, STATIC
from clues_engine.site import values
from clues_engine.site.amounts import megabytes
from clues_engine.site.setting import Scope, Setting

_SITE, _HOST = Scope.SITE, Scope.HOST


def _positive(value: object) -> float:
    try:
        if not isinstance(value, bool) and isfinite(number := float(str(value))) and number > 0:
            return number
    except ValueError:
        pass
    raise ValueError("write a number above 0")


def exponent(value: object) -> float:
    if not 1 < (number := _positive(value)) <= 3:
        raise ValueError("write a number above 1, and at most 3")
    return number


def _licences(value: object) -> tuple[tuple[str, float], ...]:
    pairs = values.pairs(value, "{matlab: 4}")
    for name, _ in pairs:
        if not re.fullmatch(r"[A-Za-z_][\w.-]*", name, re.ASCII) or name in (*LOAD_INDICES, *STATIC, *ALIASES):
            raise ValueError(f"{name!r} cannot be the name of a licence")
    return tuple((name, float(values.count(seats))) for name, seats in pairs)


def _limits(value: object) -> tuple[tuple[str, float], ...]:
    pairs = [(ALIASES.get(name, name), each) for name, each in values.pairs(value, "{r1m: 3.5, mem: 500M}")]
    if odd := [name for name, _ in pairs if name not in LOAD_INDICES]:
        raise ValueError(f"{odd[0]} is no load index; those are {', '.join(LOAD_INDICES)}")
    return tuple((name, megabytes(each)) for name, each in pairs)


def _remote_commands(value: object) -> tuple[tuple[str, str], ...]:
    commands = value if isinstance(value, Mapping) else dict.fromkeys(values.names(value))
    found = tuple((str(name), values.text(each) if each else "") for name, each in commands.items())
    for name, requirement in found:
        if not re.fullmatch(r"\w[\w.+-]*", name, re.ASCII):
            raise ValueError(f"{name!r} is not the name of a command")
        try:
            parse(requirement)
        except RequirementError as error:
            raise ValueError(f"for {name}, {error}") from None
    return found


SHARING = {
    "clues_server": Setting(
        _HOST, values.boolean, "true", "Whether the host takes [runs](sharing.md). A client only makes them."
    ),
    "clues_cluster": Setting(_HOST, values.text, "(one for all)", "The group of nearby hosts that it belongs to."),
    "clues_cpu_factor": Setting(_HOST, _positive, "1", "The speed of one of its CPUs, against the other hosts'."),
    "clues_has_owner": Setting(
        _HOST,
        values.boolean,
        "(true for a workstation)",
        "It is someone's desktop, and takes no run while they use it, by `clues_owner_idle_time` and "
        "`clues_owner_load`.",
    ),
    "clues_load_limits": Setting(
        _HOST, _limits, "(none)", "Loads beyond which it is busy and takes no run, such as `{r1m: 3.5, mem: 500M}`."
    ),
    "clues_licences": Setting(
        _SITE, _licences, "(none)", "Counters that runs reserve by `rusage`, such as `{matlab: 4}`."
    ),
    "clues_remote_commands": Setting(
        _SITE,
        _remote_commands,
        "(none)",
        "Commands that `clues shell` places for every user: a list, or a mapping to requirement strings.",
    ),
    "clues_load_max_age": Setting(_SITE, values.duration, "30s", "How long a reading of a host's load is fresh."),
    "clues_probe_timeout": Setting(_SITE, values.positive_duration, "10s", "How long a host may take to answer."),
    "clues_silence_timeout": Setting(
        _SITE,
        values.positive_duration,
        "1m",
        "A run whose two ends have not heard from each other for so long is ended.",
    ),
    "clues_search": Setting(
        _SITE,
        lambda value: Strategy(values.one_of(*Strategy)(value)),
        "levy",
        "How hosts are [searched](discovery.md) where they are too many to probe: `levy`, `sequential` or `random`.",
    ),
    "clues_search_exponent": Setting(_SITE, exponent, "3", "With `levy`: above 1, and at most 3. Lower jumps further."),
    "clues_search_time": Setting(_SITE, values.positive_duration, "3s", "How long a run's own search may take."),
}

_shared = lru_cache(maxsize=1024)(Share)


def share_of(settings: Mapping[str, Any], port: object, python: object, *, is_local: bool, is_lent: bool) -> Share:
    has_owner = is_lent or settings["clues_has_owner"]
    is_path = isinstance(python, str) and re.fullmatch(r"[\w./+-]+", python) and not python.startswith("auto")
    return _shared(
        port=int(str(port)) if str(port).isdecimal() else None,
        is_local=is_local,
        python=str(python) if is_path else "python3",
        is_server=settings["clues_server"],
        cluster=settings["clues_cluster"] or "",
        cpu_factor=settings["clues_cpu_factor"],
        owner=(settings["clues_owner_idle_time"], settings["clues_owner_load"]) if has_owner else None,
        limits=settings["clues_load_limits"] or (),
    )
