"""CPU time and memory of `clues plan --from` on a big saved queue, and on one ten times its size.

    .venv/bin/python benchmarks/planning.py [--nodes 1000]

Half of the nodes are busy and the rest asleep. Ten jobs wait for each node, with 320 different requests among them.
Exits 1 above 1.5 CPU s for each thousand nodes, 12 times that for ten times the size, or 1 GB.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.unit.slurm.samples import NOON, config, job, node, partition

ASLEEP = {"state": "DOWN+DRAIN+NOT_RESPONDING", "free": f"\n   Reason=clues: asleep [root@{NOON}]"}


def write_site(folder, count):
    chance, names = random.Random(count), [f"n{number:06}" for number in range(count)]
    busy = names[::2]
    nodes = [node(name, state="ALLOCATED", used=8) for name in busy] + [node(name, **ASLEEP) for name in names[1::2]]
    jobs = [job(number, state="RUNNING", reason="None", nodes=name) for number, name in enumerate(busy, 1)]
    for number in range(count, 11 * count):
        tasks, memory = chance.randint(1, 16), 100 * chance.randint(1, 20)
        tres = f"cpu={tasks},mem={tasks * memory}M,node=1"
        jobs.append(job(number, tasks=tasks, memory=f"MinMemoryCPU={memory}M", tres=tres, priority=12 * count - number))
    settings = {"clues_power": "ipmi", "clues_bmc_address": "{{ inventory_hostname }}-bmc"}
    settings |= {"clues_bmc_username": "admin", "clues_bmc_password": "unused"}
    files = {
        "scontrol-nodes.txt": "".join(nodes),
        "scontrol-jobs.txt": "".join(jobs),
        "scontrol-partitions.txt": partition(nodes=f"n[000000-{count - 1:06}]"),
        "scontrol-config.txt": config(),
        "time.txt": f"{NOON}+00:00\n",
        "site.json": json.dumps({"clues_nodes": {"hosts": dict.fromkeys(names), "vars": settings}}),
    }
    for name, text in files.items():
        (folder / name).write_text(text)


def plan(folder):
    argv = [Path(sys.executable).with_name("clues"), "plan", "-i", folder / "site.json", "--from", folder, "--json"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env={**os.environ, "XDG_CACHE_HOME": str(folder)}) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    if not json.loads(output)["wake"]:
        sys.exit("a full queue woke nothing")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(count):
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, or its memory would be counted as the command's.
        if not (writer := os.fork()):
            write_site(Path(folder), count)
            os._exit(0)
        os.waitpid(writer, 0)
        first, *cached = [plan(Path(folder)) for _ in range(4)]
    seconds, megabytes = min(cached)
    print(f"{count:7,} nodes, {10 * count:7,} waiting jobs: {seconds:5.2f} CPU s, {megabytes:4.0f} MB", end="")
    print(f"; {first[0]:.1f} CPU s when the inventory has changed")
    return seconds, megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=1000)
    count = parser.parse_args().nodes
    (small_s, _), (big_s, big_mb) = measure(count), measure(10 * count)
    print(f"growth {big_s / small_s:.1f}x")
    return int(small_s > 1.5 * max(1, count / 1000) or big_s > 12 * small_s or big_mb > 1000)


if __name__ == "__main__":
    sys.exit(main())
