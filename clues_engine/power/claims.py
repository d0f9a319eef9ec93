"""Which nodes the queue needs awake, and which of them must be opened together."""

from collections import defaultdict

from msgspec import Struct, field

from clues_engine.model.plan import Fate


class Gang(Struct):
    """The nodes of one wide job. Its own are opened only when all are up."""

    nodes: set[int] = field(default_factory=set)
    own: list[int] = field(default_factory=list)


class Claims:
    def __init__(self) -> None:
        self.fates: dict[int, Fate] = {}  # the most urgent first
        self.gangs: dict[str, Gang] = defaultdict(Gang)

    def keep(self, nodes: list[int], fate: Fate, together_id: str | None) -> None:
        """A node answers to its most urgent job: it is never held back for a later one."""
        first = [index for index in nodes if index not in self.fates]
        self.fates.update(dict.fromkeys(first, fate))
        if len(nodes) > 1 or together_id:
            gang = self.gangs[together_id or f"#{len(self.gangs)}"]
            gang.nodes.update(nodes)
            gang.own.extend(first)
