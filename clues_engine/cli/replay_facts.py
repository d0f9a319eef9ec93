"""A replay as the facts of a report. It stands here because neither package may import the other."""

from heapq import nlargest

import numpy as np

from clues_engine.model.ledger import Delay
from clues_engine.replay import periods, telling
from clues_engine.replay.outcome import Run
from clues_engine.replay.scenario import Scenario
from clues_engine.report import clock
from clues_engine.report.facts import LONGEST_DELAYS, Facts, NodeRow, Points, Series

# A trace that has not said when it began starts at the epoch, or a while after it.
_UNDATED_S = 10 * 365 * 86400


def replay_facts(scenario: Scenario, runs: list[Run]) -> Facts:
    """The runs must have been recorded."""
    start, end = min(run.start for run in runs), max(run.end for run in runs)
    period_s = clock.period_for(end - start)
    edges = clock.edges_of(start, end, period_s)
    series, delays, longest, nodes, boot_times, boot_counts = [], {}, [], [], [], []
    for pool, run in zip(scenario.pools, runs, strict=True):
        series.append(
            Series(pool=pool.name, power=run.cluster.power, at=edges[:-1], amounts=periods.amounts(run, edges))
        )
        starts = np.array(run.starts)
        waits_s = starts - np.array(run.allocated)
        delayed = np.flatnonzero(waits_s > 0)
        delays[pool.name] = Points(starts[delayed], waits_s[delayed])
        for job in nlargest(LONGEST_DELAYS, delayed.tolist(), key=waits_s.item):
            delay_s = round(waits_s.item(job), 3)
            longest.append(Delay(at=run.starts[job], job=run.jobs[job].name, pool=pool.name, delay_s=delay_s))
        times, counts, by_node = periods.boots(run)
        boot_times += times
        boot_counts += counts
        nodes += [NodeRow(node=name, boots=count) for name, count in zip(pool.node_names(), by_node, strict=True)]
    undated = "The trace does not say when it began, so its dates, weekdays and hours count from 1 January 1970."
    return Facts(
        start=start,
        end=end,
        period_s=period_s,
        series=series,
        delays=delays,
        longest_delays=nlargest(LONGEST_DELAYS, longest, key=lambda delay: delay.delay_s),
        events={"boots": Points(np.array(boot_times, dtype=float), np.array(boot_counts, dtype=float))},
        nodes=nodes,
        notes=[undated] if start < _UNDATED_S else [],
        replay=telling.replay_json(scenario, runs),
    )
