"""Torque 6.1, with one queue."""

from xml.sax.saxutils import escape

from tests.contract.cluster import BaseDouble

QUEUE = "Queue: batch\n    queue_type = Execution\n    enabled = True\n    started = True\n\n"


def _elements(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items() if value)


def _node(machine, tasks):
    slots, used = [], 0
    for task in tasks:
        slots.append(f"{used}-{used + task.cpus - 1}/{task.id}.head" if task.cpus > 1 else f"{used}/{task.id}.head")
        used += task.cpus
    states = ["hibernating"] * machine.odd + ["down"] * (not machine.up) + ["offline"] * machine.closed
    status = f"opsys=linux,uname=Linux {machine.name} 3.10.0 x86_64,physmem={machine.memory_mb * 1024}kb,state=free,"
    status += f"version=6.1.3,jobs={' '.join(f'{task.id}.head' for task in tasks)}"
    return _elements(
        name=machine.name,
        state=",".join(states + ["job-exclusive"] * (used >= machine.cpus)) or "free",
        power_state="Running",
        np=machine.cpus,
        ntype="cluster",
        jobs=",".join(slots),
        status=machine.up and status,
        note=escape(machine.reason),
        mom_service_port=15002,
    )


def _job(task):
    return _elements(
        Job_Id=f"{task.id}.head",
        Job_Name=escape(task.name),
        Job_Owner="alice@head",
        job_state="R" if task.node else "H" if task.held else "Q",
        queue="batch",
        ctime=1767607200,
        exec_host=task.node and f"{task.node}/0-{task.cpus - 1}",
        Hold_Types="u" if task.held else "n",
        Resource_List=_elements(mem=f"{task.memory_mb}mb", nodect=1, nodes=f"1:ppn={task.cpus}"),
        Variable_List="TOKEN=s3cret",
        start_time=task.node and 1767607200,
    )


class Double(BaseDouble):
    manager = "torque"
    programs = ("pbsnodes", "qstat", "momctl")

    def __init__(self, cluster):
        super().__init__(cluster)
        self.server = {"query_other_jobs": "True", "node_check_rate": 150, "pbs_version": "6.1.3"}

    def answer(self, argv, stdin):
        match argv:
            case ["qstat", "-B", "-f"]:
                settings = "".join(f"    {key} = {value}\n" for key, value in self.server.items())
                return f"Server: head\n{settings}\n".encode()
            case ["qstat", "-Q", "-f"]:
                return QUEUE.encode()
            case ["pbsnodes", "-x"]:
                running = self.cluster.running().items()
                nodes = "".join(f"<Node>{_node(self.cluster.machines[name], on)}</Node>" for name, on in running)
                return self.listing(f"<Data>{nodes}</Data>\n")
            case ["qstat", "-f", "-t", "-x"]:
                jobs = "".join(f"<Job>{_job(task)}</Job>" for task in self.cluster.tasks)
                return self.listing(jobs and f'<?xml version="1.0"?>\n<Data>{jobs}</Data>\n')
            case ["pbsnodes", "-o" | "-c" as option, "-N", note, *names]:
                for name in names:
                    self.change(name, closed=option == "-o", reason=note)
                return b""
        raise AssertionError(argv)
