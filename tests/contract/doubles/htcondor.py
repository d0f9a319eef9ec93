"""HTCondor 23, with one partitionable slot on each machine. A drain does not outlast a boot."""

from xml.sax.saxutils import escape

from tests.contract.cluster import BaseDouble, Refused

REQUIREMENTS = (
    '(TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= RequestDisk) && '
    "(TARGET.Memory >= RequestMemory) && (TARGET.Cpus >= RequestCpus) && (TARGET.HasFileTransfer)"
)


class Expression(str):
    pass


def _value(value):
    if isinstance(value, bool):
        return f'<b v="{"t" if value else "f"}"/>'
    tag = {int: "i", str: "s", Expression: "e"}[type(value)]
    return f"<{tag}>{escape(str(value))}</{tag}>"


def as_xml(ads, wanted=None):
    def attributes(ad):
        shown = (name for name in ad if wanted is None or name.lower() in wanted)
        return "".join(f'    <a n="{name}">{_value(ad[name])}</a>\n' for name in shown)

    body = "".join(f"<c>\n{attributes(ad)}</c>\n" for ad in ads)
    return f'<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n{body}</classads>\n'


class Double(BaseDouble):
    manager = "htcondor"
    programs = ("condor_drain", "condor_q", "condor_status")

    def __init__(self, cluster):
        super().__init__(cluster)
        self.schedds = {"head": None}  # each with its error; the first has the jobs
        self.slot_extras, self.job_extras = {}, {}  # by machine, and by task
        self.stale = None  # slots that the collector shows instead of the true ones

    def switch(self, name, on):
        super().switch(name, on)
        if on:
            vars(self.cluster.machines[name]).update(closed=False, reason="")

    def answer(self, argv, stdin):
        match argv:
            case ["condor_status", "-xml", "-constraint", _]:
                return self.listing(as_xml(self.stale or self.slots()))
            case ["condor_status", "-direct", address, "-xml", "-constraint", _]:
                slots = [slot for slot in self.slots() if slot["MyAddress"] == address]
                if not slots:
                    raise Refused(f"Error: communication error with {address}")
                return self.listing(as_xml(slots, {name.lower() for name in slots[0]} - {"daemonstarttime"}))
            case ["condor_status", "-any", *_]:
                return as_xml({"MyType": "Scheduler", "Name": name, "Machine": name} for name in self.schedds).encode()
            case ["condor_q", "-name", name, "-allusers", "-xml", "-attributes", wanted]:
                if self.schedds[name]:
                    raise Refused(self.schedds[name])
                tasks = self.cluster.tasks if name == "head" else ()
                return self.listing(as_xml(map(self._job, tasks), set(wanted.lower().split(","))))
            case ["condor_drain", "-cancel", "-request-id", "1", slot]:
                self.change(slot.partition("@")[2], closed=False, reason="")
                return b""
            case ["condor_drain", "-check", "false", slot]:
                raise Refused(self.refusal or f"error code 10003: Draining check expression is false on {slot}.")
            case ["condor_drain", "-graceful", "-start", "false", "-check", _, "-reason", reason, slot]:
                return self._drain(slot.partition("@")[2], reason)
        raise AssertionError(argv)

    def _drain(self, name, reason):
        if self.cluster.machines[name].closed:
            raise Refused("error code 10001: Draining already in progress.")
        self.change(name, closed=True, reason=reason)  # where a test may land a job
        if any(task.node == name for task in self.cluster.tasks):
            vars(self.cluster.machines[name]).update(closed=False, reason="")
            raise Refused(f"error code 10003: Draining check expression is false on slot1_1@{name}.")
        return b""

    def slots(self):
        machines = self.cluster.machines
        return [
            self._slot(machines[name], tasks) for name, tasks in self.cluster.running().items() if machines[name].up
        ]

    def _slot(self, machine, tasks):
        slot = {
            "MyType": "Machine",
            "Name": f"slot1@{machine.name}",
            "Machine": machine.name,
            "MyAddress": f"<{machine.name}:9618>",
            "CondorVersion": "$CondorVersion: 23.9.6 2024-08-08 $",
            "DaemonStartTime": 1767607200 + machine.boots,
            "State": "Dreaming" if machine.odd else "Drained" if machine.closed else "Unclaimed",
            "Activity": "Idle",
            "Arch": "X86_64",
            "OpSys": "LINUX",
            "HasFileTransfer": True,
            "Start": not machine.closed,
            "PartitionableSlot": True,
            "NumDynamicSlots": len(tasks),
            "TotalSlots": 1 + len(tasks),
            "MachineResources": "Cpus Memory Disk Swap",
            "Cpus": machine.cpus - sum(task.cpus for task in tasks),
            "Memory": machine.memory_mb - sum(task.memory_mb for task in tasks),
            "Disk": 12_340_564,
            "TotalSlotCpus": machine.cpus,
            "TotalSlotMemory": machine.memory_mb,
        } | self.slot_extras.get(machine.name, {})
        drain = {"Draining": True, "DrainReason": machine.reason, "DrainingRequestId": "1", "Start": False}
        return slot | drain if machine.closed else slot

    def _job(self, task):
        return {
            "MyType": "Job",
            "ClusterId": task.id,
            "ProcId": 0,
            "GlobalJobId": f"head#{task.id}.0#1767607200",
            "JobStatus": 2 if task.node else 5 if task.held else 1,
            "JobUniverse": 5,
            "Owner": "alice",
            "AcctGroup": task.name,
            "Environment": "TOKEN=s3cret",
            "QDate": 1767607200,
            "Requirements": Expression(REQUIREMENTS),
            "RequestCpus": task.cpus,
            "RequestMemory": task.memory_mb,
            "RequestDisk": Expression("DiskUsage"),
            "DiskUsage": 100,
            **({"RemoteHost": f"slot1_1@{task.node}"} if task.node else {}),
        } | self.job_extras.get(task.id, {})
