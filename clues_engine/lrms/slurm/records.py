"""The one place where raw fields become a Node, Job, Partition, Reservation or Licence.

Fields are named as scontrol names them; the JSON reader translates into those names.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

from clues_engine.lrms.output import Garbled
from clues_engine.lrms.slurm.gres import gres_in_tres, gres_list, licence_list, shared_gres
from clues_engine.lrms.slurm.states import GIVEN_UP, JOB_STATES, NodeState, node_state, wait_for
from clues_engine.lrms.slurm.values import Times, hosts, number, seconds, word, words
from clues_engine.model.cluster import MARK, Licence, Node, Partition, Reservation, Saving
from clues_engine.model.job import MAX_JOBS, Job, JobState, Request, Wait

Fields = Mapping[str, str]

MAX_ARRAY_TASKS = 4_000_001  # Slurm's own ceiling on MaxArraySize
_TASK_RANGE = re.compile(r"(\d{1,18})(?:-(\d{1,18})(?::([1-9]\d{0,17}))?)?")
_TASK_MASK = re.compile(r"0x[0-9A-Fa-f]+")


@lru_cache(maxsize=1024)
def _features(text: str) -> frozenset[str]:
    return frozenset(words(text))


def make_node(fields: Fields, times: Times) -> Node:
    get = fields.get
    state = node_state(get("State", ""))
    cpus, used_cpus = number(get("CPUTot", "")), number(get("CPUAlloc", ""))
    threads = number(get("ThreadsPerCore", "")) or 1
    sockets = number(get("Sockets", "")) or 1
    if cpus == sockets * number(get("CoresPerSocket", "")):
        threads = 1  # the site counts cores as CPUs, and jobs never see the threads
    usable = number(get("CPUEfctv", "")) or cpus - number(get("CoreSpecCount", "")) * threads
    gres, reason = get("Gres", ""), get("Reason", "")
    return Node(
        name=fields["NodeName"],
        state=get("State", ""),
        cpus=cpus,
        reserved_cpus=max(0, cpus - usable),
        memory_mb=number(get("RealMemory", "")),
        reserved_memory_mb=number(get("MemSpecLimit", "")),
        sockets=sockets,
        threads_per_core=threads,
        tmp_disk_mb=number(get("TmpDisk", "")),
        gres=gres_list(gres),
        shared_gres=shared_gres(gres),
        features=_features(get("AvailableFeatures", "")),
        partitions=words(get("Partitions", "")),
        weight=number(get("Weight", "1")),
        hostname=word(get("NodeHostName", "")),
        address=word(get("NodeAddr", "")),
        used_cpus=used_cpus,
        used_memory_mb=number(get("AllocMem", "")),
        used_gres=gres_list(get("GresUsed", "")) or gres_in_tres(get("AllocTRES", "")),
        busy=state.busy or used_cpus > 0,
        closed=state.closed,
        # When a sleeping node does not obey `scontrol reboot`, Slurm downs it and drops the drain, but keeps our mark.
        ours=reason.startswith(MARK) and (state.drained or (state.closed and "reboot timed out" in reason)),
        responding=state.responding,
        maintenance=state.maintenance,
        planned=state.planned,
        condition=state.condition,
        saving=_saving(state, reason),
        reason=reason,
        reason_at=times[get("ReasonTime", "")] if reason else None,
        last_busy_at=times[get("LastBusyTime", "")],
        daemon_started_at=times[get("SlurmdStartTime", "")],
    )


def _saving(state: NodeState, reason: str) -> Saving | None:
    if state.closed and not state.drained and reason.startswith(GIVEN_UP):
        return Saving.GIVEN_UP
    erased = state.closed and (not word(reason) or reason.startswith("Node unexpectedly rebooted"))
    return state.saving or ((Saving.BLANK if state.drained else Saving.SURPRISED) if erased else None)


def make_job(
    times: Times,
    request: Request,
    *,
    job_id: str,
    state: str,
    reason: str,
    priority: str,
    dependency: str,
    array_id: str,
    array_tasks: str,
    array_limit: str,
    het_id: str,
    nodes: str,
    user: str,
    account: str,
    qos: str,
    submit: str,
    eligible: str,
    start: str,
    end: str,
) -> Job:
    """``array_tasks`` and the two ids are empty for a job that has none."""
    known = JOB_STATES.get(state) or JobState.UNKNOWN
    rank = int(priority[:20]) if priority.isdecimal() else 1
    wait = None
    if known is JobState.PENDING:
        if rank == 0:
            wait = Wait.HELD
        elif "(unfulfilled)" in dependency or "(failed)" in dependency:
            wait = Wait.DEPENDENCY
        else:
            wait = wait_for(reason)
    count, limit = _array_size(job_id, array_tasks) if array_tasks else (1, 0)
    return Job(
        id=job_id,
        state=known,
        request=request,
        wait=wait,
        reason=reason,
        priority=rank,
        count=count,
        array_id=array_id or None,
        array_limit=(number(array_limit) or limit or None) if array_id else None,
        together_id=het_id or None,
        nodes=hosts(nodes) if nodes else (),
        configuring=state == "CONFIGURING",
        user=user,
        account=word(account),
        qos=word(qos),
        submit_at=times[submit],
        eligible_at=times[eligible],
        # For a waiting job these two are the backfill scheduler's guesses.
        start_at=None if wait else times[start],
        end_at=None if wait else times[end],
    )


def check_job_count(count: int) -> None:
    if count > MAX_JOBS:
        raise Garbled(f"it lists more than {MAX_JOBS:,} jobs, which is the limit")


def _array_size(job_id: str, text: str) -> tuple[int, int]:
    """Count the tasks of ``1,4-20:2%3`` without listing them. A list cut off with dots counts as far as it goes."""
    tasks, _, limit = text.partition("%")
    if _TASK_MASK.fullmatch(tasks):
        return int(tasks, 16).bit_count() or 1, number(limit)
    count = 0
    for part in tasks.split(","):
        if match := _TASK_RANGE.fullmatch(part):
            first = int(match[1])
            count += len(range(first, int(match[2] or first) + 1, int(match[3] or 1)))
        else:
            count += 1
    if count > MAX_ARRAY_TASKS:
        raise Garbled(f"job {job_id} has {count:,} array tasks; the limit is {MAX_ARRAY_TASKS:,}")
    return count or 1, number(limit)


def make_partition(fields: Fields) -> Partition:
    get = fields.get
    nodes = get("Nodes", "")
    return Partition(
        name=fields["PartitionName"],
        state=get("State", ""),
        # A draining partition takes no new jobs, but still starts those that it has.
        schedules=get("State") not in ("DOWN", "INACTIVE"),
        nodes=() if nodes == "ALL" else hosts(nodes),
        tier=number(get("PriorityTier", "1")),
        exclusive=get("OverSubscribe") == "EXCLUSIVE" or get("Exclusive") in ("NODE", "TOPO"),
        min_nodes=number(get("MinNodes", "")),
        max_nodes=_limit(get("MaxNodes", "")),
        max_cpus_per_node=_limit(get("MaxCPUsPerNode", "")),
        max_time_s=seconds(get("MaxTime", "")),
    )


def _limit(text: str) -> int | None:
    return 0 if text == "0" else number(text) or None


def make_reservation(fields: Fields, times: Times) -> Reservation:
    get = fields.get
    flags = words(get("Flags", ""))
    return Reservation(
        name=fields["ReservationName"],
        state=get("State", ""),
        start_at=times[get("StartTime", "")],
        end_at=times[get("EndTime", "")],
        nodes=hosts(get("Nodes", "")),
        whole_nodes="CoreIDs" not in fields,
        maintenance="MAINT" in flags,
        flexible="FLEX" in flags,
        any_nodes="ANY_NODES" in flags,
        floating="TIME_FLOAT" in flags,
        licences=licence_list(get("Licenses", "")),
    )


def make_licence(fields: Fields) -> Licence:
    get = fields.get
    # Where a licence server is shared, the deficit is what others have taken beyond their part.
    used = number(get("Used", "")) + number(get("LastDeficit", ""))
    return Licence(
        name=fields["LicenseName"], total=number(get("Total", "")), used=used, reserved=number(get("Reserved", ""))
    )
