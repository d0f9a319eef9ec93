"""A user's request for nodes ahead of a job, and the answer to it. Both are kept in files that later releases read."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from clues_engine.model.nodeset import MAX_NODES

Amount = Annotated[int, Meta(ge=1, le=1 << 40)]


class Need(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What the user writes."""

    id: str
    seconds: Annotated[float, Meta(gt=0, le=1e10)]
    cpus: Amount | None = None  # in all, or for each task
    memory_mb: Amount | None = None  # on each node, or for each task
    nodes: Annotated[int, Meta(ge=1, le=MAX_NODES)] | None = None
    tasks: Amount | None = None
    requirement: str = ""


class Wish(Struct, frozen=True, kw_only=True):
    """A need, with what the operating system says of its file."""

    need: Need
    user: str
    made_at: float
    is_operators: bool = False  # no quota binds it
    coming: tuple[str, ...] = ()  # the nodes that were being woken for it at the last pass
    held: tuple[str, ...] = ()  # the nodes with which it became ready

    @property
    def expires_at(self) -> float:
        return self.made_at + self.need.seconds


class Progress(StrEnum):
    WAITING = "waiting"
    WAKING = "waking"
    READY = "ready"
    REFUSED = "refused"


class Answer(Struct, frozen=True):
    state: Progress
    explanation: str
    nodes: tuple[str, ...] = ()  # by the scheduler's names
