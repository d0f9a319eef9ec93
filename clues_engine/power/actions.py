"""From what a decision intends to what a pass really does."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.model.plan import Actions
from clues_engine.model.reasons import Reason
from clues_engine.model.state import Phase
from clues_engine.power import lending, vetoes
from clues_engine.power.metering import to_meter
from clues_engine.power.upkeep import Chore
from clues_engine.power.view import View


class Intent(Struct, frozen=True, kw_only=True):
    """Each node with its cause, those in a dry run included."""

    wake: dict[str, str]
    sleep: dict[str, str]
    open: dict[str, str]
    together: list[tuple[str, ...]]
    upkeep: dict[Chore, dict[str, str]]


def to_actions(
    intent: Intent, pools: Mapping[str, list[View]], context: vetoes.Context, metered_at: float | None
) -> Actions:
    views = {view.host.name: view for pool in pools.values() for view in pool if not view.host.dry_run}

    def for_real(causes: Mapping[str, str]) -> dict[str, str]:
        return {name: cause for name, cause in causes.items() if name in views}

    upkeep: dict[str, Any] = {chore.name.lower(): for_real(causes) for chore, causes in intent.upkeep.items()}
    if release := _releases(views, context):
        # Every second of the delay is bandwidth, so whatever needs Ansible waits for the next pass.
        return Actions(release=release, wind_down=upkeep.get("wind_down", {}))
    wake = for_real(intent.wake)
    through_slurm = {name for name in wake if views[name].is_woken_by_slurm()}
    checked = (views[name] for name in upkeep.get("check", ()))
    actions = Actions(
        wake={name: cause for name, cause in wake.items() if name not in through_slurm},
        power_up={name: cause for name, cause in wake.items() if name in through_slurm},
        sleep=for_real(intent.sleep),
        open=for_real(intent.open),
        together=tuple(names for names in intent.together if len(names) > 1),
        lend={view.host.name: view.window.end for view in checked if view.window and view.is_lent},
        **upkeep,
    )
    if not context.settings.read_watts or not actions.needing_ansible() or wake or actions.wake_again:
        return actions
    acted_on = actions.nodes()
    untouched = {
        name: [view for view in pool if view.host.name not in acted_on and not vetoes.hands_off(view, context)]
        for name, pool in pools.items()
    }
    return replace(actions, meter=to_meter(untouched, metered_at, context.now))


def _releases(views: Mapping[str, View], context: vetoes.Context) -> dict[str, float]:
    """A pause stops no release. Nor does a disable, once the workstation has been lent."""
    deadlines = {}
    for name, view in views.items():
        if view.host.lending and (deadline := lending.release_deadline(view, context.orders, context.now)):
            refusal = vetoes.hands_off(view, context)
            was_lent = view.record.lent_until is not None or view.record.phase is Phase.RELEASING
            if not refusal or refusal.reason is Reason.PAUSED or (refusal.reason is Reason.DISABLED and was_lent):
                deadlines[name] = deadline
    return deadlines
