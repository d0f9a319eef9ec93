"""Energy and slowdown of each step of the energy-aware scheduler, and of each baseline, on mixed platforms.

    .venv/bin/python benchmarks/energy.py [--jobs 4000] [--skip 10000] [--traces NASA,KTH] [FOLDER]

FOLDER holds the traces, from the Parallel Workloads Archive. By default it is looked for under CLUES_TEST_DATA.
The scheduler's constants were chosen on the first 9,000 jobs of each, so those are skipped.
Submissions are spread or packed to each load. Figures are against first come, first served on the fastest nodes.
Exits 1 if the scheduler breaks the 5% slowdown limit, or takes more energy than a baseline that keeps it.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from statistics import fmean

from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.forecast import TRACES
from benchmarks.platforms import HETEROGENEITY, JOB_MIX, pools
from benchmarks.replay import usual_folder
from clues_engine.model.energy import Steps
from clues_engine.replay.mixed.rules import Rules, Scheduler
from clues_engine.replay.mixed.trial import Trial
from clues_engine.replay.outcome import figures
from clues_engine.replay.trace import read_trace

LOADS, LIMIT = (0.3, 0.5, 0.7), 0.05
NONE = Steps(order=False, mapping=False, frequency=False)
CONTENDERS = {
    "min-min": Rules(scheduler=Scheduler.MIN_MIN),
    "efficient": Rules(scheduler=Scheduler.EFFICIENT),
    **{step: Rules(steps=replace(NONE, **{step: True})) for step in Steps.__struct_fields__},
    "all three": Rules(),
}


def at_load(trace, platform, load):
    """The load is the share of time that nodes would be busy, with jobs at the mean speed or their slowest node's."""
    first, cores = trace.jobs[0].submit, platform[0].cluster.cores_per_node
    speeds = sorted((each.cluster.speed for each in platform for _ in range(each.cluster.nodes)), reverse=True)
    widths = [min(len(speeds), job.width(cores)) for job in trace.jobs]
    mean = fmean(speeds)
    node_s = sum(job.run_s * wide / min(mean, speeds[wide - 1]) for job, wide in zip(trace.jobs, widths, strict=True))
    span_s = node_s / load / len(speeds)
    scale = span_s / (trace.jobs[-1].submit - first)
    return replace(trace, jobs=[replace(job, submit=first + scale * (job.submit - first)) for job in trace.jobs])


def contest(case):
    trace, name, level, load, contenders = case
    platform, found = pools(level, *TRACES[name]), {}
    for title in contenders:
        trial = Trial(at_load(trace, platform, load), platform, replace(CONTENDERS[title], mix=JOB_MIX))
        compared = trial.run()
        found[title] = figures(trial.runs).energy_kwh / compared.reference_energy_kwh - 1, compared.slowdown
    return found


def row(title, results):
    cells = (
        f"{fmean(e[name][0] for e in results):+7.1%} {fmean(e[name][1] for e in results):+7.1%}" for name in results[0]
    )
    print(f"{title:24}", *cells, sep=" | ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=usual_folder())
    parser.add_argument("--jobs", type=int, default=4000)
    parser.add_argument("--skip", type=int, default=10000)
    parser.add_argument("--traces", default="")
    parser.add_argument("--contenders", default=",".join(CONTENDERS))
    given = parser.parse_args()
    contenders, cases = given.contenders.split(","), []
    for name in (name for name in TRACES if any(part in name for part in given.traces.split(","))):
        trace = read_trace(given.folder / f"{name}.swf.gz")
        trace = replace(trace, jobs=trace.jobs[given.skip : given.skip + given.jobs])
        cases += [(trace, name, level, load, contenders) for level, load in product(HETEROGENEITY, LOADS)]
    print(f"{'energy and slowdown':24}", *(f"{name:15}" for name in contenders), sep=" | ")
    results = []
    with ProcessPoolExecutor() as workers:
        for case, result in zip(cases, workers.map(contest, cases), strict=True):
            results.append(result)
            row(f"{case[1][:9]} {case[2]} {case[3]}", [result])
    for level, load in product(HETEROGENEITY, LOADS):
        row(
            f"mean: {level} {load}",
            [each for case, each in zip(cases, results, strict=True) if case[2:4] == (level, load)],
        )
    row("mean", results)
    failures = 0
    for each in results:
        rivals = [each[name][0] for name in ("min-min", "efficient") if name in each and each[name][1] <= LIMIT]
        failures += each["all three"][1] > LIMIT or each["all three"][0] > min([0, *rivals])
    print(f"it broke the limit, or lost to a baseline that kept it, in {failures} of {len(results)} cases")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
