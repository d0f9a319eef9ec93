"""IBM Spectrum LSF 10.1, with one queue."""

import json

from tests.contract.cluster import BaseDouble, Refused

LSID = """\
IBM Spectrum LSF Standard 10.1.0.12, Jun 10 2021
Copyright International Business Machines Corp. 1992, 2016.

My cluster name is lab
My master name is head
"""
QUEUE = """
QUEUE: normal
  -- For normal jobs.  This is the default queue.

PARAMETERS/STATISTICS
PRIO NICE STATUS          MAX JL/U JL/P JL/H NJOBS  PEND   RUN SSUSP USUSP  RSV
 30    0  Open:Active       -    -    -    -     0     0     0     0     0    0

USERS: all
HOSTS:  all
"""
NOTHING = {"bmgroup": "No host group found", "brsvs": "No reservation found", "bjobs": "No job array found"}


def _status(machine, used):
    if machine.odd or not machine.up:
        return "closed_Hibernating" if machine.odd else "unavail"
    return "closed_Adm" if machine.closed else "closed_Full" if used >= machine.cpus else "ok"


def _host(machine, tasks):
    used = sum(task.cpus for task in tasks)
    fields = {"host_name": machine.name, "status": _status(machine, used), "max": machine.cpus if machine.up else 1}
    return fields | {"njobs": used, "run": used, "ssusp": 0, "ususp": 0, "rsv": 0, "ngpus": 0, "ngpus_alloc": 0}


def _detail(machine, tasks):
    host = _host(machine, tasks)
    reserved_mb = sum(task.memory_mb for task in tasks)
    load = f"""\
 CURRENT LOAD USED FOR SCHEDULING:
                r15s   r1m  r15m    ut    pg    io   ls    it   tmp   swp   mem  slots
 Total           0.0   0.0   0.0    0%   0.0     1    0    10   40G    2G  3.5G      4
 Reserved        0.0   0.0   0.0    0%   0.0     0    0     0    0M    0M  {reserved_mb}M      -

"""
    comment = f' ADMIN ACTION COMMENT: "{machine.reason}"\n\n' if machine.reason else ""
    return f"""\
HOST  {machine.name}
STATUS           CPUF  JL/U    MAX  NJOBS    RUN  SSUSP  USUSP    RSV DISPATCH_WINDOW
{host["status"]:15} 12.50     - {host["max"]:6} {host["njobs"]:6} {host["run"]:6}      0      0      0      -

{load if machine.up else ""}{comment}
"""


def _static(machine, _):
    shape = (
        f"X86_64 Intel_E5 12.5 {machine.cpus} {machine.memory_mb}M 2G" if machine.up else "UNKNOWN UNKNOWN 1.0 - - -"
    )
    return f"{machine.name:20} {shape} Yes ()\n"


def _job(task):
    reason = (
        "The job was suspended by the user while pending;" if task.held else "Closed by LSF administrator: 3 hosts;"
    )
    return {
        "jobid": task.id,
        "jobindex": 0,
        "job_name": task.name,
        "stat": "RUN" if task.node else "PSUSP" if task.held else "PEND",
        "user": "alice",
        "queue": "normal",
        "exec_host": f"{task.cpus}*{task.node}" if task.node else "",
        "submit_time": "Jan  5 10:00",
        "start_time": "Jan  5 10:00" if task.node else "",
        "nreq_slot": task.cpus,
        "combined_resreq": f"select[type == local] order[r15s:pg] rusage[mem={task.memory_mb}.00] span[hosts=1]",
        "pend_reason": "" if task.node else reason,
        "exclusive": "N",
    }


class Double(BaseDouble):
    manager = "lsf"
    programs = ("badmin", "bhosts", "bjobs", "bmgroup", "bparams", "bqueues", "brsvs", "lsclusters", "lshosts", "lsid")

    def __init__(self, cluster):
        super().__init__(cluster)
        self.security_level, self.admin, self.unknown_fields = 0, "lsfadmin", ()

    def answer(self, argv, stdin):
        match argv:
            case [program, *options] if program in NOTHING and "-json" not in options:
                raise Refused(NOTHING[program])
            case ["lsid"]:
                return LSID.encode()
            case ["bparams", "-a"]:
                return f"lsb.params configuration\n\tSECURE_JOB_INFO_LEVEL = {self.security_level}\n".encode()
            case ["badmin", "showconf", "mbd"]:
                return b"MBD configuration\n\tLSF_UNIT_FOR_LIMITS = MB\n\tLSF_EAUTH_KEY = s3cret\n"
            case ["lsclusters", "-l", "lab"]:
                return f"LSF administrators: {self.admin}\n".encode()
            case ["bqueues", "-l"]:
                return QUEUE.encode()
            case ["bhosts", "-s"]:
                return b""
            case ["lshosts", "-w"]:
                heading = "HOST_NAME type model cpuf ncpus maxmem maxswp server RESOURCES\n"
                return self.listing(heading + "".join(self._each(_static)))
            case ["bhosts", "-l"]:
                return self.listing("".join(self._each(_detail)))
            case ["bhosts", "-X", "-o", fields, "-json"]:
                return self._json("bhosts", "HOSTS", fields.split(), self._each(_host))
            case ["bjobs", "-u", "all", "-X", "-o", fields, "-json"]:
                return self._json("bjobs", "JOBS", fields.split(), map(_job, self.cluster.tasks))
            case ["badmin", "hclose", "-C", comment, *names]:
                return self._set(names, closed=True, reason=comment)
            case ["badmin", "hopen", *names]:
                return self._set(names, closed=False, reason="")
        raise AssertionError(argv)

    def _each(self, render):
        return [render(self.cluster.machines[name], tasks) for name, tasks in self.cluster.running().items()]

    def _json(self, command, counted, fields, records):
        if refused := [field for field in fields if field in self.unknown_fields]:
            raise Refused(f"<{refused[0]}> in the format string is not a valid field name.")
        rows = [{field.upper(): str(each.get(field, "")) for field in fields} for each in records]
        return self.listing(json.dumps({"COMMAND": command, counted: len(rows), "RECORDS": rows}) + "\n")

    def _set(self, names, **fields):
        for name in names:
            self.change(name, **fields)
        return b""
