"""The settings for hooks and for users' requests."""

import re
from collections.abc import Mapping

from clues_engine.model.hook import Hook
from clues_engine.site import values
from clues_engine.site.amounts import megabytes
from clues_engine.site.setting import Scope, Setting

# A pass must end within its lease.
LONGEST_HOOK_S = 600

_WHEN = {
    Hook.PRE_POWERON: "Before a node is woken. A command, or a task file; see [hooks](hooks.md).",
    Hook.POST_POWERON: "After the call that wakes it.",
    Hook.PRE_POWEROFF: "Before a closed, empty node is stopped. If it fails, the node stays awake.",
    Hook.POST_POWEROFF: "After the call that stops it, or when its sleep is called off.",
    Hook.POWEREDON: "A node that was woken is back.",
    Hook.POWEREDOFF: "A node that was stopped is off.",
    Hook.UNEXPECTED_POWERON: "A node is up although CLUES did not wake it.",
    Hook.UNEXPECTED_POWEROFF: "A node in service no longer answers its manager.",
    Hook.ONERR: "A node did not stop.",
    Hook.OFFERR: "A node did not boot.",
    Hook.UNKNOWN: "A node is in a state that CLUES does not know, or is no longer listed.",
    Hook.IDLE: "A busy node has become idle.",
    Hook.USED: "An idle node has become busy.",
    Hook.REQUEST: "A pass has found a new [request](requests.md).",
}


def is_task_file(words: list[str]) -> bool:
    return len(words) == 1 and words[0].endswith((".yml", ".yaml"))


def _hook(value: object) -> list[str]:
    words = values.command(value)
    return [values.absolute_path(words[0])] if is_task_file(words) else words


def _hook_timeout(value: object) -> float:
    if (seconds := values.positive_duration(value)) > LONGEST_HOOK_S:
        raise ValueError("write at most 10m; a pass waits for its hooks")
    return seconds


def _resources(value: object) -> tuple[tuple[str, float | str], ...]:
    amounts = value if isinstance(value, Mapping) else dict.fromkeys(values.names(value), True)
    if odd := [name for name in amounts if not re.fullmatch(r"[A-Za-z_][\w.-]*", str(name), re.ASCII)]:
        raise ValueError(f"{odd[0]!r} is not a name; write a list of names, or a mapping such as {{scratch: 500G}}")
    return tuple((str(name), _amount(amount)) for name, amount in amounts.items())


def _amount(value: object) -> float | str:
    if isinstance(value, bool):
        return float(value)
    try:
        return megabytes(value)
    except ValueError:
        return values.text(value)


HOOKS = {
    **{hook.variable: Setting(Scope.SECRET, _hook, "(none)", when) for hook, when in _WHEN.items()},
    "clues_hook_timeout": Setting(Scope.SITE, _hook_timeout, "3m", "How long a hook may take; at most `10m`."),
    "clues_hook_directory": Setting(
        Scope.SITE, values.absolute_path, "(the pass's own)", "The working directory of hooks that are commands."
    ),
}

REQUESTS = {
    "clues_public_dir": Setting(
        Scope.SITE,
        values.absolute_path,
        "(private, beside the store)",
        "A folder that users can reach, for their [requests](requests.md) and [runs](sharing.md). A pass creates it.",
    ),
    "clues_request_max_nodes": Setting(
        Scope.SITE, values.count, "4", "The nodes that one user's requests may keep awake at once; likewise their runs."
    ),
    "clues_request_max_time": Setting(
        Scope.SITE, values.positive_duration, "1h", "How long a user's request may last."
    ),
    "clues_resources": Setting(
        Scope.HOST,
        _resources,
        "(none)",
        "What [requirement strings](requirements.md) may ask of the host, besides what its manager tells: "
        "a list of names, or a mapping such as `{scratch: 500G, model: epyc}`.",
    ),
}
