"""The share of idle hosts that each strategy finds in a given time, on the simulated testbed.

    .venv/bin/python benchmarks/search.py [--chart docs/search.svg]

Each point is the mean of 100 runs on fresh testbeds, the same for every strategy. Half start at the home cluster, and
half where the last ended. Exits 1 if the default strategy is not the one that finds most over all the cases.
"""

import argparse
import sys
from itertools import product, takewhile
from random import Random
from statistics import fmean

from testbed import JUMP_S, PROBE_S, finds, testbed

from clues_engine.model.sharing import SharingSettings, Strategy

MINUTES, RUNS = (5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100), 100
CASES = list(product((JUMP_S, 0), (True, False)))
USUAL = SharingSettings()


def share_found(strategy, minutes, jump_s, clumped, exponent=USUAL.search_exponent, first_run=0):
    shares, last = [], 0
    for run in range(first_run, first_run + RUNS):
        clusters, idle = testbed(Random(run), clumped=clumped)
        start = last if run % 2 else 0
        probes = finds(clusters, idle, strategy, start, Random(-run), exponent=exponent, jump_s=jump_s)
        in_time = list(takewhile(lambda probe: probe[0] <= 60 * minutes, probes))
        last = in_time[-1][1]
        shares.append(sum(is_idle for _, _, is_idle in in_time) / len(idle))
    return fmean(shares)


def title(jump_s, clumped):
    return f"{'clumped' if clumped else 'scattered'}; probe {PROBE_S} s, jump {jump_s} s"


def draw(curves, path):
    import matplotlib.pyplot as plt

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10}
    figure, panels = plt.subplots(2, 2, figsize=(8.4, 6), sharex=True, sharey=True, layout="constrained")
    for case, panel in zip(CASES, panels.flat, strict=True):
        for strategy, style in zip(Strategy, ("-", "--", ":"), strict=True):
            panel.plot(MINUTES, [100 * each for each in curves[case][strategy]], style, label=strategy)
        panel.set_title(title(*case).capitalize(), fontsize=10)
    panels[0][0].legend(frameon=False)
    figure.supxlabel("Minutes of search", fontsize=10)
    figure.supylabel("Idle hosts found, %", fontsize=10)
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--chart")
    chart = parser.parse_args().chart
    curves = {case: {each: [share_found(each, m, *case) for m in MINUTES] for each in Strategy} for case in CASES}
    print(f"{'minutes':44}", *(f"{minutes:4}" for minutes in MINUTES), " mean")
    for case, strategy in product(CASES, Strategy):
        curve = curves[case][strategy]
        print(f"{title(*case):33}{strategy:11}", *(f"{each:4.0%}" for each in curve), f"{fmean(curve):5.1%}")
    means = {each: fmean(fmean(curves[case][each]) for case in CASES) for each in Strategy}
    print("over all:", ", ".join(f"{strategy} {mean:.1%}" for strategy, mean in means.items()))
    for strategy, exponent in (*product([Strategy.LEVY], (1.5, 2, 2.5, 3)), (Strategy.SEQUENTIAL, 3)):
        mean = fmean(share_found(strategy, minutes, *case, exponent, RUNS) for case in CASES for minutes in MINUTES)
        print(f"on 100 other testbeds, {strategy}{f' {exponent}' * (strategy is Strategy.LEVY)}: {mean:.1%}")
    if chart:
        draw(curves, chart)
    return int(max(means, key=means.get) is not USUAL.search)


if __name__ == "__main__":
    sys.exit(main())
