"""Wake many simulated BMCs through the product, and through parallel ipmitool calls.

    .venv/bin/python benchmarks/bmc.py [--nodes 200] [--rounds 3]

Exits 1 if one of ours is slower than ipmitool, or if anyone leaves a node off.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.integration.modules.harness import ansible
from tests.integration.modules.ipmi_sim import PASSWORD, USERNAME, simulated_bmcs

PARALLEL = 32


def ipmitool(bmcs, folder):
    def wake_one(bmc):
        # Without -C 3, ipmitool spends 10 s asking the simulator for its cipher suites.
        login = ["-I", "lanplus", "-C", "3", "-H", bmc.host, "-p", str(bmc.port), "-U", USERNAME, "-E"]
        environment = {**os.environ, "IPMITOOL_PASSWORD": PASSWORD}
        subprocess.run(["ipmitool", *login, "chassis", "power", "on"], env=environment, capture_output=True)

    def wake():
        with ThreadPoolExecutor(PARALLEL) as pool:
            list(pool.map(wake_one, bmcs))

    return wake


def playbook(bmcs, folder):
    nodes = [{"name": bmc.folder.name, "address": bmc.address} for bmc in bmcs]
    args = {"nodes": nodes, "state": "on", "username": USERNAME, "password": PASSWORD, "parallel": PARALLEL}
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [{"clues.energy.ipmi_power": args}]}
    (folder / "wake.yml").write_text(json.dumps([play]))

    def wake():
        finished = ansible("ansible-playbook", "wake.yml", folder=folder)
        if finished.returncode:
            sys.exit(finished.stdout[:2000] + finished.stderr)

    return wake


# A contender is given the BMCs, all off, and an empty folder. It prepares, and returns the function to time.
BASELINE = f"{PARALLEL} parallel ipmitool calls"
CONTENDERS = {BASELINE: ipmitool, "ansible-playbook, one ipmi_power task": playbook}


def time_once(name, bmcs, root):
    for bmc in bmcs:
        bmc.powered = False
    wake = CONTENDERS[name](bmcs, Path(tempfile.mkdtemp(dir=root)))
    started = time.perf_counter()
    wake()
    seconds = time.perf_counter() - started
    if left_off := sum(not bmc.powered for bmc in bmcs):
        sys.exit(f"{name} left {left_off} of {len(bmcs)} nodes off")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    times = {name: [] for name in CONTENDERS}
    with tempfile.TemporaryDirectory() as root, simulated_bmcs(root, options.nodes) as bmcs:
        # Taking turns spreads any other load on the machine over all contenders.
        for _ in range(options.rounds):
            for name, seconds in times.items():
                seconds.append(time_once(name, bmcs, root))

    print(f"Waking {options.nodes} BMCs, all verified on; median of {options.rounds} rounds, {os.cpu_count()} CPUs")
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    for name, median in medians.items():
        spread = f"({min(times[name]):.2f} to {max(times[name]):.2f})"
        print(f"  {name:40} {median:6.2f} s {spread:18} {median / medians[BASELINE]:.2f} of ipmitool's time")
    return int(max(medians.values()) > medians[BASELINE])


if __name__ == "__main__":
    sys.exit(main())
