"""CPU time, memory and page size of `clues report -o` on a made-up year of a large site.

    .venv/bin/python benchmarks/report.py [--nodes 10000]

The nodes are in ten pools. Each boots once a day, and 50 jobs for each wait for a boot in the year.
Exits 1 above 30 CPU s or 1 GB.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from clues_engine.model.ledger import PERIOD_S
from clues_engine.store.store import Store

POOLS, DAYS, DAY_S, DELAYS_FOR_EACH_NODE = 10, 365, 86400, 50
MOST_S, MOST_MB = 30, 1024


def write_site(folder, count):
    url, year_s = f"sqlite:///{folder}/state.db", DAYS * DAY_S
    start = time.time() // PERIOD_S * PERIOD_S - year_s
    hosts = {f"n{n}": {"clues_pool": f"p{n % POOLS}"} for n in range(count)}
    (folder / "site.json").write_text(json.dumps({"clues_nodes": {"hosts": hosts, "vars": {"clues_state_url": url}}}))
    Store.create(url)
    node_s, boots, delays = count / POOLS * PERIOD_S, count * DAYS, count * DELAYS_FOR_EACH_NODE
    shares = [node_s * each for each in (0.6, 0.5, 0.08, 0.01, 0.01, 0.3, 0)]
    periods = (start + each for each in range(0, year_s, PERIOD_S))
    with closing(sqlite3.connect(folder / "state.db")) as store, store:
        store.executemany(
            "INSERT INTO uses (at, pool, host, seconds, busy_s, work_s, idle_s, booting_s, stopping_s, off_s, other_s, "
            "jobs) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 20)",
            ((at, f"p{n}", f"n{n}", PERIOD_S, *shares) for at in periods for n in range(POOLS)),
        )
        store.executemany(
            "INSERT INTO history (at, node, event, cause, ok, output) VALUES (?, ?, 'wake', '', 1, '')",
            ((start + n * year_s / boots, f"n{n % count}") for n in range(boots)),
        )
        store.executemany(
            "INSERT INTO delays (at, job, pool, delay_s) VALUES (?, ?, ?, ?)",
            ((start + n * year_s / delays, str(n), f"p{n % POOLS}", 1 + n * 7 % 300) for n in range(delays)),
        )


def measure(folder, *options):
    argv = [Path(sys.executable).with_name("clues"), "report", "-i", "site.json", "-o", "page.html", *options]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder)}
    with subprocess.Popen(argv, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the report failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, (folder / "page.html").stat().st_size / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=10_000)
    count, missed = parser.parse_args().nodes, False
    with tempfile.TemporaryDirectory() as name:
        write_site(Path(name), count)
        measure(Path(name), "--since", "1d")  # so that the inventory is in the cache
        for period, options in {"a month": ("--since", "30d"), "the year": ()}.items():
            cpu_s, peak_mb, page_kb = measure(Path(name), *options)
            missed |= cpu_s > MOST_S or peak_mb > MOST_MB
            print(f"{period}: {cpu_s:.1f} CPU s, {peak_mb:.0f} MB, a page of {page_kb:.0f} kB", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
