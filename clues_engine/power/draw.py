"""What nodes draw: for the work that they do, and at their most, under a power cap."""

from collections.abc import Collection, Mapping

from clues_engine.model.site import Host
from clues_engine.model.state import Phase
from clues_engine.power.view import View


def work_watts(hosts: Collection[Host]) -> dict[str, float]:
    """By the scheduler's name, where it is known: the joules for a second of work on a node whose factor is 1."""
    known = [host.busy_watts for host in hosts if host.busy_watts]
    usual = sum(known) / len(known) if known else 1
    has_speeds = any(host.share.cpu_factor != 1 for host in hosts)
    return {
        host.node_name: (host.busy_watts or usual) / host.share.cpu_factor
        for host in hosts
        if host.busy_watts or has_speeds
    }


class Headroom:
    """The watts left under the cap if every node that may be on drew its most."""

    def __init__(self, cap: float | None, hosts: Collection[Host], views: Mapping[str, View]) -> None:
        self._cap = cap
        # Nodes in a dry run have a share of their own, so that they never crowd out real ones.
        most = sum(_most(host) - _rise(views.get(host.name)) for host in hosts) if cap else 0
        self._watts = dict.fromkeys((False, True), most)

    def refusal(self, view: View) -> str | None:
        rise = _rise(view)
        if self._cap and rise and (watts := self._watts[view.host.dry_run] + rise) > self._cap:
            return f"{watts:,.0f} W against {self._cap:,.0f}"
        return None

    def take(self, view: View) -> None:
        for is_dry in {view.host.dry_run, True}:
            self._watts[is_dry] += _rise(view)


def _most(host: Host) -> float:
    power = host.power_model
    return max(power.busy_watts, power.boot_watts, power.stop_watts, *(watts for _, watts in host.frequencies))


def _rise(view: View | None) -> float:
    """What waking it would add. A node that is not known to be off is counted at its most already."""
    is_off = view and view.record.phase is Phase.ASLEEP and not (view.record.powered or view.node.busy)
    return _most(view.host) - view.host.power_model.off_watts if view and is_off else 0
