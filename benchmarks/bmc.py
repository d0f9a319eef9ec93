"""Wake many simulated BMCs through the product, and through parallel ipmitool calls.

    .venv/bin/python benchmarks/bmc.py [--nodes 200] [--rounds 3]

Exits 1 if one of ours has the last node on later than ipmitool, or if anyone leaves a node off.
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

from clues_engine.store.store import Store
from tests.integration.modules.harness import ansible
from tests.integration.modules.ipmi_sim import PASSWORD, USERNAME, simulated_bmcs
from tests.integration.test_slurm_commands import StandIn
from tests.unit.slurm.samples import node, partition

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


def reconcile(bmcs, folder):
    """A whole pass from a new store. Slurm's replies are canned: every node is asleep, and all are wanted as spares."""
    names = [f"n{number}" for number in range(len(bmcs))]
    asleep = {"state": "DOWN+DRAIN+NOT_RESPONDING", "free": "\n   Reason=clues: asleep [root@2020-01-01T00:00:00]"}
    StandIn(folder).says(
        nodes="".join(node(name, **asleep) for name in names), partitions=partition(nodes=",".join(names))
    )
    settings = {"clues_power": "ipmi", "clues_bmc_username": USERNAME, "clues_bmc_password": PASSWORD}
    settings |= {"clues_max_booting": "unlimited", "clues_spare_nodes": len(names), "clues_slurm_bin_dir": str(folder)}
    hosts = {name: {"clues_bmc_address": bmc.address} for name, bmc in zip(names, bmcs, strict=True)}
    (folder / "site.json").write_text(json.dumps({"clues_nodes": {"hosts": hosts, "vars": settings}}))

    def clues(*args):
        environment = {**os.environ, "XDG_CACHE_HOME": str(folder), "XDG_STATE_HOME": str(folder)}
        argv = [Path(sys.executable).with_name("clues"), *args, "-i", folder / "site.json"]
        subprocess.run(argv, env=environment, stdout=subprocess.DEVNULL, check=True)

    # As from cron, an earlier pass has cached the inventory and made the store.
    Store.create(f"sqlite:///{folder}/clues/state.db")
    clues("plan")
    return lambda: clues("reconcile")


# A contender is given the BMCs, all off, and an empty folder. It prepares, and returns the function to time.
BASELINE = f"{PARALLEL} parallel ipmitool calls"
CONTENDERS = {BASELINE: ipmitool, "ansible-playbook, one ipmi_power task": playbook, "clues reconcile": reconcile}


def time_once(name, bmcs, root):
    for bmc in bmcs:
        bmc.powered = False
    wake = CONTENDERS[name](bmcs, Path(tempfile.mkdtemp(dir=root)))
    started = time.time()
    wake()
    ended = time.time()
    if left_off := sum(not bmc.powered for bmc in bmcs):
        sys.exit(f"{name} left {left_off} of {len(bmcs)} nodes off")
    return max((bmc.folder / "power").stat().st_mtime for bmc in bmcs) - started, ended - started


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
    medians = {name: [statistics.median(each) for each in zip(*rounds, strict=True)] for name, rounds in times.items()}
    for name, (last_on_s, exit_s) in medians.items():
        ratios = [mine / theirs for mine, theirs in zip(medians[name], medians[BASELINE], strict=True)]
        print(f"  {name:40} last on {last_on_s:5.2f} s ({ratios[0]:.2f}x), exit {exit_s:5.2f} s ({ratios[1]:.2f}x)")
    return int(max(last_on_s for last_on_s, _ in medians.values()) > medians[BASELINE][0])


if __name__ == "__main__":
    sys.exit(main())
