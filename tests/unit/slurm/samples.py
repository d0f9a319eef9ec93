"""Builders for output in the layout of Slurm's commands."""

import json

from clues_engine.lrms.slurm import read_files

NOON = "2030-01-07T12:00:00"
NOON_UTC = 1894017600.0

NODE = """NodeName={name} Arch=x86_64 CoresPerSocket=2
   CPUAlloc={used} CPUEfctv={usable} CPUTot=8 CPULoad=0.00
   AvailableFeatures=fast,ib
   ActiveFeatures=fast,ib
   Gres={gres}{gres_used}
   NodeAddr=10.0.0.1 NodeHostName={name}.example Version=22.05.8
   OS=Linux 6.1.0 #1 SMP Tue Jan  1 00:00:00 UTC 2030
   RealMemory=16000 AllocMem=0 FreeMem=900 Sockets=2 Boards=1
   State={state} ThreadsPerCore=2 TmpDisk=50 Weight=3 Owner=N/A MCS_label=N/A
   Partitions={partitions}
   BootTime=None SlurmdStartTime=None
   LastBusyTime={last_busy}
   CfgTRES=cpu=8,mem=16000M,billing=8
   AllocTRES={tres}
   CurrentWatts=0 AveWatts=0{free}"""
NODE_DEFAULTS = {
    "used": 0,
    "usable": 8,
    "gres": "(null)",
    "gres_used": "",
    "state": "IDLE",
    "partitions": "batch",
    "last_busy": NOON,
    "tres": "",
    "free": "",
}

JOB = """JobId={id} {ids}JobName=<name>
   UserId=ann(1000) GroupId=ann(1000) MCS_label=N/A
   Priority={priority} Nice=0 Account=<account> QOS=normal
   JobState={state} Reason={reason} Dependency={dependency}
   Requeue=1 Restarts=0 BatchFlag=1 Reboot=0 ExitCode=0:0
   RunTime=00:00:00 TimeLimit={limit} TimeMin={time_min}
   SubmitTime={submit} EligibleTime={submit}
   AccrueTime=Unknown
   StartTime=Unknown EndTime=Unknown Deadline=N/A
   SuspendTime=None SecsPreSuspend=0 LastSchedEval=Unknown
   Partition=batch AllocNode:Sid=login:1
   ReqNodeList={required} ExcNodeList={excluded}
   NodeList={nodes}
   NumNodes={width} NumCPUs=1 NumTasks={tasks} CPUs/Task=1 ReqB:S:C:T=0:0:*:*
   TRES={tres}
   Socks/Node=* NtasksPerN:B:S:C=0:0:*:* CoreSpec=*
   MinCPUsNode=1 {memory} MinTmpDiskNode=0
   Features={features} DelayBoot=00:00:00
   {sharing} Contiguous=0 Licenses={licences} Network=(null)
   Command=<command>
   WorkDir=<folder>
   Comment=<comment>
   StdErr=/dev/null
   StdIn=/dev/null
   StdOut=/dev/null
   {tail}"""
JOB_DEFAULTS = {
    "ids": "",
    "priority": 10,
    "state": "PENDING",
    "reason": "Resources",
    "dependency": "(null)",
    "limit": "00:30:00",
    "time_min": "N/A",
    "submit": NOON,
    "required": "(null)",
    "excluded": "(null)",
    "nodes": "",
    "width": "1",
    "tasks": 1,
    "tres": "cpu=1,mem=100M,node=1",
    "memory": "MinMemoryCPU=100M",
    "features": "(null)",
    "sharing": "OverSubscribe=OK",
    "licences": "(null)",
    "tail": "",
}
FREE_TEXT = {"name": "work", "account": "lab", "command": "/bin/true", "folder": "/home/ann", "comment": "none"}


def _laid_out(text, one_line):
    return text.replace("\n   ", " ") + "\n" if one_line else text + "\n\n"


def node(name="n1", *, one_line=True, **fields):
    return _laid_out(NODE.format(name=name, **NODE_DEFAULTS | fields), one_line)


def job(id=1, *, one_line=True, **fields):
    text = _laid_out(JOB.format(id=id, **JOB_DEFAULTS | fields), one_line)
    for key, default in FREE_TEXT.items():
        text = text.replace(f"<{key}>", fields.get(key, default))
    return text


def partition(name="batch", nodes="n1", state="UP", more="OverSubscribe=NO"):
    return (
        f"PartitionName={name} AllowGroups=ALL MaxNodes=4 MaxTime=1-00:00:00 MinNodes=0 MaxCPUsPerNode=UNLIMITED "
        f"Nodes={nodes} PriorityTier=2 {more} State={state} TotalCPUs=8 TotalNodes=1\n"
    )


def config(**settings):
    settings = {
        "PrivateData": "none",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CORE_MEMORY",
        "SlurmUser": "slurm(64030)",
        "SlurmctldHost[0]": "head",
        "SlurmdTimeout": "120 sec",
        "SLURM_VERSION": "22.05.8",
    } | settings
    return f"Configuration data as of {NOON}\n" + "".join(f"{key:23} = {value}\n" for key, value in settings.items())


def reply(**lists):
    return json.dumps({"meta": {"slurm": {"release": "24.11.5"}}, "errors": []} | lists) + "\n"


def read(folder, *contents):
    """Read each text or bytes as a file whose name says nothing."""
    paths = [folder / f"saved{index}" for index in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_files(paths)
