"""The total time of a queue of graphs on the hosts that each search found, on the simulated testbed.

    .venv/bin/python benchmarks/graphs_on_finds.py [--chart docs/graphs.svg]

Each search has 30 minutes. The Array Method, with no effort beyond HEFT and one cluster for each graph, then plans the
queue on its finds. Every strategy gets the same testbeds and graphs. The paper gives no graphs, so these are ours.
"""

import argparse
import time
from itertools import product, takewhile
from random import Random
from statistics import fmean

from testbed import finds, testbed

from clues_engine.model.sharing import SharingSettings, Strategy
from clues_engine.placement.graphs.array import array
from clues_engine.placement.graphs.graph import Task, graph_of
from clues_engine.placement.graphs.problem import Link, Machine, Problem

COUNTS, TESTBEDS, BUDGET_S = (100, 500, 1000, 2000), 6, 30 * 60
CASES = {"clumped": True, "scattered": False}
USUAL = SharingSettings()
LINKS = (
    Link(USUAL.cluster_bandwidth, USUAL.cluster_latency_s),
    Link(USUAL.intercluster_bandwidth, USUAL.intercluster_latency_s),
)


def small_graph(chance):
    """4 to 8 tasks of 10 to 100 s, each with one or two parents that send up to 200 MB."""
    tasks = []
    for number in range(chance.randint(4, 8)):
        needs = {each.id: chance.uniform(0, 200) for each in chance.sample(tasks, min(number, chance.randint(1, 2)))}
        tasks.append(Task(id=str(number), time_s=chance.uniform(10, 100), needs=needs))
    return graph_of("drawn", tasks)


def found(strategy, clumped, run):
    clusters, idle = testbed(Random(run), clumped=clumped)
    probes = finds(clusters, idle, strategy, 0, Random(-run), exponent=USUAL.search_exponent)
    in_time = takewhile(lambda probe: probe[0] <= BUDGET_S, probes)
    return [Machine(name=str(host), cluster=clusters[host]) for _, host, is_idle in in_time if is_idle]


def draw(minutes, path):
    import matplotlib.pyplot as plt

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10}
    figure, panels = plt.subplots(1, 2, figsize=(8.4, 3.4), sharey=True, layout="constrained")
    for case, panel in zip(CASES, panels, strict=True):
        for strategy, style in zip(Strategy, ("o-", "s--", "^:"), strict=True):
            panel.plot(COUNTS, [fmean(minutes[case, strategy, count]) for count in COUNTS], style, label=strategy)
        panel.set(title=f"Idle hosts {case}", xlabel="Graphs")
    panels[0].set_ylabel("Total time, minutes")
    panels[0].legend(frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--chart")
    chart, chance, minutes = parser.parse_args().chart, Random(0), {}
    graphs = [small_graph(chance) for _ in range(max(COUNTS))]
    print(f"{'minutes for so many graphs':27}hosts", *(f"{count:6}" for count in COUNTS), " range of the last")
    for case, strategy in product(CASES, Strategy):
        sites = [found(strategy, CASES[case], run) for run in range(TESTBEDS)]
        for count in COUNTS:
            problems = (Problem(graphs[:count], hosts, *LINKS) for hosts in sites)
            minutes[case, strategy, count] = last = [array(each, effort=0).makespan_s / 60 for each in problems]
        means = (f"{fmean(minutes[case, strategy, count]):6.0f}" for count in COUNTS)
        print(f"{case:11}{strategy:16}{fmean(map(len, sites)):5.1f}", *means, f" {min(last):.0f} to {max(last):.0f}")
    for case in CASES:
        pairs = zip(*(minutes[case, each, COUNTS[-1]] for each in (Strategy.LEVY, Strategy.SEQUENTIAL)), strict=True)
        print(f"{case}: levy is ahead of sequential on {sum(a < b for a, b in pairs)} of {TESTBEDS} testbeds")
    print(f"{time.process_time():.0f} CPU s")
    if chart:
        draw(minutes, chart)


if __name__ == "__main__":
    main()
