"""How far each node is from taking a job."""

from collections.abc import Iterable, Mapping

from clues_engine.model.cluster import Condition, Node, Saving
from clues_engine.model.state import Phase
from clues_engine.power import vetoes
from clues_engine.power.capacity import Tier
from clues_engine.power.upkeep import Chore
from clues_engine.power.view import View

_BY_PHASE = {Phase.AWAKE: Tier.OPEN, Phase.OPENING: Tier.READY, Phase.READY: Tier.READY, Phase.BOOTING: Tier.BOOTING}
_BY_PHASE |= {Phase.WINDING_DOWN: Tier.READY, Phase.RELEASED: Tier.READY}
_BY_SAVING = {Saving.STOPPING: Tier.STOPPING, Saving.WAKE_ASKED: Tier.BOOTING, Saving.BOOTING: Tier.BOOTING}


def tiers(
    nodes: Iterable[Node], by_node: Mapping[str, View], chores: Mapping[str, list[Chore]], context: vetoes.Context
) -> dict[str, Tier]:
    """By the scheduler's name, for the nodes that can take jobs at all, ours or not."""
    found = {}
    for node in nodes:
        view = by_node.get(node.name)
        if view and view.record.phase is not Phase.FOREIGN:
            if (tier := _tier(view, chores[view.host.name], context)) is not None:
                found[node.name] = tier
        elif not node.closed and (node.condition is Condition.POWER_SAVING or (node.responding and not node.condition)):
            found[node.name] = Tier.OPEN
    return found


def _tier(view: View, chores: list[Chore], context: vetoes.Context) -> Tier | None:
    record = view.record
    if not view.is_lent or record.phase is Phase.RELEASING:
        return None
    if view.follows_slurm() and view.node.saving in _BY_SAVING:
        return None if view.node.closed else _BY_SAVING[view.node.saving]
    if record.phase in _BY_PHASE:
        return (
            None if record.phase is not Phase.AWAKE and vetoes.is_left_alone(view, context) else _BY_PHASE[record.phase]
        )
    if vetoes.against_wake(view, context) or view.host.name in context.orders.sleep or Chore.CUT in chores:
        return None
    if record.phase is Phase.FAILED and Chore.STOP_AGAIN in chores:
        return None
    if record.phase in (Phase.CLOSING, Phase.STOPPING):
        if view.phase_age_s(context.now) >= view.host.stop_timeout_s:
            return None
        tier = Tier.STOPPING
    elif view.is_back():
        return None if record.phase is Phase.FAILED else Tier.BOOTING
    else:
        tier = Tier.DOUBTFUL if record.phase is Phase.FAILED or record.boot_failures or record.powered else Tier.ASLEEP
    return Tier.DRY_RUN if view.host.dry_run else tier
