"""A recorded run, summed over periods of time as live passes sum theirs."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clues_engine.replay.outcome import Run

Array = NDArray[np.float64]


def amounts(run: Run, edges: Array) -> dict[str, Array]:
    """For each period between two edges, the amounts that a ``Use`` has, by their names."""
    edges = edges.clip(run.start, run.end)
    moments: dict[str, list[float]] = defaultdict(list)
    counts: dict[str, list[int]] = defaultdict(list)
    for at, state, nodes in run.changes:
        moments[state].append(at)
        counts[state].append(len(nodes))
    since = {state: _since(moments[state], counts[state], edges) for state in ("stopping", "off", "booting", "on")}
    seconds = np.diff(edges)
    awake_s = run.cluster.nodes * seconds - since["stopping"] + since["on"]
    work_s, busy_s = _work_and_busy(run, edges, awake_s)
    spans = {
        "busy_s": busy_s,
        "work_s": work_s,
        "idle_s": awake_s - busy_s,
        "booting_s": since["booting"] - since["on"],
        "stopping_s": since["stopping"] - since["off"],
        "off_s": since["off"] - since["booting"],
    }
    return {
        "seconds": seconds,
        **{name: each.clip(0) for name, each in spans.items()},
        "other_s": np.zeros_like(seconds),
        "jobs": np.bincount(_period_of(run.starts, edges), minlength=len(seconds)).astype(float),
    }


def boots(run: Run) -> tuple[list[float], list[int], list[int]]:
    """When boots began, how many each time, and how many each node had."""
    began = [(at, nodes) for at, state, nodes in run.changes if state == "booting"]
    size = run.cluster.nodes
    by_node = [0] * size
    for _, nodes in began:
        for node in nodes:
            by_node[node % size] += 1
    return [at for at, _ in began], [len(nodes) for _, nodes in began], by_node


def _work_and_busy(run: Run, edges: Array, awake_s: Array) -> tuple[Array, Array]:
    ends = [start + job.run_s for start, job in zip(run.starts, run.jobs, strict=True)]

    def running(sizes: Sequence[float]) -> Array:
        return _since(run.starts, sizes, edges) - _since(ends, sizes, edges)

    held_s = running(run.spread)
    if not run.cluster.share_nodes:
        return held_s, held_s
    cores = run.cluster.cores_per_node
    work_s = running([job.cpus or job.nodes * cores for job in run.jobs]) / cores
    # A run keeps only the total of the free cores on busy nodes. That is spread by the room for them in each period.
    room_s = (np.minimum(held_s, awake_s) - work_s).clip(0)
    return work_s, work_s + room_s * (run.busy_s - run.work_s) / (room_s.sum() or 1)


def _period_of(moments: ArrayLike, edges: Array) -> NDArray[np.intp]:
    return (np.searchsorted(edges, moments, side="right") - 1).clip(0, len(edges) - 2)


def _since(moments: Sequence[float], counts: Sequence[float], edges: Array) -> Array:
    """The node-seconds in each period of so many nodes, counted from each moment on."""
    at, count = np.array(moments, dtype=float).clip(edges[0], edges[-1]), np.array(counts, dtype=float)
    period, size = _period_of(at, edges), len(edges) - 1
    joined = np.bincount(period, count, size)
    partly = np.bincount(period, count * (edges[period + 1] - at), size)
    return np.asarray((joined.cumsum() - joined) * np.diff(edges) + partly, dtype=float)
