"""CPU time for each connector to read 10,000 nodes and 100,000 jobs, against a tenth of that.

    .venv/bin/python benchmarks/connectors.py [MANAGER...]

The listings come from the contract suite's doubles, and are captured first, so that only our reading is timed.
Half of the nodes run four jobs each, and the other jobs wait. Exits 1 if the big one takes over 12 times as long.
"""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from clues_engine.lrms.managers import Managers
from clues_engine.lrms.saved import save
from tests.contract.cluster import MANAGERS, Cluster, Task, double_of

NODES, ROUNDS = (1000, 10_000), 3
READ = """
import gc, sys, time
from pathlib import Path
from clues_engine.lrms.saved import read_files
gc.set_threshold(200_000)  # as the command does
files = [path for path in Path(sys.argv[2]).rglob("*") if path.is_file() and path.name != "time.txt"]
before = time.process_time()
snapshot = read_files(sys.argv[1], sorted(files))
print(time.process_time() - before, len(snapshot.nodes), sum(job.count for job in snapshot.jobs))
"""


def capture(manager, count, folder):
    chance, names = random.Random(count), [f"n{number:05}" for number in range(count)]
    cluster = Cluster.of(*names)
    cluster.tasks = [Task(number + 1, node=names[number // 4]) for number in range(2 * count)]
    for number in range(2 * count, 10 * count):
        cluster.tasks.append(Task(number + 1, cpus=chance.randint(1, 4), memory_mb=120 * chance.randint(1, 20)))
    with pytest.MonkeyPatch.context() as patch:
        accesses = {manager: double_of(manager, cluster).install(patch, folder)}
        save(folder / "saved", Managers(accesses), accesses)
    return folder / "saved"


def read_s(manager, saved, count):
    seconds, *counts = subprocess.check_output([sys.executable, "-c", READ, manager, saved], text=True).split()
    if counts != [str(count), str(10 * count)]:
        sys.exit(f"{manager} read {counts[0]} nodes and {counts[1]} jobs, of {count} and {10 * count}")
    return float(seconds)


def main():
    worst = 0
    for manager in sys.argv[1:] or MANAGERS:
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as big:
            saved = {
                count: capture(manager, count, Path(each)) for count, each in zip(NODES, (small, big), strict=True)
            }
            rounds = [[read_s(manager, saved[count], count) for count in NODES] for _ in range(ROUNDS)]
        small_s, big_s = map(min, zip(*rounds, strict=True))
        print(f"{manager:11} {small_s:5.2f} CPU s, and {big_s:5.2f} for ten times the size: {big_s / small_s:.1f}x")
        worst = max(worst, big_s / small_s)
    return int(worst > 12)


if __name__ == "__main__":
    sys.exit(main())
