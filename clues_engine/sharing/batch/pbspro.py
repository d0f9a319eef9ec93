"""OpenPBS and PBS Professional."""

from collections.abc import Mapping, Sequence
from math import ceil

from clues_engine.lrms.pbs.listing import Listings
from clues_engine.lrms.pbs.values import amount, megabytes
from clues_engine.lrms.pbspro.hosts import machines_of
from clues_engine.lrms.pbspro.listings import read
from clues_engine.lrms.pbspro.snapshot import LIST_NODES
from clues_engine.model.errors import SchedulerError
from clues_engine.placement.expression import Facts, Value
from clues_engine.sharing.batch.order import GPU, MEMORY, Plan
from clues_engine.sharing.batch.pbs import Pbs
from clues_engine.sharing.batch.results import BatchJob

_IN_A_SNAPSHOT = ("ncpus", "mem", "ngpus", "host", "vnode")


class PbsPro(Pbs):
    OUT_OF_TIME = -29

    def _resources(self, plan: Plan, notes: list[str]) -> list[str]:
        for need in plan.needs:
            if need.per_host:
                plan.tile_for(need)
        if plan.excluded:
            chunks = [f"1:{_chunk(plan, tasks)}:host={host}" for host, tasks in self._pinned(plan, notes).items()]
        else:
            chunks = [f"{times}:{_chunk(plan, tasks)}" for times, tasks in plan.lots()]
        place = [f"place={'scatter' if plan.tile else 'free'}"] if plan.tile != plan.tasks else []
        return [f"select={'+'.join(chunks)}", *place, *(f"{name}={ceil(n)}" for name, n in plan.licences.items())]

    def more_facts(self) -> Mapping[str, Facts]:
        machines, _ = machines_of(Listings([read(self._output(*LIST_NODES))]))
        counted = {*_IN_A_SNAPSHOT, *(gres.name for node in self.snapshot.nodes for gres in node.gres)}
        return {
            machine.name: {name: _value(values[0]) for name, values in machine.offers().items() if name not in counted}
            for machine in machines
        }

    def unfinished(self, user: str | None) -> list[BatchJob]:
        return self._listed()

    def find(self, ids: Sequence[str]) -> list[BatchJob]:
        try:
            return self._listed("-x", *ids)
        except SchedulerError as error:
            if "job history" not in str(error):
                raise
        return self._listed(*ids)

    def _listed(self, *words: str) -> list[BatchJob]:
        output = self._output("qstat", "-f", "-F", "json", *words, harmless=rb"Unknown Job Id")
        return list(self._jobs(read(output))) if output.data.strip() else []


def _chunk(plan: Plan, tasks: int) -> str:
    items = [f"ncpus={tasks}", f"mpiprocs={tasks}"]
    for need in plan.needs:
        name, unit = "ngpus" if need.name == GPU else need.name, "mb" if need.name == MEMORY else ""
        items.append(f"{name}={ceil(need.on_host(tasks))}{unit}")
    return ":".join(items)


def _value(text: str) -> Value:
    if text in ("True", "False"):
        return float(text == "True")
    if (count := amount(text)) is None:
        return text
    return megabytes(text) if text.lower().endswith("b") else count
