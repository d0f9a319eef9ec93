"""scontrol and squeue of Slurm 22.05."""

import re

from clues_engine.model.scheduler import SlurmAccess
from tests.contract.cluster import BaseDouble, Refused
from tests.unit.slurm.samples import config, job, node, partition

LONG_AGO = "1577836800"


class Double(BaseDouble):
    manager = "slurm"
    programs = ("scontrol", "squeue", "sinfo")

    def access(self, folder):
        return SlurmAccess(bin_dir=str(folder))

    def answer(self, argv, stdin):
        if "--json" in argv:
            raise Refused("fatal: no serializer")
        if argv[0] == "squeue" and any(word.startswith("--states") for word in argv):
            return b""
        if argv[0] == "squeue":
            return self.listing(self._queue(argv[-1].partition("=")[2]))
        if argv[1] == "update":
            given = dict(word.split("=", 1) for word in argv[2:])
            for name in given["nodename"].split(","):
                self.change(name, closed=given["state"] == "drain", reason=given.get("reason", "").strip('"'))
            return b""
        if argv[-1] == "nodes":
            running = self.cluster.running()
            return self.listing("".join(_node(each, running[each.name]) for each in self.cluster.machines.values()))
        if argv[-1] == "jobs":
            return self.listing("".join(map(_job, self.cluster.tasks)) or "No jobs in the system\n")
        replies = {
            "config": config(),
            "partitions": partition(nodes=",".join(self.cluster.machines)),
            "reservations": "No reservations in the system\n",
            "licenses": "No licenses configured in Slurm.\n",
        }
        return replies[argv[-1]].encode()

    def _queue(self, layout):
        columns = [field.split(":0") for field in layout.split(",")]
        rows = [{"jobid": "JOBID", "state": "STATE"}, *map(_row, self.cluster.tasks)]
        return "".join("".join(f"{row.get(name, '')}{end}" for name, end in columns) + "\n" for row in rows)


def _node(machine, tasks):
    used = sum(each.cpus for each in tasks)
    state = "DREAMING" if machine.odd else "MIXED" if used else "IDLE"
    state += "+DRAIN" * machine.closed + "+NOT_RESPONDING" * (not machine.up)
    reason = f"\n   Reason={machine.reason} [root@{LONG_AGO}]" if machine.closed else ""
    text = node(machine.name, state=state, used=used, usable=machine.cpus, last_busy=LONG_AGO, free=reason)
    shape = {"CPUTot": machine.cpus, "ThreadsPerCore": 1, "RealMemory": machine.memory_mb}
    for key, value in (shape | {"SlurmdStartTime": int(LONG_AGO) - 1000 + machine.boots}).items():
        text = re.sub(rf"\b{key}=\S+", f"{key}={value}", text)
    return text


def _row(task):
    return {
        "jobid": task.id,
        "state": "RUNNING" if task.node else "PENDING",
        "reason": "None" if task.node else "JobHeldUser" if task.held else "Resources",
        "nodelist": task.node or "",
        "partition": "batch",
        "timelimit": "30:00",
        "numcpus": task.cpus,
        "numnodes": 1,
        "maxnodes": 1,
        "numtasks": task.cpus,
        "minmemory": f"{task.memory_mb}M",
        "tres-alloc": f"cpu={task.cpus},mem={task.memory_mb}M,node=1",
        "prioritylong": 0 if task.held else 10,
    }


def _job(task):
    row = _row(task)
    fields = {"state": row["state"], "reason": row["reason"], "nodes": row["nodelist"], "tres": row["tres-alloc"]}
    text = job(
        task.id, name=task.name, tasks=task.cpus, memory=f"MinMemoryNode={task.memory_mb}M", width="1-1", **fields
    )
    return text.replace("NumCPUs=1", f"NumCPUs={task.cpus}")
