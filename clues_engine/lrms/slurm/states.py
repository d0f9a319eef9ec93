"""Every node state, job state and pending reason of Slurm 20.02 to 26.05, and what each means to us."""

import re
from enum import Flag, auto
from functools import lru_cache
from typing import NamedTuple

from clues_engine.model.cluster import Condition, Saving
from clues_engine.model.job import JobState, Wait


class _Is(Flag):
    PLAIN = 0
    BUSY = auto()
    DRAINED = auto()
    DOWN = auto()
    SILENT = auto()
    MAINTENANCE = auto()
    PLANNED = auto()
    # The rest are named after the Condition that they give.
    UNRECOGNISED = auto()
    INVALID = auto()
    REBOOTING = auto()
    POWER_SAVING = auto()


_NODE_WORDS = {
    name: meaning
    for meaning, names in [
        (_Is.PLAIN, "IDLE RESERVED CLOUD DYNAMIC DYNAMIC_FUTURE DYNAMIC_NORM"),
        (_Is.BUSY, "ALLOCATED MIXED COMPLETING"),
        (_Is.DRAINED, "DRAIN DRAINED"),
        (_Is.DRAINED | _Is.BUSY, "DRAINING"),
        (_Is.DOWN, "DOWN"),
        (_Is.DOWN | _Is.INVALID, "FAIL ERROR"),
        (_Is.DOWN | _Is.INVALID | _Is.BUSY, "FAILING"),
        (_Is.INVALID, "INVALID_REG INVAL"),
        (_Is.SILENT, "NOT_RESPONDING NO_RESPOND *"),
        (_Is.MAINTENANCE, "MAINTENANCE MAINT $"),
        # BLOCKED and PERFCTRS: empty, but set aside by a job that runs next to it.
        (_Is.PLANNED, "PLANNED BLOCKED PERFCTRS -"),
        (_Is.REBOOTING, "REBOOT REBOOT_REQUESTED REBOOT_ISSUED REBOOT_CANCELED CANCEL_REBOOT @ ^"),
        (_Is.POWER_SAVING, "POWER_DOWN POWER_DOWN_ASAP POWER_DOWN_FORCE POWER_DRAIN POWER_UP POWERING_DOWN % !"),
        (_Is.POWER_SAVING | _Is.SILENT, "POWER POWERED_DOWN POWERING_UP ~ #"),
        # EXTERNAL nodes have no slurmd, and RESUME and UNDRAIN are requests rather than states.
        (_Is.UNRECOGNISED, "UNKNOWN FUTURE EXTERNAL RESUME UNDRAIN"),
    ]
    for name in names.split()
}
GIVEN_UP = "ResumeTimeout reached"
# The first that a node has counts.
_SAVING = {
    "POWERING_DOWN": Saving.STOPPING,
    "POWERING_UP": Saving.BOOTING,
    "POWER_UP": Saving.WAKE_ASKED,
    "POWERED_DOWN": Saving.OFF,
    "POWER_DOWN": Saving.STOP_ASKED,
}
_NODE_WORD = re.compile(r"\w+|[^+]")


class NodeState(NamedTuple):
    busy: bool
    drained: bool
    closed: bool
    responding: bool
    maintenance: bool
    planned: bool
    condition: Condition | None
    saving: Saving | None


@lru_cache(maxsize=1024)
def node_state(text: str) -> NodeState:
    """Read a base state with its flags and one-character suffixes, such as ``IDLE*+DRAIN``."""
    meaning = _Is.PLAIN
    names = _NODE_WORD.findall(text.upper()) or [""]
    for name in names:
        meaning |= _NODE_WORDS.get(name, _Is.UNRECOGNISED)
    # A drained node that is off when slurmctld starts stays UNKNOWN until it registers.
    if _Is.DRAINED | _Is.SILENT in meaning and "UNKNOWN" in names:
        return node_state("+".join("DOWN" if name == "UNKNOWN" else name for name in names))
    return NodeState(
        busy=_Is.BUSY in meaning,
        drained=_Is.DRAINED in meaning,
        closed=bool(meaning & (_Is.DRAINED | _Is.DOWN)),
        responding=_Is.SILENT not in meaning,
        maintenance=_Is.MAINTENANCE in meaning,
        planned=_Is.PLANNED in meaning,
        condition=next((condition for condition in Condition if _Is[condition.name] in meaning), None),
        saving=next((saving for name, saving in _SAVING.items() if name in names), None),
    )


JOB_STATES = {
    name: state
    for state, names in [
        (JobState.PENDING, "PENDING REQUEUED REQUEUE_FED REQUEUE_HOLD RESV_DEL_HOLD SPECIAL_EXIT EXPEDITING"),
        (JobState.RUNNING, "RUNNING CONFIGURING RESIZING SIGNALING"),
        (JobState.SUSPENDED, "SUSPENDED STOPPED"),
        (JobState.COMPLETING, "COMPLETING STAGE_OUT"),
        (JobState.COMPLETED, "COMPLETED"),
        (JobState.CANCELLED, "CANCELLED PREEMPTED REVOKED"),
        (JobState.FAILED, "FAILED NODE_FAIL BOOT_FAIL OUT_OF_MEMORY"),
        (JobState.TIMEOUT, "TIMEOUT DEADLINE"),
    ]
    for name in names.split()
}

# How a reason starts. Slurm prints a sentence in place of the code where it has one.
_WAITS = [
    (Wait.NODES, "Resources|ReqNodeNotAvail|NodeDown|Nodes required for job|Constraints|BadConstraints"),
    (Wait.TURN, "None|Priority"),
    (Wait.ARRAY_LIMIT, "JobArrayTaskLimit"),
    (Wait.BEGIN_TIME, "BeginTime"),
    (Wait.LICENCES, "Licenses"),
    (Wait.HELD, "JobHeld|JobHold|ReservationDeleted|.*requeued (held|in held|in special)"),
    (Wait.RESERVATION, "Reservation"),
    (Wait.PARTITION, "Partition"),
    (Wait.DEPENDENCY, "Dependency"),
    (
        Wait.LIMIT,
        "Assoc|QOS|Max[A-Z]|Account|Invalid(Account|QOS)|Job is at or exceeds|Job's (account|QOS)|uid .* not in group"
        "|BurstBuffer|Power(NotAvail|Reserved)|FrontEndDown|Block(Free|Max)|DeadLine|MpiPortsBusy|NvidiaImex",
    ),
]


@lru_cache(maxsize=1024)
def wait_for(reason: str) -> Wait:
    """squeue joins the reasons of an array's tasks with commas; the one nearest to starting counts."""
    parts = reason.split(",")
    return next((wait for wait, starts in _WAITS if any(re.match(starts, part) for part in parts)), Wait.TURN)
