"""Work on nodes that takes minutes, and so goes on beside the passes; and what comes of it."""

from enum import StrEnum

from msgspec import Struct, field


class Release(Struct, frozen=True, kw_only=True, tag="release"):
    deadlines: dict[str, float]  # by host


class Migration(Struct, frozen=True, kw_only=True, tag="migration"):
    jobs: tuple[str, ...]  # all are moved, or none if one has nothing that can be saved
    within_s: float
    to: str | None = None  # a node of the scheduler


class Calibration(Struct, frozen=True, kw_only=True, tag="calibration"):
    size_mb: float
    most_writers: int


class Listing(Struct, frozen=True, kw_only=True, tag="listing"):
    prune: bool = False
    check: bool = False


class Installation(Struct, frozen=True, kw_only=True, tag="installation"):
    check: bool


Errand = Release | Migration | Calibration | Listing | Installation


class JobEnd(StrEnum):
    SAVED = "saved"  # it continues from where it was
    REQUEUED = "requeued"  # from its last image, or its start
    ENDED = "ended"  # it could not be requeued
    FINISHED = "finished"  # by itself, in time
    RUNNING = "running"  # it was left where it was


class JobResult(Struct, frozen=True, kw_only=True):
    id: str
    user: str
    hosts: tuple[str, ...]
    outcome: JobEnd
    reason: str = ""  # why it was not saved
    saved_cpu_s: float = 0
    lost_cpu_s: float | None = None  # None where nothing on the node could tell
    size_mb: float = 0


class HostResult(Struct, frozen=True, kw_only=True):
    deadline_at: float
    free_at: float | None = None  # None if it was not seen to be free
    error: str = ""
    notes: tuple[str, ...] = ()


class Handover(Struct, frozen=True, kw_only=True):
    """What came of a release or a migration."""

    jobs: tuple[JobResult, ...] = ()
    hosts: dict[str, HostResult] = field(default_factory=dict)
    errors: tuple[str, ...] = ()
