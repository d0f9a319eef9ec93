"""CPU time of `clues advise --from` on a big saved queue.

    .venv/bin/python benchmarks/advice.py [--nodes 1000]

The nodes are of four classes with seven frequencies each; half are busy and the rest asleep. Ten jobs wait for each
node, with 192 different requests and four profiles among them. Exits 1 above 2 CPU s for each thousand nodes.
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

from benchmarks.planning import ASLEEP
from tests.unit.slurm.samples import NOON, config, job, node, partition

TAURUS = {2300: 171, 2100: 160.5, 1900: 151.3, 1700: 143, 1500: 135.4, 1300: 128.9, 1200: 125.9}
# Each class's speed, and its watts against those above.
CLASSES = {"a": (1, 1), "b": (1.5, 1.2), "c": (0.8, 1.3), "d": (1.2, 1.8)}
CPU_BOUND = {"vasp": 0.08, "sbli": 0.4, "stream": 0.02, "gromacs": 1}


def write_site(folder, count):
    chance, nodes, jobs = random.Random(count), [], []
    groups = {}
    for kind, (speed, factor) in CLASSES.items():
        names = [f"{kind}{number:06}" for number in range(count // len(CLASSES))]
        watts = {mhz: round(factor * each, 1) for mhz, each in TAURUS.items()}
        groups[kind] = {"hosts": dict.fromkeys(names), "vars": {"clues_cpu_factor": speed, "clues_frequencies": watts}}
        shown = [node(name, state="ALLOCATED", used=8) for name in names[::2]]
        nodes += [each.replace("fast,", f"{kind},") for each in (*shown, *(node(n, **ASLEEP) for n in names[1::2]))]
        for name in names[::2]:
            end = f"EndTime={NOON[:11]}{chance.randint(13, 23)}:{chance.randint(10, 59)}:00"
            jobs.append(job(len(jobs) + 1, state="RUNNING", reason="None", nodes=name).replace("EndTime=Unknown", end))
    for number in range(count, 11 * count):
        width, hours = chance.choice((1, 1, 1, 2, 3, 4)), chance.randint(1, 12)
        asked = {"width": width, "tasks": width, "tres": f"cpu={width},mem={100 * width}M,node={width}"}
        asked |= {"sharing": f"OverSubscribe={chance.choice(('NO', 'NO', 'OK'))}", "limit": f"{hours:02}:00:00"}
        asked |= {
            "features": chance.choice(("(null)", "ib")),
            "name": f"{chance.choice([*CPU_BOUND, 'other'])}{number}",
        }
        jobs.append(job(number, priority=12 * count - number, **asked))
    settings = {"clues_power": "ipmi", "clues_bmc_address": "{{ inventory_hostname }}-bmc"}
    settings |= {"clues_bmc_username": "admin", "clues_bmc_password": "unused"}
    settings["clues_job_profiles"] = [{"name": f"{name}*", "cpu_bound": each} for name, each in CPU_BOUND.items()]
    members = ",".join(f"{kind}[000000-{count // len(CLASSES) - 1:06}]" for kind in CLASSES)
    (folder / "scontrol-nodes.txt").write_text("".join(nodes))
    (folder / "scontrol-jobs.txt").write_text("".join(jobs))
    (folder / "scontrol-partitions.txt").write_text(partition(nodes=members))
    (folder / "scontrol-config.txt").write_text(config(Prolog="/usr/local/sbin/clues-frequency"))
    (folder / "time.txt").write_text(f"{NOON}+00:00\n")
    (folder / "site.json").write_text(json.dumps({"clues_nodes": {"children": groups, "vars": settings}}))


def advise(folder):
    argv = [Path(sys.executable).with_name("clues"), "advise", "-i", folder / "site.json", "--from", folder, "--json"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env={**os.environ, "XDG_CACHE_HOME": str(folder)}) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, json.loads(output)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=1000)
    count = parser.parse_args().nodes
    with tempfile.TemporaryDirectory() as folder:
        write_site(Path(folder), count)
        (first_s, advice), *cached = [advise(Path(folder)) for _ in range(4)]
    if len(advice["jobs"]) != 10 * count:
        sys.exit("some jobs got no advice")
    seconds = min(each for each, _ in cached)
    print(f"{count:,} nodes, {10 * count:,} waiting jobs: {seconds:.2f} CPU s", end="")
    print(f"; {first_s:.1f} CPU s when the inventory has changed")
    print(f"expected saving {advice['saving']:.1%}, slowdown {advice['slowdown']:+.1%}")
    return int(seconds > 2 * max(1, count / 1000))


if __name__ == "__main__":
    sys.exit(main())
