"""What a pass is asked, and what it decides. Nodes go by their inventory names."""

from msgspec import Struct, field

from clues_engine.model.ledger import Tally
from clues_engine.model.reasons import JobReason, Reason
from clues_engine.model.sharing import Claimed, Standing
from clues_engine.model.state import Control, Entry, Pages, Record, Stall
from clues_engine.model.wish import Answer, Wish


class Moment(Struct, frozen=True):
    at: float
    utc_offset_s: int = 0


class Orders(Struct, frozen=True, kw_only=True):
    """What the caller adds to the site's own rules."""

    limit: frozenset[str] | None = None  # act on these alone
    wake: frozenset[str] = frozenset()
    sleep: frozenset[str] = frozenset()
    force: bool = False  # also power on ordered nodes that are not ours; they are never opened
    release: frozenset[str] = frozenset()  # workstations whose window is to end now
    release_delay_s: float | None = None
    wishes: tuple[Wish, ...] = ()
    claims: tuple[Claimed, ...] = ()
    claims_unread: str | None = None  # why they cannot be read
    controllers: frozenset[str] = frozenset()  # nodes that are the machine we run on


class Fate(Struct, frozen=True, gc=False):
    reason: Reason
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.reason.sentence} ({self.detail})" if self.detail else self.reason.sentence


class JobFate(Struct, frozen=True, gc=False):
    reason: JobReason
    nodes: tuple[str, ...] = ()


class Actions(Struct, frozen=True, kw_only=True):
    """What to do, each node with its cause."""

    wake: dict[str, str] = field(default_factory=dict)
    wake_again: dict[str, str] = field(default_factory=dict)  # booting, in case the first call was lost
    sleep: dict[str, str] = field(default_factory=dict)
    stop_again: dict[str, str] = field(default_factory=dict)  # stopping, by a pass that did not see its call return
    cut: dict[str, str] = field(default_factory=dict)
    read_power: dict[str, str] = field(default_factory=dict)
    check: dict[str, str] = field(default_factory=dict)
    open: dict[str, str] = field(default_factory=dict)
    together: tuple[tuple[str, ...], ...] = ()  # opened all at once or not yet
    meter: dict[str, tuple[str, float | None]] = field(default_factory=dict)  # each with its pool and load
    hooks: tuple[str, ...] = ()  # hosts with calls in the outbox
    # In native mode, where these and `sleep` are requests to Slurm:
    power_up: dict[str, str] = field(default_factory=dict)
    offer: dict[str, str] = field(default_factory=dict)  # off, so it need not sit out SuspendTimeout
    fence: dict[str, str] = field(default_factory=dict)  # it might not boot for a job
    give_up: dict[str, str] = field(default_factory=dict)  # a boot that Slurm would wait for without end
    # For workstations:
    lend: dict[str, float] = field(default_factory=dict)  # among `check`, each with its window's end
    wind_down: dict[str, str] = field(default_factory=dict)
    release: dict[str, float] = field(default_factory=dict)  # each with its deadline
    empty: dict[str, tuple[str, ...]] = field(default_factory=dict)  # any node, with the jobs to move off it

    def needing_ansible(self) -> set[str]:
        groups = (self.wake, self.wake_again, self.sleep, self.stop_again, self.cut, self.read_power, self.check)
        return set().union(*groups, self.meter, self.hooks)

    def nodes(self) -> set[str]:
        return self.needing_ansible().union(
            self.open, self.power_up, self.offer, self.fence, self.give_up, self.wind_down, self.release, self.empty
        )


class Plan(Struct, frozen=True, kw_only=True):
    wake: tuple[str, ...]
    sleep: tuple[str, ...]
    open: tuple[str, ...]
    close: tuple[str, ...]  # workstations, for their owners
    actions: Actions  # the above and their upkeep, less the nodes in a dry run
    fates: dict[str, Fate]
    pools: dict[str, str]
    jobs: dict[str, JobFate]
    answers: dict[str, Answer]  # to the wishes
    refused_claims: dict[str, str]
    standings: dict[str, tuple[Standing, str]]  # of the hosts that are not free for runs
    records: dict[str, Record]  # every node's, brought up to date
    entries: tuple[Entry, ...]
    stalls: dict[str, Stall]
    learned: dict[str, Pages]  # only the pages that changed
    tally: Tally
    control: Control
    warnings: tuple[str, ...]
    strays: tuple[str, ...]  # nodes with our mark that the inventory does not manage


class Result(Struct, frozen=True, kw_only=True):
    """What a pass really did, each node with its cause."""

    woken: dict[str, str] = field(default_factory=dict)
    slept: dict[str, str] = field(default_factory=dict)
    opened: dict[str, str] = field(default_factory=dict)
    closed: dict[str, str] = field(default_factory=dict)  # workstations, for their owners
    # What takes minutes, and is left for the caller to do without the lease:
    to_release: dict[str, float] = field(default_factory=dict)
    to_empty: dict[str, tuple[str, ...]] = field(default_factory=dict)
    failed: frozenset[str] = frozenset()
    errors: tuple[str, ...] = ()
    exit_code: int = 0
