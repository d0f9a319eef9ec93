"""OpenPBS 20, with one queue. As that release does, it leaves the quotes and backslashes in its JSON unescaped."""

from tests.contract.cluster import BaseDouble

STARTED = "Mon Jan  5 10:00:00 2026"


def _members(members, depth):
    def shown(value):
        if isinstance(value, dict):
            return f"{{\n{_members(value, depth + 1)}\n{indent}}}"
        if isinstance(value, list):
            return "[\n" + ",\n".join(f'{indent}    "{each}"' for each in value) + f"\n{indent}]"
        return f'"{value}"' if isinstance(value, str) else value

    indent = "    " * depth
    return ",\n".join(f'{indent}"{key}":{shown(value)}' for key, value in members.items() if value is not None)


def document(version="20.0.1", **members):
    whole = {"timestamp": 1767607200, "pbs_version": version, "pbs_server": "head"}
    return "{\n" + _members(whole | {key: value for key, value in members.items() if value}, 1) + "\n}\n"


def _vnode(machine, tasks):
    used = sum(task.cpus for task in tasks)
    states = ["hibernating"] * machine.odd + ["state-unknown", "down"] * (not machine.up) + ["offline"] * machine.closed
    name, memory = machine.name, f"{machine.memory_mb * 1024}kb"
    return {
        "Mom": f"{name}.cluster",
        "Port": 15002,
        "ntype": "PBS",
        "state": ",".join(states + ["job-busy"] * (used >= machine.cpus)) or "free",
        "pcpus": machine.cpus,
        "jobs": [f"{task.id}.head" for task in tasks] or None,
        "resources_available": {"arch": "linux", "host": name, "mem": memory, "ncpus": machine.cpus, "vnode": name},
        "resources_assigned": {"mem": f"{sum(task.memory_mb for task in tasks) * 1024}kb", "ncpus": used},
        "comment": machine.reason or (None if machine.up else "node down: communication closed"),
        "sharing": "default_shared",
    }


def _job(task):
    select = f"1:ncpus={task.cpus}:mem={task.memory_mb}mb"
    asked = {"mem": f"{task.memory_mb}mb", "ncpus": task.cpus, "nodect": 1, "place": "free", "select": select}
    return {
        "Job_Name": task.name,
        "Job_Owner": "alice@head",
        "job_state": "R" if task.node else "H" if task.held else "Q",
        "queue": "workq",
        "ctime": STARTED,
        "exec_host": task.node and f"{task.node}/0*{task.cpus}",
        "exec_vnode": task.node and f"({task.node}:ncpus={task.cpus}:mem={task.memory_mb * 1024}kb)",
        "Hold_Types": "u" if task.held else "n",
        "Priority": 0,
        "Resource_List": asked,
        "stime": task.node and STARTED,
        "Variable_List": {"TOKEN": "s3cret"},
        "comment": None if task.node or task.held else "Not Running: Not enough free nodes available",
    }


class Double(BaseDouble):
    manager = "pbspro"
    programs = ("pbsnodes", "qstat", "pbs_rstat")

    def __init__(self, cluster):
        super().__init__(cluster)
        self.server = {"server_host": "head.cluster", "query_other_jobs": "True", "default_chunk": {"ncpus": 1}}

    def answer(self, argv, stdin):
        match argv:
            case ["qstat", "-B", "-f", "-F", "json"]:
                return document(Server={"head": self.server}).encode()
            case ["qstat", "-Q", "-f", "-F", "json"]:
                return document(Queue={"workq": {"queue_type": "Execution", "started": "True"}}).encode()
            case ["pbs_rstat", "-f"]:
                return b""
            case ["pbsnodes", "-av", "-F", "json"]:
                running = self.cluster.running().items()
                return self.listing(document(nodes={n: _vnode(self.cluster.machines[n], on) for n, on in running}))
            case ["qstat", "-f", "-t", "-F", "json"]:
                return self.listing(document(Jobs={f"{task.id}.head": _job(task) for task in self.cluster.tasks}))
            case ["pbsnodes", "-o" | "-r" as option, "-C", comment, *hosts]:
                for host in hosts:
                    self.change(host.removesuffix(".cluster"), closed=option == "-o", reason=comment[:79])
                return b""
        raise AssertionError(argv)
