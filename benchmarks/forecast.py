"""The forecast against a 30-minute timeout, given that timeout's boot delay as its budget; and its cost in a live pass.

    .venv/bin/python benchmarks/forecast.py [FOLDER]

FOLDER holds the traces below, from the Parallel Workloads Archive. By default it is looked for under CLUES_TEST_DATA.
Exits 1 if a budget is missed by over 10%, KTH takes over 60 CPU s, or a live pass pays over 0.5 CPU s.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.replay import usual_folder

TRACES = {
    "NASA-iPSC-1993-3.1-cln": (128, 1),
    "KTH-SP2-1996-2": (100, 1),
    "LLNL-Atlas-2006-2.1-cln": (1152, 8),
    "CEA-Curie-2011-sample": (5832, 16),
}

# A pool of 1,000 nodes whose pages are all in use, read from a store, asked and written back. NumPy's import counts.
LIVE = """
import os, sys, time
from clues_engine.model.watts import TAURUS
from clues_engine.power.decide import decide
from clues_engine.power.policy import PoolLoad
from clues_engine.store.store import Store

store = Store.create(f"sqlite:///{sys.argv[1]}/state.db")
token, began = store.acquire(os.getpid()), time.process_time()
from clues_engine.power.forecast import Forecast
from clues_engine.power.forecast.lessons import PAGES
from clues_engine.power.forecast.storage import Watch, changed_pages, read_pages

memory, lessons, watch = read_pages(store.learned().get("pool", {}))
policy = Forecast(1000, 30, TAURUS, memory, lessons)
policy.advise(time.time() + (600 if memory else 0), PoolLoad(size=1000, used=500, idle_awake=9))
if not memory:
    policy.lessons.changed_pages.update(range(PAGES))
store.save(token, {}, learned={"pool": changed_pages(policy.memory, policy.lessons, watch)})
print(time.process_time() - began)
"""


def live_cpu_s():
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
        times = [
            float(subprocess.check_output([sys.executable, "-c", LIVE, folder], env=environment)) for _ in range(2)
        ]
    return times[1]


def replay(folder, name, mode, *options):
    nodes, cores = TRACES[name]
    argv = [Path(sys.executable).with_name("clues"), "replay", folder / f"{name}.swf.gz", "--mode", mode, "--json"]
    argv += ["--nodes", str(nodes), "--cores-per-node", str(cores), *options]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return json.loads(output) | {"cpu_s": usage.ru_utime + usage.ru_stime}


def compare(folder, name, mode):
    timeout = replay(folder, name, mode, "--idle-time", "30m")
    forecast = replay(folder, name, mode, "--delay-budget", f"{timeout['mean_boot_delay_s']}s")
    keys = ("waste_kwh", "energy_kwh", "mean_boot_delay_s", "mean_wait_s", "boots")
    always_on, cpu_s = forecast["always_on_energy_kwh"], forecast["cpu_s"]
    figures = "; ".join(f"{key} {timeout[key]:,.1f} -> {forecast[key]:,.1f}" for key in keys)
    print(
        f"{name} {mode}: {figures}; always on {always_on:,.0f}; {cpu_s:.0f} CPU s",
        flush=True,
    )
    too_slow = name.startswith("KTH") and mode == "native" and forecast["cpu_s"] > 60
    return too_slow or forecast["mean_boot_delay_s"] > 1.1 * timeout["mean_boot_delay_s"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="FOLDER", nargs="?", type=Path, default=usual_folder())
    folder = parser.parse_args().folder
    print(f"the forecast adds {(seconds := live_cpu_s()):.2f} CPU s to a live pass", flush=True)
    if not folder:
        print("replays skipped: name a folder with the traces, or set CLUES_TEST_DATA")
    cases = [(folder, name, mode) for mode in ("native", "drain") for name in TRACES if folder]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        missed = list(pool.map(lambda case: compare(*case), cases))
    return int(seconds > 0.5 or any(missed))


if __name__ == "__main__":
    sys.exit(main())
