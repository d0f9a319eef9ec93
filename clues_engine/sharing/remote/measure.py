"""This host's load indices and static resources, by LSF's names. Sizes are MB."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress

from clues_engine.sharing.remote.table import Row, read, rows
from clues_engine.sharing.remote.wire import TITLE

# What each manager runs above a job, for as long as the job lasts.
_SHEPHERDS = {"slurmstepd": "Slurm", "sge_shepherd": "Grid Engine", "condor_starter": "HTCondor"}
# These are always there, and have children only for jobs.
_PARENTS = {"pbs_mom": "PBS", "sbatchd": "LSF"}
_NOT_JOBS = ("pbs_mom", "pbs_python", "eauth")
_LOOKS = 4
_UTMP_BYTES, _USER_PROCESS = 384, 7


def measure(span_s: float, processes: list[Row]) -> dict[str, float | str]:
    """Rates are taken over ``span_s``, and left out if that is 0."""
    found: dict[str, float | str] = {}
    queues = [_run_queue(processes)]
    if span_s:
        before, began = _counters(), time.monotonic()
        for _ in range(_LOOKS):
            time.sleep(span_s / _LOOKS)
            queues.append(_run_queue(rows() if _is_container(processes) else processes))
        busy, every, pages, kilobytes = (new - old for new, old in zip(_counters(), before))
        seconds = time.monotonic() - began
        found.update(ut=max(0, min(1, busy / every)) if every else 0, pg=pages / seconds, io=kilobytes / seconds)
    r1m, _, r15m = map(float, read("/proc/loadavg").split()[:3] or os.getloadavg())
    # Linux keeps no average shorter than a minute's. This one lies between that and the present.
    found.update(r15s=(sum(queues) / len(queues) + r1m) / 2, r1m=r1m, r15m=r15m)
    return {**found, **_sizes(), **_logins(), **_hardware()}


def _numbers(path: str) -> dict[bytes, int]:
    return {name: int(number) for name, number in re.findall(rb"^(\w+):? +(\d+)", read(path), re.MULTILINE)}


def _is_container(processes: list[Row]) -> bool:
    """It sees its own first process and not the kernel's, so the kernel's count would include strangers."""
    return any(row.pid == 1 for row in processes) and not any(row.name == "kthreadd" for row in processes)


def _run_queue(processes: list[Row]) -> int:
    if not _is_container(processes):
        return max(0, _numbers("/proc/stat").get(b"procs_running", 1) - 1)
    others = (row for row in processes if row.name != TITLE)
    threads = (each for row in others for each in (rows(f"/proc/{row.pid}/task") if row.threads > 1 else [row]))
    return sum(each.state == b"R" for each in threads)


def _counters() -> tuple[int, int, int, int]:
    ticks, paging = [int(each) for each in read("/proc/stat").split()[1:9]], _numbers("/proc/vmstat")
    return (
        sum(ticks) - sum(ticks[3:5]),
        sum(ticks),
        paging.get(b"pswpin", 0) + paging.get(b"pswpout", 0),
        paging.get(b"pgpgin", 0) + paging.get(b"pgpgout", 0),
    )


def _sizes() -> dict[str, float]:
    memory, tmp = _numbers("/proc/meminfo"), os.statvfs("/tmp")
    names = {"mem": b"MemAvailable", "maxmem": b"MemTotal", "swp": b"SwapFree", "maxswp": b"SwapTotal"}
    sizes: dict[str, float] = {name: memory[key] >> 10 for name, key in names.items() if key in memory}
    return {**sizes, "tmp": tmp.f_bavail * tmp.f_frsize >> 20, "maxtmp": tmp.f_blocks * tmp.f_frsize >> 20}


def _logins() -> dict[str, float]:
    """With nobody logged in, it has been idle since it booted."""
    utmp, users, now = read("/run/utmp"), set(), time.time()
    idle_s = float(read("/proc/uptime").partition(b" ")[0] or 0)
    for start in range(0, len(utmp) - _UTMP_BYTES + 1, _UTMP_BYTES):
        record = utmp[start : start + _UTMP_BYTES]
        if _USER_PROCESS in record[:2]:
            users.add(record[44:76])
            with suppress(OSError):
                idle_s = min(idle_s, now - os.stat(b"/dev/" + record[8:40].partition(b"\0")[0]).st_atime)
    return {"ls": len(users), "it": max(0, idle_s) // 60}


def _hardware() -> dict[str, float | str]:
    model = b""
    # The whole file is slow to make on a big machine.
    with suppress(OSError), open("/proc/cpuinfo", "rb") as file:
        model = file.read(512).partition(b"model name")[2].partition(b"\n")[0]
    words = re.findall(r"[A-Za-z0-9]+", re.sub(r"\(\w+\)|@.*|CPU|Processor", "", model.decode(errors="replace")))
    disks = [name for name in re.findall(rb"\d (\S+)\n", read("/proc/partitions")) if _is_disk(name.decode())]
    return {
        "type": os.uname().machine.upper(),
        "model": "_".join(words) or "UNKNOWN",
        "ncpus": len(os.sched_getaffinity(0)),
        "ndisks": len(disks),
    }


def _is_disk(name: str) -> bool:
    return os.path.exists(f"/sys/block/{name}/device")


def job_here(processes: list[Row]) -> str | None:
    parents = {row.pid: _PARENTS[row.name] for row in processes if row.name in _PARENTS}
    for row in processes:
        manager = _SHEPHERDS.get(row.name) or (None if row.name in _NOT_JOBS else parents.get(row.parent))
        # With cgroups v2, one slurmstepd only keeps its scope alive.
        if manager and row.state != b"Z" and b"infinity" not in read(f"/proc/{row.pid}/cmdline"):
            return f"it holds a job of {manager}"
    return None


def slurms_word(node: str, program: str, conf: str | None) -> str | None:
    """An allocation has no process here until it starts a step, and a drain has none at all."""
    import subprocess

    argv = [program, "--all", "show", "node", node]
    environment = {**os.environ, **({"SLURM_CONF": conf} if conf else {})}
    try:
        said = subprocess.run(argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=3).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    state = b"".join(re.findall(rb"\sState=(\S+)", said)[:1])
    if re.search(rb"ALLOC|MIXED|COMPLETING|RESERVED|MAINT", state):
        return "it holds a job of Slurm, or is reserved"
    return "it is closed in Slurm" if re.search(rb"DRAIN|DOWN|FAIL|REBOOT", state) else None
