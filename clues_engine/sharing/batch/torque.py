"""Torque."""

from collections.abc import Sequence
from math import ceil

from clues_engine.lrms.torque.listings import read
from clues_engine.sharing.batch.order import MEMORY, Plan
from clues_engine.sharing.batch.pbs import Pbs
from clues_engine.sharing.batch.results import BatchJob


class Torque(Pbs):
    OUT_OF_TIME, LONGEST_NAME = -11, 15

    def _resources(self, plan: Plan, notes: list[str]) -> list[str]:
        devices = [need for need in plan.needs if need.name != MEMORY]
        memory = [
            f"pmem={ceil(need.per_task + (need.per_host and need.per_host / plan.tile_for(need)))}mb"
            for need in plan.needs
            if need.name == MEMORY
        ]

        def node(first: object, tasks: int, *properties: str) -> str:
            counts = (f"{need.name}s={ceil(need.on_host(tasks))}" for need in devices)
            return ":".join((str(first), f"ppn={tasks}", *counts, *properties))

        telling = _telling_property(plan) if plan.tile else []
        if plan.excluded and not telling:
            nodes = [node(host, tasks) for host, tasks in self._pinned(plan, notes).items()]
        elif plan.tile is None and not devices:
            return [f"procs={plan.tasks}", *memory]
        else:
            for need in devices:
                plan.tile_for(need)
            nodes = [node(times, tasks, *telling) for times, tasks in plan.lots()]
        return [f"nodes={'+'.join(nodes)}", *memory]

    def unfinished(self, user: str | None) -> list[BatchJob]:
        return self.find(())

    def find(self, ids: Sequence[str]) -> list[BatchJob]:
        output = self._output("qstat", "-f", "-x", *ids, harmless=rb"Unknown Job Id")
        return list(self._jobs(read(output))) if output.data.strip() else []


def _telling_property(plan: Plan) -> list[str]:
    """One that all allowed nodes have, and no other."""
    if not plan.excluded:
        return []
    common = frozenset.intersection(*(node.features for node in plan.allowed))
    return sorted(common.difference(*(node.features for node in plan.excluded)))[:1]
