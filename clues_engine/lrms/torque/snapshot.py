"""One view of the cluster from any of its listings."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from clues_engine.lrms.connector import Memory
from clues_engine.lrms.marks import Marks
from clues_engine.lrms.output import Output
from clues_engine.lrms.pbs import server
from clues_engine.lrms.pbs.jobs import Jobs
from clues_engine.lrms.pbs.listing import Listings, Record
from clues_engine.lrms.pbs.live import View
from clues_engine.lrms.pbs.machines import FULL, SILENT, Handle, Names, Part, states_of, with_state, with_work
from clues_engine.lrms.pbs.values import count, megabytes, size_of_ranges
from clues_engine.lrms.pieces import queues_by_node
from clues_engine.lrms.torque.listings import read
from clues_engine.lrms.torque.requests import Requests
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Condition, Node, Snapshot
from clues_engine.model.job import Gres, Job

LIST_NODES, LIST_JOBS = ("pbsnodes", "-x"), ("qstat", "-f", "-t", "-x")
_RELEASES = range(1, 8)
_STATUS = re.compile(r"(?:^|,)(physmem|jobs|uname)=([^,]*)")
_CHECK_RATE_S = 600


def understand(outputs: Sequence[Output], memory: Memory, now: float) -> Snapshot:
    with in_bulk():
        return assemble(Listings(map(read, outputs)), Marks(memory), now)[0]


def assemble(listings: Listings, marks: Marks, now: float) -> View:
    nodes = [_node(name, record, marks) for name, record in listings.nodes.items()]
    names = Names((name, ()) for name in listings.nodes)
    # A node tells its memory only while it is up, and we may have lost what it told.
    knows_memory = all(node.memory_mb for node in nodes if node.ours)
    jobs = Jobs(listings, names, Requests(listings, names, knows_memory), now)

    def members(_: str, queue: Record) -> tuple[str, ...]:
        needed = {each for each in queue.get("resources_default.neednodes", "").split(":") if each and "=" not in each}
        return tuple(node.name for node in nodes if needed <= node.features) or tuple(listings.nodes)

    partitions = server.partitions(listings, members)
    queues = queues_by_node(partitions)
    memory_mb, gpus = _in_use(jobs.all, listings)
    machines = Counter(node.hostname for node in nodes)
    whole = (
        replace(
            node,
            partitions=queues[node.name],
            used_memory_mb=min(node.memory_mb, memory_mb[node.name]),
            used_gres=(Gres("gpu", None, gpus[node.name]),) if gpus[node.name] else (),
            blind=f"other nodes are on its machine, {node.hostname}" if _is_shared(node, machines) else None,
        )
        for node in nodes
    )
    snapshot = Snapshot(
        nodes=with_work(whole, jobs.held),
        jobs=jobs.all,
        partitions=partitions,
        version=listings.version,
        head_nodes=listings.heads(),
        whole_cores=False,
        # The server looks at that rate for nodes that have been silent for as long.
        notice_s=2 * (count(listings.server.get("node_check_rate")) or _CHECK_RATE_S),
        blind=server.blind(listings, _RELEASES, (" ".join(LIST_NODES), " ".join(LIST_JOBS))) or jobs.doubt,
    )
    return snapshot, {name: Handle([name], record.get("note", "")) for name, record in listings.nodes.items()}


def _node(name: str, record: Record, marks: Marks) -> Node:
    states, status = states_of(record["state"]), dict(_STATUS.findall(record.get("status", "")))
    reported = {"physmem": status["physmem"]} if "physmem" in status else {}
    # Either 0/1.head, 1/1.head or 0-3,7/1.head,4/2.head
    slots = (size_of_ranges(each.partition("/")[0]) or 1 for each in record.get("jobs", "").split(",") if each.strip())
    cpus, used = count(record.get("np")), sum(slots)
    devices = {kind: count(record.get(f"{kind}s")) for kind in ("gpu", "mic")}
    node = Node(
        name=name,
        state=record["state"],
        cpus=cpus,
        memory_mb=megabytes(marks.facts(name, reported).get("physmem")),
        gres=tuple(Gres(kind, None, number) for kind, number in devices.items() if number),
        features=frozenset(filter(None, record.get("properties", "").split(","))),
        hostname="".join(status.get("uname", "").split()[1:2]),
        used_cpus=max(cpus, used) if states & FULL else used,
        # Its MoM also knows of suspended jobs, and of those that the server has lost.
        busy=used > 0 or (bool(status.get("jobs", "").strip()) and not states & SILENT),
        condition=None if record.get("power_state", "Running") == "Running" else Condition.POWER_SAVING,
    )
    return with_state(node, [Part(states, record.get("note", ""))], marks)


def _is_shared(node: Node, machines: Counter[str]) -> bool:
    """NUMA boards, and several MoMs on one host, are listed as nodes of their own."""
    return bool(node.hostname) and machines[node.hostname] > 1 and not node.hostname.startswith("localhost")


def _in_use(jobs: Iterable[Job], listings: Listings) -> tuple[Counter[str], Counter[str]]:
    """Memory and GPUs by node, which pbsnodes does not add up."""
    memory_mb, gpus = Counter[str](), Counter[str]()
    for job in jobs:
        if job.nodes:
            requests = (job.request, *job.more)
            total = sum(
                each.memory_per_node_mb * each.min_nodes + each.memory_per_cpu_mb * each.cpus for each in requests
            )
            for name in job.nodes:
                memory_mb[name] += total // len(job.nodes)
            for name, devices in re.findall(r"([^+/]+)-gpu/([\d,-]+)", listings.jobs[job.id].get("exec_gpus", "")):
                gpus[name] += size_of_ranges(devices) or 1
    return memory_mb, gpus
