"""CPU time and memory of `clues replay` with a timeout, on a long trace and on one with a very deep queue.

    .venv/bin/python benchmarks/replay.py [FOLDER]

FOLDER holds KTH-SP2-1996-2.swf.gz and RICC-2010-2.swf.gz of the Parallel Workloads Archive. By default it is looked for
under CLUES_TEST_DATA, and without it nothing is measured. Exits 1 above 3 CPU s for KTH, 60 for RICC, or 1 GB.
The other models are measured too, with no limit.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

KTH = ("KTH-SP2-1996-2.swf.gz", "--nodes", "100", "--cores-per-node", "1")
RICC = ("RICC-2010-2.swf.gz", "--nodes", "1024", "--cores-per-node", "8")
CASES = (
    (KTH, (), 3),
    (KTH, ("--mode", "drain"), None),
    (RICC, (), 60),
    (RICC, ("--mode", "drain"), None),
    (RICC, ("--share-nodes",), None),
)
MOST_MB = 1024


def measure(trace, options):
    argv = [Path(sys.executable).with_name("clues"), "replay", trace, *options, "--idle-time", "30m", "--json"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the replay of {trace} failed")
    return json.loads(output)["jobs"], usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def usual_folder():
    root = os.environ.get("CLUES_TEST_DATA")
    places = [Path(root, "traces"), Path(root, "data", "traces")] if root else []
    return next((place for place in places if place.is_dir()), None)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="FOLDER", nargs="?", type=Path, default=usual_folder())
    folder = parser.parse_args().folder
    if not folder:
        print("skipped: name a folder with the traces, or set CLUES_TEST_DATA")
        return 0
    missed = False
    for (name, *shape), model, most_s in CASES:
        jobs, cpu_s, peak_mb = measure(folder / name, [*shape, *model])
        over = most_s is not None and (cpu_s > most_s or peak_mb > MOST_MB)
        missed |= over
        verdict = "" if most_s is None else f"; {'above' if over else 'within'} {most_s} s and 1 GB"
        print(f"{' '.join([name, *model])}: {jobs:,} jobs, {cpu_s:.1f} CPU s, {peak_mb:.0f} MB{verdict}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
