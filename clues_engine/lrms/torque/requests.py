"""What a job asks for: `nodes`, `procs`, `ncpus`, or the tasks of `qsub -L`."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from clues_engine.lrms.pbs.listing import Listings, Record
from clues_engine.lrms.pbs.machines import Names
from clues_engine.lrms.pbs.values import count, megabytes, truth
from clues_engine.lrms.pieces import all_of
from clues_engine.model.job import FeatureChoice, Gres, Request

_ASKED, _TASKS = "Resource_List.", "req_information."
_READ = ("nodes", "procs", "ncpus", "mem", "pmem", "feature", "gpus", "naccesspolicy")
_KEYS = (*(_ASKED + name for name in _READ), "node_exclusive", "queue")
_DEVICES = {"gpus": "gpu", "mics": "mic"}
_GPU_MODES = {"default", "shared", "exclusive", "exclusive_process", "exclusive_thread", "reseterr", "prohibited"}


class _Part(NamedTuple):
    """Nodes, or tasks, that are all alike."""

    cpus: int
    gres: tuple[Gres, ...] = ()
    properties: tuple[str, ...] = ()
    host: str = ""
    apart: bool = True  # each is a node of its own
    memory_mb: int = 0


class Requests:
    def __init__(self, listings: Listings, names: Names, knows_memory: bool) -> None:
        self._listings, self._names, self._knows_memory = listings, names, knows_memory
        self._known: dict[tuple[str | None, ...], tuple[Request, ...]] = {}

    def __call__(self, job: Record) -> tuple[Request, ...]:
        key = tuple(map(job.get, _KEYS))
        if f"{_TASKS}task_count.0" in job and f"{_ASKED}nodes" not in job:
            key += tuple(f"{name}={job[name]}" for name in job if name.startswith(_TASKS))
        if (known := self._known.get(key)) is None:
            known = self._known[key] = tuple(self._work_out(job))
        return known

    def _work_out(self, job: Record) -> Iterator[Request]:
        asked = {name: job.get(_ASKED + name, "") for name in _READ}
        # Torque also restates `nodes` as tasks, which lose its properties.
        parts = self._nodes(asked["nodes"]) or (Counter() if asked["procs"] else _tasks(job))
        if procs := count(asked["procs"]):
            parts[_Part(1, apart=False)] += procs
        if not parts:
            parts[_Part(count(asked["ncpus"]) or 1, _devices({"gpus": asked["gpus"]}))] = 1
        # mem is for the whole job, and pmem for each of its processors.
        all_cpus = sum(part.cpus * number for part, number in parts.items())
        per_cpu_mb = max(megabytes(asked["mem"]) / all_cpus, megabytes(asked["pmem"]))
        is_alone = bool(truth(job.get("node_exclusive"))) or "#excl" in asked["nodes"]
        is_alone |= asked["naccesspolicy"].lower() in ("singlejob", "singletask")
        # Each is placed on its own, and only whole nodes keep them apart.
        is_alone |= sum(part.apart and not part.host for part in parts) > 1
        for part, number in parts.items():
            memory_mb = (part.memory_mb or int(per_cpu_mb * part.cpus)) if self._knows_memory else 0
            cpus, tasks = (part.cpus * number, 1) if part.host else (part.cpus, number)
            memory_mb *= number if part.host else 1
            apart = part.apart or tasks == 1
            yield Request(
                min_nodes=tasks if apart else 1,
                max_nodes=tasks if apart else None,
                cpus=cpus * tasks,
                tasks=tasks,
                cpus_per_task=cpus,
                tasks_per_node=1 if apart else None,
                memory_per_node_mb=memory_mb if apart else 0,
                memory_per_cpu_mb=0 if apart else memory_mb // cpus,
                gres_per_node=part.gres if apart else (),
                gres_per_task=() if apart else part.gres,
                exclusive=is_alone,
                features=_features(part.properties, asked["feature"]),
                required_nodes=(part.host,) if part.host else (),
            )

    def _nodes(self, text: str) -> Counter[_Part]:
        """Such as 2:ppn=4:fast+n7:gpus=1#excl. What follows # holds for all."""
        specs, *common = text.split("#")
        parts = Counter[_Part]()
        for spec in filter(None, specs.split("+")):
            first, *rest = items = spec.split(":")
            number, host = count(first), self._names.get(first) if not first.isdigit() else None
            items = [*(rest if number or host else items), *(each for each in common if each != "excl")]
            values = {name: value for name, _, value in (item.partition("=") for item in items) if value}
            properties = tuple(sorted({item for item in items if item and "=" not in item} - _GPU_MODES))
            # A site may let `nodes` count processors, which shows only when there are too few nodes.
            apart = "ppn" in values or not 0 < len(self._listings.nodes) < number
            parts[_Part(count(values.get("ppn")) or 1, _devices(values), properties, host or "", apart)] += number or 1
        return parts


def _tasks(job: Record) -> Counter[_Part]:
    parts, place = Counter[_Part](), 0
    while number := count(job.get(f"{_TASKS}task_count.{place}")):
        values = {name: job.get(f"{_TASKS}{name}.{place}", "") for name in ("lprocs", "memory", "features", *_DEVICES)}
        properties = tuple(re.findall(r"[^,:&]+", values["features"]))
        cpus, memory_mb = count(values["lprocs"]) or 1, megabytes(values["memory"])
        parts[_Part(cpus, _devices(values), properties, apart=False, memory_mb=memory_mb)] += number
        place += 1
    return parts


def _devices(values: Record) -> tuple[Gres, ...]:
    return tuple(Gres(name, None, number) for key, name in _DEVICES.items() if (number := count(values.get(key))))


def _features(properties: tuple[str, ...], expression: str) -> tuple[FeatureChoice, ...]:
    """Maui's and Moab's `feature` has | for "or". An operator must not pass for a property's name."""
    choices = []
    for alternative in expression.split("|"):
        names = [*properties, *(each for each in re.findall(r"[^,:&\[\]]+", alternative) if not each.startswith("!"))]
        names = [f"({each})" if each in ("&", "|") else each for each in names]
        choices.append(FeatureChoice(all_of(names)))
    return tuple(choices)
