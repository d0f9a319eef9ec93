"""How long it takes to plan a large graph.

    .venv/bin/python benchmarks/graphs.py

It times the whole command, from a YAML file to JSON. Exits 1 if HEFT takes more than 10 CPU s for 10,000 tasks on
460 hosts.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from testbed import SIZES

TASKS, LIMIT_S = 10_000, 10


def inventory(chance):
    groups = {
        f"c{number}": {
            "hosts": {f"c{number}n[1:{size}]": None},
            "vars": {
                "clues_cluster": f"c{number}",
                "clues_cpus": chance.choice((2, 4, 8)),
                "clues_cpu_factor": chance.choice((1, 1.5, 2)),
            },
        }
        for number, size in enumerate(SIZES)
    }
    return {"clues_nodes": {"vars": {"clues_lrms": "none"}, "children": groups}}


def layered(chance, width):
    """A task has up to four parents in the layer before, and one in five needs several CPUs."""
    for number in range(TASKS):
        before = range(max(0, (number // width - 1) * width), number // width * width)
        parents = chance.sample(before, chance.randint(1, 4)) if before else ()
        needs = ", ".join(f"t{each}: {chance.randint(1, 500)}M" for each in parents)
        cpus = chance.choice((2, 4)) if chance.random() < 0.2 else 1
        yield f"- {{id: t{number}, time: {chance.randint(10, 600)}, cpus: {cpus}, needs: {{{needs}}}}}\n"


def planned(folder, algorithm):
    before = sum(os.times()[2:4])
    words = ["graph", "plan", folder / "graph.yml", "-i", folder / "hosts.json", "--algorithm", algorithm, "--json"]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder)}
    plan = json.loads(subprocess.check_output([sys.executable, "-m", "clues_engine", *words], env=environment))
    assert len(plan["tasks"]) == TASKS
    return sum(os.times()[2:4]) - before, plan["makespan_s"]


def main():
    slowest_s = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "hosts.json").write_text(json.dumps(inventory(Random(0))))
        for width in (100, 2500):
            (folder / "graph.yml").write_text("tasks:\n" + "".join(layered(Random(width), width)))
            for algorithm in ("heft", "cpop", "array"):
                cpu_s, makespan_s = planned(folder, algorithm)
                slowest_s = max(slowest_s, cpu_s * (algorithm == "heft"))
                case = f"{TASKS:,} tasks in layers of {width:,} on {sum(SIZES)} hosts"
                print(f"{case}, {algorithm}: {cpu_s:.1f} CPU s, makespan {makespan_s:,.0f} s")
    return int(slowest_s > LIMIT_S)


if __name__ == "__main__":
    sys.exit(main())
