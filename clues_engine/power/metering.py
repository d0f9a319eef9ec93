"""Which BMCs to ask for their nodes' draw: now and then a few of each pool, in each steady state."""

from collections import defaultdict
from collections.abc import Mapping

from clues_engine.model.site import Power
from clues_engine.model.state import Phase
from clues_engine.power.vetoes import idle_for_s
from clues_engine.power.view import View

_INTERVAL_S = 1800
# A BMC's figure lags behind the machine.
_SETTLED_S = 60
_PER_STATE = 2
# As many as a module asks at once.
_MAX_NODES = 32


def to_meter(
    pools: Mapping[str, list[View]], metered_at: float | None, now: float
) -> dict[str, tuple[str, float | None]]:
    """Each node with its pool and its load, which is None if it sleeps."""
    if metered_at is not None and 0 <= now - metered_at < _INTERVAL_S:
        return {}
    groups: dict[tuple[str, Phase, bool], list[View]] = defaultdict(list)
    for name, pool in pools.items():
        for view in pool:
            if _has_meter(view) and _is_steady(view, now):
                groups[name, view.record.phase, view.node.busy].append(view)
    # Nodes, and pools where there are too many, take turns.
    turn = int(now // _INTERVAL_S)
    chosen = [
        (view.host.name, (name, view.load() if phase is Phase.AWAKE else None))
        for (name, phase, _), views in groups.items()
        for view in (views[(turn * _PER_STATE + step) % len(views)] for step in range(min(_PER_STATE, len(views))))
    ]
    first = turn * _MAX_NODES % len(chosen) if len(chosen) > _MAX_NODES else 0
    return dict((chosen[first:] + chosen[:first])[:_MAX_NODES])


def _has_meter(view: View) -> bool:
    host = view.host
    return host.power in (Power.IPMI, Power.REDFISH) and not (host.dry_run or host.problem or view.record.error)


def _is_steady(view: View, now: float) -> bool:
    if view.record.phase is Phase.ASLEEP:
        return view.phase_age_s(now) >= _SETTLED_S
    return view.record.phase is Phase.AWAKE and (view.node.busy or idle_for_s(view, now) >= _SETTLED_S)
