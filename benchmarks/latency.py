"""Time from `sbatch` to the BMC's power-on under `clues reconcile --watch`, in the lab. Needs root.

    .venv/bin/python benchmarks/latency.py [--jobs 10]

Exits 1 if any job's node took over 5 s.
"""

import argparse
import os
import random
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.lab.cluster import Admin, numbered_nodes
from tests.lab.rig import Lab

GOAL_S = 5


def time_one(lab, admin, name):
    submitted = time.time()
    job = lab.sbatch("--nodelist", name, "--wrap=true")
    lab.wait_for(lambda: admin.is_done(job), "the job", 60)
    return next(event.time for event in lab.events(name) if event.kind == "on" and event.time > submitted) - submitted


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=10)
    nodes = numbered_nodes(parser.parse_args().jobs)
    chance, seconds = random.Random(1), []
    with Lab(nodes) as lab:
        admin = Admin(lab, clues_idle_time="1h")
        admin.clues("poweroff", "--wait", *(spec.name for spec in nodes))
        with admin.watching():
            for spec in nodes:
                # So that jobs arrive at any point of the loop.
                time.sleep(chance.uniform(1, 3))
                seconds.append(time_one(lab, admin, spec.name))
    print(f"sbatch to power-on, {len(seconds)} jobs, {os.cpu_count()} CPUs")
    print(f"  median {statistics.median(seconds):.1f} s, least {min(seconds):.1f} s, most {max(seconds):.1f} s")
    return int(max(seconds) > GOAL_S)


if __name__ == "__main__":
    sys.exit(main())
