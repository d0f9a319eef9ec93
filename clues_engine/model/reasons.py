"""The closed lists of reasons. The names are public, in JSON; the sentences are for people."""

from enum import StrEnum
from typing import Self


class _Explained(StrEnum):
    sentence: str

    def __new__(cls, value: str, sentence: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.sentence = sentence
        return member


class Reason(_Explained):
    """Why a node is woken, slept or left as it is."""

    IDLE = "idle", "it has been idle for long enough"
    ORDERED = "ordered", "an operator asked for it"
    JOB = "job", "a waiting job needs it"
    GATHERED = "gathered", "it is kept for a wide job that still waits for other nodes"
    STALLED_JOB = "stalled_job", "a job that seems to fit on the awake nodes does not start"
    RESERVATION = "reservation", "it belongs to a reservation that is on or about to begin"
    REQUEST = "request", "a request needs it"
    RUN = "run", "a command of `clues run` needs it"
    KEEP_AWAKE = "keep_awake", "these are its pool's keep-awake hours"
    SPARE = "spare", "it is one of its pool's spares"
    FORECAST = "forecast", "the forecast expects a job to need it soon"
    FOR_OWNER = "for_owner", "its owner is to find it awake"

    BUSY = "busy", "it holds work"
    PLANNED = "planned", "the scheduler plans to start a job on it"
    STOP_PENDING = "stop_pending", "Slurm will power it down as soon as it is empty"
    FOUND_LATELY = "found_lately", "the store did not know of our mark on it, so an earlier pass may yet open it"
    MAINTENANCE = "maintenance", "it is under a maintenance reservation"
    NOT_IDLE_LONG_ENOUGH = "not_idle_long_enough", "it has not been idle for long enough"
    CYCLE_LIMIT = "cycle_limit", "it was woken clues_max_cycles_per_day times in the last 24 hours"
    MIN_AWAKE_TIME = "min_awake_time", "it has not been awake for long enough"
    OWNER_PRESENT = "owner_present", "its owner is logged in or at work on it"
    NOT_LENT = "not_lent", "it is its owner's now"
    WINDING_DOWN = "winding_down", "it takes no new job, as it is soon its owner's again"
    RELEASING = "releasing", "its jobs are being saved and requeued"

    NO_SCHEDULER = "no_scheduler", "it has no resource manager to say when it is idle"
    NOT_IN_SCHEDULER = "not_in_scheduler", "the scheduler has no node of this name; see clues_node_name"
    NOT_OURS = "not_ours", "someone else closed it"
    NOT_RESPONDING = "not_responding", "it does not answer the scheduler, and does not bear our mark"
    UNUSUAL_STATE = "unusual_state", "the scheduler shows it in a state that is neither idle nor asleep"
    HEAD_NODE = "head_node", "it is the scheduler's head node"
    CONTROLLER = "controller", "it is the machine that CLUES runs on"
    NO_POWER_METHOD = "no_power_method", "its clues_power is none"
    MISCONFIGURED = "misconfigured", "its power settings are incomplete"

    DISABLED = "disabled", "an operator disabled it; `clues enable` undoes that"
    PAUSED = "paused", "CLUES is paused; `clues resume` undoes that"
    SLEEPING_STOPPED = "sleeping_stopped", "all sleeping is stopped; `clues resume` undoes that"
    BLIND = "blind", "the scheduler cannot be read in full"
    QUARANTINED = "quarantined", "it is in quarantine; mend it and run `clues resetstate`"
    BACKING_OFF = "backing_off", "it failed, and will be tried again later"
    BOOT_LIMIT = "boot_limit", "it is wanted, but clues_max_booting nodes are booting already"
    POWER_CAP = "power_cap", "it is wanted, but with it the nodes could draw more than clues_power_cap"
    STOP_LIMIT = "stop_limit", "it could sleep, but clues_max_stopping nodes are stopping already"
    OUTSIDE_LIMIT = "outside_limit", "it is outside --limit"

    STOPPING = "stopping", "it was told to stop, and that is not over yet"
    NOT_NEEDED = "not_needed", "it is asleep, and nothing needs it"
    POWER_MISMATCH = "power_mismatch", "its BMC says that it is on, but it does not answer the scheduler"
    BOOTING = "booting", "it was woken, and is not back yet"
    OPENING = "opening", "it is up, and goes back into service"
    FAILED = "failed", "it failed, and will be tried again when it is needed"


class JobReason(_Explained):
    """Why a job wakes nodes, or does not."""

    WAKES = "wakes", "nodes are woken for it"
    BOOTING = "booting", "its nodes are on their way up"
    FITS = "fits", "it fits on nodes that are awake, so the scheduler can start it"
    STALLED = "stalled", "it seems to fit on the awake nodes but does not start, so more are woken, a set at a time"
    GATHERING = "gathering", "it waits for busy nodes, and the rest of its nodes are kept awake"
    NODES_BUSY = "nodes_busy", "it waits for nodes that other jobs hold, so waking more would not start it"
    NODES_UNAVAILABLE = "nodes_unavailable", "it needs nodes that are reserved, or that we may not wake"
    IMPOSSIBLE = "impossible", "no set of this cluster's nodes meets its request"
    HELD = "held", "it is held"
    DEPENDENCY = "dependency", "it waits for another job"
    FUTURE = "future", "it may not start until later than clues_wake_ahead from now"
    LIMIT = "limit", "a limit of the scheduler holds it back"
    ARRAY_LIMIT = "array_limit", "its array already runs as many tasks as it may"
    LICENCES = "licences", "the licences that it needs are taken"
    PARTITION = "partition", "its partition is closed, or does not allow a job of its size or length"
    RESERVATION = "reservation", "its reservation is over or gone"
    IGNORED = "ignored", "the site ignores its queue, QOS, account or user as demand"
    NOT_PENDING = "not_pending", "it is not waiting"
