"""CPU time of a whole `clues checkpoint plan`, and how near its plans come to the bound.

    .venv/bin/python benchmarks/checkpoint_plan.py

Exits 1 above 1 CPU s for 450 jobs, or above 15 times as long for 4,500.
"""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

# A host's link and the store's ceiling in MB/s, and what each further writer costs.
STORES = ((118, 118, 0.02), (118, 600, 0.02), (40, 1200, 0.005), (300, 800, 0.1))


def problem(count, seed, store):
    chance, (link, ceiling, loss) = random.Random(seed), store
    rates = [min(writers * link, ceiling) / (1 + loss * (writers - 1)) for writers in range(1, 65)]
    sizes = [chance.choice((100, 500, 2000, 8000)) * chance.uniform(0.5, 1.5) for _ in range(count)]
    # Value that follows size makes a knapsack hard.
    values = [mb * chance.uniform(4.5, 5.5) if seed % 2 else chance.uniform(60, 43200) for mb in sizes]
    jobs = [{"id": n, "size_mb": mb, "unsaved_cpu_s": s} for n, (mb, s) in enumerate(zip(sizes, values, strict=True))]
    return {"deadline_s": 0.4 * sum(sizes) / max(rates), "aggregate_mb_s": rates, "jobs": jobs}


def measure(case):
    argv = [Path(sys.executable).with_name("clues"), "checkpoint", "plan", "-", "--json"]
    before = os.times()
    plan = json.loads(subprocess.run(argv, input=json.dumps(case).encode(), stdout=subprocess.PIPE, check=True).stdout)
    after = os.times()
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    return cpu_s, plan["saved_cpu_s"] / plan["bound_cpu_s"]


def main():
    slowest = {}
    for count in (450, 4500):
        times, shares = zip(
            *(measure(problem(count, seed, store)) for store in STORES for seed in range(4)), strict=True
        )
        slowest[count] = max(times)
        print(f"{count} jobs: at most {max(times):.2f} CPU s, and at least {min(shares):.4f} of the bound")
    return slowest[450] > 1 or slowest[4500] > 15 * slowest[450]


if __name__ == "__main__":
    sys.exit(main())
