"""What `clues run -- true` takes beyond plain `ssh host true`, with fresh readings, in the lab. Needs root.

    .venv/bin/python benchmarks/run.py [--rounds 20]

The two take turns, as an ordinary user, on four Slurm nodes. Exits 1 if the medians are over 0.3 s apart.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.lab.cluster import numbered_nodes
from tests.lab.rig import Lab
from tests.lab.sharing import Users

GOAL_S = 0.3


def timed(call, *argv, **options):
    began = time.perf_counter()
    call(*argv, **options)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds
    with Lab(numbered_nodes(4)) as lab:
        users = Users(lab, clues_idle_time="1h", clues_load_max_age="10m")
        users.clues("load")
        pairs = [
            (timed(lab.run, "ssh", "n1", "true", user="alice"), timed(users.clues, "run", "--", "true"))
            for _ in range(rounds)
        ]
    ssh_s, ours_s = map(statistics.median, zip(*pairs, strict=True))
    print(f"ssh {ssh_s:.3f} s, clues run {ours_s:.3f} s: {ours_s - ssh_s:.3f} s more, or {ours_s / ssh_s:.1f} times")
    return int(ours_s - ssh_s > GOAL_S)


if __name__ == "__main__":
    sys.exit(main())
