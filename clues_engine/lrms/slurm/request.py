"""What a job asked for, recovered from fields that mix the user's wishes with slurmctld's estimates."""

from functools import lru_cache
from typing import NamedTuple

from clues_engine.lrms.slurm.features import feature_choices
from clues_engine.lrms.slurm.gres import gres_in_tres, gres_list, licence_choices, tres_counts
from clues_engine.lrms.slurm.values import megabytes, number, readable_hosts, seconds, small_number, word, words
from clues_engine.model.job import Gres, Request

# Slurm tracks the use of these, but nobody can ask for them.
_USAGE_ONLY = frozenset({"gpumem", "gpuutil"})


class Asked(NamedTuple):
    """A request in the words of Slurm's text output. Every reader fills this in."""

    partition: str = ""
    nodes: str = ""  # an estimate while the job waits
    cpus: str = ""
    tasks: str = ""
    cpus_per_task: str = ""
    min_cpus: str = ""
    tasks_per_node: str = ""
    tasks_per_socket: str = ""
    tasks_per_core: str = ""
    sockets: str = ""
    cores: str = ""
    threads: str = ""
    memory: str = ""
    tmp_disk: str = ""
    tres: str = ""
    per_job: str = ""
    per_node: str = ""
    per_socket: str = ""
    per_task: str = ""
    cpus_per_tres: str = ""
    memory_per_tres: str = ""
    oversubscribe: str = ""
    contiguous: str = ""
    features: str = ""
    required: str = ""
    licences: str = ""
    reservation: str = ""
    time_limit: str = ""
    time_min: str = ""
    # squeue cannot print these, or not in every version.
    max_nodes: str = ""
    memory_per: str = ""  # "CPU", "Node", "TRES", or empty if not known
    excluded: str = ""
    tasks_per_gpu: str = ""
    exclusive: str = ""  # from 26.05, where OverSubscribe=NO stops meaning it


@lru_cache(maxsize=16384)
def request_of(asked: Asked) -> Request:
    """Never fails: one odd job must not hide the queue. Identical jobs share the result."""
    tres = tres_counts(asked.tres)
    features = feature_choices(asked.features)
    counted = max((count for _, count in features[0].counts), default=0)
    min_nodes, max_nodes = _node_range(asked, number(tres.get("node", "")), counted)
    tasks = number(asked.tasks) or min_nodes
    cpus = number(asked.cpus) or number(tres.get("cpu", "")) or 1
    min_cpus = small_number(asked.min_cpus) or 1
    tasks_per_node = small_number(asked.tasks_per_node)
    # The JSON of 21.08 and 22.05 leaves this out.
    cpus_per_task = small_number(asked.cpus_per_task) or max(1, min(cpus // tasks, min_cpus // (tasks_per_node or 1)))
    per_node_mb, per_cpu_mb, per_gpu_mb = _memory(asked, tres, min_nodes)
    per_job, per_node = gres_list(asked.per_job), gres_list(asked.per_node)
    per_socket, per_task = gres_list(asked.per_socket), gres_list(asked.per_task)
    if not (per_job or per_node or per_socket or per_task):
        per_job = _implied_gres(asked, tasks)
    return Request(
        partitions=words(asked.partition),
        min_nodes=min_nodes,
        max_nodes=max_nodes,
        cpus=cpus,
        tasks=tasks,
        cpus_per_task=cpus_per_task,
        min_cpus_per_node=min_cpus,
        tasks_per_node=tasks_per_node or None,
        tasks_per_socket=small_number(asked.tasks_per_socket) or None,
        tasks_per_core=small_number(asked.tasks_per_core) or None,
        threads_per_core=small_number(asked.threads) or None,
        sockets_per_node=small_number(asked.sockets) or 1,
        cores_per_socket=small_number(asked.cores) or 1,
        memory_per_node_mb=per_node_mb,
        memory_per_cpu_mb=per_cpu_mb,
        memory_per_gpu_mb=per_gpu_mb,
        all_memory=not (per_node_mb or per_cpu_mb or per_gpu_mb),
        tmp_disk_mb=megabytes(asked.tmp_disk),
        gres_per_node=per_node,
        gres_per_socket=per_socket,
        gres_per_task=per_task,
        gres_per_job=per_job,
        cpus_per_gpu=_of_gpu(gres_list(asked.cpus_per_tres)) or small_number(asked.tasks_per_gpu) * cpus_per_task,
        exclusive=asked.exclusive in ("NODE", "TOPO") if asked.exclusive else asked.oversubscribe in ("NO", "TOPO"),
        contiguous=asked.contiguous == "1",
        features=features,
        required_nodes=readable_hosts(asked.required),
        excluded_nodes=readable_hosts(asked.excluded),
        licences=licence_choices(asked.licences),
        reservations=words(word(asked.reservation)),
        time_limit_s=seconds(asked.time_min) or seconds(asked.time_limit) or None,
    )


def _node_range(asked: Asked, in_tres: int, counted: int) -> tuple[int, int | None]:
    """The printed node count is Slurm's guess at what it will allocate; the TRES hold the user's minimum."""
    estimate, most = number(asked.nodes), number(asked.max_nodes)
    least = in_tres or estimate or 1
    # Newer releases print the guess as the maximum too, for as long as a job with counted features waits.
    if counted and most == estimate and not counted <= most <= least:
        most = 0
    return (min(least, most), most) if most else (least, None)


def _memory(asked: Asked, tres: dict[str, str], nodes: int) -> tuple[int, int, int]:
    """Megabytes per node, per CPU and per GPU, of which Slurm applies one."""
    amount, total = megabytes(asked.memory), megabytes(tres.get("mem", ""))
    per_cpu_total = amount * number(tres.get("cpu", ""))
    per_gpu = _of_gpu(gres_list(asked.memory_per_tres))
    if asked.memory_per == "TRES":
        return 0, 0, per_gpu or amount
    # A default for one kind is printed beside the user's choice of another; the total shows which is in force.
    if per_gpu and (not amount or total not in (amount * nodes, per_cpu_total)):
        return 0, 0, per_gpu
    if asked.memory_per == "CPU" or (not asked.memory_per and total == per_cpu_total != amount * nodes):
        return 0, amount, 0
    return amount, 0, 0


def _implied_gres(asked: Asked, tasks: int) -> tuple[Gres, ...]:
    """--ntasks-per-gpu with --ntasks asks for GPUs without naming any. Slurm rounds their number down."""
    if tasks_per_gpu := small_number(asked.tasks_per_gpu):
        return (Gres("gpu", None, tasks // tasks_per_gpu),) if tasks >= tasks_per_gpu else ()
    return tuple(gres for gres in gres_in_tres(asked.tres) if gres.name not in _USAGE_ONLY)


def _of_gpu(listed: tuple[Gres, ...]) -> int:
    return next((gres.count for gres in listed if gres.name == "gpu"), 0)
