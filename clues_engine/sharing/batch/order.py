"""What a user asks of a batch system, and what that comes to on one manager's hosts."""

from msgspec import Struct

from clues_engine.model.cluster import Node
from clues_engine.model.errors import InputError
from clues_engine.sharing.session import Command

MEMORY, GPU = "mem", "gpu"

# An absolute path, in the pieces between which the job's id goes.
OutputPath = tuple[str, ...]


class Order(Struct, frozen=True, kw_only=True):
    command: Command
    requirement: str
    tasks: int
    hosts: frozenset[str] | None  # by the inventory's names
    queue: str | None
    name: str | None
    output: OutputPath
    error: OutputPath | None
    time_limit_s: int | None
    after: tuple[str, ...] = ()


class Need(Struct, frozen=True):
    """Of a resource that hosts have. Memory is in MB."""

    name: str
    per_task: float = 0
    per_host: float = 0

    def on_host(self, tasks: int) -> float:
        return self.per_task * tasks + self.per_host


class Plan(Struct, frozen=True, kw_only=True):
    tasks: int
    tile: int | None  # tasks on each host but the last; None leaves that to the manager
    needs: tuple[Need, ...] = ()
    licences: dict[str, float] = {}  # for the whole job
    allowed: tuple[Node, ...] = ()
    excluded: tuple[Node, ...] = ()  # with none, the manager may use any host
    picked: dict[str, int] = {}  # the best allowed hosts now, each with its tasks, for a manager that takes no list

    def tile_for(self, need: Need) -> int:
        if self.tile is None:
            raise InputError(
                f"this manager can reserve {need.name} like that only if it knows the tasks on each host; "
                "add span[ptile=N] or span[hosts=1]"
            )
        return self.tile

    def lots(self) -> list[tuple[int, int]]:
        """So many times so many tasks, which lie together."""
        whole, rest = divmod(self.tasks, self.tile or 1)
        return [(whole, self.tile or 1), *([(1, rest)] if rest else [])]
