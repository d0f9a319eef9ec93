"""A host, its node and its record together."""

from msgspec import Struct

from clues_engine.model.cluster import Node, Saving
from clues_engine.model.lending import Span
from clues_engine.model.site import Host
from clues_engine.model.state import Phase, Record


class View(Struct):
    """One managed host as this pass sees it."""

    host: Host
    node: Node
    record: Record
    window: Span | None = None  # the one that a workstation is in
    is_stuck: bool = False  # a job waits for its boot, and Slurm's power saving does not even begin that
    is_lent: bool = True  # it may take new jobs, as far as an owner goes

    def phase_age_s(self, now: float) -> float:
        return 0 if self.record.since is None else now - self.record.since

    def is_back(self) -> bool:
        """Whether the node has provably come up since it was stopped. A dead node passes for alive for a while."""
        resumed = self.record.seen_down and (self.host.may_resume or self.node.undated)
        return self.node.is_heard() and (resumed or self.has_new_daemon())

    def has_new_daemon(self) -> bool:
        return self.node.daemon_started_at not in (None, self.record.daemon_started_at)

    def needs_check(self) -> bool:
        """A resumed node keeps its old daemon, and Slurm rarely pings a node that it has given up on, so we log in."""
        return self.host.has_health_check or self.host.may_resume

    def is_worth_checking(self) -> bool:
        return self.needs_check() and (self.is_back() or self.host.may_resume)

    def awaits_cut(self, now: float) -> bool:
        """A graceful stop was delivered, its time has run out, and the site allows the plug to be pulled."""
        record = self.record
        asked = record.phase is Phase.STOPPING and record.answered_at is not None and not record.was_cut
        return asked and self.host.hard_off and self.phase_age_s(now) >= self.host.stop_timeout_s

    def has_late_reading(self) -> bool:
        """Whether the BMC was asked after the stop's time-out."""
        record = self.record
        return record.powered_at is not None and record.powered_at >= (record.since or 0) + self.host.stop_timeout_s

    def follows_slurm(self) -> bool:
        """Whether Slurm's power saving has charge of it. A native host with our mark goes the way of drain mode."""
        return self.host.is_native and not self.node.ours and not self.node.condition

    def is_woken_by_slurm(self) -> bool:
        return self.follows_slurm() and self.node.saving is Saving.OFF

    def load(self) -> float:
        """The share of its CPUs that jobs hold."""
        return min(1, self.node.used_cpus / max(1, self.node.cpus - self.node.reserved_cpus))
